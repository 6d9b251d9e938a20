//! The settings that all kinds of client share, and how any setting is read from text.

use std::str::FromStr;
use std::time::Duration;

use crate::security::Security;
use crate::{Error, ErrorKind, Result};

/// How to reach a cluster, and whom to log in as. `Debug` shows no secret.
///
/// ```
/// # use moldau_client::ClientConfig;
/// let typed = ClientConfig::new("kafka:9093").with_truststore("ca.pem").with_password("ann", "…");
///
/// let mut named = ClientConfig::new("kafka:9093");
/// named.set("security.protocol", "SASL_SSL")?;
/// named.set("sasl.username", "ann")?;
/// # Ok::<(), moldau_client::Error>(())
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ClientConfig {
    /// `bootstrap.servers`: `HOST:PORT`, separated by commas. The port defaults to 9092.
    pub bootstrap_servers: String,
    /// `client.id`: names this program in the broker's log and in its groups.
    pub client_id: String,
    /// `request.timeout.ms`: how long one attempt waits for its reply.
    pub request_timeout: Duration,
    /// `default.api.timeout.ms`: how long a call goes on retrying.
    pub api_timeout: Duration,
    /// `metadata.max.age.ms`: how long new partitions can go unnoticed.
    pub metadata_max_age: Duration,
    pub(crate) security: Security,
}

impl ClientConfig {
    /// The keys that [`set`](Self::set) takes.
    pub const KEYS: &[&str] = &[
        "bootstrap.servers",
        "client.id",
        "request.timeout.ms",
        "default.api.timeout.ms",
        "metadata.max.age.ms",
        "security.protocol",
        "ssl.truststore.location",
        "ssl.truststore.password",
        "ssl.truststore.certificates",
        "ssl.truststore.type",
        "ssl.keystore.location",
        "ssl.keystore.password",
        "ssl.keystore.key",
        "ssl.keystore.certificate.chain",
        "ssl.keystore.type",
        "ssl.key.password",
        "ssl.endpoint.identification.algorithm",
        "ssl.enabled.protocols",
        "ssl.protocol",
        "ssl.cipher.suites",
        "sasl.mechanism",
        "sasl.jaas.config",
        "sasl.login.callback.handler.class",
        "sasl.oauthbearer.token",
        "sasl.oauthbearer.token.endpoint.url",
        "sasl.oauthbearer.client.credentials.client.id",
        "sasl.oauthbearer.client.credentials.client.secret",
        "sasl.oauthbearer.scope",
        // As librdkafka spells them.
        "metadata.broker.list",
        "enable.ssl.certificate.verification",
        "ssl.ca.location",
        "ssl.ca.pem",
        "ssl.certificate.location",
        "ssl.certificate.pem",
        "ssl.key.location",
        "ssl.key.pem",
        "sasl.mechanisms",
        "sasl.username",
        "sasl.password",
        "sasl.oauthbearer.method",
        "sasl.oauthbearer.client.id",
        "sasl.oauthbearer.client.secret",
    ];

    /// These brokers to ask first, and the defaults for all else.
    pub fn new(bootstrap_servers: impl Into<String>) -> Self {
        Self {
            bootstrap_servers: bootstrap_servers.into(),
            client_id: "moldau".into(),
            request_timeout: Duration::from_secs(30),
            api_timeout: Duration::from_secs(60),
            metadata_max_age: Duration::from_secs(300),
            security: Security::default(),
        }
    }

    /// Sets one of [`KEYS`](Self::KEYS), by Kafka's name for it.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        match key {
            "bootstrap.servers" | "metadata.broker.list" => self.bootstrap_servers = value.into(),
            "client.id" => self.client_id = value.into(),
            "request.timeout.ms" => self.request_timeout = parse_millis(key, value)?,
            "default.api.timeout.ms" => self.api_timeout = parse_millis(key, value)?,
            "metadata.max.age.ms" => self.metadata_max_age = parse_millis(key, value)?,
            _ if Self::KEYS.contains(&key) => self.security.set(key, value)?,
            _ => return Err(unknown_key(key, Self::KEYS)),
        }
        Ok(())
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let longest = self.request_timeout.max(self.api_timeout).max(self.metadata_max_age);
        let problem = if self.request_timeout.is_zero() {
            "`request.timeout.ms` must be at least 1"
        } else if longest > Duration::from_millis(u32::MAX.into()) {
            "`request.timeout.ms`, `default.api.timeout.ms` and `metadata.max.age.ms` can be 49 days at most"
        } else if i16::try_from(self.client_id.len()).is_err() {
            "`client.id` can be 32767 bytes at most"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Invalid, problem))
    }
}

/// Ignores case and surrounding space. `expected` completes "expected ...".
pub(crate) fn parse<T: FromStr>(key: &str, value: &str, expected: &str) -> Result<T> {
    value.trim().to_ascii_lowercase().parse().map_err(|_| {
        Error::new(ErrorKind::Invalid, format!("`{key}` is {value:?}; expected {expected}"))
    })
}

pub(crate) fn parse_millis(key: &str, value: &str) -> Result<Duration> {
    parse::<u32>(key, value, "a number of milliseconds").map(|ms| Duration::from_millis(ms.into()))
}

/// A duration as the protocol has it.
pub(crate) fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}

/// Does not quote the value, which may be a secret.
pub(crate) fn unknown_key(key: &str, known: &[&str]) -> Error {
    let nearest = known.iter().min_by_key(|name| strsim::levenshtein(key, name)).unwrap_or(&"");
    Error::new(
        ErrorKind::Invalid,
        format!("there is no setting `{key}`; the nearest is `{nearest}`"),
    )
}
