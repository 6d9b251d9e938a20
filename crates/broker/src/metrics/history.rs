//! The last hours of traffic: in fine steps for some minutes, and in coarse ones before that.

use std::collections::BTreeMap;
use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashMap;
use moldau_wire::messages::{
    DescribeTrafficResponse, TrafficCounts as Counts, TrafficRow, TrafficStep,
};

use super::names::{ClientName, Write};
use super::tally::Tally;

pub(super) const FINE_STEP_MS: i64 = 10_000;
const FINE_SPAN_MS: i64 = 15 * 60_000;
const COARSE_STEP_MS: i64 = 5 * 60_000;
const COARSE_SPAN_MS: i64 = 6 * 3_600_000;

/// Clients, and as many topics, in a step that is over.
const NAMES_PER_STEP: usize = 250;
/// More while it lasts, since who will have been busiest is not known yet.
const NAMES_IN_CURRENT_STEP: usize = 10_000;
const NAMES_PER_REPLY: usize = 1000;

#[derive(Clone, Default)]
pub(super) struct Period {
    pub(super) clients: Tally<ClientName>,
    pub(super) topics: Tally<str>,
    pub(super) writes: Tally<Write>,
}

impl Period {
    pub(super) fn names(&self) -> usize {
        self.clients.named.len() + self.topics.named.len() + self.writes.named.len()
    }

    /// Keeps the room that it has.
    pub(super) fn clear(&mut self) {
        self.clients.named.clear();
        self.topics.named.clear();
        self.writes.named.clear();
        (self.clients.others, self.topics.others, self.writes.others) = Default::default();
    }

    fn absorb(&mut self, other: &Self) {
        self.clients.absorb(&other.clients);
        self.topics.absorb(&other.topics);
        self.writes.absorb(&other.writes);
    }

    fn exceeds(&self, limit: usize) -> bool {
        self.clients.named.len().max(self.topics.named.len()).max(self.writes.named.len()) > limit
    }

    fn trim(&mut self, limit: usize) {
        self.clients.trim(limit);
        self.topics.trim(limit);
        self.writes.trim(limit);
    }
}

/// The steps in which something happened, by their start. Cheap to clone, so that a reader adds
/// them up under no lock.
#[derive(Clone, Default)]
pub(super) struct History(BTreeMap<i64, Arc<Period>>);

fn floor(ms: i64, step: i64) -> i64 {
    ms - ms.rem_euclid(step)
}

impl History {
    pub(super) fn enter(&mut self, start: i64, period: &Period, now: i64) {
        self.step_at(start).absorb(period);

        // Steps that lie ahead were made before the clock was set back.
        let remembered = floor(now - COARSE_SPAN_MS, COARSE_STEP_MS)..now + COARSE_STEP_MS;
        self.0.retain(|start, _| remembered.contains(start));
        let aged = ..floor(now - FINE_SPAN_MS, FINE_STEP_MS);
        let fine = self.0.extract_if(aged, |start, _| start % COARSE_STEP_MS != 0);
        for (start, period) in Vec::from_iter(fine) {
            self.step_at(floor(start, COARSE_STEP_MS)).absorb(&period);
        }
        for (&start, period) in &mut self.0 {
            // Each thread settles a step with its first request after the end.
            let is_current = (start..start + 2 * FINE_STEP_MS).contains(&now);
            let limit = if is_current { NAMES_IN_CURRENT_STEP } else { NAMES_PER_STEP };
            if period.exceeds(limit) {
                Arc::make_mut(period).trim(limit);
            }
        }
    }

    fn step_at(&mut self, start: i64) -> &mut Period {
        Arc::make_mut(self.0.entry(start).or_default())
    }

    pub(super) fn describe(&self, span_ms: i64, step_ms: i64, now: i64) -> DescribeTrafficResponse {
        let grain = if span_ms <= FINE_SPAN_MS { FINE_STEP_MS } else { COARSE_STEP_MS };
        let start_ms = floor(now - span_ms.min(COARSE_SPAN_MS), grain);
        let step_ms = floor(step_ms.min(COARSE_SPAN_MS) + grain - 1, grain);
        let periods = || self.0.range(start_ms..=now);
        let clients = Vec::from_iter(periods().map(|(&start, period)| (start, &period.clients)));
        let topics = Vec::from_iter(periods().map(|(&start, period)| (start, &period.topics)));
        let writes = Vec::from_iter(periods().map(|(&start, period)| (start, &period.writes)));
        let of_client = |it: &ClientName| TrafficRow {
            user: it.user.clone(),
            name: Some(it.client_id.clone()),
            ..Default::default()
        };
        DescribeTrafficResponse {
            start_ms,
            end_ms: now,
            step_ms,
            clients: rows(&clients, step_ms, of_client),
            topics: rows(&topics, step_ms, |it| TrafficRow {
                name: Some(it.into()),
                ..Default::default()
            }),
            writes: rows(&writes, 0, |it| TrafficRow { topic: it.1.clone(), ..of_client(&it.0) }),
            ..Default::default()
        }
    }
}

