//! Throughput with the Java client at its defaults, as Kafka's own performance tools report it.

use anyhow::{Context, Result, ensure};

use super::kernel::cpu_during;
use super::records::VALUE_BYTES;
use super::report::{Figure, Target};
use super::scratch::with_topic;
use super::{Benchmark, Start};
use crate::command::Run;
use crate::connection::{Connection, PATIENCE};
use crate::kafka;
use crate::server::Server;
use crate::topic::Topic;

const RECORDS: i64 = 1_000_000;

pub(super) const THROUGHPUT: Benchmark = Benchmark {
    name: "java",
    figures: &[
        Figure::new("Java producer, 100-byte records", "records/s", Target::None),
        Figure::new("Java consumer, 100-byte records", "records/s", Target::None),
        Figure::new("The broker's share of writing and reading those", "s CPU", Target::None),
    ],
    start: Start::Warm { practice_rounds: 0 },
    rounds: 3,
    measure: |server| {
        with_topic(server, 4, &[], |topic| {
            let (writing, produced) = cpu_during(server, || produce(server, topic))?;
            let (reading, consumed) = cpu_during(server, || consume(server, topic))?;
            Ok(vec![produced, consumed, (writing + reading).as_secs_f64()])
        })
    },
};

fn produce(server: &Server, topic: &Topic) -> Result<f64> {
    let options = ["--throughput", "-1", "--record-size", &VALUE_BYTES.to_string()];
    let output = run_tool("producer-perf-test", server, topic, &options)?;
    let stored: i64 = topic.end_offsets(&mut Connection::open(server.address())?)?.iter().sum();
    ensure!(stored == RECORDS, "the topic holds {stored} of {RECORDS} records");
    // The last line sums up: "1000000 records sent, 412371.1 records/sec (39.33 MB/sec), ...".
    let rate = output.lines().last().and_then(|line| {
        line.split_once("records sent, ")?.1.split_once(" records/sec")?.0.parse().ok()
    });
    rate.with_context(|| format!("no rate in the producer's output: {output}"))
}

fn consume(server: &Server, topic: &Topic) -> Result<f64> {
    let output = run_tool("consumer-perf-test", server, topic, &["--group", &topic.name])?;
    // Two lines with commas: the names of the columns, and their values.
    let column = |name| {
        let mut lines = output.lines().skip_while(|line| !line.contains(name));
        let mut cells = lines.next()?.split(", ").zip(lines.last()?.split(", "));
        cells.find(|&(head, _)| head == name)?.1.parse::<f64>().ok()
    };
    let count = column("data.consumed.in.nMsg");
    ensure!(count == Some(RECORDS as f64), "the consumer did not get {RECORDS} records: {output}");
    // This rate leaves out the time to join the group.
    column("fetch.nMsg.sec").with_context(|| format!("no rate in the consumer's output: {output}"))
}

fn run_tool(name: &str, server: &Server, topic: &Topic, options: &[&str]) -> Result<String> {
    kafka::tool(name)?
        .env("LC_ALL", "C") // Other locales print decimal commas.
        .args(["--bootstrap-server", &server.address().to_string(), "--topic", &topic.name])
        .args(["--num-records", &RECORDS.to_string()])
        .args(options)
        .run(PATIENCE)
}
