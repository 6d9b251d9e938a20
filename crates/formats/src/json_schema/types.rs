//! Between a JSON Schema and a [`Type`], with the keywords that Connect adds for what JSON lacks.

use serde_json::json;

use super::Schema;
use super::graph::{Combination, Graph, Id, Object, Shape};
use crate::schema_json::{self, Json};
use crate::types::Unfolding;
use crate::{Field, Kind, Result, Type, to_value};

const LOGICAL: &str = "org.apache.kafka.connect.data.";
const DEFAULT_PRECISION: u32 = 64;

impl Schema {
    pub(crate) fn to_type(&self) -> Result<Type> {
        self.graph.unfold(self.graph.root, &mut Unfolding::new())
    }
}

impl Graph {
    fn unfold(&self, outer: Id, open: &mut Unfolding<Id>) -> Result<Type> {
        let id = self.resolve(outer);
        open.enter(id, |open| {
            let kind = match &self.nodes[id].shape {
                Shape::Boolean => Kind::Bool,
                Shape::Number { is_integer, .. } => self.number(outer, *is_integer),
                Shape::String { .. } if self.text(outer, "connect.type") == "bytes" => Kind::Bytes,
                Shape::String { .. } => Kind::String,
                Shape::Enum(values) if values.iter().all(|it| it.starts_with('"')) => Kind::String,
                Shape::Array(array) if array.first.is_empty() => {
                    match self.unfold(array.rest, open)? {
                        Type { kind: Kind::Struct(entry), .. }
                            if self.text(outer, "connect.type") == "map"
                                && **entry.names() == ["key", "value"] =>
                        {
                            Kind::map(entry.fields()[0].ty.clone(), entry.fields()[1].ty.clone())
                        }
                        items => Kind::array(items),
                    }
                }
                Shape::Object(object) if object.properties.is_empty() => {
                    Kind::map(Kind::String.required(), self.unfold(object.rest, open)?)
                }
                Shape::Object(object) => self.structure(object, open)?,
                Shape::Combined(combination, parts) => {
                    return self.combined(*combination, parts, open);
                }
                _ => return Ok(Kind::Any.optional()),
            };
            Ok(kind.required())
        })
    }

    fn text(&self, id: Id, key: &str) -> &str {
        self.note(id, key).and_then(Json::as_str).unwrap_or_default()
    }

    fn number(&self, id: Id, is_integer: bool) -> Kind {
        let parameter = |name: &str| {
            let text = self.note(id, "connect.parameters")?.get(name)?.as_str()?;
            text.parse::<u16>().ok().map(u32::from)
        };
        match (self.text(id, "title").strip_prefix(LOGICAL), self.text(id, "connect.type")) {
            (Some("Date"), _) => Kind::Date,
            (Some("Time"), _) => Kind::Time,
            (Some("Timestamp"), _) => Kind::Timestamp,
            (Some("Decimal"), _) => Kind::Decimal {
                precision: parameter("connect.decimal.precision").unwrap_or(DEFAULT_PRECISION),
                scale: parameter("scale").unwrap_or(0),
            },
            (_, "int8") => Kind::Int8,
            (_, "int16") => Kind::Int16,
            (_, "int32") => Kind::Int32,
            (_, "float32") => Kind::Float,
            _ if is_integer => Kind::Int64,
            _ => Kind::Double,
        }
    }

    fn structure(&self, object: &Object, open: &mut Unfolding<Id>) -> Result<Kind> {
        let mut properties = Vec::from_iter(&object.properties);
        properties.sort_by_key(|it| {
            self.note(*it.1, "connect.index").and_then(Json::as_i64).unwrap_or(i64::MAX)
        });
        let fields = properties.into_iter().map(|(name, &id)| {
            let mut ty = self.unfold(id, open)?;
            ty.is_optional |= !object.required.contains(name);
            let default =
                self.note(id, "default").and_then(|it| ty.conform(to_value(it).ok()?).ok());
            Ok(Field { default: default.filter(|it| !it.is_null()), ..Field::new(name, ty) })
        });
        Ok(Kind::structure(None, fields.collect::<Result<_>>()?))
    }

    fn combined(
        &self,
        combination: Combination,
        parts: &[Id],
        open: &mut Unfolding<Id>,
    ) -> Result<Type> {
        let is_null = |id: Id| matches!(self.nodes[self.resolve(id)].shape, Shape::Null);
        let others = parts.iter().filter(|&&id| !is_null(id)).map(|&id| self.unfold(id, open));
        let mut others = others.collect::<Result<Vec<_>>>()?;
        if combination != Combination::All {
            let is_optional = others.len() < parts.len() || others.iter().any(|it| it.is_optional);
            others.dedup_by(|one, other| one.kind == other.kind);
            let kind = if others.len() == 1 { others.remove(0).kind } else { Kind::Any };
            return Ok(Type { kind, is_optional });
        }
        let mut fields = indexmap::IndexMap::new();
        for part in &others {
            if let Kind::Struct(it) = &part.kind {
                fields.extend(it.fields().iter().map(|field| (&field.name, field.clone())));
            }
        }
        Ok(match others.iter().find(|it| it.kind != Kind::Any) {
            _ if !fields.is_empty() => {
                Kind::structure(None, fields.into_values().collect()).required()
            }
            first => first.cloned().unwrap_or(Kind::Any.optional()),
        })
    }
}

pub(crate) fn from_type(ty: &Type) -> Json {
    let number = |ty: &str, width: &str| json!({"type": ty, "connect.type": width});
    let logical = |ty: &str, width: &str, name: &str| json!({"type": ty, "title": format!("{LOGICAL}{name}"), "connect.version": 1, "connect.type": width});
    let own = match &ty.kind {
        Kind::Any => return json!({}),
        Kind::Bool => json!({"type": "boolean"}),
        Kind::Int8 => number("integer", "int8"),
        Kind::Int16 => number("integer", "int16"),
        Kind::Int32 => number("integer", "int32"),
        Kind::Int64 => number("integer", "int64"),
        Kind::Float => number("number", "float32"),
        Kind::Double => number("number", "float64"),
        Kind::Decimal { precision, scale } => {
            let mut own = logical("number", "bytes", "Decimal");
            own["connect.parameters"] = json!({"scale": scale.to_string(), "connect.decimal.precision": precision.to_string()});
            own
        }
        Kind::String => json!({"type": "string"}),
        Kind::Bytes => json!({"type": "string", "connect.type": "bytes"}),
        Kind::Date => logical("integer", "int32", "Date"),
        Kind::Time => logical("integer", "int32", "Time"),
        Kind::Timestamp => logical("integer", "int64", "Timestamp"),
        Kind::Array(items) => json!({"type": "array", "items": from_type(items)}),
        Kind::Map(_, values) => {
            json!({"type": "object", "connect.type": "map", "additionalProperties": from_type(values)})
        }
        Kind::Struct(it) => {
            let properties = it.fields().iter().enumerate().map(|(index, field)| {
                let mut own = from_type(&field.ty);
                own["connect.index"] = index.into();
                if let Some(default) = field.default.as_ref().and_then(schema_json::scalar) {
                    own["default"] = default;
                }
                (field.name.clone(), own)
            });
            let mut own = json!({"type": "object", "properties": Json::from_iter(properties)});
            let required =
                it.fields().iter().filter(|it| !it.ty.is_optional && it.default.is_none());
            let required = Vec::from_iter(required.map(|it| it.name.clone()));
            if !required.is_empty() {
                own["required"] = required.into();
            }
            own
        }
    };
    if ty.is_optional { json!({"oneOf": [{"type": "null"}, own]}) } else { own }
}
