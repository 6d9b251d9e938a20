//! What the requests about users, ACLs and quotas share.

use std::time::Duration;

use moldau_auth::acl::Operation;
use moldau_controller::{Refusable, Refusal};
use moldau_wire::ErrorCode;

use super::Context;
use crate::control::ask_at;

/// Under the 30 seconds after which clients give up, so that they hear why.
const PATIENCE: Duration = Duration::from_secs(25);

impl Context {
    /// Like [`require_on_cluster`](Self::require_on_cluster), and says what is lacking.
    pub(super) fn admit(&self, operation: Operation) -> Result<(), Refusal> {
        self.require_on_cluster(operation).map_err(|code| {
            let cause = format!("this takes {operation} on the cluster, which no ACL allows you");
            Refusal::new(code, cause)
        })
    }

    /// Has the controller decide, if the caller may do `operation` on the cluster.
    pub(super) async fn change_access<R: Refusable + Sync>(
        &mut self,
        operation: Operation,
        request: &R,
    ) -> R::Response {
        let reply = match self.admit(operation) {
            Ok(()) => ask_at(&self.node, request, self.version, PATIENCE).await,
            Err(refusal) => Err(refusal),
        };
        reply.unwrap_or_else(|refusal| request.refuse(&refusal))
    }

    /// A change that timed out may yet take effect, so it is audited too.
    pub(super) fn audit_outcome(&self, code: ErrorCode, change: impl FnOnce() -> String) {
        match code {
            ErrorCode::NONE => self.audit(&change()),
            ErrorCode::REQUEST_TIMED_OUT => self.audit(&format!("unconfirmed: {}", change())),
            _ => {}
        }
    }
}
