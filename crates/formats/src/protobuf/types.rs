//! Between a Protobuf message and a [`Type`].

use std::collections::BTreeSet;

use prost_reflect::{FieldDescriptor, Kind as Proto, MapKey, MessageDescriptor};

use super::{DATE, DECIMAL, Schema, TIME, TIMESTAMP, is_wrapper};
use crate::types::Unfolding;
use crate::{Error, Field, Kind, Result, StructType, Type};

/// For a decimal whose field does not say.
const DEFAULT_PRECISION: u32 = 64;

type Open = Unfolding<MessageDescriptor>;

impl Schema {
    pub(crate) fn to_type(&self) -> Result<Type> {
        structure(self.message()?, &mut Unfolding::new())
    }
}

fn structure(message: &MessageDescriptor, open: &mut Open) -> Result<Type> {
    open.enter(message.clone(), |open| {
        open.count(message.fields().len())?;
        let fields = message.fields().map(|it| Ok(Field::new(it.name(), whole_field(&it, open)?)));
        Ok(Kind::structure(Some(message.full_name()), fields.collect::<Result<_>>()?).required())
    })
}

fn whole_field(field: &FieldDescriptor, open: &mut Open) -> Result<Type> {
    Ok(match field.kind() {
        Proto::Message(entry) if field.is_map() => {
            let mut part = |it: FieldDescriptor| single(&it, open).map(Kind::required);
            Kind::map(part(entry.map_entry_key_field())?, part(entry.map_entry_value_field())?)
                .required()
        }
        _ if field.is_list() => Kind::array(single(field, open)?.required()).required(),
        _ => Type { kind: single(field, open)?, is_optional: field.supports_presence() },
    })
}

fn single(field: &FieldDescriptor, open: &mut Open) -> Result<Kind> {
    Ok(match field.kind() {
        Proto::Bool => Kind::Bool,
        Proto::Int32 | Proto::Sint32 | Proto::Sfixed32 => {
            match parameter(field, "connect.type").as_deref() {
                Some("int8") => Kind::Int8,
                Some("int16") => Kind::Int16,
                _ => Kind::Int32,
            }
        }
        Proto::Float => Kind::Float,
        Proto::Double => Kind::Double,
        Proto::String | Proto::Enum(_) => Kind::String,
        Proto::Bytes => Kind::Bytes,
        Proto::Message(message) => match (message.full_name(), message.get_field(1)) {
            (TIMESTAMP, _) => Kind::Timestamp,
            (DATE, _) => Kind::Date,
            (TIME, _) => Kind::Time,
            (DECIMAL, _) => {
                let number = |name| parameter(field, name)?.parse::<u16>().ok().map(u32::from);
                let precision = number("precision").unwrap_or(DEFAULT_PRECISION);
                Kind::Decimal { precision, scale: number("scale").unwrap_or(0) }
            }
            (_, Some(wrapped)) if is_wrapper(&message) => single(&wrapped, open)?,
            _ => structure(&message, open)?.kind,
        },
        _ => Kind::Int64,
    })
}

/// From the option `confluent.field_meta`.
fn parameter(field: &FieldDescriptor, name: &str) -> Option<String> {
    let options = field.options();
    let (_, meta) = options.extensions().find(|it| it.0.full_name() == "confluent.field_meta")?;
    let parameters = meta.as_message()?.get_field_by_name("params")?;
    parameters.as_map()?.get(&MapKey::String(name.into()))?.as_str().map(Into::into)
}

pub(crate) fn from_type(ty: &Type, name: &str) -> Result<String> {
    let Kind::Struct(ty) = &ty.kind else {
        return Err(Error::schema("a Protobuf value is a message; put this one into a struct"));
    };
    let name = ty.name().unwrap_or(name);
    let (package, name) = name.rsplit_once('.').unwrap_or(("", name));
    let mut imports = BTreeSet::new();
    let message = spell_message(check_name(name)?, ty, &mut imports)?;
    let package = match package {
        "" => String::new(),
        _ => package
            .split('.')
            .try_for_each(|it| check_name(it).map(drop))
            .map(|()| format!("package {package};"))?,
    };
    let imports = String::from_iter(imports.iter().map(|it| format!("import '{it}.proto';")));
    Ok(format!("syntax = 'proto3'; {package} {imports} {message}"))
}

