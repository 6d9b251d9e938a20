//! The disposable state of the groups of one protocol, and whose deadline is next.

use std::collections::BTreeMap;

use crate::deadlines::{Deadlines, Id};

pub(crate) trait Timed {
    fn id(&self) -> &Id;
    fn next_deadline(&self) -> Option<i64>;
}

pub(crate) struct LiveGroups<G> {
    groups: BTreeMap<Id, G>,
    /// Each group's earliest deadline.
    deadlines: Deadlines,
}

impl<G> Default for LiveGroups<G> {
    fn default() -> Self {
        Self { groups: BTreeMap::new(), deadlines: Deadlines::default() }
    }
}

impl<G: Timed> LiveGroups<G> {
    pub(crate) fn get(&self, id: &str) -> Option<&G> {
        self.groups.get(id)
    }

    pub(crate) fn insert(&mut self, group: G) {
        let id = group.id().clone();
        self.groups.insert(id.clone(), group);
        self.update(&id, |_| ());
    }

    /// Runs `change` on a group if it exists. The one way to a mutable group, so that its
    /// deadline is never stale.
    pub(crate) fn update<T>(&mut self, id: &str, change: impl FnOnce(&mut G) -> T) -> Option<T> {
        let group = self.groups.get_mut(id)?;
        let outcome = change(group);
        match group.next_deadline() {
            Some(at) => self.deadlines.set(group.id(), at),
            None => drop(self.deadlines.clear(id)),
        }
        Some(outcome)
    }

    pub(crate) fn remove(&mut self, id: &str) -> Option<G> {
        self.deadlines.clear(id);
        self.groups.remove(id)
    }

    pub(crate) fn next_deadline(&self) -> Option<i64> {
        self.deadlines.earliest()
    }

    /// A group with something to do. The caller goes on to [`update`](Self::update) it.
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<Id> {
        self.deadlines.pop_due(now)
    }

    pub(crate) fn into_groups(self) -> impl Iterator<Item = G> {
        self.groups.into_values()
    }
}
