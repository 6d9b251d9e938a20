//! Finds a key's declaration by its name, or the name that was probably meant.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use crate::key::{DefaultValue, Key};
use crate::{access, admin, broker, group, limits, security, services, topic};

pub(crate) type Catalog = BTreeMap<&'static str, Key>;

pub(crate) static TOPIC_KEYS: LazyLock<Catalog> =
    LazyLock::new(|| topic::KEYS.iter().map(|key| (key.name, key.dynamic())).collect());

pub(crate) static GROUP_KEYS: LazyLock<Catalog> =
    LazyLock::new(|| group::KEYS.iter().map(|key| (key.name, key.dynamic())).collect());

/// The node's own keys, under their headings in the reference.
pub(crate) static NODE_KEYS: [(&str, &[Key]); 9] = [
    ("Node keys", broker::KEYS),
    ("TLS and SASL keys", security::KEYS),
    ("Access keys", access::KEYS),
    ("Keys that limit clients", limits::KEYS),
    ("Admin port and log keys", admin::KEYS),
    ("Keys of the services", services::KEYS),
    ("Connect keys", crate::connect::KEYS),
    ("SQL keys", crate::sql::KEYS),
    ("Console keys", crate::console::KEYS),
];

/// The node's own keys, the defaults for its topics, and the other spellings of both.
pub(crate) static BROKER_KEYS: LazyLock<Catalog> = LazyLock::new(|| {
    let own = NODE_KEYS.iter().flat_map(|(_, keys)| keys.iter().copied());
    let main = own.chain(topic::KEYS.iter().filter_map(topic_default));
    main.flat_map(|key| key.fallbacks.iter().map(|fallback| fallback.key).chain([key]))
        .map(|key| (key.name, key))
        .collect()
});

/// The topic key of this name.
pub fn topic_key(name: &str) -> Option<&'static Key> {
    TOPIC_KEYS.get(name)
}

/// The group key of this name.
pub fn group_key(name: &str) -> Option<&'static Key> {
    GROUP_KEYS.get(name)
}

/// The broker key of this name.
pub fn broker_key(name: &str) -> Option<&'static Key> {
    BROKER_KEYS.get(name)
}

/// The broker key that supplies a topic key's default.
fn topic_default(topic_key: &Key) -> Option<Key> {
    let mut key = topic_key.dynamic();
    key.name = key.broker_name.take()?;
    if !key.fallbacks.is_empty() {
        // The last fallback holds the default, in its own unit.
        key.default = DefaultValue::None;
    }
    Some(key)
}

/// The topic key that `name` probably stands for.
pub(crate) fn nearest_topic_key(name: &str) -> Option<&'static str> {
    let is_its_default = |key: &&Key| key.broker_name == Some(name);
    let renamed = topic::KEYS.iter().find(is_its_default).map(Key::name);
    renamed.or_else(|| nearest(name, TOPIC_KEYS.keys().copied()))
}

/// The group key that `name` probably stands for.
pub(crate) fn nearest_group_key(name: &str) -> Option<&'static str> {
    nearest(name, GROUP_KEYS.keys().copied())
}

/// The broker key, ours or Kafka's, that `name` probably stands for.
pub(crate) fn nearest_broker_key(name: &str) -> Option<&'static str> {
    let renamed = topic_key(name).and_then(|key| key.broker_name);
    renamed.or_else(|| nearest(name, BROKER_KEYS.keys().copied().chain(crate::kafka_only::names())))
}

fn nearest(name: &str, names: impl Iterator<Item = &'static str>) -> Option<&'static str> {
    const LONGEST_WORTH_COMPARING: usize = 100;
    if name.len() > LONGEST_WORTH_COMPARING {
        return None;
    }
    let name = name.to_ascii_lowercase().replace(['_', '-'], ".");
    names
        .map(|candidate| (strsim::osa_distance(&name, candidate), candidate))
        .min_by_key(|&(distance, _)| distance)
        .filter(|&(distance, _)| distance <= name.len() / 3)
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::Case;

    #[test]
    fn every_key_has_help_and_a_canonical_default() {
        for key in TOPIC_KEYS.values().chain(GROUP_KEYS.values()).chain(BROKER_KEYS.values()) {
            assert!(key.help.ends_with('.'), "{}", key.name);
            if let Some(default) = key.default_value() {
                assert_eq!(key.canonical(&default, Case::Exact).unwrap(), default);
            }
        }
    }

    #[test]
    fn the_last_fallback_has_the_default_of_its_topic_key() {
        for key in topic::KEYS {
            let Some(last) = key.fallbacks.last() else { continue };
            let number = |key: &Key| key.default_value().unwrap().parse::<i64>().unwrap();
            assert_eq!(number(&last.key) * last.factor, number(key), "{}", key.name);
        }
    }

    #[test]
    fn a_group_key_has_the_default_of_its_broker_key() {
        for key in group::KEYS {
            let inherited = key.broker_name.and_then(broker_key).unwrap();
            assert_eq!(inherited.default_value(), key.default_value(), "{}", key.name);
        }
    }

    #[test]
    fn every_broker_key_is_ours_alone_and_has_a_variable() {
        for name in BROKER_KEYS.keys() {
            assert!(!crate::kafka_only::contains(name), "{name}");
            let variable = format!("KAFKA_{}", name.to_uppercase().replace('.', "_"));
            assert_eq!(crate::environment::key_of(&variable).unwrap().1, *name);
        }
    }
}
