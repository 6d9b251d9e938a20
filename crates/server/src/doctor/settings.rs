//! Settings that parse, but do not fit together or protect less than they seem to.

use moldau_config::Settings;
use rustix::process::{Resource, getrlimit};

use super::Notes;
use crate::listeners::audiences;
use crate::{Listening, topology};

/// Connections and segments share them.
const ENOUGH_OPEN_FILES: u64 = 10_000;

/// Returns whether a node could start with them.
pub(super) fn check(notes: &mut Notes<'_>, settings: &Settings, planned: &[Listening]) -> bool {
    let config = settings.broker();
    let roles = topology::check_roles(config).map_err(|error| notes.fault(error));
    let security = moldau_broker::check_security(settings, &audiences(planned));
    let is_sound = roles.and(security.map_err(|error| notes.fault(error))).is_ok();
    if is_sound && !notes.has_fault() {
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
    is_sound && !planned.is_empty()
}
