//! The audit log: who logged in, what was denied, and who changed what.
//!
//! Its lines have the target `audit`, by which the logger can send them to a file of their own.

use std::fmt::Display;

use moldau_auth::acl::{Caller, Operation, ResourceType};
use parking_lot::Mutex;

use crate::clock::uptime_ms;

/// Of each kind that a client can cause at will, so that it cannot fill the disk.
const MAX_LINES_PER_SECOND: u32 = 200;

#[derive(Default)]
pub(crate) struct Audit {
    logins: Mutex<Allowance>,
    failed_logins: Mutex<Allowance>,
    denials: Mutex<Allowance>,
}

#[derive(Default)]
struct Allowance {
    second: i64,
    written: u32,
    omitted: u64,
}

impl Audit {
    /// `method` is a SASL mechanism, or `certificate`.
    pub(crate) fn login(&self, caller: &Caller, listener: &str, method: &str) {
        let Some(omitted) = self.logins.lock().take(uptime_ms()) else { return };
        let (principal, host) = (caller.principal.as_str(), &caller.host);
        tracing::info!(target: "audit", principal, %host, listener, method, omitted, "login");
    }

    /// `cause` may name the user, and never holds a secret.
    pub(crate) fn failed_login(&self, host: std::net::IpAddr, listener: &str, cause: &dyn Display) {
        let Some(omitted) = self.failed_logins.lock().take(uptime_ms()) else { return };
        let cause = cause.to_string();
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
        let Some(omitted) = self.denials.lock().take(uptime_ms()) else { return };
        let (principal, host) = (caller.principal.as_str(), &caller.host);
        tracing::warn!(
            target: "audit",
            principal, %host, request, %operation, resource_type = %kind, resource = name, omitted,
            "denied"
        );
    }

    /// `change` says what was done, and never holds a secret.
    pub(crate) fn change(&self, caller: &Caller, request: &str, change: &str) {
        let (principal, host) = (caller.principal.as_str(), &caller.host);
        tracing::info!(target: "audit", principal, %host, request, change, "changed");
    }
}

impl Allowance {
    /// If a line may be written, how many were left out before it, if any.
    fn take(&mut self, now_ms: i64) -> Option<Option<u64>> {
        if std::mem::replace(&mut self.second, now_ms / 1000) != self.second {
            self.written = 0;
        }
        if self.written == MAX_LINES_PER_SECOND {
            self.omitted += 1;
            return None;
        }
        self.written += 1;
        Some(Some(std::mem::take(&mut self.omitted)).filter(|&omitted| omitted > 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_and_the_next_line_counts_what_was_left_out() {
        let mut allowance = Allowance::default();
        let written = (0..MAX_LINES_PER_SECOND + 7).filter_map(|_| allowance.take(5_000)).count();
        assert_eq!(written, MAX_LINES_PER_SECOND as usize);
        assert_eq!(allowance.take(6_000), Some(Some(7)));
        assert_eq!(allowance.take(6_000), Some(None));
    }
}