fn rows<Name: ?Sized + Ord + Hash>(
    steps: &[(i64, &Tally<Name>)],
    step_ms: i64,
    blank_row: impl Fn(&Name) -> TrafficRow,
) -> Vec<TrafficRow> {
    let mut total = Tally::default();
    steps.iter().for_each(|(_, tally)| total.absorb(tally));
    total.trim(NAMES_PER_REPLY);

    let mut named: HashMap<_, _> = total.named.keys().map(|it| (it, blank_row(it))).collect();
    let mut others = TrafficRow { name: None, ..Default::default() };
    for &(start, tally) in steps {
        for (name, &counts) in &tally.named {
            extend(named.get_mut(name).unwrap_or(&mut others), start, step_ms, counts);
        }
        if tally.others != Counts::default() {
            extend(&mut others, start, step_ms, tally.others);
        }
    }
    let mut rows = Vec::from_iter(named.into_values());
    rows.sort_by(|a, b| (&a.user, &a.name, &a.topic).cmp(&(&b.user, &b.name, &b.topic)));
    rows.extend((others.total != Counts::default()).then_some(others));
    rows
}

fn extend(row: &mut TrafficRow, at: i64, step_ms: i64, counts: Counts) {
    row.total += counts;
    if step_ms > 0 {
        let start_ms = floor(at, step_ms);
        match row.history.last_mut().filter(|last| last.start_ms == start_ms) {
            Some(last) => last.counts += counts,
            None => row.history.push(TrafficStep { start_ms, counts }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOON: i64 = 20_000 * 86_400_000 + 12 * 3_600_000;

    fn period(topics: impl IntoIterator<Item = (String, Counts)>) -> Period {
        let mut period = Period::default();
        period.topics.named.extend(topics.into_iter().map(|(name, counts)| (name.into(), counts)));
        period
    }

    fn requests(requests: i64) -> Counts {
        Counts { requests, ..Counts::default() }
    }

    /// One request to topic `t` in each fine step of the seven hours before noon.
    fn morning() -> History {
        let mut history = History::default();
        for start in (NOON - 7 * 3_600_000..NOON).step_by(FINE_STEP_MS as usize) {
            history.enter(start, &period([("t".into(), requests(1))]), start + FINE_STEP_MS);
        }
        history
    }

    #[test]
    fn spans_and_steps_are_rounded_to_what_is_kept() {
        let history = morning();
        assert_eq!(history.0.len(), 90 + 69);
        for (span, step, covered, step_given, steps) in [
            (1, 0, 10_000, 0, 0),
            (55_000, 1, 60_000, 10_000, 6),
            (FINE_SPAN_MS, 60_000, FINE_SPAN_MS, 60_000, 15),
            (FINE_SPAN_MS + 1, 60_000, 20 * 60_000, COARSE_STEP_MS, 4),
            (i64::MAX, i64::MAX, COARSE_SPAN_MS, COARSE_SPAN_MS, 1),
        ] {
            let reply = history.describe(span, step, NOON);
            assert_eq!((NOON - reply.start_ms, reply.step_ms), (covered, step_given));
            let [row] = &reply.topics[..] else { panic!("{reply:?}") };
            assert_eq!(row.total, requests(covered / FINE_STEP_MS));
            assert_eq!(row.history.len(), steps);
            assert!(row.history.iter().all(|it| it.counts == requests(step_given / FINE_STEP_MS)));
        }
    }

    #[test]
    fn a_crowd_is_summed_up_and_the_busiest_by_any_measure_keep_their_names() {
        let mut history = History::default();
        let standouts = [
            ("writer", Counts { produced_bytes: 1, ..requests(1) }),
            ("reader", Counts { fetched_bytes: 1, ..requests(1) }),
            ("chatter", requests(3)),
        ];
        for step in 0..200 {
            let crowd = (0..400).map(|n| (format!("{step}-{n}"), requests(2)));
            let all = crowd.chain(standouts.map(|(name, counts)| (name.into(), counts)));
            let start = NOON + step * FINE_STEP_MS;
            history.enter(start, &period(all), start);
        }
        assert!(history.0.values().rev().skip(2).all(|it| !it.exceeds(NAMES_PER_STEP)));
        let rows = history.describe(3_600_000, 1, NOON + 200 * FINE_STEP_MS).topics;
        assert!(rows.len() <= NAMES_PER_REPLY + 1 && rows.last().unwrap().name.is_none());
        assert_eq!(rows.iter().map(|row| row.total.requests).sum::<i64>(), 200 * 805);
        for (name, counts) in standouts {
            let row = rows.iter().find(|row| row.name.as_deref() == Some(name)).unwrap();
            assert_eq!(row.total.requests, 200 * counts.requests);
        }
    }

    #[test]
    fn a_clock_that_is_set_back_leaves_no_steps_in_the_future() {
        let (mut history, yesterday) = (morning(), NOON - 86_400_000);
        history.enter(yesterday, &period([("t".into(), requests(1))]), yesterday);
        assert_eq!(Vec::from_iter(history.0.keys()), [&yesterday]);
    }
}
