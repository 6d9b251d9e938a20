//! Putting a request to the active controller, on whichever node that is.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use moldau_controller::Refusal;
use moldau_quorum::Quorum;
use moldau_wire::messages::{AskControllerRequest, AskControllerResponse};
use moldau_wire::{ErrorCode, Request, decode_response, encode_request};
use tokio::time::{Instant, timeout, timeout_at};

use super::discovery::rumoured_leaders;
use super::questions::answer;
use crate::node::Node;

const RETRY_PAUSE: Duration = Duration::from_millis(100);
const SIZE_BYTES: usize = 4;

/// For the node's own requests. This node may not have seen their outcome yet.
pub(crate) async fn ask<R: Request>(
    node: &Arc<Node>,
    request: &R,
    patience: Duration,
) -> Result<R::Response, Refusal> {
    Ok(exchange(node, request, *R::API.versions.end(), Instant::now() + patience).await?.0)
}

/// For a client's request. By the time this returns, requests on this node see its outcome.
pub(crate) async fn ask_at<R: Request>(
    node: &Arc<Node>,
    request: &R,
    version: i16,
    patience: Duration,
) -> Result<R::Response, Refusal> {
    let deadline = Instant::now() + patience;
    let (reply, index) = exchange(node, request, version, deadline).await?;
    let mut views = node.control.views();
    if timeout_at(deadline, views.wait_for(|&visible| visible >= index)).await.is_err() {
        let cause =
            "the controller has answered, but this broker lags behind it; ask another broker";
        return Err(Refusal::new(ErrorCode::REQUEST_TIMED_OUT, cause));
    }
    Ok(reply)
}

/// Also returns the index of the metadata that the reply is true of.
async fn exchange<R: Request>(
    node: &Arc<Node>,
    request: &R,
    version: i16,
    deadline: Instant,
) -> Result<(R::Response, u64), Refusal> {
    let frame = Bytes::from(encode_request(request, version, 0, "")).slice(SIZE_BYTES..);
    let question = AskControllerRequest { cluster_id: node.expected_cluster_id(), frame };
    let own = Arc::clone(node);
    // The connections to other nodes belong to the control thread.
    let task = (node.control.runtime)
        .spawn(async move { timeout_at(deadline, deliver(&own, &question)).await.ok() });
    let Ok(Some(reply)) = task.await else {
        let cause = "no controller has answered in time, and the request may yet take effect; \
                     `moldau cluster health` shows whether a majority of the voters is running";
        return Err(Refusal::new(ErrorCode::REQUEST_TIMED_OUT, cause));
    };
    if reply.error_code.is_error() {
        return Err(Refusal::new(reply.error_code, reply.error_message.unwrap_or_default()));
    }
    let (_, response) = decode_response::<R>(&reply.frame, version)
        .map_err(|error| Refusal::new(ErrorCode::UNKNOWN_SERVER_ERROR, error))?;
    Ok((response, reply.index as u64))
}

async fn deliver(node: &Arc<Node>, question: &AskControllerRequest) -> AskControllerResponse {
    let quorum = &node.control.quorum;
    loop {
        let seen = quorum.leadership();
        let reply = tokio::select! {
            biased;
            reply = try_once(node, question) => reply,
            // A frozen controller never answers.
            _ = quorum.leader_change(seen) => continue,
        };
        match reply {
            Some(reply) => return reply,
            None => _ = timeout(RETRY_PAUSE, quorum.leader_change(seen)).await,
        }
    }
}

async fn try_once(
    node: &Arc<Node>,
    question: &AskControllerRequest,
) -> Option<AskControllerResponse> {
    // Another cluster's controller is none of ours; `discovery` works out who is in the wrong place.
    let is_final = |reply: &AskControllerResponse| {
        ![ErrorCode::NOT_CONTROLLER, ErrorCode::INCONSISTENT_CLUSTER_ID].contains(&reply.error_code)
    };
    let control = &node.control;
    if control.quorum.leadership().leader == Some(node.id) {
        return Some(answer(node, question.clone()).await).filter(is_final);
    }
    let call =
        async |address: String| control.peers.ask(&address, question).await.ok().filter(is_final);
    for address in control.leader_addresses() {
        if let Some(reply) = call(address).await {
            return Some(reply);
        }
    }
    // The quorum does not know a node that is new or has moved, and so tells it nothing.
    let mut rumours = pin!(rumoured_leaders(node));
    while let Some(address) = rumours.next().await {
        if let Some(reply) = call(address).await {
            return Some(reply);
        }
    }
    None
}
