//! Our client beside librdkafka and the Java client, in records per second of the client's own CPU.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use tempfile::NamedTempFile;

use super::report::quantile;
use super::scratch::with_topic;
use crate::command::Run;
use crate::connection::{Connection, PATIENCE};
use crate::kafka;
use crate::server::{Program, Server};

/// The size of a value, and how many a run moves.
const WORK: [(usize, usize); 2] = [(100, 3_000_000), (1024, 600_000)];
/// A run of a tenth the length is subtracted, and with it start-up and most JIT compiling.
const SHORT_RUN_DIVISOR: usize = 10;
const TARGET: f64 = 1.5;
const PRODUCER_SETTINGS: [&str; 4] =
    ["acks=all", "enable.idempotence=true", "linger.ms=5", "batch.size=262144"];

#[derive(Debug, Clone, Copy)]
enum Client<'a> {
    Moldau(&'a Path),
    Librdkafka,
    Java,
}

/// Lines of random letters, in a file.
struct Input {
    file: NamedTempFile,
    size: usize,
    records: usize,
}

pub(super) fn run(binary: &Path, rounds: usize) -> Result<()> {
    let settings = [("log.flush.policy", "background"), ("group.initial.rebalance.delay.ms", "0")];
    let server = Server::start(&Program::Moldau(binary.into()), &settings)?;
    println!("| Records a CPU-second | Moldau | librdkafka | Java | Ratios | Target | Result |");
    println!("|---|--:|--:|--:|--:|--:|---|");
    for (size, records) in WORK {
        let (short, long) =
            (Input::new(size, records / SHORT_RUN_DIVISOR)?, Input::new(size, records)?);
        let clients = [Client::Moldau(binary), Client::Librdkafka, Client::Java];
        let mut rates: [[Vec<f64>; 3]; 2] = Default::default();
        for (place, client) in (0..rounds).flat_map(|_| clients.iter().enumerate()) {
            let (less, more) = (client.cpu(&server, &short)?, client.cpu(&server, &long)?);
            eprintln!("{size} bytes, {client:?}: {less:.2?} and {more:.2?} s CPU");
            for direction in 0..2 {
                let cpu = more[direction] - less[direction];
                ensure!(cpu > 0.0, "the longer run took no more CPU; is the machine busy?");
                rates[direction][place].push((long.records - short.records) as f64 / cpu);
            }
        }
        for (direction, rates) in ["Producing", "Consuming"].into_iter().zip(rates) {
            let [ours, native, java] = rates.map(|mut rounds| quantile(&mut rounds, 0.5));
            let result = if ours >= TARGET * native.max(java) { "met" } else { "**missed**" };
            println!(
                "| {direction}, {size} bytes | {ours:.0} | {native:.0} | {java:.0} | \
                 {:.2}× and {:.2}× | {TARGET}× | {result} |",
                ours / native,
                ours / java
            );
        }
    }
    Ok(())
}

impl Input {
    fn new(size: usize, records: usize) -> Result<Self> {
        let mut rng = fastrand::Rng::with_seed(1);
        let line: String = (0..size).map(|_| rng.alphabetic()).chain(['\n']).collect();
        let mut file = NamedTempFile::new()?;
        file.write_all(line.repeat(records).as_bytes())?;
        Ok(Self { file, size, records })
    }
}

impl Client<'_> {
    /// The seconds that it takes to write the input to a new topic, and to read it back.
    fn cpu(self, server: &Server, input: &Input) -> Result<[f64; 2]> {
        let broker = server.address().to_string();
        with_topic(server, 1, &[], |topic| {
            let (writing, _) = cpu_of(self.producer(&broker, &topic.name, input)?)?;
            let stored = topic.end_offsets(&mut Connection::open(server.address())?)?[0];
            ensure!(stored == input.records as i64, "{self:?} stored {stored} records");
            let (reading, output) = cpu_of(self.consumer(&broker, &topic.name, input)?)?;
            let has_all = match self {
                Self::Java => output.contains(&format!(", {stored}, ")),
                _ => output.len() == input.records,
            };
            ensure!(has_all, "{self:?} did not read all {stored} records");
            Ok([writing, reading])
        })
    }

    fn producer(self, broker: &str, topic: &str, input: &Input) -> Result<Command> {
        let settings = PRODUCER_SETTINGS.iter().flat_map(|setting| ["-X", setting]);
        let mut command = self.program("producer-perf-test")?;
        match self {
            Self::Moldau(_) => command
                .args(["produce", topic, "-b", broker])
                .args(settings)
                .arg("-f")
                .arg(input.file.path()),
            Self::Librdkafka => command
                .args(["-P", "-t", topic, "-b", broker])
                .args(settings)
                .arg("-l")
                .arg(input.file.path()),
            // From a file, since the tool's own random values would cost more than sending them.
            Self::Java => command
                .args(["--bootstrap-server", broker, "--topic", topic, "--throughput", "-1"])
                .args(["--num-records", &input.records.to_string(), "--payload-file"])
                .arg(one_line_file(input.size)?)
                .arg("--command-property")
                .args(PRODUCER_SETTINGS),
        };
        Ok(command)
    }

    /// All verify checksums. Those that print write one byte for each record.
    fn consumer(self, broker: &str, topic: &str, input: &Input) -> Result<Command> {
        let count = &input.records.to_string();
        let mut command = self.program("consumer-perf-test")?;
        match self {
            Self::Moldau(_) => command.args([
                "consume",
                topic,
                "-b",
                broker,
                "--from-beginning",
                "-n",
                count,
                "-f",
                ".",
            ]),
            Self::Librdkafka => command
                .args(["-C", "-t", topic, "-b", broker, "-o", "beginning", "-c", count, "-f", "."])
                .args(["-X", "check.crcs=true", "-X", "queued.min.messages=10000000"]),
            Self::Java => command.args([
                "--bootstrap-server",
                broker,
                "--topic",
                topic,
                "--num-records",
                count,
            ]),
        };
        Ok(command)
    }

    fn program(self, java_tool: &str) -> Result<Command> {
        match self {
            Self::Moldau(binary) => Ok(Command::new(binary)),
            Self::Librdkafka => Ok(Command::new("kcat")),
            Self::Java => kafka::tool(java_tool),
        }
    }
}

fn one_line_file(size: usize) -> Result<std::path::PathBuf> {
    let path = crate::paths::cache()?.join(format!("payload-{size}"));
    std::fs::write(&path, "x".repeat(size))?;
    Ok(path)
}

/// The broker is our child too, but counts only once it has been waited for.
fn cpu_of(mut command: Command) -> Result<(f64, String)> {
    let spent = || -> Result<f64> {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
    };
    let before = spent()?;
    let output = command.run(PATIENCE)?;
    Ok((spent()? - before, output))
}
