//! Protocol Buffers, compiled by protox and read through prost-reflect.

mod compatibility;
mod imports;
mod print;
mod read;
mod types;
mod write;

use std::collections::HashMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost_types::DescriptorProto;
use prost_reflect::{FileDescriptor, MessageDescriptor};
use protox::Compiler;
use protox::file::File;

pub(crate) use self::compatibility::compare;
use self::imports::{OWN_NAME, Sources};
pub(crate) use self::types::from_type;
use crate::{Error, Import, Names, Result};

/// One byte of a payload can stand for such a name.
const MAX_SYMBOL_BYTES: usize = 255;
const DECIMAL: &str = "confluent.type.Decimal";
const TIMESTAMP: &str = "google.protobuf.Timestamp";
const DATE: &str = "google.type.Date";
const TIME: &str = "google.type.TimeOfDay";

/// A file, and one of its messages.
#[derive(Clone)]
pub(crate) struct Schema {
    compiled: Arc<Compiled>,
    /// `None` in a file without messages.
    message: Option<MessageDescriptor>,
    indexes: Arc<[usize]>,
}

struct Compiled {
    file: FileDescriptor,
    /// The fields' names, by their message's full name.
    names: HashMap<String, Names>,
    /// Each field's type as the source spells it, by the field's full name.
    spellings: HashMap<String, String>,
}

pub(crate) fn parse(text: &str, imports: &[Import]) -> Result<Schema> {
    let schema = compile(text, imports)?;
    // The printed text is what others will read, so it has to compile too.
    if imports::is_serialized(text) { compile(&schema.print(false), imports) } else { Ok(schema) }
}

fn compile(text: &str, imports: &[Import]) -> Result<Schema> {
    let own = imports::open(OWN_NAME, text).map_err(explain)?;
    let spellings = spellings(&own);
    let mut compiler = Compiler::with_file_resolver(Sources::new(own, imports));
    compiler.open_file(OWN_NAME).map_err(explain)?;
    let pool = compiler.descriptor_pool();
    let file = pool.get_file_by_name(OWN_NAME).ok_or_else(|| Error::schema("it names no file"))?;
    if pool.all_enums().any(|it| it.values().any(|it| it.name().len() > MAX_SYMBOL_BYTES)) {
        return Err(Error::schema(format!(
            "an enum's value has a name of over {MAX_SYMBOL_BYTES} bytes"
        )));
    }
    let names = pool.all_messages().map(|message| {
        (message.full_name().into(), message.fields().map(|it| it.name().to_owned()).collect())
    });
    let message = file.messages().next();
    let compiled = Compiled { file, names: names.collect(), spellings };
    Ok(Schema { compiled: compiled.into(), message, indexes: [0].into() })
}

fn explain(error: protox::Error) -> Error {
    // Only this form has the line and the column.
    let text = format!("{error:?}");
    let text =
        text.strip_prefix(OWN_NAME).map_or(text.clone(), |rest| format!("line {}", &rest[1..]));
    let cure = if text.ends_with("not found") { "; add a reference with that name" } else { "" };
    Error::schema(format!("{text}{cure}"))
}

fn spellings(file: &File) -> HashMap<String, String> {
    let file = file.file_descriptor_proto();
    let mut found = HashMap::new();
    let mut open =
        Vec::from_iter(file.message_type.iter().map(|it| (file.package().to_owned(), it)));
    while let Some((scope, message)) = open.pop() {
        let DescriptorProto { field, nested_type, .. } = message;
        let name = format!("{scope}.{}", message.name()).trim_start_matches('.').to_owned();
        let typed = field.iter().filter_map(|it| Some((it.name(), it.type_name.clone()?)));
        found.extend(typed.map(|(field, spelling)| (format!("{name}.{field}"), spelling)));
        open.extend(nested_type.iter().map(|it| (name.clone(), it)));
    }
    found
}

/// Those that the source declares: a map's entry is made up by the compiler.
fn declared(parent: &MessageDescriptor) -> impl Iterator<Item = MessageDescriptor> {
    parent.child_messages().filter(|it| !it.is_map_entry())
}

/// One of `google/protobuf/wrappers.proto`, which make a scalar optional.
fn is_wrapper(message: &MessageDescriptor) -> bool {
    message.parent_file_descriptor_proto().name() == "google/protobuf/wrappers.proto"
}

impl Schema {
    pub(crate) fn message(&self) -> Result<&MessageDescriptor> {
        self.message.as_ref().ok_or_else(|| Error::schema("the schema declares no message"))
    }

    pub(crate) fn indexes(&self) -> &[usize] {
        &self.indexes
    }

    pub(crate) fn with_indexes(&self, indexes: &[usize]) -> Result<Self> {
        if *self.indexes == *indexes {
            return Ok(self.clone());
        }
        let found = indexes.split_first().and_then(|(&first, rest)| {
            let outermost = self.compiled.file.messages().nth(first)?;
            rest.iter().try_fold(outermost, |parent, &index| declared(&parent).nth(index))
        });
        let missing =
            || Error::data(format!("the schema has no message at the indexes {indexes:?}"));
        Ok(Self {
            message: Some(found.ok_or_else(missing)?),
            indexes: indexes.into(),
            ..self.clone()
        })
    }

    pub(crate) fn with_name(&self, name: &str) -> Result<Self> {
        let file = &self.compiled.file;
        let relative = name.trim_start_matches('.');
        let relative =
            relative.strip_prefix(&format!("{}.", file.package_name())).unwrap_or(relative);
        let (mut indexes, mut candidates) = (Vec::new(), Vec::from_iter(file.messages()));
        for part in relative.split('.') {
            let index = candidates.iter().position(|it| it.name() == part);
            let index = index
                .ok_or_else(|| Error::schema(format!("the schema has no message {name:?}")))?;
            indexes.push(index);
            let inner = declared(&candidates[index]).collect();
            candidates = inner;
        }
        self.with_indexes(&indexes)
    }

    pub(crate) fn serialized(&self) -> String {
        BASE64_STANDARD.encode(self.compiled.file.encode_to_vec())
    }
}
