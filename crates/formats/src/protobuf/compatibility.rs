//! Whether one file's messages can be read with another's. Messages match by name, fields by number.

use std::collections::BTreeSet;

use prost_reflect::{
    Cardinality, FieldDescriptor, Kind, MessageDescriptor, OneofDescriptor, Syntax,
};

use super::{Schema, declared};
use crate::Incompatibility;

/// By the messages' full names.
type Comparison = crate::comparison::Comparison<(String, String)>;

pub(crate) fn compare(reader: &Schema, writer: &Schema) -> Vec<Incompatibility> {
    let (reader, writer) = (&reader.compiled.file, &writer.compiled.file);
    Comparison::run(|it| {
        let (own, other) = (reader.package_name(), writer.package_name());
        if own != other {
            return it.fail(
                "PACKAGE_CHANGED",
                format!("the reader's package is {own:?}, the writer's {other:?}"),
            );
        }
        let mut open = Vec::from_iter(writer.messages());
        open.reverse();
        while let Some(written) = open.pop() {
            let read = reader.parent_pool().get_message_by_name(written.full_name());
            it.at(local_name(&written), |it| {
                match read.filter(|read| read.parent_file() == *reader) {
                    Some(read) => {
                        messages(it, &read, &written);
                        open.extend(declared(&written));
                    }
                    None => it.fail("MESSAGE_REMOVED", "the reader lacks this message"),
                }
            });
        }
    })
}

/// Without its package, which an imported message may change.
fn local_name(message: &MessageDescriptor) -> &str {
    message.full_name()[message.package_name().len()..].trim_start_matches('.')
}

fn oneof_of(field: &FieldDescriptor) -> Option<OneofDescriptor> {
    field.containing_oneof().filter(|it| !it.is_synthetic())
}

fn messages(it: &mut Comparison, reader: &MessageDescriptor, writer: &MessageDescriptor) {
    it.visit((reader.full_name().into(), writer.full_name().into()), |it| {
        let oneofs = BTreeSet::from_iter(reader.oneofs().map(|it| it.name().to_owned()));
        for written in writer.fields() {
            it.at(written.name(), |it| match reader.get_field(written.number()) {
                Some(read) => fields(it, &read, &written),
                None if written.cardinality() == Cardinality::Required => {
                    it.fail("REQUIRED_FIELD_REMOVED", "the reader lacks this required field");
                }
                None if oneof_of(&written).is_some_and(|oneof| oneofs.contains(oneof.name())) => {
                    it.fail("ONEOF_FIELD_REMOVED", "the reader's oneof lacks this field");
                }
                None => {}
            });
        }
        for read in reader.fields().filter(|read| writer.get_field(read.number()).is_none()) {
            it.at(read.name(), |it| {
                if read.cardinality() == Cardinality::Required {
                    it.fail("REQUIRED_FIELD_ADDED", "the writer lacks this required field");
                }
            });
        }
        reader.oneofs().for_each(|oneof| it.at(oneof.name(), |it| members(it, &oneof, writer)));
    });
}

/// Fields that the writer can set together cannot share a oneof.
fn members(it: &mut Comparison, oneof: &OneofDescriptor, writer: &MessageDescriptor) {
    let written = Vec::from_iter(oneof.fields().filter_map(|it| writer.get_field(it.number())));
    let origin = |field: &FieldDescriptor| {
        oneof_of(field).map_or(field.name().into(), |it| it.name().to_owned())
    };
    if let Some(other) = written.iter().find(|it| origin(it) != origin(&written[0])) {
        let rule = match written.iter().any(|it| oneof_of(it).is_some()) {
            true => "FIELD_MOVED_TO_EXISTING_ONEOF",
            false => "MULTIPLE_FIELDS_MOVED_TO_ONEOF",
        };
        let (one, other) = (written[0].name(), other.name());
        it.fail(
            rule,
            format!("the writer can set both {one} and {other}, and the reader only one"),
        );
    }
}

fn fields(it: &mut Comparison, reader: &FieldDescriptor, writer: &FieldDescriptor) {
    let (read, written) = (reader.kind(), writer.kind());
    let mut differ = |rule| {
        let (own, other) = (type_name(reader), type_name(writer));
        it.fail(rule, format!("the writer's {other} cannot be read as {own}"));
    };
    match (&read, &written) {
        _ if reader.is_map() != writer.is_map() => differ("FIELD_KIND_CHANGED"),
        (Kind::Message(read), Kind::Message(written)) => {
            match reader.is_map() || local_name(read) == local_name(written) {
                true => messages(it, read, written),
                false => differ("FIELD_NAMED_TYPE_CHANGED"),
            }
        }
        (Kind::Message(_), _) | (_, Kind::Message(_)) => differ("FIELD_KIND_CHANGED"),
        _ if encoding(&read) != encoding(&written) => differ("FIELD_SCALAR_KIND_CHANGED"),
        (Kind::String | Kind::Bytes, _) => {}
        _ => {
            if let Some((own, other)) = label(reader).zip(label(writer)).filter(|it| it.0 != it.1) {
                let detail =
                    format!("the reader has this number as {own:?}, the writer as {other:?}");
                it.fail("FIELD_NUMERIC_LABEL_CHANGED", detail.to_lowercase());
            }
        }
    }
}

fn type_name(field: &FieldDescriptor) -> String {
    if field.is_map() { "map".into() } else { format!("{:?}", field.kind()) }
}

/// One for each group of scalars that can stand for each other.
fn encoding(kind: &Kind) -> Kind {
    match kind {
        Kind::Int32 | Kind::Uint32 | Kind::Uint64 | Kind::Bool | Kind::Enum(_) => Kind::Int64,
        Kind::Sint32 => Kind::Sint64,
        Kind::Sfixed32 => Kind::Fixed32,
        Kind::Sfixed64 => Kind::Fixed64,
        Kind::String => Kind::Bytes,
        other => other.clone(),
    }
}

/// `None` if the source has none.
fn label(field: &FieldDescriptor) -> Option<Cardinality> {
    let is_proto2 = field.parent_file().syntax() != Syntax::Proto3 && oneof_of(field).is_none();
    let is_spelt = is_proto2 || field.is_list() || field.field_descriptor_proto().proto3_optional();
    is_spelt.then(|| field.cardinality())
}
