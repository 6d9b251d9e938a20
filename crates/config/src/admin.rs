//! The keys of the admin port and of the node's own log.

use std::path::PathBuf;

use crate::endpoint::Endpoint;
use crate::key::{declare_keys, key};
use crate::value::{choice, list_items};

declare_keys! {
    /// How a node shows itself to those who run it.
    #[derive(Debug, Clone, PartialEq)]
    pub struct AdminConfig {
        /// Where `/healthz`, `/readyz` and `/metrics` are served. When not set, it is `--host` with
        /// port 9644. When empty, there is no admin port.
        admin_listeners: Option<Vec<Endpoint>> = key("admin.listeners")
            .only("a comma-separated list of http://HOST:PORT or https://HOST:PORT", are_http);
        /// Whether `/metrics` and `/log-level` need a login. When not set, they do if one of the
        /// node's listeners has SASL.
        admin_login_required: Option<bool> = key("admin.login.required");
        /// What is logged: a level, or a list such as `warn,moldau_broker=debug`. When not set,
        /// `MOLDAU_LOG` decides.
        logging_level: Option<String> = key("logging.level");
        /// Whether the node's own log is for people, or one JSON object a line.
        logging_format: LoggingFormat = key("logging.format").default("text");
        /// A file for the audit log, as JSON lines. When not set, they are part of the node's log.
        audit_log_file: Option<PathBuf> = key("audit.log.file");
        /// The size at which that file is rotated.
        audit_log_max_bytes: i64 = key("audit.log.max.bytes").default("104857600").at_least(4096);
        /// How many rotated files are kept beside it.
        audit_log_backups: i32 = key("audit.log.backups").default("9").between(1, 1000);
    }
}

choice! {
    /// The form of a line in the node's own log.
    pub enum LoggingFormat {
        Text = "text",
        Json = "json",
    }
}

pub(crate) fn are_http(text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    list_items(&text).all(|url| url.starts_with("http://") || url.starts_with("https://"))
}
