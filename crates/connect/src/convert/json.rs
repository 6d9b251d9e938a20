//! JSON, plain or in an envelope with its schema.

use moldau_formats::{Kind, Struct, Type, Value, decimal, json};

use super::json_type;
use crate::{Config, Datum, Error, Result, Setting};

pub(super) const SETTINGS: &[Setting] = &[
    Setting::flag("schemas.enable", "Whether each value is an object with `schema` and `payload`.")
        .default("true"),
    Setting::choice(
        "decimal.format",
        &["BASE64", "NUMERIC"],
        "How a decimal is written. Both are read.",
    ),
];

pub(crate) struct JsonConverter {
    has_schemas: bool,
    has_base64_decimals: bool,
    /// The schema of the last record, which is nearly always that of the next.
    last_read: Option<(Value, Type)>,
    last_written: Option<(Option<Type>, Vec<u8>)>,
}

/// As Kafka's JsonConverter writes a value without its schema, but with decimals as numbers.
pub fn write_plain_json(value: &Value, out: &mut Vec<u8>) {
    json::write_with_numeric_times(value, out);
}

impl JsonConverter {
    pub(super) fn new(config: &Config) -> Self {
        Self {
            has_schemas: config.flag("schemas.enable"),
            has_base64_decimals: config.choice("decimal.format") == "BASE64",
            last_read: None,
            last_written: None,
        }
    }

    pub(super) fn read(&mut self, bytes: &[u8]) -> Result<Datum> {
        let value = if bytes.is_empty() { Value::Null } else { json::parse(bytes)? };
        let members = match value {
            Value::Map(members) if self.has_schemas => <[_; 2]>::try_from(members).ok(),
            value if !self.has_schemas || value.is_null() => return Ok(Datum::schemaless(value)),
            _ => None,
        };
        let (schema, payload) = match members {
            Some([(a, schema), (b, payload)] | [(b, payload), (a, schema)])
                if (a.as_str(), b.as_str()) == (Some("schema"), Some("payload")) =>
            {
                (schema, payload)
            }
            _ => {
                return Err(Error::new(
                    "this JSON is no object with just `schema` and `payload`; for plain JSON, set the \
                     converter's `schemas.enable` to false",
                ));
            }
        };
        if schema.is_null() {
            return Ok(Datum::schemaless(payload));
        }
        let (_, ty) = match self.last_read.take().filter(|it| it.0 == schema) {
            Some(known) => self.last_read.insert(known),
            None => self.last_read.insert((schema.clone(), json_type::read(&schema)?)),
        };
        Ok(Datum::new(from_payload(ty, payload)?, ty.clone()))
    }

