use std::io;
use std::net::SocketAddr;

use moldau_auth::Principal;
use moldau_net::FrameError;
use moldau_wire::{DecodeError, ErrorCode};

use crate::metrics::Incident;
use crate::node::Node;
use crate::pressure::Eviction;

/// Why a connection ends.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Hangup {
    #[error("the client has left or been told why it must, or the broker is stopping")]
    Over,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Evicted(#[from] Eviction),
    #[error("its {0} is malformed: {1}")]
    Malformed(&'static str, DecodeError),
    #[error("it sent API key {0}, which this broker does not serve")]
    UnknownApi(i16),
    #[error(
        "it sent API key {0} to the wrong listener: controller listeners serve only other nodes, \
         and of the others only the inter-broker listener serves them too"
    )]
    WrongListener(i16),
    #[error(
        "it sent API key {0} before a login; make its `security.protocol` agree with the listener"
    )]
    NotLoggedIn(i16),
    #[error("its login has expired, and it has not repeated it")]
    Expired,
    #[error("{0} has sent what only nodes may; if it is a node, add it to `super.users`")]
    NotANode(Principal),
    #[error("the client is too old: it sent {0} v{1}, and the oldest served is v{2}; upgrade it")]
    TooOld(&'static str, i16, i16),
    #[error("it sent {0} v{1}, and the newest served is v{2}; it should ask ApiVersions first")]
    TooNew(&'static str, i16, i16),
    #[error("a Produce with acks=0 failed with {0}, and closing is the only way to say so")]
    Unacknowledged(ErrorCode),
}

impl Hangup {
    pub(super) fn can_still_reply(&self) -> bool {
        !matches!(self, Self::Io(_) | Self::Evicted(_))
    }

    pub(crate) fn report(&self, node: &Node, peer: SocketAddr, client: &str) {
        match self {
            Self::Over => return,
            Self::Io(_) | Self::Expired | Self::Evicted(Eviction::Idle) => {
                return tracing::debug!("the connection from {peer} has ended: {self}");
            }
            Self::Evicted(Eviction::Hoarding) => node.metrics.count(Incident::EvictedConnection),
            Self::Evicted(_) => node.metrics.count(Incident::RefusedConnection),
            _ => {}
        }
        if let Some(omitted) = node.complaints.take() {
            let client = crate::audit::clip(client);
            tracing::warn!(
                omitted,
                "closed the connection from {peer} (client {client:?}): {self}"
            );
        }
    }
}
