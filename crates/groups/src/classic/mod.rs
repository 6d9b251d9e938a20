//! The classic protocol: members join, their leader assigns, everybody syncs.
//!
//! ```text
//!          a join                  all joined, or               the leader's
//!                                  the time is up                   sync
//! Empty ----------> Preparing ---------------------> Completing -------------> Stable
//!   ^                |  ^                                |                       |
//!   +----------------+  +--------------------------------+-----------------------+
//!    nobody is left          a member comes, goes or changes what it asks for
//! ```
//!
//! Entering `Stable` and `Empty` writes a record; the rest is lost with the coordinator.
//! Eager and cooperative rebalancing differ only inside the payloads, which stay opaque.

mod group;
mod heartbeat;
mod join;
mod leave;
mod members;
mod rebalance;
mod subscriptions;
mod sync;

use moldau_wire::ErrorCode;

pub(crate) use self::group::{ClassicGroup, Phase};
pub use self::join::Client;
pub(crate) use self::join::{member_from, must_ask_for_id, new_member_id, refusal as join_refusal};
pub(crate) use self::members::{Member, confirm_identity};
use crate::Record;
use crate::context::Context;
use crate::live::LiveGroups;

/// One entry for each group that has a stored generation.
pub(crate) type ClassicGroups<W> = LiveGroups<ClassicGroup<W>>;

impl<W> ClassicGroups<W> {
    fn create(&mut self, cx: &mut Context<W>, id: &str) {
        let group = ClassicGroup::new(id.into());
        cx.write(group.record(cx.now, |_| Default::default()));
        self.insert(group);
    }

    /// Deletes the generation of a group that goes on under the other protocol, and sends those
    /// who wait for it to join again.
    pub(crate) fn erase(&mut self, cx: &mut Context<W>, id: &str) {
        let Some(group) = self.remove(id) else { return };
        let again = ErrorCode::REBALANCE_IN_PROGRESS;
        group.joining.into_iter().for_each(|(id, it)| cx.reply(it, join::refusal(again, &id)));
        group.syncing.into_values().for_each(|waiter| cx.reply(waiter, sync::refusal(again)));
        cx.write(Record::group(id, None));
    }

    /// Rebuilds every group from its stored generation.
    pub(crate) fn restore(&mut self, cx: &mut Context<W>) {
        let restored: Vec<_> = (cx.store().groups())
            .filter(|(_, group)| !group.consumers.exists())
            .filter_map(|(id, group)| {
                Some(ClassicGroup::restore(id.into(), group.generation.as_ref()?))
            })
            .collect();
        for mut group in restored {
            group.resume(cx);
            self.insert(group);
        }
    }

    pub(crate) fn tick(&mut self, cx: &mut Context<W>) {
        while let Some(id) = self.pop_due(cx.now) {
            self.update(&id, |group| group.tick(cx));
        }
    }

    pub(crate) fn into_waiters(self) -> Vec<W> {
        let parked =
            |group: ClassicGroup<W>| group.joining.into_values().chain(group.syncing.into_values());
        self.into_groups().flat_map(parked).collect()
    }
}
