//! The keys of the Connect worker, and reading a file that was written for Kafka's.

use crate::Password;
use crate::admin::are_http;
use crate::endpoint::Endpoint;
use crate::key::{Key, declare_keys, key};
use crate::properties::Property;
use crate::services::URLS;
use crate::value::choice;

/// Of the keys that the worker checks itself. Any of them may be a secret.
const FAMILIES: [&str; 4] = ["key.converter.", "value.converter.", "producer.", "consumer."];
static FAMILY_KEY: Key =
    key("connect").of::<Password>("A setting of a converter or of a task's client.");

declare_keys! {
    /// A Connect worker's settings.
    #[derive(Debug, Clone, PartialEq)]
    pub struct ConnectConfig {
        /// Where Connect is served. When not set, it is `--host` with port 8083.
        listeners: Option<Vec<Endpoint>> = key("connect.listeners").only(URLS, are_http);
        /// The directories whose files connectors may read and write. When not set, and Connect listens
        /// only on loopback, it is the one where the node was started, unless that is `/` or a home.
        file_roots: Option<Vec<String>> = key("connect.file.roots");
        /// What the whole name of a variable has to match for `${env:NAME}` to read it.
        env_pattern: String = key("connect.env.pattern").default("CONNECTOR_.*");
        /// The workers with the same group and topics share their connectors.
        group_id: String = key("connect.group.id").default("moldau-connect");
        /// The topic that holds the connectors' settings.
        config_topic: String = key("connect.config.storage.topic").default("_moldau-connect-configs");
        /// The topic that holds the sources' offsets.
        offset_topic: String = key("connect.offset.storage.topic").default("_moldau-connect-offsets");
        /// The topic that holds the tasks' states.
        status_topic: String = key("connect.status.storage.topic").default("_moldau-connect-status");
        /// For connectors that name none. Its settings are `connect.key.converter.*`.
        key_converter: String = key("connect.key.converter").default("string");
        /// The same for values.
        value_converter: String = key("connect.value.converter").default("string");
        /// How often tasks commit their offsets.
        flush_interval_ms: i32 = key("connect.offset.flush.interval.ms").default("1000").at_least(10);
        /// After this long without a heartbeat, other workers take over a worker's tasks.
        session_timeout_ms: i32 = key("connect.session.timeout.ms").default("10000").at_least(100);
        /// With `enabled`, every source that can writes its records and offsets in one transaction.
        exactly_once_sources: ExactlyOnceSources = key("connect.exactly.once.source.support").default("disabled");
    }
}

choice! {
    /// Whether sources use transactions without asking for them.
    #[non_exhaustive]
    pub enum ExactlyOnceSources {
        Disabled = "disabled",
        Preparing = "preparing",
        Enabled = "enabled",
    }
}

impl ExactlyOnceSources {
    pub fn is_enabled(self) -> bool {
        self == Self::Enabled
    }
}

pub(crate) fn family_key(name: &str) -> Option<&'static Key> {
    let own = name.strip_prefix("connect.")?;
    FAMILIES.iter().any(|it| own.starts_with(it)).then_some(&FAMILY_KEY)
}

/// What is left of a worker's file, once its properties have our keys.
#[derive(Default)]
pub(crate) struct WorkerFile {
    pub(crate) bootstrap_servers: String,
    pub(crate) without_effect: Vec<String>,
}

/// `None`, with nothing changed, unless they are a `connect-distributed.properties` or the like.
pub(crate) fn adopt(properties: &mut Vec<Property>) -> Option<WorkerFile> {
    let value = |key: &str| properties.iter().rfind(|it| it.key == key).map(|it| it.value.clone());
    ["key.converter", "value.converter", "offset.storage.topic"].into_iter().find_map(value)?;
    let mut file = WorkerFile {
        bootstrap_servers: value("bootstrap.servers").unwrap_or("localhost:9092".into()),
        ..WorkerFile::default()
    };
    let (host, port) = (value("rest.host.name"), value("rest.port"));
    let older_listener = port
        .filter(|_| value("listeners").is_none())
        .map(|it| format!("http://{}:{it}", host.as_deref().unwrap_or("127.0.0.1")));
    properties.retain_mut(|Property { key, value, .. }| {
        match (&**key, &older_listener) {
            ("bootstrap.servers", _) | ("rest.host.name", Some(_)) => return false,
            ("rest.port", Some(url)) => (*key, *value) = ("listeners".into(), url.clone()),
            _ => {}
        }
        match our_key(key) {
            Some(ours) => *key = ours,
            None => {
                file.without_effect.push(crate::error::excerpt(key));
                return false;
            }
        }
        true
    });
    Some(file)
}

fn our_key(name: &str) -> Option<String> {
    let (ours, has_prefix) =
        (format!("connect.{name}"), |all: &[&str]| all.iter().any(|it| name.starts_with(it)));
    let is_of_login =
        |name: &str| ["security.", "ssl.", "sasl."].iter().any(|it| name.starts_with(it));
    match name {
        "config.providers.env.param.allowlist.pattern" => Some("connect.env.pattern".into()),
        "config.providers.file.param.allowed.paths" => Some("connect.file.roots".into()),
        // Left as it is, it stops the start: the API would be more open than its operator believes.
        "rest.extension.classes" => Some(name.into()),
        _ if has_prefix(&["listeners.https."]) => {
            Some(name.replacen("listeners.https.", "listener.name.connect.", 1))
        }
        _ if is_of_login(name) => Some(format!("connect.client.{name}")),
        // All clients log in as the worker does.
        _ if name.split_once('.').is_some_and(|it| is_of_login(it.1)) => None,
        _ if has_prefix(&["connect.", "schema.registry."]) && crate::broker_key(name).is_some() => {
            Some(name.into())
        }
        _ => (KEYS.iter().any(|it| it.name == ours) || has_prefix(&FAMILIES)).then_some(ours),
    }
}
