//! The settings of a statement or a query, by ksqlDB's names.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Result, hint, refuse};
use crate::source::Format;

pub(crate) struct Property {
    pub(crate) name: &'static str,
    pub(crate) default: &'static str,
    takes: Takes,
}

enum Takes {
    Flag,
    Number(u64, u64),
    OneOf(&'static [&'static str]),
    Format,
    Text,
}

macro_rules! properties {
    ($($constant:ident = $name:literal, $default:literal, $takes:expr;)*) => {
        $(pub(crate) const $constant: Property = Property { name: $name, default: $default, takes: $takes };)*
        pub(crate) const ALL: &[Property] = &[$($constant),*];
    };
}

properties! {
    OFFSET_RESET = "auto.offset.reset", "", Takes::OneOf(&["earliest", "latest"]);
    GUARANTEE = "processing.guarantee", "at_least_once", Takes::OneOf(&["at_least_once", "exactly_once", "exactly_once_v2"]);
    COMMIT_INTERVAL = "commit.interval.ms", "200", Takes::Number(0, 5000);
    THREADS = "num.stream.threads", "1", Takes::Number(1, 64);
    STANDBYS = "num.standby.replicas", "0", Takes::Number(0, 10);
    CACHE_BYTES = "cache.max.bytes.buffering", "10000000", Takes::Number(0, u64::MAX);
    KEY_FORMAT = "ksql.persistence.default.format.key", "KAFKA", Takes::Format;
    VALUE_FORMAT = "ksql.persistence.default.format.value", "", Takes::Format;
    WRAPS = "ksql.persistence.wrap.single.values", "", Takes::Flag;
    TOPIC_PREFIX = "ksql.output.topic.name.prefix", "", Takes::Text;
    LIST_LIMIT = "ksql.functions.collect_list.limit", "1000", Takes::Number(0, 1_000_000);
    SET_LIMIT = "ksql.functions.collect_set.limit", "1000", Takes::Number(0, 1_000_000);
    STOPS_AT_BAD_TIME = "ksql.timestamp.throw.on.invalid", "false", Takes::Flag;
    STOPS_AT_BAD_RESULT = "ksql.fail.on.production.error", "true", Takes::Flag;
    TABLE_SCANS = "ksql.query.pull.table.scan.enabled", "true", Takes::Flag;
    RANGE_SCANS = "ksql.query.pull.range.scan.enabled", "true", Takes::Flag;
    STREAM_PULLS = "ksql.query.pull.stream.enabled", "true", Takes::Flag;
    PULL_LIMITS = "ksql.query.pull.limit.clause.enabled", "true", Takes::Flag;
    PORTABLE = "sql.portable", "true", Takes::Flag;
}

/// Only those that have been set. Each has been checked.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Properties(BTreeMap<String, String>);

fn find(key: &str) -> Option<&'static Property> {
    let own = key.strip_prefix("ksql.streams.").unwrap_or(key);
    let own = if own == "statestore.cache.max.bytes" {
        CACHE_BYTES.name
    } else {
        own.trim_start_matches("consumer.")
    };
    ALL.iter().find(|it| it.name == own)
}

impl Properties {
    /// Returns a warning for a key that only ksqlDB or Kafka Streams has.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<Option<String>> {
        let (key, value) = (key.trim(), value.trim());
        let Some(property) = find(key) else {
            return match hint(key, ALL.iter().map(|it| it.name)) {
                None if key.contains('.') => {
                    Ok(Some(format!("the property {key} has no effect in Moldau")))
                }
                hint => refuse!(
                    "there is no property {key:?}{}",
                    hint.unwrap_or("; SHOW PROPERTIES lists them".into())
                ),
            };
        };
        let is_one_of =
            |all: &[&str]| (all.iter().any(|it| it.eq_ignore_ascii_case(value)), all.join(" or "));
        let (fits, expected) = match property.takes {
            Takes::Flag => is_one_of(&["true", "false"]),
            Takes::OneOf(all) => is_one_of(all),
            Takes::Format => is_one_of(&Format::ALL.map(|it| it.0)),
            Takes::Number(least, most) => (
                value.parse().is_ok_and(|it| (least..=most).contains(&it)),
                format!("a number from {least} to {most}"),
            ),
            Takes::Text => (value.len() < 200, "a shorter text".into()),
        };
        if !fits {
            refuse!("{key} takes {expected}, and not {value:.200}");
        }
        self.insert(property.name.into(), value.into());
        Ok(None)
    }

    pub(crate) fn insert(&mut self, key: String, value: String) {
        self.0.insert(key, value);
    }

    pub(crate) fn unset(&mut self, key: &str) {
        find(key.trim()).map(|it| self.0.remove(it.name));
    }

    /// Where both have a key, this one's counts.
    pub(crate) fn over(&self, defaults: &Self) -> Self {
        Self(defaults.0.clone().into_iter().chain(self.0.clone()).collect())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|it| (&**it.0, &**it.1))
    }

    pub(crate) fn text(&self, property: &Property) -> &str {
        self.0.get(property.name).map_or(property.default, |it| it)
    }

    pub(crate) fn is(&self, property: &Property, value: &str) -> bool {
        self.text(property).eq_ignore_ascii_case(value)
    }

    pub(crate) fn flag(&self, property: &Property) -> bool {
        self.is(property, "true")
    }

    pub(crate) fn number(&self, property: &Property) -> u64 {
        self.text(property).parse().unwrap_or(0)
    }

    pub(crate) fn format(&self, property: &Property) -> Option<Format> {
        Format::ALL.into_iter().find(|it| self.is(property, it.0)).map(|it| it.1)
    }
}
