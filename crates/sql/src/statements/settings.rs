//! The WITH clause of a stream or a table.

use std::collections::BTreeMap;
use std::str::FromStr;

use moldau_expr::{Parser, Position, unit_millis};
use moldau_formats::serializers::Part;

use crate::error::{Result, hint, refuse};
use crate::source::{Encoding, Format, ProtobufNulls, TimeColumn, WindowKind};
use crate::syntax::With;

const OF_ALL: [&str; 8] = [
    "KAFKA_TOPIC",
    "PARTITIONS",
    "REPLICAS",
    "RETENTION_MS",
    "FORMAT",
    "TIMESTAMP",
    "TIMESTAMP_FORMAT",
    "WRAP_SINGLE_VALUE",
];
const OF_PARTS: [&str; 6] = [
    "FORMAT",
    "DELIMITER",
    "SCHEMA_ID",
    "SCHEMA_FULL_NAME",
    "AVRO_SCHEMA_FULL_NAME",
    "PROTOBUF_NULLABLE_REPRESENTATION",
];
pub(super) const OF_WINDOWS: [&str; 2] = ["WINDOW_TYPE", "WINDOW_SIZE"];

pub(super) struct Settings(BTreeMap<String, (Position, String)>);

fn prefix(part: Part) -> &'static str {
    if part == Part::Key { "KEY" } else { "VALUE" }
}

impl Settings {
    /// Those of any stream or table, and `more`.
    pub(super) fn of_source(with: &With, more: &[&str]) -> Result<Self> {
        let of_parts =
            ["KEY", "VALUE"].into_iter().flat_map(|part| OF_PARTS.map(|it| format!("{part}_{it}")));
        Self::new(
            with,
            &Vec::from_iter(OF_ALL.iter().chain(more).map(ToString::to_string).chain(of_parts)),
        )
    }

