//! The keys of the admin port and of the node's own log.

use crate::endpoint::Endpoint;
use crate::key::{declare_keys, key};

declare_keys! {
    /// How a node shows itself to those who run it.
    #[derive(Debug, Clone, PartialEq)]
    pub struct AdminConfig {
        /// Where `/healthz`, `/readyz` and `/metrics` are served. When not set, it is `--host` with
        /// port 9644.
        admin_listeners: Vec<Endpoint> = key("admin.listeners");
    }
}
