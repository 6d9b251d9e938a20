//! The transform between the forms that a point in time can have.

use moldau_formats::{Date, Kind, Time, Timestamp, Value};

use super::members::{Members, retyped};
use super::{Make, Transform, replacing};
use crate::{Datum, Error, Result, Setting};
use moldau_formats::TimePattern;

const NANOS_A_DAY: i128 = 86_400_000_000_000;

pub(super) const TIMESTAMP_CONVERTER: Transform = Transform {
    name: "TimestampConverter",
    settings: &[
        Setting::choice(
            "target.type",
            &["string", "unix", "Date", "Time", "Timestamp"],
            "The form that it gets.",
        )
        .required(),
        Setting::text("field", "The field to convert. By default, the whole."),
        Setting::text(
            "format",
            "A Java pattern in UTC, to read and write strings. By default ISO 8601.",
        ),
        Setting::choice(
            "unix.precision",
            &["milliseconds", "seconds", "microseconds", "nanoseconds"],
            "The unit of numbers.",
        ),
    ],
    make: Make::OfPart(|config, part| {
        let pattern = config.get("format").map(|it| TimePattern::new(it, "UTC")).transpose();
        let conversion = Conversion {
            target: config.choice("target.type"),
            pattern: pattern.map_err(|it| Error::setting("format", it))?,
            nanos_a_unit: match config.choice("unix.precision") {
                "seconds" => 1_000_000_000,
                "milliseconds" => 1_000_000,
                "microseconds" => 1_000,
                _ => 1,
            },
        };
        let field = config.get("field").map(String::from);
        replacing(part, move |whole| {
            let Some(field) = &field else { return conversion.apply(whole) };
            let mut members = Members::of(whole)?;
            members.change(field, |it| conversion.apply(it))?;
            members.finish()
        })
    }),
};

struct Conversion {
    target: &'static str,
    pattern: Option<TimePattern>,
    nanos_a_unit: i128,
}

impl Conversion {
    fn apply(&self, Datum { value, ty }: Datum) -> Result<Datum> {
        let nanos = if value.is_null() { 0 } else { self.read(&value)? };
        let (at, too_far) =
            (Timestamp::from_nanos(nanos), |_| Error::new("the time is too far from 1970"));
        let (kind, new): (Kind, Value) = match (self.target, &self.pattern) {
            ("string", Some(pattern)) => (Kind::String, pattern.format(at)?.into()),
            ("string", None) => (Kind::String, at.to_string().into()),
            ("unix", _) => (
                Kind::Int64,
                i64::try_from(nanos.div_euclid(self.nanos_a_unit)).map_err(too_far)?.into(),
            ),
            ("Date", _) => (
                Kind::Date,
                Date(nanos.div_euclid(NANOS_A_DAY).try_into().map_err(too_far)?).into(),
            ),
            ("Time", _) => (Kind::Time, Time(nanos.rem_euclid(NANOS_A_DAY) as i64).into()),
            _ => (Kind::Timestamp, at.into()),
        };
        Ok(retyped(ty, kind, if value.is_null() { value } else { new }))
    }

    /// In nanoseconds since 1970.
    fn read(&self, value: &Value) -> Result<i128> {
        Ok(match (value, &self.pattern) {
            (Value::Int(units), _) => i128::from(*units) * self.nanos_a_unit,
            (Value::Date(date), _) => i128::from(date.0) * NANOS_A_DAY,
            (Value::Time(time), _) => time.0.into(),
            (Value::Timestamp(at), _) => at.nanos(),
            (Value::String(text), Some(pattern)) => pattern.parse(text)?.nanos(),
            (Value::String(text), None) => text.parse::<Timestamp>()?.nanos(),
            _ => return Err(Error::new("it is neither a time, a whole number nor a string")),
        })
    }
}
