//! A schema as the registry holds it: a text, and references to others by subject and version.

use std::collections::HashSet;

use serde::{Deserialize, Deserializer, Serialize};

use crate::limits::{IMPORTED_BYTES, IMPORTS};
use crate::{Error, Import, Result, Schema, SchemaType};

/// A schema that is not compiled.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Definition {
    /// Its language.
    #[serde(rename = "schemaType", default, deserialize_with = "null_as_default")]
    pub kind: SchemaType,
    /// Its source.
    #[serde(rename = "schema")]
    pub text: String,
    /// What it imports itself.
    #[serde(default, deserialize_with = "null_as_default", skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<Reference>,
}

/// Where an imported schema is registered.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reference {
    /// An Avro type's full name, a Protobuf import's path, or what a `$ref` says.
    pub name: String,
    /// The subject that has it.
    pub subject: String,
    /// When registering, -1 stands for the latest.
    pub version: i32,
}

/// One version of a subject.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubjectVersion {
    /// The subject's name.
    pub subject: String,
    /// Counts from 1 within the subject.
    pub version: i32,
    /// What records name it by.
    pub id: i32,
    /// The schema.
    #[serde(flatten)]
    pub definition: Definition,
}

fn null_as_default<'de, T: Deserialize<'de> + Default, D: Deserializer<'de>>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Reference {
    /// `name` is to be found as this version of `subject`.
    pub fn new(name: impl Into<String>, subject: impl Into<String>, version: i32) -> Self {
        Self { name: name.into(), subject: subject.into(), version }
    }
}

impl From<&Schema> for Definition {
    fn from(schema: &Schema) -> Self {
        Self::new(schema.kind(), schema.to_string())
    }
}

impl Definition {
    /// Without references.
    pub fn new(kind: SchemaType, text: impl Into<String>) -> Self {
        Self { kind, text: text.into(), references: Vec::new() }
    }

    /// With one more reference.
    #[must_use]
    pub fn referring_to(mut self, reference: Reference) -> Self {
        self.references.push(reference);
        self
    }

    /// `find` is asked once for each name that is referred to, directly or not.
    pub fn compile<'a>(
        &'a self,
        mut find: impl FnMut(&Reference) -> Result<&'a Self>,
    ) -> Result<Schema> {
        let (mut imports, mut seen, mut bytes) = (Vec::new(), HashSet::new(), 0);
        let mut path = vec![("", self, self.references.iter())];
        while let Some((name, definition, references)) = path.last_mut() {
            match references.next() {
                Some(reference) if seen.insert(&reference.name) => {
                    let found = find(reference)?;
                    bytes += found.text.len();
                    if found.kind != self.kind {
                        let Reference { name, .. } = reference;
                        return Err(Error::schema(format!(
                            "{name:?} is {}, not {}",
                            found.kind, self.kind
                        )));
                    }
                    if seen.len() > IMPORTS || bytes > IMPORTED_BYTES {
                        return Err(Schema::too_many_imports());
                    }
                    path.push((&reference.name, found, found.references.iter()));
                }
                Some(_) => {}
                None => {
                    imports.push(Import::new(*name, &definition.text));
                    path.pop();
                }
            }
        }
        // The last is this one itself.
        imports.pop();
        Schema::parse_with(self.kind, &self.text, &imports)
    }
}
