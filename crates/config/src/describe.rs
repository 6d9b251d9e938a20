//! Settings as DescribeConfigs shows them.

use crate::catalog::{BROKER_KEYS, GROUP_KEYS, TOPIC_KEYS};
use crate::settings::override_of;
use crate::{ConfigMap, Key, Kind, Settings, Source, broker_key};

/// One key of a topic, a group or a broker. A password has neither a value nor synonyms.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub name: &'static str,
    pub value: Option<String>,
    pub source: Source,
    pub kind: Kind,
    pub read_only: bool,
    /// Every value that bears on this one, strongest first.
    pub synonyms: Vec<Synonym>,
    pub help: String,
}

/// A value in one layer, under the name that it has there.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Synonym {
    pub name: &'static str,
    pub value: String,
    pub source: Source,
}

impl Settings {
    /// Every key of a topic with these overrides, by name.
    pub fn describe_topic(&self, overrides: &ConfigMap) -> Vec<Entry> {
        let describe = |key: &Key| {
            let value = override_of(key, overrides).or_else(|| self.layers().inherited(key));
            Entry::new(key, value, self.own_and_inherited(key, overrides, Source::Topic))
        };
        TOPIC_KEYS.values().map(describe).collect()
    }

    /// Every key of a group with these overrides, by name.
    pub fn describe_group(&self, overrides: &ConfigMap) -> Vec<Entry> {
        let describe = |key: &Key| {
            let value = self.group_value(key, overrides).to_string();
            Entry::new(key, Some(value), self.own_and_inherited(key, overrides, Source::Group))
        };
        GROUP_KEYS.values().map(describe).collect()
    }

    /// Every key of this broker, by name.
    pub fn describe_broker(&self) -> Vec<Entry> {
        let describe = |key| Entry::new(key, self.layers().effective(key), self.synonyms(key));
        BROKER_KEYS.values().map(describe).collect()
    }

    /// Only what is set at run time for every broker: the answer for an empty broker name.
    pub fn describe_cluster(&self) -> Vec<Entry> {
        let describe = |key| {
            let mut synonyms = self.synonyms(key);
            synonyms.retain(|synonym| synonym.source == Source::DynamicCluster);
            Some(Entry::new(key, Some(synonyms.first()?.value.clone()), synonyms))
        };
        BROKER_KEYS.values().filter_map(describe).collect()
    }

    fn own_and_inherited(&self, key: &Key, overrides: &ConfigMap, source: Source) -> Vec<Synonym> {
        let own =
            override_of(key, overrides).map(|value| Synonym { name: key.name, value, source });
        let inherited = key.broker_name.and_then(broker_key).map(|key| self.synonyms(key));
        own.into_iter().chain(inherited.unwrap_or_default()).collect()
    }

    fn synonyms(&self, key: &Key) -> Vec<Synonym> {
        let spellings = || [key].into_iter().chain(key.fallbacks.iter().map(|other| &other.key));
        let mut synonyms = Vec::new();
        for (source, layer) in self.layers().strongest_first() {
            synonyms.extend(spellings().filter_map(|&Key { name, .. }| {
                Some(Synonym { name, value: layer.get(name)?.clone(), source })
            }));
        }
        // Kafka lists nothing for a key that is unset and has no default under its own name.
        if !synonyms.is_empty() || key.default_value().is_some() {
            synonyms.extend(spellings().filter_map(|key| {
                let value = key.default_value()?.into_owned();
                Some(Synonym { name: key.name, value, source: Source::Default })
            }));
        }
        synonyms
    }
}

impl Entry {
    fn new(key: &Key, value: Option<String>, synonyms: Vec<Synonym>) -> Self {
        let is_shown = key.kind != Kind::Password;
        Self {
            name: key.name,
            value: value.or_else(|| key.default_value().map(String::from)).filter(|_| is_shown),
            source: synonyms.first().map_or(Source::Default, |synonym| synonym.source),
            kind: key.kind,
            read_only: !key.dynamic,
            synonyms: if is_shown { synonyms } else { Vec::new() },
            help: key.help(),
        }
    }
}
