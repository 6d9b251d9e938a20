//! A producer and a consumer that keep running while nodes go and come.

use std::collections::{BTreeMap, HashSet};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::{TOPIC, first_partition, restart};
use crate::cluster::Cluster;
use crate::interop::client::{Client, Content, Record, same_per_key};
use crate::interop::live::{Live, Seen};

const KEYS: usize = 20;
const PAUSE: Duration = Duration::from_millis(50);

/// Nothing is lost through a leader's `kill -9` and a rolling restart.
pub(in crate::interop) fn ride_through(cluster: &mut Cluster, client: Client) -> Result<()> {
    cluster.create_topic(TOPIC, 3, &[("min.insync.replicas", "2")])?;
    let (producer, consumer) = (client.start_producer(cluster)?, client.start_consumer(cluster)?);
    let mut traffic = Traffic { producer, consumer, sent: Vec::new() };
    traffic.flow_during("the start", || Ok(()))?;

    let leader = first_partition(cluster)?.leader_id;
    traffic.flow_during("the leader's kill -9", || cluster.node_mut(leader).kill())?;
    traffic.flow_during("its return", || restart(cluster, leader))?;
    for id in cluster.ids() {
        traffic.flow_during(&format!("the restart of node {id}"), || restart(cluster, id))?;
    }

    let Traffic { producer, mut consumer, sent } = traffic;
    producer.close()?;
    let seen = consumer.wait_for("the last records", |seen| has_all(seen, &sent))?;
    // A consumer that joins its group again may read an offset twice, but never a changed one.
    let mut log = BTreeMap::new();
    for record in &seen.records {
        let first = log.entry((record.partition, record.offset)).or_insert(record);
        ensure!(*first == record, "the consumer read {first:?}, and then {record:?}");
    }
    let log: Vec<Record> = log.into_values().cloned().collect();
    if client.is_idempotent() { same_per_key(&log, &sent) } else { Ok(()) }
}

struct Traffic {
    producer: Live,
    consumer: Live,
    sent: Vec<Content>,
}

impl Traffic {
    /// Produces while `event` runs and just after it, and waits until the consumer has all that.
    fn flow_during(&mut self, name: &str, event: impl FnOnce() -> Result<()> + Send) -> Result<()> {
        let outcome = thread::scope(|scope| {
            let event = scope.spawn(event);
            while !event.is_finished() {
                self.send(KEYS / 4)?;
                thread::sleep(PAUSE);
            }
            event.join().map_err(|_| anyhow!("the test panicked"))??;
            self.send(KEYS)?;
            let awaited = self.sent.len();
            // kcat reads its input in blocks, so these push the awaited records through.
            self.send(200)?;
            let awaited = &self.sent[..awaited];
            self.consumer.wait_for("the records", |seen| has_all(seen, awaited)).map(drop)
        });
        outcome.with_context(|| {
            let read: HashSet<_> = self.consumer.seen().records.iter().map(|it| &it.content.value).collect();
            let (read, sent, stderr) = (read.len(), self.sent.len(), self.producer.end_of_stderr());
            format!("during {name}, with {read} of {sent} records read\n--- the producer ---\n{stderr}\n")
        })
    }

    fn send(&mut self, count: usize) -> Result<()> {
        let first = self.sent.len();
        self.sent.extend((first..first + count).map(|n| Content::new(n % KEYS, n)));
        self.producer.send(&self.sent[first..])
    }
}

fn has_all(seen: &Seen, sent: &[Content]) -> bool {
    seen.records.len() >= sent.len() && {
        let values: HashSet<_> = seen.records.iter().map(|record| &record.content.value).collect();
        sent.iter().all(|content| values.contains(&content.value))
    }
}
