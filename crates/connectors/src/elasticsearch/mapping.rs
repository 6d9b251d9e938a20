//! The mapping that suits a schema.

use moldau_formats::{Kind, Type};
use serde_json::{Map, Value as Json, json};

/// `None` leaves it to the server.
pub(super) fn of(ty: &Type, has_compact_maps: bool) -> Option<Json> {
    let object = |members: &mut dyn Iterator<Item = (&str, &Type)>| {
        let each =
            members.filter_map(|(name, ty)| Some((name.to_owned(), of(ty, has_compact_maps)?)));
        Some(json!({"properties": Map::from_iter(each)}))
    };
    let name = match &ty.kind {
        Kind::Struct(it) => return object(&mut it.fields().iter().map(|it| (&*it.name, &it.ty))),
        Kind::Map(keys, values) if !has_compact_maps || keys.kind != Kind::String => {
            return object(&mut [("key", &**keys), ("value", values)].into_iter());
        }
        Kind::Array(items) => return of(items, has_compact_maps),
        Kind::String => {
            return Some(
                json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}),
            );
        }
        Kind::Bool => "boolean",
        Kind::Int8 => "byte",
        Kind::Int16 => "short",
        Kind::Int32 => "integer",
        Kind::Int64 => "long",
        Kind::Float => "float",
        Kind::Double | Kind::Decimal { .. } => "double",
        Kind::Bytes => "binary",
        Kind::Date | Kind::Time | Kind::Timestamp => "date",
        _ => return None,
    };
    Some(json!({"type": name}))
}
