//! The keys of a consumer group. The broker supplies each one's default, and its bounds.

use std::ops::RangeInclusive;

use crate::catalog::{group_key, nearest_group_key};
use crate::error::excerpt;
use crate::key::{Case, Key, declare_keys, key};
use crate::settings::override_of;
use crate::{BrokerConfig, ConfigError, ConfigMap, Settings, kafka_only};

const SESSION_TIMEOUT: &str = "consumer.session.timeout.ms";
const HEARTBEAT_INTERVAL: &str = "consumer.heartbeat.interval.ms";
const ASSIGNMENT_INTERVAL: &str = "consumer.assignment.interval.ms";

declare_keys! {
    /// The settings in force for one group with `group.protocol=consumer`.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct GroupConfig {
        /// How long a member may be silent before it is removed.
        consumer_session_timeout_ms: i32 = key(SESSION_TIMEOUT)
            .default("45000").at_least(1).broker("group.consumer.session.timeout.ms");
        /// How often members are told to send a heartbeat.
        consumer_heartbeat_interval_ms: i32 = key(HEARTBEAT_INTERVAL)
            .default("5000").at_least(1).broker("group.consumer.heartbeat.interval.ms");
        /// The least time between two assignments.
        consumer_assignment_interval_ms: i32 = key(ASSIGNMENT_INTERVAL)
            .default("1000").at_least(0).broker("group.consumer.assignment.interval.ms");
    }
}

impl Settings {
    /// The settings of a group with these overrides. They were checked against another node's
    /// bounds, or earlier ones, so each is brought within this node's.
    pub fn group(&self, overrides: &ConfigMap) -> GroupConfig {
        GroupConfig::read(|key| Some(self.group_value(key, overrides).to_string()))
    }

    /// Checks all the overrides that a group is to have.
    pub fn validate_group(&self, overrides: &ConfigMap) -> Result<(), ConfigError> {
        for (name, value) in overrides {
            let key = group_key(name).ok_or_else(|| unknown(name))?;
            let value = key.read(Some(key.canonical(value, Case::Exact)?));
            check_bounds(self.broker(), key, "", value)?;
        }
        check_heartbeat(self.group(overrides), "")
    }

    /// Checks the defaults for groups that these dynamic broker settings would result in.
    pub fn validate_group_defaults(&self, dynamic: &ConfigMap) -> Result<(), ConfigError> {
        check_defaults(&self.with_dynamic(dynamic, &ConfigMap::new()))
    }

    pub(crate) fn group_value(&self, key: &Key, overrides: &ConfigMap) -> i32 {
        let value = override_of(key, overrides).or_else(|| self.layers().inherited(key));
        let bounds = bounds(self.broker(), key);
        key.read::<i32>(value).max(*bounds.start()).min(*bounds.end())
    }
}

pub(crate) fn check_defaults(settings: &Settings) -> Result<(), ConfigError> {
    for key in KEYS {
        check_bounds(settings.broker(), key, "group.", key.read(settings.layers().inherited(key)))?;
    }
    check_heartbeat(settings.group(&ConfigMap::new()), "group.")
}

fn unknown(name: &str) -> ConfigError {
    let key = excerpt(name);
    if kafka_only::is_group_key(name) {
        ConfigError::KafkaOnly { key }
    } else {
        ConfigError::UnknownKey { key, nearest: nearest_group_key(name) }
    }
}

fn bounds(broker: &BrokerConfig, key: &Key) -> RangeInclusive<i32> {
    match key.name {
        SESSION_TIMEOUT => {
            broker.group_consumer_min_session_timeout_ms
                ..=broker.group_consumer_max_session_timeout_ms
        }
        HEARTBEAT_INTERVAL => {
            broker.group_consumer_min_heartbeat_interval_ms
                ..=broker.group_consumer_max_heartbeat_interval_ms
        }
        ASSIGNMENT_INTERVAL => {
            broker.group_consumer_min_assignment_interval_ms
                ..=broker.group_consumer_max_assignment_interval_ms
        }
        other => unreachable!("{other} is declared without bounds"),
    }
}

fn check_bounds(
    broker: &BrokerConfig,
    key: &Key,
    prefix: &str,
    value: i32,
) -> Result<(), ConfigError> {
    let (side, bound, limit) = match bounds(broker, key).into_inner() {
        (min, _) if value < min => ("less", "min", min),
        (_, max) if value > max => ("more", "max", max),
        _ => return Ok(()),
    };
    let bound = key.name.replacen("consumer", &format!("group.consumer.{bound}"), 1);
    let problem = format!("is {value}, which is {side} than `{bound}`, {limit}; change either");
    Err(ConfigError::conflict(&format!("{prefix}{}", key.name), problem))
}

fn check_heartbeat(config: GroupConfig, prefix: &str) -> Result<(), ConfigError> {
    let (interval, timeout) =
        (config.consumer_heartbeat_interval_ms, config.consumer_session_timeout_ms);
    if interval >= timeout {
        let problem = format!(
            "is {interval}, which is not less than `{prefix}{SESSION_TIMEOUT}`, {timeout}; lower it"
        );
        return Err(ConfigError::conflict(&format!("{prefix}{HEARTBEAT_INTERVAL}"), problem));
    }
    Ok(())
}
