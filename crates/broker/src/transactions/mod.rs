//! What passes between a transaction's coordinator and the leaders of its partitions: leaders ask
//! for `enrolment` before a first write, and the coordinator sends `markers` at the end.

pub(crate) mod enrolment;
pub(crate) mod markers;

use std::time::Duration;

use moldau_wire::Request;
use tokio::sync::Semaphore;

use crate::link::Links;
use crate::node::Node;

/// Each takes a connection. Enrolments need no such bound, since a client has one at a time.
const MAX_MARKER_CALLS: usize = 128;
const CALL_TIMEOUT: Duration = Duration::from_secs(3);

/// Connections to other brokers, for the network threads.
pub(crate) struct Peers {
    links: Links,
    marker_calls: Semaphore,
}

impl Default for Peers {
    fn default() -> Self {
        Self {
            links: Links::keeping(MAX_MARKER_CALLS),
            marker_calls: Semaphore::new(MAX_MARKER_CALLS),
        }
    }
}

/// `None` if the broker is down, or does not answer in time.
pub(crate) async fn call<R: Request>(
    node: &Node,
    broker_id: i32,
    request: &R,
) -> Option<R::Response> {
    let address = node.address_of(node.view.load().image.broker(broker_id)?)?;
    let call = node.transaction_peers.links.call(node.control.connector(), &address, request);
    tokio::time::timeout(CALL_TIMEOUT, call).await.ok()?.ok()
}
