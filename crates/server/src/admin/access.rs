//! The admin port's way to its node. Logins and rights come from the node's own copy of the
//! metadata, so they work without a quorum and on a node that is only a controller.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::StatusCode;
use moldau_auth::acl::{CLUSTER, Caller, Operation, ResourceType};
use moldau_broker::{LoginRefusal, NodeHandle};
use moldau_service::{ApiError, Credentials, Login, LoginError};
use parking_lot::RwLock;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::NAME;

const STOPPING: &str = "the node is stopping";
/// With a scrape, these leave one of the service's threads for looking up a token issuer's name.
const MAX_LOGINS_AT_ONCE: usize = 2;

#[derive(Clone)]
pub(super) struct NodeAccess {
    /// `None` once the node stops. Work on it holds the lock, so none outlives the broker.
    node: Arc<RwLock<Option<NodeHandle>>>,
    asks_for_login: bool,
    scraping: Arc<Semaphore>,
    logging_in: Arc<Semaphore>,
}

/// Who is calling. `None` on a port without login, where everybody may do everything.
pub(super) type Person = Option<Caller>;

impl NodeAccess {
    pub(super) fn new(node: NodeHandle, asks_for_login: bool) -> Self {
        let node = Arc::new(RwLock::new(Some(node)));
        let (scraping, logging_in) = (Semaphore::new(1), Semaphore::new(MAX_LOGINS_AT_ONCE));
        Self { node, asks_for_login, scraping: scraping.into(), logging_in: logging_in.into() }
    }

    pub(super) fn let_go(&self) {
        self.node.write().take();
    }

    /// For work that does not block.
    pub(super) fn with<T>(&self, work: impl FnOnce(&NodeHandle) -> T) -> Result<T, ApiError> {
        let outcome = self.node.try_read().and_then(|node| node.as_ref().map(work));
        outcome.ok_or_else(|| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, STOPPING))
    }

    pub(super) async fn metrics(&self) -> Result<String, ApiError> {
        self.in_turn(&self.scraping, NodeHandle::metrics).await
    }

    /// Demands a right on the cluster. A denial is audited under the name `request`.
    pub(super) fn demand(
        &self,
        person: &Person,
        request: &str,
        operation: Operation,
    ) -> Result<(), ApiError> {
        let Some(caller) = person else { return Ok(()) };
        let kind = ResourceType::Cluster;
        if self.with(|node| node.allows(caller, request, operation, kind, CLUSTER))? {
            return Ok(());
        }
        let principal = &caller.principal;
        let message =
            format!("{principal} lacks {operation} on the cluster; `moldau acl` can allow it");
        Err(ApiError::new(StatusCode::FORBIDDEN, message))
    }

    /// Off the async thread. The job keeps its turn, so callers that hang up cannot pile jobs up.
    async fn in_turn<T: Send + 'static>(
        &self,
        turns: &Arc<Semaphore>,
        work: impl FnOnce(&NodeHandle) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let (turn, access) = (turns.clone().acquire_owned().await, self.clone());
        let job = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            access.with(work)
        });
        job.await
            .unwrap_or_else(|error| Err(ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, error)))
    }
}

impl Login for NodeAccess {
    type Person = Person;

    fn anonymous(&self) -> Option<Person> {
        (!self.asks_for_login).then_some(None)
    }

    async fn log_in(&self, credentials: Credentials, from: IpAddr) -> Result<Person, LoginError> {
        let check = move |node: &NodeHandle| {
            Handle::current().block_on(async {
                match &credentials {
                    Credentials::Password { user, password } => {
                        node.check_password((NAME, from), user, password).await
                    }
                    Credentials::Token(token) => node.check_token((NAME, from), token).await,
                }
            })
        };
        match self.in_turn(&self.logging_in, check).await {
            Ok(Ok(caller)) => Ok(Some(caller)),
            Ok(Err(LoginRefusal::Wrong)) => Err(LoginError::Refused),
            Ok(Err(cause)) => Err(LoginError::Unavailable(cause.to_string())),
            Err(cause) => Err(LoginError::Unavailable(cause.to_string())),
        }
    }
}
