//! Typed settings, each declared once. Start at [`Settings`].
//!
//! The keys are declared in `topic.rs`, `group.rs`, `broker.rs` and the files that `catalog.rs` lists
//! beside it. The typed structs, validation, the
//! replies to DescribeConfigs and `docs/configuration.md` all follow from those declarations.
//! [`Sources`] reads a node's static settings from a file, the environment and the command line.
//!
//! ```
//! use moldau_config::{ConfigMap, Settings};
//!
//! let map = |key: &str, value: &str| ConfigMap::from([(key.to_owned(), value.to_owned())]);
//! let settings = Settings::new(&map("log.retention.hours", "1"))?;
//! assert_eq!(settings.topic(&ConfigMap::new()).retention_ms, 3_600_000);
//! assert_eq!(settings.topic(&map("retention.ms", "5")).retention_ms, 5);
//! # Ok::<(), moldau_config::ConfigError>(())
//! ```
//!
//! Internal to Moldau: its API is not promised, except [`Sources`] and [`Settings`] as a node's input.

mod access;
mod admin;
mod broker;
mod catalog;
mod connect;
mod console;
mod describe;
mod endpoint;
mod environment;
mod error;
mod group;
mod kafka_only;
mod key;
mod limits;
mod load;
pub mod properties;
#[cfg(test)]
mod reference;
mod security;
mod services;
mod settings;
mod sql;
mod topic;
mod validate;
mod value;

pub use access::AccessConfig;
pub use admin::*;
pub use broker::{BrokerConfig, Role};
pub use catalog::{broker_key, group_key, topic_key};
pub use connect::{ConnectConfig, ExactlyOnceSources};
pub use console::ConsoleConfig;
pub use describe::{Entry, Synonym};
pub use endpoint::{Address, Endpoint, ProtocolMap, SecurityProtocol, Voter};
pub use error::ConfigError;
pub use group::GroupConfig;
pub use key::Key;
pub use limits::{AddressLimit, LimitsConfig};
pub use load::{LoadError, Loaded, Origin, Sources};
pub use security::{ClientAuth, Password, SecurityConfig};
pub use services::{CompatibilityLevel, ServicesConfig};
pub use settings::{Settings, Source};
pub use sql::SqlConfig;
pub use topic::{
    CleanupPolicy, CompressionType, FlushPolicy, NameStrategy, ThrottledReplicas, TimestampType,
    TopicConfig, ValidationDepth,
};
pub use validate::{validate_broker, validate_topic};
pub use value::{Kind, list_items};

/// Settings as text, by key.
pub type ConfigMap = std::collections::BTreeMap<String, String>;
