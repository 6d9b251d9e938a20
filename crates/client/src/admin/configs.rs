//! The settings of topics, groups and brokers.

use std::fmt;

use moldau_wire::messages::{
    self, DescribeConfigsRequest, IncrementalAlterConfigsRequest, ResourceToChange,
    ResourceToDescribe, resource_type,
};

use super::{Admin, check, only};
use crate::Result;
use crate::connection::Connection;

/// Something that has settings.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource<'a> {
    /// A topic, by name.
    Topic(&'a str),
    /// A group with `group.protocol=consumer`, by name. It need not exist yet.
    Group(&'a str),
    /// A broker, by id.
    Broker(i32),
    /// The defaults that all brokers share.
    Cluster,
}

impl Resource<'_> {
    fn type_and_name(self) -> (i8, String) {
        match self {
            Self::Topic(name) => (resource_type::TOPIC, name.into()),
            Self::Group(name) => (resource_type::GROUP, name.into()),
            Self::Broker(id) => (resource_type::BROKER, id.to_string()),
            Self::Cluster => (resource_type::BROKER, String::new()),
        }
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "topic {name:?}"),
            Self::Group(name) => write!(f, "group {name:?}"),
            Self::Broker(id) => write!(f, "broker {id}"),
            Self::Cluster => f.write_str("the cluster"),
        }
    }
}

/// A setting as it is in force.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// Its name, such as `retention.ms`.
    pub key: String,
    /// `None` if it has none, or is sensitive.
    pub value: Option<String>,
    /// Where the value comes from.
    pub source: ConfigSource,
    /// Whether changing it takes a restart.
    pub is_read_only: bool,
    /// Whether it is a secret, which brokers never reveal.
    pub is_sensitive: bool,
    /// Wherever it is set, the strongest first.
    pub synonyms: Vec<Synonym>,
}

/// One of the places that a setting may get its value from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Synonym {
    /// Its name there.
    pub key: String,
    /// `None` if it is sensitive.
    pub value: Option<String>,
    /// The place.
    pub source: ConfigSource,
}

/// Where a value was set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigSource {
    /// On the topic itself.
    Topic,
    /// On the group itself.
    Group,
    /// On one running broker.
    Broker,
    /// For all running brokers.
    Cluster,
    /// In the settings with which the broker started.
    Static,
    /// Nowhere: it is built in.
    Default,
    /// The broker named a source that this client does not know.
    Unknown,
}

impl ConfigSource {
    fn from_code(code: i8) -> Self {
        match code {
            1 => Self::Topic,
            2 => Self::Broker,
            3 => Self::Cluster,
            4 => Self::Static,
            5 => Self::Default,
            8 => Self::Group,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for ConfigSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Topic => "topic",
            Self::Group => "group",
            Self::Broker => "broker",
            Self::Cluster => "cluster",
            Self::Static => "static",
            Self::Default => "default",
            Self::Unknown => "unknown",
        })
    }
}

/// A change to one setting.
#[derive(Debug, Clone)]
pub struct ConfigChange(messages::ConfigChange);

impl ConfigChange {
    /// Gives a setting this value, in place of any that it inherits.
    pub fn set(key: &str, value: &str) -> Self {
        Self::new(messages::ConfigChange::SET, key, Some(value))
    }

    /// Goes back to the inherited value.
    pub fn delete(key: &str) -> Self {
        Self::new(messages::ConfigChange::DELETE, key, None)
    }

    /// Adds to a list such as `cleanup.policy`.
    pub fn append(key: &str, item: &str) -> Self {
        Self::new(messages::ConfigChange::APPEND, key, Some(item))
    }

    /// Removes from a list.
    pub fn subtract(key: &str, item: &str) -> Self {
        Self::new(messages::ConfigChange::SUBTRACT, key, Some(item))
    }

    fn new(operation: i8, key: &str, value: Option<&str>) -> Self {
        Self(messages::ConfigChange { name: key.into(), operation, value: value.map(Into::into) })
    }
}

impl Admin {
    /// In order of key.
    pub async fn describe_configs(&self, resource: Resource<'_>) -> Result<Vec<Config>> {
        let (resource_type, resource_name) = resource.type_and_name();
        let request = DescribeConfigsRequest {
            resources: vec![ResourceToDescribe { resource_type, resource_name, keys: None }],
            include_synonyms: true,
            ..Default::default()
        };
        let attempt = || async {
            let found = only(self.keeper_of(resource).await?.call(&request).await?.results)?;
            let doing = format!("read the settings of {resource}");
            check(found.error_code, &doing, found.error_message.as_deref())?;
            Ok(found.configs)
        };
        let synonym = |it: messages::ConfigSynonym| Synonym {
            key: it.name,
            value: it.value,
            source: ConfigSource::from_code(it.source),
        };
        let configs = self.retrying(attempt).await?.into_iter().map(|config| Config {
            key: config.name,
            value: config.value,
            source: ConfigSource::from_code(config.config_source),
            is_read_only: config.read_only,
            is_sensitive: config.is_sensitive,
            synonyms: config.synonyms.into_iter().map(synonym).collect(),
        });
        let mut configs: Vec<_> = configs.collect();
        configs.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(configs)
    }

    /// Makes all of the changes or none. Other settings stay as they are.
    pub async fn alter_configs(
        &self,
        resource: Resource<'_>,
        changes: &[ConfigChange],
    ) -> Result<()> {
        let (resource_type, resource_name) = resource.type_and_name();
        let configs = changes.iter().map(|change| change.0.clone()).collect();
        let request = IncrementalAlterConfigsRequest {
            resources: vec![ResourceToChange { resource_type, resource_name, configs }],
            ..Default::default()
        };
        self.retrying(|| async {
            let altered = only(self.keeper_of(resource).await?.call(&request).await?.results)?;
            let doing = format!("change the settings of {resource}");
            check(altered.error_code, &doing, altered.error_message.as_deref())
        })
        .await
    }

    async fn keeper_of(&self, resource: Resource<'_>) -> Result<Connection> {
        match resource {
            Resource::Broker(id) => self.listed_broker(id).await,
            Resource::Topic(_) | Resource::Group(_) | Resource::Cluster => {
                self.responsive_broker().await
            }
        }
    }
}
