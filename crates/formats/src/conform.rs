//! Making a value one of a given type.

use crate::{Error, Kind, Result, Struct, StructType, Type, Value};

impl Type {
    /// `value` as this type has it, which is how a JSON object becomes a struct, base64 bytes, and
    /// a text or a number a timestamp. A field that the type lacks is dropped, and one that the
    /// value lacks gets its default or null. A name also matches in another case.
    pub fn conform(&self, value: Value) -> Result<Value> {
        Ok(match (&self.kind, value) {
            (Kind::Any, value) => value,
            (_, Value::Null) if self.is_optional => Value::Null,
            (Kind::Bool, value @ Value::Bool(_))
            | (Kind::String, value @ Value::String(_))
            | (Kind::Bytes, value @ Value::Bytes(_)) => value,
            (Kind::Int8, value) => Value::Int(value.to_integer::<i8>()?.into()),
            (Kind::Int16, value) => Value::Int(value.to_integer::<i16>()?.into()),
            (Kind::Int32, value) => Value::Int(value.to_integer::<i32>()?.into()),
            (Kind::Int64, value) => Value::Int(value.to_integer()?),
            (Kind::Float, value) => Value::Float(value.to_double()? as f32),
            (Kind::Double, value) => Value::Double(value.to_double()?),
            (&Kind::Decimal { precision, scale }, value) => {
                value.to_decimal_of(precision, scale)?.into()
            }
            (Kind::Bytes, value) => Value::Bytes(value.to_bytes()?),
            (Kind::Date, value) => value.to_date()?.into(),
            (Kind::Time, value) => value.to_time()?.into(),
            (Kind::Timestamp, value) => value.to_timestamp()?.into(),
            (Kind::Array(ty), Value::Array(items)) => {
                let each = |(index, item)| ty.conform(item).map_err(|it| it.within(index));
                Value::Array(items.into_iter().enumerate().map(each).collect::<Result<_>>()?)
            }
            (Kind::Map(keys, values), value) => conform_map(keys, values, entries_of(value)?)?,
            (Kind::Struct(ty), value) => conform_struct(ty, entries_of(value)?)?,
            (Kind::Bool, value) => return Err(Error::misfit("true or false", &value)),
            (Kind::String, value) => return Err(Error::misfit("a string", &value)),
            (Kind::Array(_), value) => return Err(Error::misfit("an array", &value)),
        })
    }

    /// Reads what [`Value::to_text`] writes.
    pub fn parse(&self, text: &str) -> Result<Value> {
        let as_json = || crate::json::parse(text.as_bytes());
        self.conform(match self.kind {
            Kind::String | Kind::Bytes | Kind::Decimal { .. } => text.into(),
            Kind::Bool if text.trim().eq_ignore_ascii_case("true") => true.into(),
            Kind::Bool if text.trim().eq_ignore_ascii_case("false") => false.into(),
            Kind::Array(_) | Kind::Map(..) | Kind::Struct(_) => as_json()?,
            _ => (text.trim().parse().map(Value::Int).or_else(|_| as_json()))
                .unwrap_or_else(|_| text.trim().into()),
        })
    }
}

/// Where keys must be strings, Connect writes another map as a list of pairs or of `{key, value}`.
fn entries_of(value: Value) -> Result<Vec<(Value, Value)>> {
    let entry = |item: Value| match (&item, item.get("key"), item.get("value")) {
        (Value::Array(pair), ..) if pair.len() == 2 => Ok((pair[0].clone(), pair[1].clone())),
        (_, Some(key), Some(value)) => Ok((key.clone(), value.clone())),
        _ => Err(Error::misfit("a key and a value", &item)),
    };
    match value {
        Value::Map(entries) => Ok(entries),
        Value::Struct(fields) => {
            let names = fields.names().clone();
            Ok(names.iter().map(|name| name.as_str().into()).zip(fields.into_values()).collect())
        }
        Value::Array(items) => items.into_iter().map(entry).collect(),
        _ => Err(Error::misfit("an object", &value)),
    }
}

fn conform_map(keys: &Type, values: &Type, entries: Vec<(Value, Value)>) -> Result<Value> {
    let each = |(key, value)| {
        let key = match key {
            Value::String(text) if keys.kind != Kind::Any => keys.parse(&text)?,
            key => keys.conform(key)?,
        };
        let value = values.conform(value).map_err(|it| it.within(key.to_text()))?;
        Ok((key, value))
    };
    entries.into_iter().map(each).collect::<Result<_>>().map(Value::Map)
}

fn conform_struct(ty: &StructType, mut entries: Vec<(Value, Value)>) -> Result<Value> {
    let mut values = Vec::with_capacity(ty.fields().len());
    for field in ty.fields() {
        let find = |is_same: fn(&str, &str) -> bool| {
            entries.iter().rposition(|it| it.0.as_str().is_some_and(|it| is_same(it, &field.name)))
        };
        let found = find(str::eq).or_else(|| find(str::eq_ignore_ascii_case));
        let value = match (found, &field.default) {
            (Some(index), _) => field.ty.conform(std::mem::take(&mut entries[index]).1),
            (None, Some(default)) => Ok(default.clone()),
            (None, None) if field.ty.is_optional => Ok(Value::Null),
            (None, None) => Err(Error::data("the field is missing, and has no default")),
        };
        values.push(value.map_err(|it| it.within(&field.name))?);
    }
    Ok(Struct::new(ty.names().clone(), values).into())
}
