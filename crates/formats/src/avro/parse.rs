//! From a schema's JSON to its nodes.

use std::collections::{HashMap, HashSet};

use super::{Enum, Field, Id, Logical, Name, Node, Record, Schema, Shape, split_name};
use crate::limits::DIGITS;
use crate::schema_json::{self, Json, Object};
use crate::{Error, Import, Result};

/// Each use of a name spells its namespace out.
const MAX_NAME_BYTES: usize = 1000;

pub(crate) fn parse(text: &str, imports: &[Import]) -> Result<Schema> {
    let mut parser = Parser::default();
    let mut seen = HashSet::new();
    for Import { name, text } in imports.iter().filter(|it| seen.insert(&it.text)) {
        parser.document(text).map_err(|error| Error::schema(format!("in {name:?}: {error}")))?;
    }
    let first_own = parser.nodes.len();
    let root = parser.document(text)?;
    Ok(Schema { nodes: parser.nodes, root, first_own })
}

#[derive(Default)]
struct Parser {
    nodes: Vec<Node>,
    named: HashMap<String, Id>,
}

impl Parser {
    fn document(&mut self, text: &str) -> Result<Id> {
        self.node(schema_json::parse(text)?, "")
    }

    fn node(&mut self, json: Json, namespace: &str) -> Result<Id> {
        let mut object = match json {
            Json::String(name) => Object::from_iter([("type".into(), name.into())]),
            Json::Array(branches) => return self.union(branches, namespace),
            Json::Object(object) => object,
            _ => {
                return Err(Error::schema(format!(
                    "{json} is no type; use a name, an object or a list"
                )));
            }
        };
        let shape = match &*required_text(&mut object, "type")? {
            "array" => Shape::Array(self.node(required(&mut object, "items")?, namespace)?),
            "map" => Shape::Map(self.node(required(&mut object, "values")?, namespace)?),
            keyword @ ("record" | "error" | "enum" | "fixed") => {
                return self.define(keyword, object, namespace);
            }
            name => match primitive(name) {
                Some(shape) => shape,
                None => return self.look_up(name, namespace),
            },
        };
        Ok(self.add(shape, None, object))
    }

    fn add(&mut self, shape: Shape, name: Option<Name>, properties: Object) -> Id {
        self.nodes.push(Node { logical: logical(&shape, &properties), shape, name, properties });
        self.nodes.len() - 1
    }

    fn look_up(&self, name: &str, namespace: &str) -> Result<Id> {
        let found = self.named.get(&qualified(name, namespace)).or_else(|| self.named.get(name));
        found.copied().ok_or_else(|| {
            Error::schema(format!(
                "{name:?} is no type; define it before its first use, or add a reference to it"
            ))
        })
    }

    fn union(&mut self, branches: Vec<Json>, namespace: &str) -> Result<Id> {
        let branches = branches.into_iter().map(|it| self.node(it, namespace));
        let branches = branches.collect::<Result<Vec<_>>>()?;
        if branches.iter().any(|&id| matches!(self.nodes[id].shape, Shape::Union(_))) {
            return Err(Error::schema("a union holds a union; list its branches in the outer one"));
        }
        places("the union", branches.iter().map(|&id| self.nodes[id].label()))?;
        Ok(self.add(Shape::Union(branches), None, Object::new()))
    }

    fn define(&mut self, keyword: &str, mut object: Object, enclosing: &str) -> Result<Id> {
        let (given, own) = (required_text(&mut object, "name")?, text(&mut object, "namespace"));
        let full = qualified(&given, own.as_deref().unwrap_or(enclosing));
        let (namespace, simple) = split_name(&full);
        check_name(simple)?;
        if full.len() > MAX_NAME_BYTES {
            return Err(Error::schema(format!("a full name has more than {MAX_NAME_BYTES} bytes")));
        }
        if primitive(&full).is_some() || self.named.contains_key(&full) {
            return Err(Error::schema(format!(
                "{full} is defined already; use it by its name alone"
            )));
        }
        let aliases =
            texts(&mut object, "aliases")?.iter().map(|it| qualified(it, namespace)).collect();
        let name = Name { full: full.clone(), doc: text(&mut object, "doc"), aliases };
        let mut fields = None;
        let shape = match keyword {
            "enum" => Shape::Enum(enumeration(&mut object)?),
            "fixed" => match required(&mut object, "size")?.as_u64().map(i32::try_from) {
                Some(Ok(size)) => Shape::Fixed(size as usize),
                _ => {
                    return Err(Error::schema(format!(
                        "the `size` of {full} is no number of bytes"
                    )));
                }
            },
            _ => {
                fields = Some(required(&mut object, "fields")?);
                Shape::Record(Record::default())
            }
        };
        let id = self.add(shape, Some(name), object);
        self.named.insert(full.clone(), id);
        if let Some(fields) = fields {
            let record = self.record(fields, namespace)?;
            self.nodes[id].shape = Shape::Record(Record { is_error: keyword == "error", ..record });
        }
        Ok(id)
    }

