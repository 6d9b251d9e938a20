//! Deadlines by name, earliest first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A group or member id, cheap to keep in several indexes.
pub(crate) type Id = Arc<str>;

/// At most one deadline for each id. Every operation is logarithmic, and ties break by id.
#[derive(Default)]
pub(crate) struct Deadlines {
    by_id: BTreeMap<Id, i64>,
    by_time: BTreeSet<(i64, Id)>,
}

impl Deadlines {
    pub(crate) fn set(&mut self, id: &Id, at: i64) {
        match self.by_id.insert(id.clone(), at) {
            Some(old) if old == at => return,
            Some(old) => drop(self.by_time.remove(&(old, id.clone()))),
            None => {}
        }
        self.by_time.insert((at, id.clone()));
    }

    /// Returns whether `id` had a deadline.
    pub(crate) fn clear(&mut self, id: &str) -> bool {
        self.by_id.remove_entry(id).is_some_and(|(id, at)| self.by_time.remove(&(at, id)))
    }

    pub(crate) fn contains(&self, id: &str) -> bool {
        self.by_id.contains_key(id)
    }

    pub(crate) fn len(&self) -> usize {
        self.by_id.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    pub(crate) fn earliest(&self) -> Option<i64> {
        self.by_time.first().map(|(at, _)| *at)
    }

    pub(crate) fn pop_earliest(&mut self) -> Option<Id> {
        let (_, id) = self.by_time.pop_first()?;
        self.by_id.remove(&id);
        Some(id)
    }

    pub(crate) fn pop_due(&mut self, now: i64) -> Option<Id> {
        if self.earliest()? <= now { self.pop_earliest() } else { None }
    }
}
