//! Counts by name, which forget the names of the least busy and keep their sum.

use std::cmp::Reverse;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use moldau_wire::messages::TrafficCounts as Counts;

/// The ways of being busy.
const MEASURES: [fn(&Counts) -> i64; 5] = [
    |it| it.requests,
    |it| it.produced_bytes,
    |it| it.produced_records,
    |it| it.fetched_bytes,
    |it| it.errors,
];

pub(super) struct Tally<Name: ?Sized> {
    pub(super) named: HashMap<Arc<Name>, Counts>,
    pub(super) others: Counts,
}

impl<Name: ?Sized> Default for Tally<Name> {
    fn default() -> Self {
        Self { named: HashMap::default(), others: Counts::default() }
    }
}

impl<Name: ?Sized> Clone for Tally<Name> {
    fn clone(&self) -> Self {
        Self { named: self.named.clone(), others: self.others }
    }
}

impl<Name: ?Sized + Ord + Hash> Tally<Name> {
    /// Calls `own` only for a name that is new.
    pub(super) fn add(&mut self, name: &Name, own: impl FnOnce() -> Arc<Name>, counts: Counts) {
        match self.named.get_mut(name) {
            Some(known) => *known += counts,
            None => _ = self.named.insert(own(), counts),
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        for (name, &counts) in &other.named {
            self.add(name, || Arc::clone(name), counts);
        }
        self.others += other.others;
    }

    /// Leaves at most `limit` names: each measure has an equal share, and picks its busiest.
    pub(super) fn trim(&mut self, limit: usize) {
        if self.named.len() <= limit {
            return;
        }
        let share = limit / MEASURES.len();
        let mut entries = Vec::from_iter(self.named.drain());
        let mut kept = HashSet::default();
        for measure in MEASURES {
            // Ties go by name, so that the same ones stay from one step to the next.
            entries.select_nth_unstable_by(share, |a, b| {
                (Reverse(measure(&a.1)), &a.0).cmp(&(Reverse(measure(&b.1)), &b.0))
            });
            let busiest = entries[..share].iter().filter(|(_, counts)| measure(counts) > 0);
            kept.extend(busiest.map(|(name, _)| Arc::clone(name)));
        }
        self.named.shrink_to(kept.len());
        for (name, counts) in entries {
            match kept.contains(&name) {
                true => _ = self.named.insert(name, counts),
                false => self.others += counts,
            }
        }
    }
}
