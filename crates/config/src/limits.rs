//! The keys that keep one client from taking what the others need.

use std::net::IpAddr;

use crate::key::{declare_keys, key};
use crate::value::{Kind, Value};

declare_keys! {
    /// What a node's clients may take of it.
    #[derive(Debug, Clone, PartialEq)]
    pub struct LimitsConfig {
        /// The most connections of clients. It is lowered to what the limit on open files leaves.
        max_connections: i32 = key("max.connections").default("100000").at_least(0).dynamic();
        /// The most connections of clients from one address.
        max_connections_per_ip: i32 =
            key("max.connections.per.ip").default("10000").at_least(0).dynamic();
        /// Other limits for single addresses.
        max_connections_per_ip_overrides: Vec<AddressLimit> =
            key("max.connections.per.ip.overrides").dynamic();
        /// How long a connection may be without a request before it is closed; -1 for ever.
        connections_max_idle_ms: i64 = key("connections.max.idle.ms").default("600000").at_least(-1);
        /// How long a new connection has for its TLS handshake and its login.
        connections_max_login_ms: i32 =
            key("connections.max.login.ms").default("10000").at_least(100);
        /// The most bytes that all clients together hold in requests that have not fully arrived and
        /// replies that they have not taken. Past it, requests wait and stalled clients are closed. Less
        /// than 16 MiB counts as that, and -1 as no limit.
        queued_max_request_bytes: i64 =
            key("queued.max.request.bytes").default("268435456").at_least(-1);
        /// Quotas are averaged over this many windows, so a client that was quiet may burst that long.
        quota_window_num: i32 = key("quota.window.num").default("11").between(1, 3600);
        /// The length of one such window.
        quota_window_size_seconds: i32 =
            key("quota.window.size.seconds").default("1").between(1, 3600);
    }
}

/// `ADDRESS:COUNT`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AddressLimit {
    pub address: IpAddr,
    pub connections: u32,
}

impl Value for AddressLimit {
    const KIND: Kind = Kind::String;
    const FORM: &'static str = "IP:COUNT";

    fn parse(text: &str) -> Option<Self> {
        let (address, count) = text.rsplit_once(':')?;
        let address = address.trim().trim_matches(['[', ']']).parse().ok()?;
        Some(Self { address, connections: count.trim().parse().ok()? })
    }
}
