//! Between an Avro schema and a [`Type`].

use std::collections::HashMap;

use serde_json::json;

use super::{Id, Logical, Node, Schema, Shape};
use crate::schema_json::{self, Json};
use crate::types::Unfolding;
use crate::{Error, Field, Kind, Result, StructType, Type, Value};

impl Schema {
    pub(crate) fn to_type(&self) -> Result<Type> {
        self.unfold(self.root, &mut Unfolding::new())
    }

    fn unfold(&self, id: Id, unfolding: &mut Unfolding<Id>) -> Result<Type> {
        let node = &self.nodes[id];
        unfolding.enter(id, |unfolding| {
            let kind = match &node.shape {
                Shape::Null => return Ok(Kind::Any.optional()),
                Shape::Union(branches) => return self.unfold_union(branches, unfolding),
                Shape::Array(items) => array_or_entries(self.unfold(*items, unfolding)?),
                Shape::Map(values) => {
                    Kind::map(Kind::String.required(), self.unfold(*values, unfolding)?)
                }
                Shape::Record(record) => {
                    let fields = record.fields.iter().map(|field| {
                        let ty = self.unfold(field.node, unfolding)?;
                        let default = self.default_of(field).filter(|it| !it.is_null());
                        Ok(Field { default, ..Field::new(&field.name, ty) })
                    });
                    Kind::structure(Some(node.label()), fields.collect::<Result<_>>()?)
                }
                _ => scalar(node),
            };
            Ok(kind.required())
        })
    }

    fn unfold_union(&self, branches: &[Id], unfolding: &mut Unfolding<Id>) -> Result<Type> {
        let others = branches.iter().filter(|&&id| !matches!(self.nodes[id].shape, Shape::Null));
        let others = Vec::from_iter(others.copied());
        let kind =
            if let [only] = *others { self.unfold(only, unfolding)?.kind } else { Kind::Any };
        Ok(Type { kind, is_optional: others.len() < branches.len() })
    }
}

const ENTRY: &str = "io.confluent.connect.avro.MapEntry";

fn array_or_entries(items: Type) -> Kind {
    match &items.kind {
        Kind::Struct(it)
            if it.name().is_some_and(|it| it.starts_with(ENTRY))
                && **it.names() == ["key", "value"] =>
        {
            Kind::map(it.fields()[0].ty.clone(), it.fields()[1].ty.clone())
        }
        _ => Kind::array(items),
    }
}

fn scalar(node: &Node) -> Kind {
    match (node.logical, &node.shape) {
        (Some(Logical::Decimal { precision, scale }), _) => Kind::Decimal { precision, scale },
        (Some(Logical::Date), _) => Kind::Date,
        (Some(Logical::Time(_)), _) => Kind::Time,
        (Some(Logical::Timestamp(_)), _) => Kind::Timestamp,
        (_, Shape::Boolean) => Kind::Bool,
        (_, Shape::Int) => match node.properties.get("connect.type").and_then(Json::as_str) {
            Some("int8") => Kind::Int8,
            Some("int16") => Kind::Int16,
            _ => Kind::Int32,
        },
        (_, Shape::Long) => Kind::Int64,
        (_, Shape::Float) => Kind::Float,
        (_, Shape::Double) => Kind::Double,
        (_, Shape::Bytes | Shape::Fixed(_)) => Kind::Bytes,
        _ => Kind::String,
    }
}

pub(crate) fn from_type(ty: &Type, name: &str) -> Result<Json> {
    Spelling::default().ty(ty, name, false)
}

#[derive(Default)]
struct Spelling {
    defined: HashMap<String, StructType>,
}

impl Spelling {
    /// `name` is for a struct that has none. A default must be of a union's first branch.
    fn ty(&mut self, ty: &Type, name: &str, has_default: bool) -> Result<Json> {
        let own = self.kind(&ty.kind, name)?;
        Ok(match (ty.is_optional, has_default) {
            (false, _) => own,
            (true, false) => json!(["null", own]),
            (true, true) => json!([own, "null"]),
        })
    }

    fn kind(&mut self, kind: &Kind, name: &str) -> Result<Json> {
        Ok(match kind {
            Kind::Any => return Err(Error::schema("Avro has no type for values of any kind")),
            Kind::Bool => json!("boolean"),
            Kind::Int8 => json!({"type": "int", "connect.type": "int8"}),
            Kind::Int16 => json!({"type": "int", "connect.type": "int16"}),
            Kind::Int32 => json!("int"),
            Kind::Int64 => json!("long"),
            Kind::Float => json!("float"),
            Kind::Double => json!("double"),
            Kind::Decimal { precision, scale } => {
                json!({"type": "bytes", "scale": scale, "precision": precision, "logicalType": "decimal"})
            }
            Kind::String => json!("string"),
            Kind::Bytes => json!("bytes"),
            Kind::Date => json!({"type": "int", "logicalType": "date"}),
            Kind::Time => json!({"type": "int", "logicalType": "time-millis"}),
            Kind::Timestamp => json!({"type": "long", "logicalType": "timestamp-millis"}),
            Kind::Array(items) => json!({"type": "array", "items": self.ty(items, name, false)?}),
            Kind::Map(keys, values) if **keys == Kind::String.required() => {
                json!({"type": "map", "values": self.ty(values, name, false)?})
            }
            Kind::Map(keys, values) => {
                let fields = vec![
                    Field::new("key", (**keys).clone()),
                    Field::new("value", (**values).clone()),
                ];
                json!({"type": "array", "items": self.kind(&Kind::structure(Some(ENTRY), fields), name)?})
            }
            Kind::Struct(it) => self.record(it, name)?,
        })
    }

    fn record(&mut self, ty: &StructType, fallback: &str) -> Result<Json> {
        let wanted = ty.name().unwrap_or(fallback);
        let mut name = wanted.to_owned();
        for number in 2.. {
            match self.defined.get(&name) {
                Some(same) if same == ty => return Ok(name.into()),
                Some(_) => name = format!("{wanted}{number}"),
                None => break,
            }
        }
        self.defined.insert(name.clone(), ty.clone());
        let fields = ty.fields().iter().map(|field| {
            let default = field.default.as_ref().and_then(spelt_default);
            let ty = self.ty(&field.ty, &format!("{fallback}_{}", field.name), default.is_some());
            let mut spelt =
                json!({"name": field.name, "type": ty.map_err(|it| it.within(&field.name))?});
            if default.is_some() || field.ty.is_optional {
                spelt["default"] = default.into();
            }
            Ok(spelt)
        });
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let (namespace, simple) = super::split_name(&name);
        Ok(json!({"type": "record", "name": simple, "namespace": namespace, "fields": fields}))
    }
}

/// Only that of a scalar is carried over.
fn spelt_default(value: &Value) -> Option<Json> {
    let characters =
        |bytes: &[u8]| String::from_iter(bytes.iter().map(|&it| char::from(it))).into();
    match value {
        Value::Bytes(bytes) => Some(characters(bytes)),
        Value::Decimal(number) => Some(characters(&crate::decimal::to_bytes(number))),
        _ => schema_json::scalar(value),
    }
}
