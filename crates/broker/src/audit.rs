//! The audit log: who logged in, what was denied, and who changed what.
//!
//! Its lines have the target `audit`, by which the logger can send them to a file of their own.

use std::net::IpAddr;

use moldau_auth::acl::{Caller, Operation, ResourceType};

use crate::log_limit::LogLimit;

/// Of a text that a client has chosen.
const MAX_TEXT_BYTES: usize = 512;

#[derive(Default)]
pub(crate) struct Audit {
    logins: LogLimit,
    failed_logins: LogLimit,
    denials: LogLimit,
}

impl Audit {
    /// `method` is a SASL mechanism, or `certificate`.
    pub(crate) fn login(&self, caller: &Caller, listener: &str, method: &str) {
        let Some(omitted) = self.logins.take() else { return };
        let (principal, host) = (caller.principal.as_str(), &caller.host);
        tracing::info!(target: "audit", principal, %host, listener, method, omitted, "login");
    }

    /// `cause` may name the user, and never holds a secret.
    pub(crate) fn failed_login(&self, host: IpAddr, listener: &str, cause: &str) {
        let Some(omitted) = self.failed_logins.take() else { return };
        let cause = clip(cause);
        tracing::warn!(target: "audit", %host, listener, cause, omitted, "failed login");
    }

    pub(crate) fn denial(
        &self,
        caller: &Caller,
        request: &str,
        operation: Operation,
        kind: ResourceType,
        name: &str,
    ) {
        let Some(omitted) = self.denials.take() else { return };
        let (principal, host) = (caller.principal.as_str(), &caller.host);
        tracing::warn!(
            target: "audit",
            principal, %host, request, %operation, resource_type = %kind, resource = clip(name), omitted,
            "denied"
        );
    }

    /// `change` says what was done, and never holds a secret.
    pub(crate) fn change(&self, caller: &Caller, request: &str, change: &str) {
        let (principal, host) = (caller.principal.as_str(), &caller.host);
        tracing::info!(target: "audit", principal, %host, request, change, "changed");
    }
}

pub(crate) fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}
