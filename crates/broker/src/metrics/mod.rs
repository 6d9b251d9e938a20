//! What a node counts.

use std::time::Duration;

use moldau_auth::Principal;
use moldau_wire::ErrorCode;

use crate::node::Node;

#[derive(Default)]
pub(crate) struct Metrics {}

/// Something rare that is counted.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Incident {
    FailedLogin,
    Denial,
    RefusedConnection,
    /// Closed to keep the buffered bytes within their limit.
    EvictedConnection,
    Throttled,
}

/// One connection's way to the counters.
#[derive(Default)]
pub(crate) struct Meter {}

impl Metrics {
    pub(crate) fn count(&self, _incident: Incident) {}
}

impl Meter {
    /// Before the first request, and whenever either changes.
    pub(crate) fn identify(&mut self, _node: &Node, _principal: &Principal, _client_id: &str) {}

    /// From a request's dispatch to its reply.
    pub(crate) fn note_request(&mut self, _node: &Node, _api_key: i16, _took: Duration) {}

    /// For each batch that was appended.
    pub(crate) fn note_produced(
        &mut self,
        _node: &Node,
        _topic: &str,
        _bytes: usize,
        _records: i64,
    ) {
    }

    /// For each partition of a reply that has records.
    pub(crate) fn note_fetched(&mut self, _node: &Node, _topic: &str, _bytes: usize) {}

    /// For each partition of a Produce or a Fetch that failed.
    pub(crate) fn note_error(&mut self, _node: &Node, _api_key: i16, _code: ErrorCode) {}
}

pub(crate) fn encode(_node: &Node) -> String {
    String::new()
}