type Imports = BTreeSet<&'static str>;

fn spell_message(name: &str, ty: &StructType, imports: &mut Imports) -> Result<String> {
    let mut body = String::new();
    for (number, field) in (1..).zip(ty.fields()) {
        let mut spelling =
            Spelling { imports, nested: String::new(), options: String::new(), number };
        let declared = spelling.field(&field.ty).map_err(|it| it.within(&field.name))?;
        let (name, Spelling { nested, options, .. }) = (check_name(&field.name)?, spelling);
        body += &format!("{declared} {name} = {number} {options}; {nested}");
    }
    Ok(format!("message {name} {{ {body} }}"))
}

/// Of one field.
struct Spelling<'a> {
    imports: &'a mut Imports,
    nested: String,
    options: String,
    number: usize,
}

impl Spelling<'_> {
    fn field(&mut self, ty: &Type) -> Result<String> {
        Ok(match &ty.kind {
            Kind::Array(items) => format!("repeated {}", self.single(&items.kind)?),
            Kind::Map(keys, values) => {
                format!("map<{}, {}>", self.single(&keys.kind)?, self.single(&values.kind)?)
            }
            kind => match self.single(kind)? {
                scalar
                    if ty.is_optional
                        && scalar.chars().all(|it| it != '.' && !it.is_uppercase()) =>
                {
                    format!("optional {scalar}")
                }
                other => other,
            },
        })
    }

    fn single(&mut self, kind: &Kind) -> Result<String> {
        let (name, import) = match kind {
            Kind::Bool => ("bool", None),
            Kind::Int8 => (self.with("int32", &[("connect.type", "int8".into())]), None),
            Kind::Int16 => (self.with("int32", &[("connect.type", "int16".into())]), None),
            Kind::Int32 => ("int32", None),
            Kind::Int64 => ("int64", None),
            Kind::Float => ("float", None),
            Kind::Double => ("double", None),
            Kind::String => ("string", None),
            Kind::Bytes => ("bytes", None),
            Kind::Decimal { precision, scale } => {
                let parameters =
                    [("precision", precision.to_string()), ("scale", scale.to_string())];
                (self.with(DECIMAL, &parameters), Some("confluent/type/decimal"))
            }
            Kind::Date => (DATE, Some("google/type/date")),
            Kind::Time => (TIME, Some("google/type/timeofday")),
            Kind::Timestamp => (TIMESTAMP, Some("google/protobuf/timestamp")),
            Kind::Struct(ty) => {
                let name = format!("Field{}Message", self.number);
                self.nested = spell_message(&name, ty, self.imports)?;
                return Ok(name);
            }
            Kind::Array(_) | Kind::Map(..) => {
                return Err(Error::schema(
                    "Protobuf cannot nest arrays and maps; put a struct between them",
                ));
            }
            Kind::Any => return Err(Error::schema("Protobuf has no type for values of any kind")),
        };
        self.imports.extend(import);
        Ok(name.into())
    }

    fn with(&mut self, name: &'static str, parameters: &[(&str, String)]) -> &'static str {
        let each = parameters
            .iter()
            .map(|(key, value)| format!("params {{ key: '{key}' value: '{value}' }} "));
        self.options = format!("[(confluent.field_meta) = {{ {} }}]", String::from_iter(each));
        self.imports.insert("confluent/meta");
        name
    }
}

/// It becomes part of a source text.
fn check_name(name: &str) -> Result<&str> {
    let is_sound = name.starts_with(|it: char| !it.is_ascii_digit())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    is_sound.then_some(name).ok_or_else(|| {
        Error::schema(format!(
            "{name:?} is no Protobuf name; use a letter or `_`, then those or digits"
        ))
    })
}
