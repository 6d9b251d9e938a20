//! What replication to three nodes costs, in CPU and in time.

use super::fetch::{LATENCY_FIGURES, latency};
use super::load::Load;
use super::produce::{CPU_PER_REQUEST, SMALL_REQUESTS, cpu_per_request, on_new_topic, pipelined};
use super::records::BATCH_16_KIB;
use super::report::{Figure, Target};
use super::{Benchmark, Start};
use crate::cluster::Cluster;

pub(super) const SMALL: Benchmark<Cluster> = Benchmark {
    name: "small",
    figures: &[Figure::new(
        "One 100-byte record a request, 16 connections",
        CPU_PER_REQUEST,
        Target::TimesLess(5.0),
    )],
    start: Start::Warm { practice_rounds: 1 },
    rounds: 5,
    measure: |cluster| cpu_per_request(cluster, SMALL_REQUESTS),
};

pub(super) const BATCHES: Benchmark<Cluster> = Benchmark {
    name: "batches",
    figures: &[
        Figure::new(
            "16 KiB batches, 4 connections, 5 in flight",
            CPU_PER_REQUEST,
            Target::TimesLess(2.0),
        ),
        Figure::new("The rate of those", "requests/s", Target::TimesMore(4.0)),
    ],
    start: Start::Warm { practice_rounds: 2 },
    rounds: 5,
    measure: |cluster| {
        let outcome =
            on_new_topic(cluster, Load { connections: 4, ..pipelined(BATCH_16_KIB) }, &[])?;
        Ok(vec![outcome.cpu_micros_per_request(), outcome.requests_per_second()])
    },
};

pub(super) const LATENCY: Benchmark<Cluster> = Benchmark {
    name: "latency",
    figures: LATENCY_FIGURES,
    start: Start::Warm { practice_rounds: 0 },
    rounds: 5,
    measure: |cluster| latency(cluster),
};
