//! The keys of the services that run beside the broker, or without one.

use crate::admin::are_http;
use crate::endpoint::Endpoint;
use crate::key::{Fallback, Key, declare_keys, key};
use crate::value::{Value, choice};
use crate::{Password, Settings};

pub(crate) const URLS: &str = "a comma-separated list of http://HOST:PORT or https://HOST:PORT";
pub(crate) const CONFLUENT_URL: &str = "confluent.schema.registry.url";
const URL_FALLBACKS: &[Fallback] =
    &[key(CONFLUENT_URL).of::<Password>("Stands in for `schema.registry.url`.").times(1)];

/// Those that have settings for their client, as `SERVICE.client.KEY`.
const WITH_CLIENTS: [&str; 5] = ["registry", "rest", "connect", "sql", "console"];
/// The client checks those itself, and any of them may be a secret.
static CLIENT_KEY: Key = key("client").of::<Password>("A setting of a service's client.");

declare_keys! {
    /// Where the services listen, and what they stand on.
    #[derive(Debug, Clone, PartialEq)]
    pub struct ServicesConfig {
        /// Where the Schema Registry is served. When not set, it is `--host` with port 8081.
        registry_listeners: Option<Vec<Endpoint>> = key("registry.listeners").only(URLS, are_http);
        /// The topic that holds the schemas.
        registry_topic: String = key("registry.topic").default("_schemas");
        /// The level of compatibility until `PUT /config` sets one.
        registry_compatibility: CompatibilityLevel =
            key("registry.compatibility.level").default("BACKWARD");
        /// The registry that the other services use and that topics are validated against, as URLs
        /// separated by commas. When not set, it is this node's own.
        schema_registry_url: Option<Password> = key("schema.registry.url").or(URL_FALLBACKS);
        /// `USER:PASSWORD` for that registry. When not set, the node's own login is used for its own.
        schema_registry_user_info: Option<Password> = key("schema.registry.basic.auth.user.info");
        /// Whether the REST Proxy sends each caller's password or token to `schema.registry.url`, as it
        /// does to its own registry. Otherwise all callers share the login that is set for it.
        rest_registry_as_caller: bool = key("rest.registry.as.caller").default("false");
        /// Where the REST Proxy is served. When not set, it is `--host` with port 8082.
        rest_listeners: Option<Vec<Endpoint>> = key("rest.listeners").only(URLS, are_http);
        /// A consumer of the REST Proxy is deleted when no request has named it for this long.
        rest_consumer_instance_timeout_ms: i32 =
            key("rest.consumer.instance.timeout.ms").default("300000").at_least(100);
        /// The most consumers that one REST Proxy holds.
        rest_consumer_instances_max: i32 = key("rest.consumer.instances.max").default("1000").at_least(0);
        /// How long a request for records waits for some, unless it says.
        rest_consumer_request_timeout_ms: i32 =
            key("rest.consumer.request.timeout.ms").default("1000").between(0, 25_000);
        /// The most bytes of keys and values in one reply, unless its request asks for less.
        rest_consumer_request_max_bytes: i32 =
            key("rest.consumer.request.max.bytes").default("67108864").at_least(1);
    }
}

choice! {
    /// Which of a subject's earlier schemas a new one must read, or be read by.
    #[non_exhaustive]
    pub enum CompatibilityLevel {
        None = "NONE",
        Backward = "BACKWARD",
        BackwardTransitive = "BACKWARD_TRANSITIVE",
        Forward = "FORWARD",
        ForwardTransitive = "FORWARD_TRANSITIVE",
        Full = "FULL",
        FullTransitive = "FULL_TRANSITIVE",
    }
}

impl std::str::FromStr for CompatibilityLevel {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        Value::parse(text).ok_or(())
    }
}

pub(crate) fn client_key(name: &str) -> Option<&'static Key> {
    let (service, _) = name.split_once(".client.")?;
    WITH_CLIENTS.contains(&service).then_some(&CLIENT_KEY)
}

impl Settings {
    /// Each `SERVICE.client.KEY`, as its key and value.
    pub fn client_of(&self, service: &str) -> impl Iterator<Item = (&str, &str)> {
        self.static_values().iter().filter_map(move |(name, value)| {
            Some((name.strip_prefix(service)?.strip_prefix(".client.")?, value.as_str()))
        })
    }
}
