//! What a peer may take of a service.

use std::time::Duration;

/// The bounds of one service, over all its listeners.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Limits {
    /// A further connection is closed at once.
    pub connections: usize,
    /// Likewise, so that one peer cannot take them all.
    pub connections_per_address: usize,
    /// How many requests one connection may have open over HTTP/2. With 0 it is not spoken.
    pub http2_streams: u32,
    /// With the request line. More gets 431.
    pub header_bytes: usize,
    /// More gets 413.
    pub body_bytes: usize,
    /// Of the bodies that are arriving, together. More gets 503.
    pub all_bodies_bytes: usize,
    /// How deep [`Json`](crate::Json) may nest. The parser itself ends at 127.
    pub json_depth: usize,
    /// For the TLS handshake, and for a request's headers with the idle time before them.
    pub header_time: Duration,
    /// For a request's whole body. Longer gets 408.
    pub body_time: Duration,
    /// Until a reply begins. Longer gets 503. A reply may then stream for as long as it is read.
    pub reply_time: Duration,
    /// How long a peer may take nothing of a reply.
    pub stall_time: Duration,
    /// How long a stop waits for the requests under way.
    pub stop_time: Duration,
    /// How long the answer to a failed login is held back.
    pub failed_login_delay: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 256,
            connections_per_address: 64,
            http2_streams: 0,
            header_bytes: 32 << 10,
            body_bytes: 1 << 20,
            all_bodies_bytes: 256 << 20,
            json_depth: 64,
            header_time: Duration::from_secs(10),
            body_time: Duration::from_secs(20),
            reply_time: Duration::from_secs(30),
            stall_time: Duration::from_secs(30),
            stop_time: Duration::from_secs(5),
            failed_login_delay: Duration::from_millis(100),
        }
    }
}
