//! The keys of the web console.

use crate::Password;
use crate::admin::are_http;
use crate::endpoint::Endpoint;
use crate::key::{declare_keys, key};
use crate::services::URLS;

declare_keys! {
    /// The console's settings.
    #[derive(Debug, Clone, PartialEq)]
    pub struct ConsoleConfig {
        /// Where the console is served. When not set, it is `--host` with port 9021.
        listeners: Option<Vec<Endpoint>> = key("console.listeners").only(URLS, are_http);
        /// The Connect worker that it shows, which gets each person's login. When not set, it is this node's own.
        connect_url: Option<Password> = key("console.connect.url");
        /// The same for the SQL service.
        sql_url: Option<Password> = key("console.sql.url");
        /// Whether each person's password or token goes to `schema.registry.url`, as it does to the node's own registry.
        /// Otherwise all share the login that is set for it, and a change takes Alter on the cluster.
        registry_as_caller: bool = key("console.registry.as.caller").default("false");
        /// A group that is so many records behind, and falling further, raises an alert.
        alert_lag_records: i64 = key("console.alert.lag.records").default("10000").at_least(1);
        /// A disk that is so full raises one.
        alert_disk_percent: i32 = key("console.alert.disk.percent").default("85").between(0, 100);
        /// A URL that gets a POST when alerts begin and end. Set it on one node.
        alert_webhook_url: Option<Password> = key("console.alert.webhook.url");
        /// How long an alert has to last, or to be over, before that URL is told.
        alert_delay_ms: i32 = key("console.alert.delay.ms").default("30000").at_least(0);
    }
}
