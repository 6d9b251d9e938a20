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

use std::collections::BTreeMap;

pub(crate) use self::group::{ClassicGroup, Phase};
pub use self::join::Client;
use crate::context::Context;
use crate::deadlines::{Deadlines, Id};

/// One entry for each group that has a stored generation.
pub(crate) struct ClassicGroups<W> {
    groups: BTreeMap<Id, ClassicGroup<W>>,
    /// Each group's earliest deadline.
    deadlines: Deadlines,
}

impl<W> Default for ClassicGroups<W> {
    fn default() -> Self {
        Self { groups: BTreeMap::new(), deadlines: Deadlines::default() }
    }
}

impl<W> ClassicGroups<W> {
    pub(crate) fn get(&self, id: &str) -> Option<&ClassicGroup<W>> {
        self.groups.get(id)
    }

    /// Runs `change` on a group if it exists. The one way to a mutable group, so that its
    /// deadline is never stale.
    pub(crate) fn update<T>(
        &mut self,
        id: &str,
        change: impl FnOnce(&mut ClassicGroup<W>) -> T,
    ) -> Option<T> {
        let group = self.groups.get_mut(id)?;
        let outcome = change(group);
        match group.next_deadline() {
            Some(at) => self.deadlines.set(&group.id, at),
            None => drop(self.deadlines.clear(id)),
        }
        Some(outcome)
    }

    pub(crate) fn remove(&mut self, id: &str) {
        self.groups.remove(id);
        self.deadlines.clear(id);
    }

    fn create(&mut self, cx: &mut Context<W>, id: &str) {
        let group = ClassicGroup::new(id.into());
        cx.write(group.record(cx.now, |_| Default::default()));
        self.groups.insert(group.id.clone(), group);
    }

    /// Rebuilds every group from its stored generation.
    pub(crate) fn restore(&mut self, cx: &mut Context<W>) {
        let restored: Vec<_> = cx
            .store()
            .groups()
            .filter_map(|(id, group)| {
                Some(ClassicGroup::restore(id.into(), group.generation.as_ref()?))
            })
            .collect();
        for group in restored {
            let id = group.id.clone();
            self.groups.insert(id.clone(), group);
            self.update(&id, |group| group.resume(cx));
        }
    }

    pub(crate) fn next_deadline(&self) -> Option<i64> {
        self.deadlines.earliest()
    }

    pub(crate) fn tick(&mut self, cx: &mut Context<W>) {
        while let Some(id) = self.deadlines.pop_due(cx.now) {
            self.update(&id, |group| group.tick(cx));
        }
    }

    pub(crate) fn into_waiters(self) -> Vec<W> {
        let parked =
            |group: ClassicGroup<W>| group.joining.into_values().chain(group.syncing.into_values());
        self.groups.into_values().flat_map(parked).collect()
    }
}
