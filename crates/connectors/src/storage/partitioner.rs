//! Which directory a record belongs in.

use jiff::tz::TimeZone;
use moldau_connect::{Config, Error, Received, Result, Setting};
use moldau_formats::TimePattern;
use moldau_formats::{Kind, Timestamp, Value};

const HOUR: i64 = 3_600_000;
const CLASSES: &[&str] = &[
    "DefaultPartitioner",
    "FieldPartitioner",
    "TimeBasedPartitioner",
    "DailyPartitioner",
    "HourlyPartitioner",
];

pub(super) const SETTINGS: &[Setting] = &[
    Setting::choice("partitioner.class", CLASSES, "How a topic's directory is divided."),
    Setting::list("partition.field.name", "The fields for FieldPartitioner."),
    Setting::text(
        "path.format",
        "The Java pattern for TimeBasedPartitioner, such as `'year'=YYYY/'month'=MM`.",
    ),
    Setting::number("partition.duration.ms", -1, "The span of time in one of its directories.")
        .at_most(i64::MAX)
        .default("-1"),
    Setting::text("timezone", "Of the times in paths.").default("UTC"),
    Setting::choice(
        "timestamp.extractor",
        &["Wallclock", "Record", "RecordField"],
        "Which time a record has.",
    ),
    Setting::text("timestamp.field", "The field for RecordField. Dots lead into nested ones.")
        .default("timestamp"),
];

pub(super) struct Partitioner {
    division: Division,
    extractor: &'static str,
    time_field: String,
    zone: TimeZone,
}

enum Division {
    Partition,
    Fields(Vec<String>),
    Time(TimePattern, i64),
}

impl Partitioner {
    pub(super) fn new(config: &Config) -> Result<Self> {
        let zone = TimePattern::zone(config.text("timezone"))
            .map_err(|it| Error::setting("timezone", it))?;
        let by_time = |pattern: &str, span: i64| {
            let pattern = TimePattern::new(pattern, config.text("timezone"))
                .map_err(|it| Error::setting("path.format", it))?;
            Result::<_>::Ok(Division::Time(pattern, span.max(1)))
        };
        let needed =
            |key| config.get(key).ok_or_else(|| Error::setting(key, "this partitioner needs it"));
        let division = match config.choice("partitioner.class") {
            "FieldPartitioner" => needed("partition.field.name")
                .map(|_| Division::Fields(config.list("partition.field.name")))?,
            "TimeBasedPartitioner" => by_time(
                needed("path.format")?,
                config.number("partition.duration.ms").unwrap_or(1),
            )?,
            "DailyPartitioner" => by_time("'year'=yyyy/'month'=MM/'day'=dd", 1)?,
            "HourlyPartitioner" => by_time("'year'=yyyy/'month'=MM/'day'=dd/'hour'=HH", HOUR)?,
            _ => Division::Partition,
        };
        Ok(Self {
            division,
            extractor: config.choice("timestamp.extractor"),
            time_field: config.text("timestamp.field").into(),
            zone,
        })
    }

    pub(super) fn is_by_time(&self) -> bool {
        matches!(self.division, Division::Time(..))
    }

    pub(super) fn time(&self, received: &Received) -> Result<i64> {
        match self.extractor {
            "Record" => received.record.timestamp.ok_or_else(|| Error::new("it has no timestamp")),
            "RecordField" => match field(&received.record.value.value, &self.time_field)? {
                Value::Date(date) => Ok(i64::from(date.0) * 24 * HOUR),
                other => match Kind::Timestamp.required().conform(other.clone())? {
                    Value::Timestamp(at) => Ok(at.millis()),
                    _ => Err(Error::new("its `timestamp.field` is no time")),
                },
            },
            _ => Ok(now()),
        }
    }

    /// The beginning of the span that `time` is in, when the local clock is divided into such spans.
    pub(super) fn floor(&self, time: i64, span: i64) -> i64 {
        let offset = jiff::Timestamp::from_millisecond(time)
            .map_or(0, |it| i64::from(self.zone.to_offset(it).seconds()) * 1000);
        time.saturating_sub(time.saturating_add(offset).rem_euclid(span))
    }

    pub(super) fn directory(&self, received: &Received, time: i64) -> Result<String> {
        match &self.division {
            Division::Partition => Ok(format!("partition={}", received.from.partition)),
            Division::Time(pattern, span) => {
                Ok(pattern.format(Timestamp::from_millis(self.floor(time, *span)))?)
            }
            Division::Fields(names) => {
                let each = |name: &String| {
                    Ok(format!(
                        "{}={}",
                        escaped(name),
                        escaped(&field(&received.record.value.value, name)?.to_text())
                    ))
                };
                let parts = names.iter().map(each).collect::<Result<Vec<_>>>()?;
                match parts.iter().any(|it| it.len() > 255) {
                    true => Err(Error::new("a field is too long to be the name of a directory")),
                    false => Ok(parts.join("/")),
                }
            }
        }
    }
}

pub(super) fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn field<'a>(value: &'a Value, path: &str) -> Result<&'a Value> {
    let found = value.get(path).or_else(|| path.split('.').try_fold(value, Value::get));
    found.ok_or_else(|| Error::new(format!("its value has no field {path:?}")))
}

/// As one part of a path, in the way that Hive reads back.
pub(super) fn escaped(text: &str) -> String {
    let each = text.char_indices().map(|(index, char)| match char {
        '.' if index == 0 => "%2E".into(),
        _ if char.is_ascii_control() || "\"#%'*/:=?\\{}[]^".contains(char) => {
            format!("%{:02X}", char as u32)
        }
        _ => char.to_string(),
    });
    each.collect()
}