    pub(super) fn write(&mut self, datum: &Datum, out: &mut Vec<u8>) {
        if self.has_schemas {
            self.last_written.take_if(|it| it.0 != datum.ty);
            let (_, opening) = self.last_written.get_or_insert_with(|| {
                let schema = datum.ty.as_ref().and_then(json_type::write).unwrap_or_default();
                (datum.ty.clone(), format!(r#"{{"schema":{schema},"payload":"#).into())
            });
            out.extend(&*opening);
        }
        match datum.ty.as_ref().filter(|it| is_respelt(it)) {
            Some(ty) => {
                write_plain_json(&to_payload(ty, &datum.value, self.has_base64_decimals), out)
            }
            None => write_plain_json(&datum.value, out),
        }
        out.extend(self.has_schemas.then_some(b'}'));
    }
}

/// Whether Connect's JSON for this type may differ from ours.
fn is_respelt(ty: &Type) -> bool {
    match &ty.kind {
        Kind::Decimal { .. } | Kind::Map(..) => true,
        Kind::Array(items) => is_respelt(items),
        Kind::Struct(it) => it.fields().iter().any(|field| is_respelt(&field.ty)),
        _ => false,
    }
}

pub(super) fn to_payload(ty: &Type, value: &Value, has_base64_decimals: bool) -> Value {
    let inner = |ty: &Type, value: &Value| to_payload(ty, value, has_base64_decimals);
    match (&ty.kind, value) {
        (Kind::Decimal { scale, .. }, Value::Decimal(number)) if has_base64_decimals => {
            Value::Bytes(decimal::to_bytes(&number.with_scale((*scale).into())))
        }
        (Kind::Array(ty), Value::Array(items)) => {
            Value::Array(items.iter().map(|it| inner(ty, it)).collect())
        }
        (Kind::Map(keys, values), Value::Map(entries)) => {
            let entries =
                entries.iter().map(|(key, value)| (inner(keys, key), inner(values, value)));
            match keys.kind {
                Kind::String => Value::Map(entries.collect()),
                _ => Value::Array(
                    entries.map(|(key, value)| Value::Array(vec![key, value])).collect(),
                ),
            }
        }
        (Kind::Struct(ty), Value::Struct(it)) if ty.names() == it.names() => {
            let values =
                ty.fields().iter().zip(it.values()).map(|(field, value)| inner(&field.ty, value));
            Struct::new(ty.names().clone(), values.collect()).into()
        }
        _ => value.clone(),
    }
}

pub(super) fn from_payload(ty: &Type, mut payload: Value) -> Result<Value> {
    decode_decimals(ty, &mut payload)?;
    Ok(ty.conform(payload)?)
}

/// Here the text of a decimal is its bytes in base64, not its digits.
fn decode_decimals(ty: &Type, value: &mut Value) -> Result<()> {
    match (&ty.kind, &mut *value) {
        (Kind::Decimal { scale, .. }, Value::String(text)) => {
            if let Value::Bytes(bytes) = Kind::Bytes.required().parse(text)? {
                *value = decimal::from_bytes(&bytes, (*scale).into())?;
            }
            Ok(())
        }
        (Kind::Array(ty), Value::Array(items)) => {
            items.iter_mut().try_for_each(|it| decode_decimals(ty, it))
        }
        (Kind::Map(_, ty), Value::Map(entries)) => {
            entries.iter_mut().try_for_each(|it| decode_decimals(ty, &mut it.1))
        }
        (Kind::Map(keys, values), Value::Array(pairs)) => {
            pairs.iter_mut().try_for_each(|pair| match pair {
                Value::Array(pair) => [keys, values]
                    .into_iter()
                    .zip(pair)
                    .try_for_each(|(ty, it)| decode_decimals(ty, it)),
                _ => Ok(()),
            })
        }
        (Kind::Struct(ty), Value::Map(members)) => {
            members.iter_mut().try_for_each(|(name, value)| {
                let field = ty.fields().iter().find(|it| name.as_str() == Some(&it.name));
                field.map_or(Ok(()), |it| decode_decimals(&it.ty, value))
            })
        }
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_envelope_of_kafka_s_reads_and_is_written_alike() {
        let text = concat!(
            r#"{"schema":{"type":"struct","fields":["#,
            r#"{"type":"bytes","optional":false,"name":"org.apache.kafka.connect.data.Decimal","version":1,"#,
            r#""parameters":{"scale":"2","connect.decimal.precision":"5"},"field":"price"},"#,
            r#"{"type":"int32","optional":true,"name":"org.apache.kafka.connect.data.Date","version":1,"field":"day"},"#,
            r#"{"type":"map","keys":{"type":"int8","optional":false},"values":{"type":"string","optional":false},"#,
            r#""optional":false,"field":"notes"},{"type":"int64","optional":false,"default":7,"field":"n"}],"#,
            r#""optional":false,"name":"Sale"},"payload":{"price":"MDk=","day":2,"notes":[[1,"a"]],"n":7}}"#
        );
        let mut converter = JsonConverter::new(&Config::new(SETTINGS, &Default::default(), ""));
        let (datum, mut out) = (converter.read(text.as_bytes()).unwrap(), Vec::new());
        assert_eq!(
            datum.value.to_string(),
            r#"{"price":123.45,"day":"1970-01-03","notes":{"1":"a"},"n":7}"#
        );
        converter.write(&datum, &mut out);
        assert_eq!(String::from_utf8(out).unwrap(), text);
        assert!(converter.read(b"{}").unwrap_err().to_string().contains("schemas.enable"));
    }
}
