//! Settings that parse, but do not fit together or protect less than they seem to.

use moldau_config::Settings;
use rustix::process::{Resource, getrlimit};

use super::Notes;
use crate::{Listening, topology};

/// Connections and segments share them.
const ENOUGH_OPEN_FILES: u64 = 10_000;

/// Returns whether a node could start with them.
pub(super) fn check(notes: &mut Notes<'_>, settings: &Settings, planned: &[Listening]) -> bool {
    let config = settings.broker();
    if let Err(error) = topology::check_roles(config) {
        notes.fault(error);
    }
    // SECURITY
    if !notes.has_fault() {
        notes.ok(format!("those of node {} are valid", config.node_id));
    }

    let has_login = planned.iter().any(|it| it.serves_clients() && it.asks_for_login(settings));
    if has_login && settings.access().authorizer.is_none() {
        notes.warn(
            "ACLs are off, so whoever logs in may do everything; set \
             authorizer.class.name=standard and `super.users`",
        );
    }
    if let Some(limit) = getrlimit(Resource::Nofile).maximum.filter(|&it| it < ENOUGH_OPEN_FILES) {
        notes.warn(format!(
            "a node started from here may open only {limit} files, so it takes few connections; \
             raise the hard limit to {ENOUGH_OPEN_FILES} or more, as with systemd's LimitNOFILE"
        ));
    }
    !notes.has_fault() && !planned.is_empty()
}
