//! Our client beside librdkafka and the Java client, in records per second of the client's own CPU.
//!
//! Each has a driver in `interop/cost`, which uses the library and does nothing else.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::brokers::Brokers;
use super::report::quantile;
use super::scratch::with_topic;
use crate::command::Run;
use crate::connection::Connection;
use crate::server::{Program, Server};
use crate::{cargo, kafka, paths};

/// The size of a value, and the records in a lap.
const WORK: [(usize, usize); 2] = [(100, 1_200_000), (1024, 150_000)];
/// The last laps of a run. Those before them take up start-up and the JVM's compiling.
const COUNTED_LAPS: usize = 5;
const LIMIT: Duration = Duration::from_secs(600);
const TARGET: f64 = 1.5;

const PRODUCER_SETTINGS: &[&str] =
    &["acks=all", "enable.idempotence=true", "linger.ms=5", "batch.size=262144"];
const CONSUMER_SETTINGS: &[&str] =
    &["check.crcs=true", "max.partition.fetch.bytes=1048576", "enable.auto.commit=false"];

enum Driver {
    Native(PathBuf),
    Java { classpath: String },
}

pub(super) fn run(broker: &Program, rounds: usize) -> Result<()> {
    let built = tempfile::tempdir()?;
    let drivers =
        [Driver::moldau()?, Driver::librdkafka(built.path())?, Driver::java(built.path())?];
    let version = drivers[1].command().arg("version").run(LIMIT)?;
    let librdkafka = format!("librdkafka {}", version.trim());
    let names = ["Moldau".into(), librdkafka, format!("Java {}", kafka::VERSION)];

    let server = Server::start_with(broker, &[])?;
    println!("| Records a CPU-second | {} | Ratios | Target | Result |", names.join(" | "));
    println!("|---|--:|--:|--:|--:|--:|---|");
    for (size, records) in WORK {
        let (mut producing, mut consuming) = <([Vec<f64>; 3], [Vec<f64>; 3])>::default();
        for place in (0..rounds).flat_map(|_| 0..drivers.len()) {
            let label = format!("{}, {size} bytes", names[place]);
            let laps = drivers[place].write_and_read(&server, size, records);
            let [writing, reading] = laps.context(label.clone())?;
            eprintln!("{label}: s CPU a lap: producing {writing:.2?}, consuming {reading:.2?}");
            producing[place].push(rate(records, &writing));
            consuming[place].push(rate(records, &reading));
        }
        print_row(&format!("Producing, {size} bytes"), producing);
        print_row(&format!("Consuming, {size} bytes"), consuming);
    }
    Ok(())
}

/// By the median lap, so that a stall of the broker or the host is not held against the client.
fn rate(records_a_lap: usize, laps: &[f64]) -> f64 {
    records_a_lap as f64 / quantile(&mut laps[laps.len() - COUNTED_LAPS..].to_vec(), 0.5)
}

fn print_row(work: &str, rates: [Vec<f64>; 3]) {
    let [ours, native, java] = rates.map(|mut rounds| quantile(&mut rounds, 0.5) / 1e6);
    let result = if ours >= TARGET * native.max(java) { "met" } else { "**missed**" };
    println!(
        "| {work} | {ours:.2} M | {native:.2} M | {java:.2} M | {:.2}× and {:.2}× | {TARGET}× | \
         {result} |",
        ours / native,
        ours / java
    );
}

impl Driver {
    fn moldau() -> Result<Self> {
        // With `moldau` named too, most libraries keep the features that they were built with.
        let arguments = "--release --package moldau --package xtask --example cost-driver";
        cargo::build(arguments.split(' ')).map(Self::Native)
    }

    fn librdkafka(directory: &Path) -> Result<Self> {
        let binary = directory.join("librdkafka");
        let mut cc = Command::new("cc");
        cc.args(["-O2", "-Wall", "-Wextra", "-Werror", "-o"]).arg(&binary);
        let compiled = cc.arg(source("driver.c")).arg("-lrdkafka").run(LIMIT);
        compiled
            .context("this needs librdkafka's headers (Debian: apt-get install librdkafka-dev)")?;
        Ok(Self::Native(binary))
    }

    fn java(directory: &Path) -> Result<Self> {
        let jars = kafka::client_classpath(kafka::VERSION)?;
        let mut javac = Command::new("javac");
        javac.args(["-Xlint:all", "-Werror", "-cp", &jars, "-d"]).arg(directory);
        javac.arg(source("CostDriver.java")).run(LIMIT)?;
        Ok(Self::Java { classpath: format!("{}:{jars}", directory.display()) })
    }

    fn laps(&self) -> usize {
        match self {
            Self::Native(_) => 3 + COUNTED_LAPS,
            // The code that runs once a request takes thousands of them to be compiled.
            Self::Java { .. } => 18 + COUNTED_LAPS,
        }
    }

    fn command(&self) -> Command {
        match self {
            Self::Native(binary) => Command::new(binary),
            Self::Java { classpath } => {
                let mut java = kafka::java(classpath);
                // A heap that never has to grow, and the collector that costs least CPU.
                java.args(["-Xms1G", "-Xmx1G", "-XX:+UseSerialGC", "CostDriver"]);
                java
            }
        }
    }

    /// The CPU seconds of each lap of writing to a new topic, and of reading it back.
    fn write_and_read(
        &self,
        server: &Server,
        size: usize,
        records: usize,
    ) -> Result<[Vec<f64>; 2]> {
        with_topic(server, 1, &[], |topic| {
            let laps = |command: &str, settings: &[&str]| {
                let mut driver = self.command();
                driver.args([command, &server.address().to_string(), &topic.name]);
                driver.args([size, records, self.laps()].map(|number| number.to_string()));
                lap_times(&driver.args(settings).run(LIMIT)?, self.laps())
            };
            let writing = laps("produce", PRODUCER_SETTINGS)?;
            let stored = topic.end_offsets(&mut Connection::open(server.address())?)?[0];
            ensure!(stored == (records * self.laps()) as i64, "it stored {stored} records");
            Ok([writing, laps("consume", CONSUMER_SETTINGS)?])
        })
    }
}

/// From the running totals that a driver prints.
fn lap_times(output: &str, laps: usize) -> Result<Vec<f64>> {
    let totals = ["0"].into_iter().chain(output.lines()).map(str::parse);
    let totals: Vec<f64> = totals.collect::<Result<_, _>>().context(output.to_owned())?;
    ensure!(totals.len() == laps + 1, "the driver did not report {laps} laps: {output}");
    Ok(totals.windows(2).map(|pair| pair[1] - pair[0]).collect())
}

fn source(file: &str) -> PathBuf {
    paths::root().join("interop/cost").join(file)
}
