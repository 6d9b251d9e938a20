//! The traffic of all threads together.

use std::sync::Arc;

use moldau_wire::messages::TrafficCounts as Counts;

use super::history::{History, Period};
use super::tally::Tally;

/// The first so many topics with traffic get a label, since a counter cannot change hands.
const MAX_LABELLED_TOPICS: usize = 500;

#[derive(Default)]
pub(super) struct Ledger {
    pub(super) history: History,
    /// Since the start, deleted topics included.
    pub(super) total: Counts,
    /// Since the start, or since the topic got its label.
    pub(super) topics: Tally<str>,
}

impl Ledger {
    pub(super) fn enter(&mut self, start: i64, period: &Period, now: i64) {
        for (name, &counts) in &period.topics.named {
            self.total += counts;
            let named = &self.topics.named;
            if named.len() < MAX_LABELLED_TOPICS || named.contains_key(name) {
                self.topics.add(name, || Arc::clone(name), counts);
            } else {
                self.topics.others += counts;
            }
        }
        self.history.enter(start, period, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn topics_beyond_the_limit_share_one_counter() {
        let (mut ledger, mut period) = (Ledger::default(), Period::default());
        let one = Counts { produced_records: 1, ..Counts::default() };
        let names = (0..MAX_LABELLED_TOPICS + 7).map(|n| n.to_string().into());
        period.topics.named.extend(names.map(|name| (name, one)));
        (0..2).for_each(|_| ledger.enter(0, &period, 0));
        assert_eq!(ledger.topics.named.len(), MAX_LABELLED_TOPICS);
        assert!(ledger.topics.named.values().all(|counts| counts.produced_records == 2));
        assert_eq!(ledger.topics.others.produced_records, 14);
        assert_eq!(ledger.total.produced_records as usize, 2 * MAX_LABELLED_TOPICS + 14);
    }
}
