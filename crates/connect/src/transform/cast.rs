//! Transforms that change a field's value in place.

use moldau_formats::{Kind, Value};

use super::members::{Members, retyped};
use super::{Make, Transform, replacing};
use crate::{Datum, Error, Result, Setting};

const TARGETS: [(&str, Kind); 8] = [
    ("int8", Kind::Int8),
    ("int16", Kind::Int16),
    ("int32", Kind::Int32),
    ("int64", Kind::Int64),
    ("float32", Kind::Float),
    ("float64", Kind::Double),
    ("boolean", Kind::Bool),
    ("string", Kind::String),
];

pub(super) const CAST: Transform = Transform {
    name: "Cast",
    settings: &[
        Setting::list("spec", "Pairs like `FIELD:TYPE`, or one type for the whole.").required()
    ],
    make: Make::OfPart(|config, part| {
        let each = |item: &String| {
            let (field, name) = item
                .rsplit_once(':')
                .map_or((None, &**item), |it| (Some(it.0.trim().to_owned()), it.1));
            let found = TARGETS.into_iter().find(|it| it.0.eq_ignore_ascii_case(name.trim()));
            found.map(|it| (field, it.1)).ok_or_else(|| {
                Error::setting(
                    "spec",
                    format!("{name:?} is none of {}", TARGETS.map(|it| it.0).join(", ")),
                )
            })
        };
        let casts = config.list("spec").iter().map(each).collect::<Result<Vec<_>>>()?;
        if casts.len() > 1 && casts.iter().any(|it| it.0.is_none()) {
            return Err(Error::setting("spec", "a type for the whole has to stand alone"));
        }
        replacing(part, move |whole| {
            if let [(None, kind)] = &casts[..] {
                return cast(whole, kind);
            }
            let mut members = Members::of(whole)?;
            for (field, kind) in &casts {
                members.change(field.as_deref().unwrap_or_default(), |it| cast(it, kind))?;
            }
            members.finish()
        })
    }),
};

/// A fraction is cut off, as in Java. A number that is too large is an error, where Java would wrap it.
fn cast(Datum { value, ty }: Datum, kind: &Kind) -> Result<Datum> {
    let is_whole = !matches!(kind, Kind::Float | Kind::Double);
    let near = match (kind, value) {
        (_, Value::Null) => Value::Null,
        (Kind::String, value) => value.to_text().into(),
        (Kind::Bool, Value::String(text)) => text.trim().eq_ignore_ascii_case("true").into(),
        (Kind::Bool, Value::Bool(flag)) => flag.into(),
        (Kind::Bool, value) => {
            (Kind::Double.required().conform(value)? != Value::Double(0.0)).into()
        }
        (_, Value::String(text)) => kind.clone().required().parse(&text)?,
        (_, Value::Bool(flag)) => i64::from(flag).into(),
        (_, Value::Date(date)) => date.0.into(),
        (_, Value::Time(time)) => time.millis().into(),
        (_, Value::Timestamp(at)) => at.millis().into(),
        (_, Value::Float(number)) if is_whole => number.trunc().into(),
        (_, Value::Double(number)) if is_whole => number.trunc().into(),
        (_, Value::Decimal(number)) if is_whole => number.with_scale(0).into(),
        (_, value) => value,
    };
    Ok(retyped(ty, kind.clone(), kind.clone().optional().conform(near)?))
}

pub(super) const MASK_FIELD: Transform = Transform {
    name: "MaskField",
    settings: &[
        Setting::list("fields", "The fields to blank.").required(),
        Setting::text(
            "replacement",
            "What strings and numbers become, in place of empty and zero.",
        ),
    ],
    make: Make::OfPart(|config, part| {
        let (fields, replacement) =
            (config.list("fields"), config.get("replacement").map(String::from));
        replacing(part, move |whole| {
            let mut members = Members::of(whole)?;
            for field in &fields {
                members.change(field, |it| {
                    Ok(Datum { value: mask(&it, replacement.as_deref())?, ..it })
                })?;
            }
            members.finish()
        })
    }),
};

fn mask(datum: &Datum, replacement: Option<&str>) -> Result<Value> {
    let kind = match (&datum.value, replacement) {
        (Value::Null, _) => return Ok(Value::Null),
        (Value::String(_), text) => return Ok(text.unwrap_or_default().into()),
        (Value::Int(_), _) => Kind::Int64,
        (Value::Float(_) | Value::Double(_) | Value::Decimal(_), _) => Kind::Double,
        (_, Some(_)) => {
            return Err(Error::new("only a string or a number can get a `replacement`"));
        }
        (Value::Bool(_), _) => return Ok(false.into()),
        (Value::Bytes(_), _) => return Ok(Value::Bytes(Vec::new())),
        (Value::Array(_), _) => return Ok(Value::Array(Vec::new())),
        (Value::Map(_), _) => return Ok(Value::Map(Vec::new())),
        (Value::Date(_), _) => Kind::Date,
        (Value::Time(_), _) => Kind::Time,
        (Value::Timestamp(_), _) => Kind::Timestamp,
        _ => return Err(Error::new("a struct cannot be masked; leave it out with ReplaceField")),
    };
    Ok(datum.ty.clone().unwrap_or(kind.required()).parse(replacement.unwrap_or("0"))?)
}