    pub(super) fn new(with: &With, known: &[String]) -> Result<Self> {
        let mut all = BTreeMap::new();
        for (name, value) in with {
            let key = name.text.to_uppercase();
            if !known.contains(&key) {
                refuse!(at: name.at, "WITH has no setting {key} here{}", hint(&key, known.iter().map(String::as_str)).unwrap_or_else(|| format!("; it has {}", known.join(", "))));
            } else if all.insert(key.clone(), (name.at, value.clone())).is_some() {
                refuse!(at: name.at, "{key} is set twice");
            }
        }
        Ok(Self(all))
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|it| &*it.1)
    }

    /// `read` returns `None` for a text that is not what is `expected`.
    fn get<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some((at, text)) = self.0.get(key) else { return Ok(None) };
        read(text)
            .map(Some)
            .ok_or_else(|| at.error(format!("{key} takes {expected}, and not '{text}'")).into())
    }

    pub(super) fn number<T: FromStr + PartialOrd + From<i8> + Copy>(
        &self,
        key: &str,
        least: i8,
    ) -> Result<Option<T>> {
        self.get(key, &format!("a whole number from {least}"), |it| {
            it.trim().parse().ok().filter(|it| *it >= T::from(least))
        })
    }

    fn choice<T: Copy>(&self, key: &str, all: &[(&str, T)]) -> Result<Option<T>> {
        let expected = Vec::from_iter(all.iter().map(|it| it.0)).join(" or ");
        self.get(key, &expected, |text| {
            all.iter().find(|it| it.0.eq_ignore_ascii_case(text.trim())).map(|it| it.1)
        })
    }

    pub(super) fn wraps(&self) -> Result<Option<bool>> {
        self.choice("WRAP_SINGLE_VALUE", &[("true", true), ("false", false)])
    }

    pub(super) fn format(&self, part: Part) -> Result<Option<Format>> {
        let key = format!("{}_FORMAT", prefix(part));
        match (self.choice("FORMAT", &Format::ALL)?, self.choice(&key, &Format::ALL)?) {
            (Some(_), Some(_)) => {
                refuse!(at: self.0[&key].0, "FORMAT sets both the key's and the value's; use it, or {key}")
            }
            (both, own) => Ok(both.or(own)),
        }
    }

    /// `inherited` is that of a query's source. Whether it wraps is left open.
    pub(super) fn encoding(
        &self,
        part: Part,
        format: Format,
        inherited: Option<&Encoding>,
    ) -> Result<Encoding> {
        let (key, inherited) = (
            |name: &str| format!("{}_{name}", prefix(part)),
            inherited.filter(|it| it.format == format),
        );
        let suits = [
            true,
            format == Format::Delimited,
            format.has_registry(),
            format.has_registry() || format.is_protobuf(),
            format == Format::Avro,
            format.is_protobuf(),
        ];
        if let Some(name) = OF_PARTS
            .into_iter()
            .zip(suits)
            .map(|it| (key(it.0), it.1))
            .find(|it| !it.1 && self.0.contains_key(&it.0))
            .map(|it| it.0)
        {
            refuse!(at: self.0[&name].0, "{name} does not go with the format {format}");
        }
        let delimiter =
            self.get(&key("DELIMITER"), "one character, 'TAB' or 'SPACE'", |text| match text {
                "TAB" => Some('\t'),
                "SPACE" => Some(' '),
                _ => text.parse().ok().filter(|it: &char| !it.is_whitespace() && *it != '"'),
            })?;
        let name = |it| {
            self.get(&key(it), "a name", |it| {
                Some(it.trim().to_owned()).filter(|it| !it.is_empty())
            })
        };
        let nulls = self.choice(
            &key(OF_PARTS[5]),
            &[("OPTIONAL", ProtobufNulls::Optional), ("WRAPPER", ProtobufNulls::Wrapper)],
        )?;
        Ok(Encoding {
            delimiter: delimiter.or(inherited.and_then(|it| it.delimiter)),
            schema_id: self.number(&key("SCHEMA_ID"), 0)?,
            full_name: name("SCHEMA_FULL_NAME")?.or(name("AVRO_SCHEMA_FULL_NAME")?),
            nulls: nulls.or(inherited.and_then(|it| it.nulls)),
            ..Encoding::new(format)
        })
    }

    pub(super) fn timestamp(&self) -> Result<Option<TimeColumn>> {
        let pattern = self.text("TIMESTAMP_FORMAT").map(String::from);
        match self.get("TIMESTAMP", "a column's name", |it| {
            Parser::whole(it, |it| it.any_name("a column")).ok()
        })? {
            None if pattern.is_some() => {
                refuse!("TIMESTAMP_FORMAT needs TIMESTAMP, which names the column")
            }
            name => Ok(name.map(|name| TimeColumn { name, pattern })),
        }
    }

    pub(super) fn window(&self) -> Result<Option<WindowKind>> {
        let size = self.get("WINDOW_SIZE", "a span such as '10 SECONDS'", |text| {
            let (count, unit) = text.trim().split_once(' ')?;
            count.parse::<u32>().ok().filter(|it| *it > 0).and_then(|it| {
                u64::from(it).checked_mul(unit_millis(&unit.trim().to_uppercase())?.cast_unsigned())
            })
        })?;
        Ok(
            match (
                self.choice("WINDOW_TYPE", &["TUMBLING", "HOPPING", "SESSION"].map(|it| (it, it)))?,
                size,
            ) {
                (None, None) => None,
                (Some("SESSION"), None) => Some(WindowKind::Session),
                (Some("TUMBLING"), Some(size)) => Some(WindowKind::Tumbling(size)),
                (Some("HOPPING"), Some(size)) => Some(WindowKind::Hopping(size)),
                _ => refuse!(
                    "WINDOW_SIZE is needed with a WINDOW_TYPE of TUMBLING or HOPPING, and only then"
                ),
            },
        )
    }
}
