//! What the services in a node's process may ask of it directly. It works without a quorum.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use moldau_auth::Principal;
use moldau_auth::acl::{Caller, Operation, ResourceType};
use moldau_auth::sasl::SaslError;
use moldau_metadata::{NO_LEADER, Partition};
use moldau_net::oauth::CheckError;

use crate::clock::now_ms;
use crate::login::RESERVED;
use crate::metrics::{self, Incident};
use crate::node::Node;

/// Must not outlive its [`Broker`](crate::Broker).
#[derive(Clone)]
pub struct NodeHandle(pub(crate) Arc<Node>);

/// Why a service's caller is not logged in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LoginRefusal {
    #[error("the credentials are wrong")]
    Wrong,
    #[error("the node has not read its users yet")]
    NotReady,
    #[error("the keys of the tokens' issuer cannot be read")]
    NoKeys,
}

impl NodeHandle {
    /// Accepts the users of any listener. A failure is audited, with `service` as its listener.
    pub async fn check_password(
        &self,
        (service, host): (&str, IpAddr),
        user: &str,
        password: &str,
    ) -> Result<Caller, LoginRefusal> {
        let gates = self.0.security.gates().iter();
        let configured = gates.filter_map(|gate| gate.users.has_configured(user, password)).max();
        let is_right = match configured {
            Some(is_right) => is_right,
            None => self.0.has_stored_password(user, password).await,
        };
        if is_right {
            return Ok(Caller { principal: Principal::user(user), host: host.to_canonical() });
        }
        self.note_failure(
            service,
            host,
            &format!("{} (user {user:?})", SaslError::WrongCredentials),
        );
        Err(if self.is_ready() { LoginRefusal::Wrong } else { LoginRefusal::NotReady })
    }

    /// Accepts the tokens of any listener that offers OAUTHBEARER.
    pub async fn check_token(
        &self,
        (service, host): (&str, IpAddr),
        token: &str,
    ) -> Result<Caller, LoginRefusal> {
        let (mut refusal, mut cause) = (LoginRefusal::Wrong, "no listener takes tokens".to_owned());
        for tokens in self.0.security.gates().iter().filter_map(|gate| gate.tokens.as_ref()) {
            match tokens.check(token, now_ms()).await {
                Ok(token) if self.0.is_reserved(&token.subject) => cause = RESERVED.into(),
                Ok(token) => {
                    let principal = Principal::user(&token.subject);
                    return Ok(Caller { principal, host: host.to_canonical() });
                }
                Err(CheckError::Refused(error)) => cause = error.to_string(),
                Err(error) => (refusal, cause) = (LoginRefusal::NoKeys, error.to_string()),
            }
        }
        self.note_failure(service, host, &cause);
        Err(refusal)
    }

    fn note_failure(&self, service: &str, host: IpAddr, cause: &str) {
        self.0.audit.failed_login(host.to_canonical(), service, cause);
        self.0.metrics.count(Incident::FailedLogin);
    }

    /// Whether the node has joined its cluster and serves requests.
    pub fn is_ready(&self) -> bool {
        *self.0.is_serving.borrow()
    }

    /// How many replicas have yet to catch up since the start. Once none has, it stays so: a node
    /// that falls behind later is better kept in service.
    pub fn replicas_behind(&self) -> usize {
        let node = &self.0;
        if node.has_caught_up.load(Ordering::Relaxed) {
            return 0;
        }
        // Nothing can catch up without a leader, and a move may take days by design.
        let is_behind = |it: &Partition| {
            let is_new = it.reassignment.as_ref().is_some_and(|it| !it.from.contains(&node.id));
            it.leader != NO_LEADER && !is_new && !it.isr.contains(&node.id)
        };
        let view = node.view.load();
        let behind = view.topics().flat_map(|it| it.held()).filter(|it| is_behind(it.1)).count();
        node.has_caught_up.fetch_or(behind == 0 && self.is_ready(), Ordering::Relaxed);
        behind
    }

    /// Tells whether this node knows of a topic. It may outlive the broker.
    pub fn topic_finder(&self) -> impl Fn(&str) -> bool + Send + Sync + use<> {
        let node = Arc::downgrade(&self.0);
        move |name| node.upgrade().is_some_and(|it| it.view.load().topic(name).is_ok())
    }

    /// In Prometheus's text format. Takes every partition's lock in turn, so it may block.
    pub fn metrics(&self) -> String {
        metrics::encode(&self.0)
    }

    /// Notes in the audit log what the caller has changed.
    pub fn audit_change(&self, caller: &Caller, request: &str, change: &str) {
        self.0.audit.change(caller, request, change);
    }

    /// Whether the ACLs allow it. A denial is audited under the name `request`.
    pub fn allows(
        &self,
        caller: &Caller,
        request: &str,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) -> bool {
        let is_allowed = self.0.allows(caller, operation, kind, name);
        if !is_allowed {
            self.0.audit.denial(caller, request, operation, kind, name);
        }
        is_allowed
    }
}
