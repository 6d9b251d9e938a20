//! Requests, their latency and errors, and the bytes that they carry.

use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{APIS, TrafficCounts as Counts};

use super::page::{Page, Value};
use crate::clock::now_ms;
use crate::node::Node;

const BOUNDS_IN_MICROS: [u64; 17] = [
    100, 250, 500, 1000, 2500, 5000, 10_000, 25_000, 50_000, 100_000, 250_000, 500_000, 1_000_000,
    2_500_000, 5_000_000, 10_000_000, 30_000_000,
];

/// No topic can have this name.
const OTHER_TOPICS: &str = "(other)";

/// By API key. Only declared ones get in, and the error codes are the broker's own.
#[derive(Default)]
pub(super) struct Requests {
    latencies: HashMap<i16, Latencies>,
    errors: HashMap<(i16, i16), u64>,
}

#[derive(Default)]
struct Latencies {
    sum: Duration,
    counts: [u64; BOUNDS_IN_MICROS.len() + 1],
}

fn name_of(api_key: i16) -> Option<&'static str> {
    APIS.binary_search_by_key(&api_key, |api| api.key).ok().map(|index| APIS[index].name)
}

impl Requests {
    pub(super) fn note(&mut self, api_key: i16, took: Duration) {
        match self.latencies.get_mut(&api_key) {
            Some(latencies) => latencies.note(took),
            None if name_of(api_key).is_none() => {}
            None => self.latencies.entry(api_key).or_default().note(took),
        }
    }

    pub(super) fn note_error(&mut self, api_key: i16, code: ErrorCode) {
        *self.errors.entry((api_key, code.0)).or_default() += 1;
    }
}

impl Latencies {
    fn note(&mut self, took: Duration) {
        let micros = took.as_micros();
        self.counts[BOUNDS_IN_MICROS.partition_point(|&bound| u128::from(bound) < micros)] += 1;
        self.sum += took;
    }

    fn absorb(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(count, more)| *count += more);
        self.sum += other.sum;
    }
}

impl From<Latencies> for Value {
    fn from(Latencies { sum, counts }: Latencies) -> Self {
        let bounds = BOUNDS_IN_MICROS.iter().map(|&micros| micros as f64 / 1e6);
        let buckets = bounds.chain([f64::INFINITY]).zip(counts).collect();
        Self::Buckets { sum: sum.as_secs_f64(), buckets }
    }
}

pub(super) fn report(page: &mut Page, node: &Node) {
    report_requests(page, node);
    report_bytes(page, node);
}

fn report_requests(page: &mut Page, node: &Node) {
    let (mut latencies, mut errors) = (BTreeMap::<_, Latencies>::new(), BTreeMap::<_, u64>::new());
    for stripe in node.metrics.stripes.each() {
        for (&api_key, more) in &stripe.requests.latencies {
            latencies.entry(api_key).or_default().absorb(more);
        }
        for (&kind, more) in &stripe.requests.errors {
            *errors.entry(kind).or_default() += more;
        }
    }
    let name_of = |api_key| name_of(api_key).unwrap_or_default();

    let family = page.counter("moldau_requests", "Requests that were served.");
    for (&api_key, latencies) in &latencies {
        family.add(&[("api", &name_of(api_key))], latencies.counts.iter().sum::<u64>());
    }
    let family = page.histogram(
        "moldau_request_duration_seconds",
        "From a request's start to its reply, with any wait for records, replicas or members.",
    );
    for (api_key, latencies) in latencies {
        family.add(&[("api", &name_of(api_key))], latencies);
    }
    let family =
        page.counter("moldau_partition_errors", "Partitions that failed in a Produce or a Fetch.");
    for ((api_key, code), count) in errors {
        family.add(&[("api", &name_of(api_key)), ("error", &ErrorCode(code))], count);
    }
}

fn report_bytes(page: &mut Page, node: &Node) {
    node.metrics.stripes.settle(&node.metrics.ledger, now_ms());
    let (total, topics) = {
        let (view, mut ledger) = (node.view.load(), node.metrics.ledger.lock());
        ledger.topics.named.retain(|name, _| view.topic(name).is_ok());
        (ledger.total, ledger.topics.clone())
    };
    page.counter("moldau_produced_bytes", "Bytes of batches that producers have appended.")
        .set(total.produced_bytes);
    page.counter("moldau_produced_records", "Records that producers have appended.")
        .set(total.produced_records);
    page.counter("moldau_fetched_bytes", "Bytes of batches sent to consumers.")
        .set(total.fetched_bytes);

    let mut rows: BTreeMap<&str, _> = topics.named.iter().map(|(name, it)| (&**name, it)).collect();
    rows.extend((topics.others != Counts::default()).then_some((OTHER_TOPICS, &topics.others)));
    let mut by_topic = |name, help, measure: fn(&Counts) -> i64| {
        let family = page.counter(name, help);
        rows.iter().for_each(|(topic, counts)| family.add(&[("topic", topic)], measure(counts)));
    };
    by_topic("moldau_topic_produced_bytes", "Bytes appended to a topic.", |it| it.produced_bytes);
    by_topic("moldau_topic_produced_records", "Records appended to a topic.", |it| {
        it.produced_records
    });
    by_topic("moldau_topic_fetched_bytes", "Bytes read from a topic.", |it| it.fetched_bytes);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_includes_its_bound_and_unknown_keys_take_no_room() {
        let mut requests = Requests::default();
        for micros in [0, 100, 101, 30_000_000, 30_000_001] {
            [3, 12_345]
                .into_iter()
                .for_each(|key| requests.note(key, Duration::from_micros(micros)));
        }
        assert_eq!(Vec::from_iter(requests.latencies.keys()), [&3]);
        let counts = requests.latencies[&3].counts;
        assert_eq!((&counts[..3], &counts[16..]), (&[2, 1, 0][..], &[1, 1][..]));
    }
}
