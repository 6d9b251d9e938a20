//! How far a table has been read, and the query for what comes after.

use jiff::tz::TimeZone;
use moldau_connect::{Config, Error, Result};
use moldau_formats::Timestamp;
use serde_json::{Value as Json, json};

use super::column::Column;
use super::dialect::Dialect;

const COUNTER: &str = "incrementing.column.name";
const TIMES: &str = "timestamp.column.name";

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Watermark {
    pub(super) time: Option<Timestamp>,
    pub(super) id: Option<i64>,
}

/// The expressions that rows are followed by. A query's result ends with them, the time first.
pub(super) struct Tracking {
    pub(super) time: Option<String>,
    pub(super) id: Option<String>,
}

impl Watermark {
    /// As Confluent's connector stores it.
    pub(super) fn from_offset(offset: &Json) -> Self {
        let time = offset["timestamp"].as_i64().map(|millis| {
            let nanos =
                offset["timestamp_nanos"].as_i64().unwrap_or(millis.rem_euclid(1000) * 1_000_000);
            Timestamp::from_nanos(
                i128::from(millis.div_euclid(1000)) * 1_000_000_000 + i128::from(nanos),
            )
        });
        Self { time, id: offset["incrementing"].as_i64() }
    }

    pub(super) fn to_offset(self) -> Json {
        let time = self.time.map(|it| {
            [
                ("timestamp", json!(it.millis())),
                ("timestamp_nanos", json!(it.nanos().rem_euclid(1_000_000_000) as i64)),
            ]
        });
        self.id
            .map(|it| ("incrementing", json!(it)))
            .into_iter()
            .chain(time.into_iter().flatten())
            .collect()
    }
}

impl Tracking {
    /// `columns` are empty for a query, whose own are not known yet.
    pub(super) fn new(config: &Config, dialect: Dialect, columns: &[Column]) -> Result<Self> {
        let find = |key: &str, name: &str| {
            let name = name.rsplit('.').next().unwrap_or(name);
            let found = columns
                .iter()
                .filter(|it| it.name.eq_ignore_ascii_case(name))
                .min_by_key(|it| it.name != name);
            match found {
                None if !columns.is_empty() => {
                    Err(Error::setting(key, format!("there is no column {name:?}")))
                }
                _ => Ok((
                    format!("q.{}", dialect.quote(found.map_or(name, |it| &it.name))),
                    found.is_some_and(|it| it.is_nullable),
                )),
            }
        };
        let (mode, mut tracking) = (config.choice("mode"), Self { time: None, id: None });
        let refuse_null = |key: &str, is_nullable: bool| match is_nullable
            && config.flag("validate.non.null")
        {
            true => Err(Error::setting(
                key,
                "rows in which it is null would be missed; make it NOT NULL, or set `validate.non.null` to false",
            )),
            false => Ok(()),
        };
        if mode.contains("incrementing") {
            let name =
                config.get(COUNTER).or(columns.iter().find(|it| it.is_counter).map(|it| &*it.name));
            let (id, is_nullable) = find(
                COUNTER,
                name.ok_or_else(|| {
                    Error::setting(COUNTER, "no column counts by itself; name one")
                })?,
            )?;
            tracking.id = refuse_null(COUNTER, is_nullable).map(|()| Some(id))?;
        }
        if mode.contains("timestamp") {
            let found =
                config.list(TIMES).iter().map(|it| find(TIMES, it)).collect::<Result<Vec<_>>>()?;
            refuse_null(TIMES, found.iter().all(|it| it.1))?;
            let list = Vec::from_iter(found.iter().map(|it| &*it.0)).join(", ");
            tracking.time = Some(dialect.comparable_time(&if found.len() > 1 {
                format!("COALESCE({list})")
            } else {
                list
            }));
        }
        Ok(tracking)
    }

    /// `source` is a table, or a query in parentheses. Rows from `until` on are left for later.
    pub(super) fn query(
        &self,
        source: &str,
        after: Watermark,
        until: Timestamp,
        dialect: Dialect,
        zone: &TimeZone,
    ) -> Result<String> {
        let mut conditions = Vec::new();
        let higher = self.id.as_ref().zip(after.id).map(|(id, last)| format!("{id} > {last}"));
        if let Some(time) = &self.time {
            conditions.push(format!("{time} < '{}'", dialect.moment(until, zone)?));
            conditions.extend(
                match (after.time.map(|it| dialect.moment(it, zone)).transpose()?, higher) {
                    (Some(last), Some(higher)) => {
                        Some(format!("{time} >= '{last}' AND ({time} > '{last}' OR {higher})"))
                    }
                    (last, _) => last.map(|it| format!("{time} > '{it}'")),
                },
            );
        } else {
            conditions.extend(higher);
        }
        conditions.extend(self.id.iter().map(|it| format!("{it} IS NOT NULL")));
        let order = Vec::from_iter(self.time.iter().chain(&self.id).map(String::as_str));
        let marks = String::from_iter(
            order.iter().enumerate().map(|(index, it)| format!(", {it} AS moldau_mark_{index}")),
        );
        let rest = if order.is_empty() {
            String::new()
        } else {
            format!(" WHERE {} ORDER BY {}", conditions.join(" AND "), order.join(", "))
        };
        Ok(format!("SELECT q.*{marks} FROM {source} q{rest}"))
    }
}
