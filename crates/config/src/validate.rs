//! Checks of whole sets of settings: each key alone, then the keys together.

use crate::catalog::{nearest_broker_key, nearest_topic_key};
use crate::error::excerpt;
use crate::key::Case;
use crate::{
    BrokerConfig, ConfigError, ConfigMap, Endpoint, Key, SecurityProtocol, Settings, TopicConfig,
    broker_key, group, kafka_only, topic_key,
};

/// Checks all the overrides that a topic is to have.
pub fn validate_topic(overrides: &ConfigMap) -> Result<(), ConfigError> {
    for (name, value) in overrides {
        let unknown =
            || ConfigError::UnknownKey { key: excerpt(name), nearest: nearest_topic_key(name) };
        topic_key(name).ok_or_else(unknown)?.canonical(value, Case::Exact)?;
    }
    check_compaction_lags(&Settings::default().topic(overrides), "")
}

/// Checks all the dynamic settings that one broker, or the whole cluster, is to have.
pub fn validate_broker(overrides: &ConfigMap) -> Result<(), ConfigError> {
    for (name, value) in overrides {
        let key = declared_broker_key(name)?;
        if !key.dynamic {
            return Err(ConfigError::Static { key: name.clone() });
        }
        key.canonical(value, Case::Exact)?;
    }
    let none = ConfigMap::new();
    let settings = Settings::default().with_dynamic(overrides, &none);
    check_compaction_lags(&settings.topic(&none), "log.cleaner.")
}

/// The broker key of this name, or the reason why there is none.
pub(crate) fn declared_broker_key(name: &str) -> Result<&'static Key, ConfigError> {
    broker_key(name).ok_or_else(|| {
        let key = excerpt(name);
        if kafka_only::is_security(name) {
            ConfigError::Security { key }
        } else if kafka_only::contains(name) {
            ConfigError::KafkaOnly { key }
        } else {
            ConfigError::UnknownKey { key, nearest: nearest_broker_key(name) }
        }
    })
}

/// Checks a node's static settings against each other.
pub(crate) fn check_node(settings: &Settings) -> Result<(), ConfigError> {
    let config = settings.broker();
    if let Some(broker_id) = settings.static_values().get("broker.id")
        && *broker_id != config.node_id.to_string()
    {
        let problem = format!("is {broker_id} but `node.id` is {}; keep one", config.node_id);
        return Err(ConfigError::conflict("broker.id", problem));
    }
    check_order(
        ("group.min.session.timeout.ms", config.group_min_session_timeout_ms.into()),
        ("group.max.session.timeout.ms", config.group_max_session_timeout_ms.into()),
    )?;
    group::check_defaults(settings)?;
    check_compaction_lags(&settings.topic(&ConfigMap::new()), "log.cleaner.")?;
    check_listeners(config)?;
    check_controller_protocols(config)
}

fn check_compaction_lags(config: &TopicConfig, prefix: &str) -> Result<(), ConfigError> {
    check_order(
        (&format!("{prefix}min.compaction.lag.ms"), config.min_compaction_lag_ms),
        (&format!("{prefix}max.compaction.lag.ms"), config.max_compaction_lag_ms),
    )
}

fn check_order(
    (min_key, min): (&str, i64),
    (max_key, max): (&str, i64),
) -> Result<(), ConfigError> {
    if min > max {
        let problem = format!("is {min}, which is more than `{max_key}`, {max}; lower it");
        return Err(ConfigError::conflict(min_key, problem));
    }
    Ok(())
}

fn check_listeners(config: &BrokerConfig) -> Result<(), ConfigError> {
    let lists =
        [("listeners", &config.listeners), ("advertised.listeners", &config.advertised_listeners)];
    for (key, endpoints) in lists {
        for (index, Endpoint { name, .. }) in endpoints.iter().enumerate() {
            let problem = if endpoints[..index].iter().any(|earlier| earlier.name == *name) {
                Some(format!("names {name} twice; give each listener a name of its own"))
            } else {
                listener_problem(config, name)
            };
            if let Some(problem) = problem {
                return Err(ConfigError::conflict(key, problem));
            }
        }
    }
    if let Some(name) = &config.inter_broker_listener_name
        && !has_listener(config, name)
    {
        let problem =
            format!("is {}, which is not in `listeners`; name one that is", excerpt(name));
        return Err(ConfigError::conflict("inter.broker.listener.name", problem));
    }
    Ok(())
}

/// Also on a node that opens no such listener, since it connects to those of the controllers.
fn check_controller_protocols(config: &BrokerConfig) -> Result<(), ConfigError> {
    for name in &config.controller_listener_names {
        let protocol = config.listener_security_protocol_map.protocol_of(&name.to_uppercase());
        if let Some(protocol) = protocol.filter(|&it| it != SecurityProtocol::Plaintext) {
            let problem = format!(
                "has the listener {} with the protocol {protocol}, but Moldau has no TLS or SASL; \
                 map it to PLAINTEXT to run the quorum unprotected",
                excerpt(name)
            );
            return Err(ConfigError::conflict("controller.listener.names", problem));
        }
    }
    Ok(())
}

fn listener_problem(config: &BrokerConfig, name: &str) -> Option<String> {
    if config.is_controller_listener(name) {
        return None;
    }
    if !has_listener(config, name) {
        return Some(format!("names {name}, which is not in `listeners`; add it there"));
    }
    match config.listener_security_protocol_map.protocol_of(name) {
        Some(SecurityProtocol::Plaintext) => None,
        Some(protocol) => Some(format!(
            "has the listener {name} with the protocol {protocol}, but Moldau has no TLS or SASL; \
             remove the listener, or use PLAINTEXT to serve unprotected"
        )),
        None => Some(format!(
            "has the listener {name} with no protocol; add {name}:PLAINTEXT to \
             `listener.security.protocol.map`"
        )),
    }
}

/// Without `listeners`, a node opens those that it advertises, or else one named PLAINTEXT.
fn has_listener(config: &BrokerConfig, name: &str) -> bool {
    match [&config.listeners, &config.advertised_listeners].iter().find(|list| !list.is_empty()) {
        Some(opened) => opened.iter().any(|listener| listener.name.eq_ignore_ascii_case(name)),
        None => name.eq_ignore_ascii_case("PLAINTEXT"),
    }
}
