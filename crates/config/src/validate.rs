//! Checks of whole sets of settings: each key alone, then the keys together.

use crate::catalog::{nearest_broker_key, nearest_topic_key};
use crate::error::excerpt;
use crate::key::Case;
use crate::{
    BrokerConfig, ConfigError, ConfigMap, Endpoint, Key, Role, SecurityProtocol, Settings,
    TopicConfig, broker_key, group, kafka_only, security, topic_key,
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
    let scoped = || Some(security::split_scope(name)?.1);
    broker_key(name)
        .or_else(scoped)
        .or_else(|| crate::services::client_key(name).or(crate::connect::family_key(name)))
        .or_else(|| crate::sql::default_key(name))
        .ok_or_else(|| {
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
    check_controller_protocol(config)?;
    check_scopes(settings)?;
    check_access(settings)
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

/// A controller listener is plaintext unless it is mapped, which must not undo the others' security.
fn check_controller_protocol(config: &BrokerConfig) -> Result<(), ConfigError> {
    let protocol_of = |name: &str| config.listener_security_protocol_map.protocol_of(name);
    let all = || config.listeners.iter().chain(&config.advertised_listeners);
    let is_secured =
        all().any(|it| protocol_of(&it.name).is_some_and(|it| it != SecurityProtocol::Plaintext));
    let has_controllers = all().any(|it| config.is_controller_listener(&it.name))
        || !config.controller_quorum_voters.is_empty();
    let mut names = config.controller_listener_names.iter().map(|name| name.to_uppercase());
    match names.find(|name| protocol_of(name).is_none()) {
        Some(name) if is_secured && has_controllers => {
            let name = excerpt(&name);
            let problem = format!(
                "gives the controller listener {name} no protocol, though other listeners are \
                 secured; add {name}:SASL_SSL or {name}:SSL, or {name}:PLAINTEXT to leave it open"
            );
            Err(ConfigError::conflict("listener.security.protocol.map", problem))
        }
        _ => Ok(()),
    }
}

/// A misspelt listener would leave the real one without the setting.
fn check_scopes(settings: &Settings) -> Result<(), ConfigError> {
    const SERVICES: [&str; 1] = ["admin"];
    const MECHANISMS: [&str; 5] =
        ["", ".plain", ".scram-sha-256", ".scram-sha-512", ".oauthbearer"];
    let config = settings.broker();
    let controllers = config.controller_listener_names.iter().map(String::as_str);
    let listeners = config.listener_security_protocol_map.names().chain(controllers);
    let scopes: Vec<_> = (listeners.chain(SERVICES))
        .flat_map(|listener| MECHANISMS.map(|mechanism| format!("{listener}{mechanism}")))
        .collect();
    for name in settings.static_values().keys() {
        if let Some((scope, _)) = security::split_scope(name)
            && !scopes.iter().any(|known| security::is_same_scope(known, scope))
        {
            let problem = format!(
                "is for `{}`, which is no listener, nor one followed by plain, scram-sha-256, \
                 scram-sha-512 or oauthbearer; correct the name",
                excerpt(scope)
            );
            return Err(ConfigError::conflict(name, problem));
        }
    }
    Ok(())
}

fn check_access(settings: &Settings) -> Result<(), ConfigError> {
    let (config, access) = (settings.broker(), settings.access());
    let missing =
        |key, other| Err(ConfigError::conflict(key, format!("needs `{other}`; set both")));
    match (&access.initial_user, &access.initial_password) {
        (Some(_), None) => return missing("initial.user", "initial.password"),
        (None, Some(_)) => return missing("initial.password", "initial.user"),
        _ => {}
    }
    let Some(protocol) = access.security_inter_broker_protocol else { return Ok(()) };
    let name = config.inter_broker_listener_name.clone().unwrap_or(protocol.to_string());
    let actual = config.listener_security_protocol_map.protocol_of(&name.to_uppercase());
    let is_broker = config.process_roles.contains(&Role::Broker);
    if is_broker && !(has_listener(config, &name) && actual == Some(protocol)) {
        let problem = format!(
            "is {protocol}, but there is no listener {} with that protocol; remove it, and set \
             `inter.broker.listener.name`",
            excerpt(&name)
        );
        return Err(ConfigError::conflict("security.inter.broker.protocol", problem));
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
        Some(_) => None,
        None => Some(format!(
            "has the listener {name} with no protocol; add {name}:PLAINTEXT or {name}:SASL_SSL to \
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
