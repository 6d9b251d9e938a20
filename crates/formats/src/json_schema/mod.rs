//! JSON Schema. The jsonschema crate checks values; comparisons and types work on a `graph`.

mod compatibility;
mod graph;
mod types;
mod validator;

use std::sync::Arc;

use jsonschema::{Draft, Registry, Retrieve, Uri, Validator};

pub(crate) use self::compatibility::compare;
use self::graph::Graph;
pub(crate) use self::types::from_type;
use crate::schema_json::{self, Json};
use crate::{Error, Import, Result};

/// What relative references start from. Nothing is ever fetched.
const BASE: &str = "json-schema:///";

pub(crate) struct Schema {
    pub(crate) document: Json,
    graph: Graph,
    validator: Validator,
}

pub(crate) fn parse(text: &str, imports: &[Import]) -> Result<Schema> {
    let document = schema_json::parse(text)?;
    if !document.is_object() && !document.is_boolean() {
        return Err(Error::schema("a JSON Schema is an object, `true` or `false`"));
    }
    let imports = imports.iter().map(|Import { name, text }| {
        let parsed =
            schema_json::parse(text).map_err(|it| Error::schema(format!("in {name:?}: {it}")))?;
        Ok((name.clone(), with_known_dialect(parsed)))
    });
    let imports = Imports(imports.collect::<Result<_>>()?);
    let own = with_known_dialect(document.clone());
    let draft = Draft::Draft7.detect(&own);
    let registry = Registry::new().draft(draft).retriever(imports.clone()).add(BASE, &own);
    let registry = registry.and_then(|it| it.prepare()).map_err(Error::schema)?;
    let graph = Graph::build(&registry)?;
    let validator = validator::build(&own, draft, &imports)?;
    Ok(Schema { document, graph, validator })
}

/// Any other `$schema` stands for draft 7.
fn with_known_dialect(mut document: Json) -> Json {
    if Draft::Draft7.detect(&document) == Draft::Unknown {
        document.as_object_mut().map(|it| it.shift_remove("$schema"));
    }
    document
}

impl Schema {
    pub(crate) fn normalized(&self) -> String {
        let mut document = self.document.clone();
        document.sort_all_objects();
        document.to_string()
    }
}

/// The only place where a `$ref` to another document leads.
#[derive(Clone)]
struct Imports(Arc<[(String, Json)]>);

impl Retrieve for Imports {
    /// The URI has been made absolute, and a reference's name is as its `$ref` has it.
    fn retrieve(
        &self,
        uri: &Uri<String>,
    ) -> Result<Json, Box<dyn std::error::Error + Send + Sync>> {
        let matches = self.0.iter().filter(|(name, _)| {
            let name = name.split('#').next().unwrap_or_default().trim_start_matches(['.', '/']);
            uri.as_str().strip_suffix(name).is_some_and(|it| it.is_empty() || it.ends_with('/'))
        });
        let found = matches.max_by_key(|(name, _)| name.len()).map(|it| it.1.clone());
        found.ok_or_else(|| "no file or URL is read; add a reference with that name".into())
    }
}