    fn record(&mut self, fields: Json, namespace: &str) -> Result<Record> {
        let Json::Array(fields) = fields else { return Err(Error::schema("`fields` is no list")) };
        let fields = fields.into_iter().map(|field| {
            let Json::Object(mut object) = field else {
                return Err(Error::schema(format!("the field {field} is no object")));
            };
            let name = required_text(&mut object, "name")?;
            self.field(&name, object, namespace).map_err(|it| it.within(&name))
        });
        let fields = fields.collect::<Result<Vec<_>>>()?;
        let names = || fields.iter().map(|field| &*field.name);
        let (names, places) = (names().collect(), places("the record", names())?);
        Ok(Record { fields, names, places, is_error: false })
    }

    fn field(&mut self, name: &str, mut object: Object, namespace: &str) -> Result<Field> {
        check_name(name)?;
        let order = text(&mut object, "order").map(|it| it.to_ascii_lowercase());
        if order.as_deref().is_some_and(|it| !["ascending", "descending", "ignore"].contains(&it)) {
            return Err(Error::schema("`order` must be ascending, descending or ignore"));
        }
        Ok(Field {
            name: name.into(),
            node: self.node(required(&mut object, "type")?, namespace)?,
            doc: text(&mut object, "doc"),
            default: object.shift_remove("default"),
            order: order.filter(|it| it != "ascending"),
            aliases: texts(&mut object, "aliases")?,
            properties: object,
        })
    }
}

fn primitive(name: &str) -> Option<Shape> {
    use Shape::{Boolean, Bytes, Double, Float, Int, Long, Null, String};
    [Null, Boolean, Int, Long, Float, Double, Bytes, String]
        .into_iter()
        .find(|it| it.keyword() == name)
}

fn enumeration(object: &mut Object) -> Result<Enum> {
    object.get("symbols").ok_or_else(|| missing("symbols"))?;
    let (symbols, default) = (texts(object, "symbols")?, text(object, "default"));
    symbols.iter().try_for_each(|symbol| check_name(symbol))?;
    let places = places("the enum", symbols.iter().map(String::as_str))?;
    match &default {
        Some(it) if !places.contains_key(it) => {
            Err(Error::schema(format!("the enum's default {it:?} is none of its symbols")))
        }
        _ => Ok(Enum { symbols, places, default }),
    }
}

/// One that is unknown or malformed counts for nothing, as the specification says.
fn logical(shape: &Shape, properties: &Object) -> Option<Logical> {
    let name = properties.get("logicalType")?.as_str()?;
    Some(match (shape, name.strip_prefix("local-").unwrap_or(name)) {
        (Shape::Bytes | Shape::Fixed(_), "decimal") => {
            let precision = properties.get("precision")?.as_u64()?;
            let scale = properties.get("scale").map_or(Some(0), Json::as_u64)?;
            let is_sound = (scale.max(1)..=DIGITS as u64).contains(&precision);
            is_sound
                .then_some(Logical::Decimal { precision: precision as u32, scale: scale as u32 })?
        }
        (Shape::Int, "date") => Logical::Date,
        (Shape::Int, "time-millis") => Logical::Time(1_000_000),
        (Shape::Long, "time-micros") => Logical::Time(1000),
        (Shape::Long, "timestamp-millis") => Logical::Timestamp(1_000_000),
        (Shape::Long, "timestamp-micros") => Logical::Timestamp(1000),
        (Shape::Long, "timestamp-nanos") => Logical::Timestamp(1),
        _ => return None,
    })
}

fn qualified(name: &str, namespace: &str) -> String {
    match name.contains('.') || namespace.is_empty() {
        true => name.strip_prefix('.').unwrap_or(name).into(),
        false => format!("{namespace}.{name}"),
    }
}

fn check_name(name: &str) -> Result<()> {
    let is_sound = name.starts_with(|it: char| !it.is_numeric())
        && name.chars().all(|it| it.is_alphanumeric() || it == '_');
    is_sound.then_some(()).ok_or_else(|| {
        Error::schema(format!("{name:?} is no name; use a letter or `_`, then those or digits"))
    })
}

fn places<'a>(owner: &str, names: impl Iterator<Item = &'a str>) -> Result<HashMap<String, usize>> {
    let mut places = HashMap::new();
    for (place, name) in names.enumerate() {
        if places.insert(name.to_owned(), place).is_some() {
            return Err(Error::schema(format!("{owner} has {name:?} twice")));
        }
    }
    Ok(places)
}

fn missing(key: &str) -> Error {
    Error::schema(format!("`{key}` is missing"))
}

fn required(object: &mut Object, key: &str) -> Result<Json> {
    object.shift_remove(key).ok_or_else(|| missing(key))
}

fn required_text(object: &mut Object, key: &str) -> Result<String> {
    match required(object, key)? {
        Json::String(text) => Ok(text),
        other => Err(Error::schema(format!("`{key}` must be a string, not {other}"))),
    }
}

fn text(object: &mut Object, key: &str) -> Option<String> {
    required_text(object, key).ok()
}

fn texts(object: &mut Object, key: &str) -> Result<Vec<String>> {
    let list = object.shift_remove(key).map_or(Ok(Vec::new()), serde_json::from_value);
    list.map_err(|_| Error::schema(format!("`{key}` must be a list of strings")))
}

/// Whether a type with this simple name can be referred to only by its full one.
pub(super) fn is_keyword(name: &str) -> bool {
    primitive(name).is_some()
        || ["array", "map", "record", "error", "enum", "fixed"].contains(&name)
}
