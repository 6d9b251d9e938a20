//! The requests that the controller decides. Any broker takes them, and by the time of its reply
//! shows their outcome. The controller trusts the broker, which sends on only what its caller may do.

mod cluster;
mod configs;
mod topics;

use std::time::Duration;

use moldau_controller::{Refusable, Refusal};
use moldau_wire::ErrorCode;

use super::Context;
use crate::clock::millis;
use crate::control::ask_at;

/// Under the 30 seconds after which clients give up, so that they hear why.
const LONGEST_WAIT_MS: i32 = 25_000;
/// The controller itself refuses a request whose timeout is 0.
const SHORTEST_WAIT: Duration = Duration::from_secs(2);

async fn forward<R: Refusable + Sync>(cx: &Context, request: &R, timeout_ms: i32) -> R::Response {
    let patience = millis(LONGEST_WAIT_MS.min(timeout_ms)).max(SHORTEST_WAIT);
    let reply = ask_at(&cx.node, request, cx.version, patience).await;
    reply.unwrap_or_else(|refusal| request.refuse(&refusal))
}

/// Takes out the items that `admit` refuses, and returns their keys in order. As in Kafka, naming
/// one twice is the fault that is reported.
fn take_denied<T, K: Ord>(
    items: &mut Vec<T>,
    key: impl Fn(&T) -> K,
    admit: impl Fn(&T) -> Result<(), Refusal>,
) -> Vec<(K, Refusal)> {
    let mut denied = Vec::new();
    items.retain(|item| admit(item).map_err(|refusal| denied.push((key(item), refusal))).is_ok());
    denied.sort_by(|a, b| a.0.cmp(&b.0));
    for (_, refusal) in denied.chunk_by_mut(|a, b| a.0 == b.0).filter(|it| it.len() > 1).flatten() {
        *refusal = Refusal::new(ErrorCode::INVALID_REQUEST, "the request names this twice");
    }
    denied
}
