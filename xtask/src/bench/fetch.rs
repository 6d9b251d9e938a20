//! What reading a cached log costs the broker, and how soon a waiting reader gets a new record.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use moldau_wire::batch::Batch;

use super::brokers::Brokers;
use super::kernel::cpu_during;
use super::load::Load;
use super::produce::pipelined;
use super::records::{BATCH_16_KIB, ONE_RECORD};
use super::report::{Figure, Target, micros, quantile};
use super::scratch::with_topic;
use super::{Benchmark, Start};
use crate::connection::{Connection, PATIENCE};
use crate::server::Server;
use crate::topic::{Topic, acknowledged_offset, fetched_batches};

pub(super) const PASSES: usize = 4;
const LATENCY_SAMPLES: i64 = 2_000;
/// Ample time for either broker to find nothing to return, and park the fetch.
const TIME_TO_PARK: Duration = Duration::from_micros(500);
const WARM_UP_FETCHES: i64 = 20_000;

pub(super) const CACHED: Benchmark = Benchmark {
    name: "fetch",
    figures: &[Figure::new("Fetch, 1 MiB at a time, cached", "s CPU a GB", Target::TimesLess(1.5))],
    start: Start::Warm { practice_rounds: 3 },
    rounds: 5,
    measure: |server| cached(server),
};

pub(super) const LATENCY: Benchmark = Benchmark {
    name: "latency",
    figures: LATENCY_FIGURES,
    start: Start::Warm { practice_rounds: 1 },
    rounds: 5,
    measure: |server| latency(server),
};

pub(super) const LATENCY_FIGURES: &[Figure] = &[
    Figure::new("From produce to a parked fetch, p50", "µs", Target::TimesLess(2.0)),
    Figure::new("From produce to a parked fetch, p99", "µs", Target::TimesLess(2.0)),
];

pub(super) fn cached(server: &Server) -> Result<Vec<f64>> {
    with_topic(server, 1, &[], |topic| cpu_per_gigabyte(server, FullLog::write(server, topic)?))
}

pub(super) fn cpu_per_gigabyte(server: &Server, mut log: FullLog<'_>) -> Result<Vec<f64>> {
    let (cpu, ()) = cpu_during(server, || (0..PASSES).try_for_each(|_| log.read()))?;
    Ok(vec![cpu.as_secs_f64() / ((PASSES * log.bytes) as f64 / 1e9)])
}

pub(super) fn latency(brokers: &impl Brokers) -> Result<Vec<f64>> {
    let mut samples = deliveries(brokers, LATENCY_SAMPLES, TIME_TO_PARK)?;
    Ok(vec![quantile(&mut samples, 0.5), quantile(&mut samples, 0.99)])
}

/// The benchmarks themselves make too few fetches for Kafka's JIT compiler to settle.
pub(super) fn warm_up(brokers: &impl Brokers) -> Result<()> {
    deliveries(brokers, WARM_UP_FETCHES, Duration::from_micros(20)).map(drop)
}

/// A partition full of 16 KiB batches, and a reader for it.
pub(super) struct FullLog<'a> {
    pub topic: &'a Topic,
    connection: Connection,
    end: i64,
    pub bytes: usize,
}

impl<'a> FullLog<'a> {
    pub(super) fn write(server: &Server, topic: &'a Topic) -> Result<Self> {
        let bytes =
            Load { duration: PATIENCE, ..pipelined(BATCH_16_KIB) }.run(server, topic)?.bytes;
        let mut connection = Connection::open(server.address())?;
        let end = topic.end_offsets(&mut connection)?[0];
        let mut log = Self { topic, connection, end, bytes };
        // Once, here: checksums would slow the reader down while the clock runs.
        log.for_each_batch(|batch| Ok(batch.verify_checksum()?))?;
        Ok(log)
    }

    pub(super) fn read_by(self, connection: Connection) -> Self {
        Self { connection, ..self }
    }

    /// Reads it from start to end, checking that each batch arrives once and in order.
    pub(super) fn read(&mut self) -> Result<()> {
        self.for_each_batch(|_| Ok(()))
    }

    fn for_each_batch(&mut self, check: fn(Batch) -> Result<()>) -> Result<()> {
        let mut next = 0;
        while next < self.end {
            let from = next;
            let request = self.topic.fetch(0, from, Duration::ZERO);
            for batch in Batch::all(&fetched_batches(self.connection.call(&request)?)?) {
                let batch = batch?;
                check(batch)?;
                ensure!(batch.header.base_offset == next, "no batch starts at offset {next}");
                next = batch.header.next_offset();
            }
            ensure!(next > from, "nothing at offset {from}, before the end at {}", self.end);
        }
        Ok(())
    }
}

/// The microseconds from sending each record until a waiting consumer has it.
fn deliveries(brokers: &impl Brokers, records: i64, time_to_park: Duration) -> Result<Vec<f64>> {
    with_topic(brokers, 1, &[], |topic| {
        let leader = brokers.leaders(topic)?[0];
        let (mut producer, mut consumer) = (Connection::open(leader)?, Connection::open(leader)?);
        let produce = topic.produce([0], &ONE_RECORD.build());
        let deliver = |offset| {
            let fetch = topic.fetch(0, offset, PATIENCE / 2);
            consumer.send(&fetch)?;
            thread::sleep(time_to_park);

            let sent = Instant::now();
            producer.send(&produce)?;
            let reply = consumer.receive()?;
            let latency = sent.elapsed();

            let written = acknowledged_offset(produce.decode_reply(&producer.receive()?)?)?;
            let read = Batch::parse(&fetched_batches(fetch.decode_reply(&reply)?)?)?.header;
            ensure!(
                written == offset && read.base_offset == offset,
                "record {offset} was written at offset {written} and read at {}",
                read.base_offset
            );
            Ok(micros(latency))
        };
        (0..records).map(deliver).collect()
    })
}
