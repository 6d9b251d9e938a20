//! Whether a connection may send a request at all. The ACLs on what it names come later.

use std::time::Duration;

use bytes::Bytes;
use moldau_auth::acl::{CLUSTER, Operation, ResourceType};
use moldau_wire::Request;
use moldau_wire::messages::{ApiVersionsRequest, FIRST_NODE_KEY};

use super::{Connection, Hangup};
use crate::api::{Context, is_login};
use crate::login;
use crate::metrics::Incident;

/// How long a client waits for a node that is starting, before it is sent to try another.
const MAX_WAIT_FOR_START: Duration = Duration::from_secs(2);

impl Connection {
    pub(super) async fn check_admission(&mut self) -> Result<(), Hangup> {
        let Context { api_key, audience, login, .. } = &self.cx;
        let api_key = *api_key;
        if !audience.may_send(api_key) {
            return Err(Hangup::WrongListener(api_key));
        }
        if is_login(api_key) {
            return Ok(());
        }
        if !login.is_done() && api_key != ApiVersionsRequest::API.key {
            return Err(Hangup::NotLoggedIn(api_key));
        }
        if api_key >= FIRST_NODE_KEY {
            return self.check_node();
        }
        if login.has_expired() {
            return Err(Hangup::Expired);
        }
        self.cx.seat.check_client()?;
        if !self.has_seen_start {
            Box::pin(self.wait_for_start()).await?;
        }
        Ok(())
    }

    /// Once for a connection. A node's login does not expire, or replication would have hiccups.
    fn check_node(&mut self) -> Result<(), Hangup> {
        let Context { node, gate, caller, seat, login, .. } = &mut self.cx;
        if seat.is_node() {
            return Ok(());
        }
        if login.has_expired() {
            return Err(Hangup::Expired);
        }
        if !node.takes_for_node(gate, caller) {
            let request = "a request between nodes";
            node.audit.denial(
                caller,
                request,
                Operation::ClusterAction,
                ResourceType::Cluster,
                CLUSTER,
            );
            node.metrics.count(Incident::Denial);
            return Err(Hangup::NotANode(caller.principal.clone()));
        }
        seat.exempt_as_node();
        Ok(())
    }

    async fn wait_for_start(&mut self) -> Result<(), Hangup> {
        let mut is_serving = self.cx.node.is_serving.subscribe();
        let started = is_serving.wait_for(|&is_serving| is_serving);
        self.has_seen_start = tokio::time::timeout(MAX_WAIT_FOR_START, started).await.is_ok();
        if self.has_seen_start { Ok(()) } else { Err(Hangup::Over) }
    }

    /// Lifts the limits on time and size that hold before a login.
    pub(super) fn admit_if_logged_in(&mut self) {
        if self.cx.login.is_done() {
            let limit = self.cx.node.view.load().settings.broker().socket_request_max_bytes;
            self.inbox.set_max_frame_bytes(limit as usize);
            self.cx.seat.admit();
        }
    }

    /// After each message of a login, whose reply is in the outbox.
    pub(super) fn follow_login(&mut self) -> Result<(), Hangup> {
        self.admit_if_logged_in();
        if self.cx.login.is_undecided() {
            self.cx.outbox = Default::default();
            return Err(Hangup::Over);
        }
        if self.cx.login.has_failed() { Err(Hangup::Over) } else { Ok(()) }
    }

    /// A bare message has no place for an error, so a failure only closes the connection.
    pub(super) async fn serve_bare_login(&mut self, message: Bytes) -> Result<(), Hangup> {
        if let Ok((reply, _)) = login::answer(&mut self.cx, &message).await {
            self.cx.outbox.push_bare(&reply);
        }
        self.follow_login()
    }
}
