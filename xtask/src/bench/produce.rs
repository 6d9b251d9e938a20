//! What producing costs the broker, and how fast it goes when records are synced.

use std::time::Duration;

use anyhow::Result;

use super::brokers::Brokers;
use super::load::{Load, Outcome};
use super::records::{BATCH_16_KIB, BATCH_500_KIB, BATCH_LZ4, ONE_RECORD, Recipe};
use super::report::{Figure, Target};
use super::scratch::with_topic;
use super::{Benchmark, Start};
use crate::server::Program;

const ROUND: Duration = Duration::from_millis(1_500);
pub(super) const CPU_PER_REQUEST: &str = "µs CPU a request";
/// Kafka's JIT compiler has settled after about this many requests.
const WARM_UP_REQUESTS: usize = 200_000;

pub(super) const SMALL_REQUESTS: Load =
    Load { batch: ONE_RECORD, connections: 16, in_flight: 1, duration: ROUND };

/// One producer with as many requests in flight as an idempotent client allows itself.
pub(super) const fn pipelined(batch: Recipe) -> Load {
    Load { batch, connections: 1, in_flight: 5, duration: ROUND }
}

pub(super) const SMALL: Benchmark = Benchmark {
    name: "small",
    figures: &[Figure::new(
        "One 100-byte record a request, 16 connections",
        CPU_PER_REQUEST,
        Target::TimesLess(3.0),
    )],
    start: Start::Warm { practice_rounds: 1 },
    rounds: 5,
    measure: |server| cpu_per_request(server, SMALL_REQUESTS),
};

pub(super) const BATCHES: Benchmark = Benchmark {
    name: "batches",
    figures: &[Figure::new(
        "16 KiB batches of 100-byte records, 5 in flight",
        CPU_PER_REQUEST,
        Target::TimesLess(2.5),
    )],
    start: Start::Warm { practice_rounds: 2 },
    rounds: 5,
    measure: |server| cpu_per_request(server, pipelined(BATCH_16_KIB)),
};

pub(super) const LZ4: Benchmark = Benchmark {
    name: "lz4",
    figures: &[Figure::new(
        "lz4 batches of 600 such records",
        CPU_PER_REQUEST,
        Target::TimesLess(2.5),
    )],
    start: Start::Warm { practice_rounds: 3 },
    rounds: 5,
    measure: |server| cpu_per_request(server, pipelined(BATCH_LZ4)),
};

pub(super) const LARGE: Benchmark = Benchmark {
    name: "large",
    figures: &[Figure::new("500 KiB batches", CPU_PER_REQUEST, Target::Level)],
    start: Start::Warm { practice_rounds: 4 },
    rounds: 7,
    measure: |server| cpu_per_request(server, pipelined(BATCH_500_KIB)),
};

pub(super) const SYNCED: Benchmark = Benchmark {
    name: "synced",
    figures: &[Figure::new(
        "64 producers on 4 partitions, each record synced",
        "replies/s",
        Target::TimesMore(10.0),
    )],
    start: Start::Warm { practice_rounds: 1 },
    rounds: 5,
    measure: |server| {
        let load = Load { connections: 64, ..SMALL_REQUESTS };
        let outcome = on_new_topic(server, load, &[("flush.messages", "1")])?;
        Ok(vec![outcome.requests_per_second()])
    },
};

pub(super) const DEFAULTS: Benchmark = Benchmark {
    name: "defaults",
    figures: &[
        Figure::new(
            "Defaults, where only Moldau syncs: one record a request, 16 connections",
            "replies/s",
            Target::None,
        ),
        Figure::new("Defaults: 16 KiB batches, 5 in flight", "MB/s", Target::None),
    ],
    start: Start::Warm { practice_rounds: 0 },
    rounds: 3,
    measure: |server| {
        let configs: &[_] = match server.program() {
            Program::Moldau(_) => &[("flush.policy", "auto")],
            Program::Kafka => &[],
        };
        let small = on_new_topic(server, SMALL_REQUESTS, configs)?;
        let batches = on_new_topic(server, pipelined(BATCH_16_KIB), configs)?;
        Ok(vec![
            small.requests_per_second(),
            batches.bytes as f64 / 1e6 / batches.elapsed.as_secs_f64(),
        ])
    },
};

pub(super) fn warm_up(brokers: &impl Brokers) -> Result<()> {
    let mut requests = 0;
    while requests < WARM_UP_REQUESTS {
        requests += on_new_topic(brokers, SMALL_REQUESTS, &[])?.requests;
    }
    Ok(())
}

pub(super) fn cpu_per_request(brokers: &impl Brokers, load: Load) -> Result<Vec<f64>> {
    let outcome = on_new_topic(brokers, load, &[])?;
    Ok(vec![outcome.cpu_micros_per_request()])
}

pub(super) fn on_new_topic(
    brokers: &impl Brokers,
    load: Load,
    configs: &[(&str, &str)],
) -> Result<Outcome> {
    let partitions = load.connections.min(4);
    with_topic(brokers, partitions, configs, |topic| load.run(brokers, topic))
}
