//! The streams library beside Kafka Streams, on one Moldau node. The jobs are in `interop/streams`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use moldau_client::Client;
use moldau_client::admin::{Admin, OffsetAt};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use rustix::process::Signal;

use super::brokers::Brokers;
use super::kernel::peak_resident_mib;
use super::report::{Figure, TABLE_HEAD, Target, quantile};
use crate::cargo;
use crate::command::Process;
use crate::http::block_on;
use crate::interop::setup;
use crate::server::{Program, Server};
use crate::topic::timestamp_now;

const PARTITIONS: i32 = 4;
const LIMIT: Duration = Duration::from_secs(900);

pub(super) struct Job {
    pub(super) name: &'static str,
    title: &'static str,
    /// Of each input.
    records: usize,
    keys: usize,
}

pub(super) const JOBS: [Job; 5] = [
    Job { name: "map", title: "A stateless map", records: 4_500_000, keys: 10_000 },
    Job { name: "count", title: "A count on disk", records: 4_500_000, keys: 10_000 },
    Job { name: "window", title: "A windowed aggregate", records: 4_500_000, keys: 10_000 },
    Job { name: "join", title: "A join of two streams", records: 1_200_000, keys: 10_000 },
    // 110 bytes for each key are over ten times the budget of 32 MiB.
    Job {
        name: "latest",
        title: "State of ten times the budget",
        records: 6_400_000,
        keys: 3_200_000,
    },
];

enum Library {
    Java,
    Rust(PathBuf),
}

struct Outcome {
    by_cpu: f64,
    by_clock: f64,
    memory: f64,
    restore: f64,
    outputs: i64,
}

pub(super) fn run(
    broker: &Program,
    names: &[String],
    with_java: bool,
    rounds: usize,
) -> Result<()> {
    let ours = cargo::build(
        "--release --package moldau --package xtask --example streams-jobs".split(' '),
    )?;
    let libraries = [with_java.then_some(Library::Java), Some(Library::Rust(ours))];
    println!("{}", TABLE_HEAD.replace("Kafka", "Kafka Streams"));
    for job in JOBS.iter().filter(|it| names.is_empty() || names.iter().any(|name| name == it.name))
    {
        let server = Server::start_with(broker, &[])?;
        let first = timestamp_now() - job.records as i64;
        job.inputs().try_for_each(|topic| job.fill(&server, topic, first))?;
        let mut outcomes = [Vec::new(), Vec::new()];
        for (round, place) in (0..rounds).flat_map(|round| [(round, 0), (round, 1)]) {
            let Some(library) = &libraries[place] else { continue };
            let it = job.measure(library, &server, &format!("job-{round}-{place}"))?;
            eprintln!(
                "{}, {place}: {:.0}/CPU-s, {:.0}/s, {:.0} MiB, {} outputs",
                job.name, it.by_cpu, it.by_clock, it.memory, it.outputs
            );
            outcomes[place].push(it);
        }
        job.report(&outcomes)?;
    }
    Ok(())
}

impl Job {
    fn inputs(&self) -> impl Iterator<Item = &'static str> {
        ["input"].into_iter().chain((self.name == "join").then_some("input-too"))
    }

    /// A record for each millisecond, up to now. The keys take turns, in a scattered order.
    fn fill(&self, server: &Server, topic: &str, first: i64) -> Result<()> {
        server.new_topic(topic, PARTITIONS, &[])?;
        let value = "the quick brown fox ".repeat(5);
        block_on(async {
            let producer = Producer::new(
                &Client::connect(&server.address().to_string()).await?,
                ProducerConfig::default(),
            )?;
            for number in 0..self.records {
                let key = format!("key-{}", number * 7919 % self.keys);
                producer
                    .send(
                        Record::to(topic).key(&key).value(&value).timestamp(first + number as i64),
                    )
                    .await?;
            }
            Ok(producer.close().await?)
        })
    }

    fn measure(&self, library: &Library, server: &Server, application: &str) -> Result<Outcome> {
        let output = server.new_topic(&format!("{application}-out"), PARTITIONS, &[])?;
        let records = self.records * self.inputs().count();
        let start = |directory: &Path| {
            let mut program = match library {
                Library::Java => setup::streams_program("Jobs")?,
                Library::Rust(binary) => Command::new(binary),
            };
            program.args([
                self.name,
                &server.address().to_string(),
                application,
                "input",
                &records.to_string(),
            ]);
            Process::spawn(program.arg(directory).env_remove("JDK_JAVA_OPTIONS"))
        };
        let directory = tempfile::tempdir()?;
        let mut program = start(directory.path())?;
        let marks = lines(&mut program, "mark", 2)?;
        let memory = peak_resident_mib(program.id())?;
        stop(program)?;
        let counted = (records - records / 3) as f64;
        let (by_cpu, by_clock) =
            (counted / (marks[1][0] - marks[0][0]), counted / (marks[1][1] - marks[0][1]));
        let mut outcome = Outcome {
            by_cpu,
            by_clock,
            memory,
            restore: 0.0,
            outputs: server.end_offsets(&output)?.iter().sum(),
        };
        if self.name == "latest" {
            let (blank, changes) =
                (tempfile::tempdir()?, block_on(changelog_records(server, application))?);
            let mut program = start(blank.path())?;
            outcome.restore = changes as f64 / lines(&mut program, "running", 1)?[0][0];
            stop(program)?;
        }
        Ok(outcome)
    }

    fn report(&self, outcomes: &[Vec<Outcome>; 2]) -> Result<()> {
        let medians = |of: fn(&Outcome) -> f64| {
            outcomes.each_ref().map(|all| {
                (!all.is_empty()).then(|| quantile(&mut Vec::from_iter(all.iter().map(of)), 0.5))
            })
        };
        let row = |work, unit, target, [java, ours]: [Option<f64>; 2]| {
            println!("{}", Figure::new(work, unit, target).row(java, ours));
        };
        let is_large = self.name == "latest";
        let targets = if is_large {
            [Target::None; 2]
        } else {
            [Target::TimesMore(3.0), Target::TimesLess(5.0)]
        };
        row(self.title, "records a CPU-second", targets[0], medians(|it| it.by_cpu));
        row("Its rate", "records/s", Target::None, medians(|it| it.by_clock));
        row("Its memory", "MiB", targets[1], medians(|it| it.memory));
        if is_large {
            row(
                "Restoring that state",
                "records/s",
                Target::TimesMore(2.0),
                medians(|it| it.restore),
            );
        }
        // A cache passes on as many updates as the time allows, but these two have one right answer.
        let mut outputs = outcomes.iter().flatten().map(|it| it.outputs);
        ensure!(
            !["map", "join"].contains(&self.name) || outputs.all(|it| it == self.records as i64),
            "{} has lost or added records",
            self.name
        );
        Ok(())
    }
}

async fn changelog_records(server: &Server, application: &str) -> Result<i64> {
    let admin = Admin::new(&Client::connect(&server.address().to_string()).await?);
    let mut topics = admin.list_topics().await?.into_iter();
    let changelog = topics
        .find(|it| moldau_streams::is_internal_topic(application, &it.name))
        .context("no changelog")?;
    Ok(admin.list_offsets(&changelog.topic_partitions(), OffsetAt::Latest).await?.values().sum())
}

/// Waits for so many lines that begin with `word`, and returns their numbers.
fn lines(program: &mut Process, word: &str, count: usize) -> Result<Vec<Vec<f64>>> {
    let started = Instant::now();
    loop {
        let numbers = |line: &str| {
            line.strip_prefix(word)?.split_whitespace().map(|it| it.parse().ok()).collect()
        };
        let found = Vec::from_iter(program.stdout().lines().filter_map(numbers));
        if found.len() >= count {
            return Ok(found);
        }
        if program.exit_status()?.is_some() || started.elapsed() > LIMIT {
            return Err(program.failure(&format!("has not printed `{word}`")));
        }
        thread::sleep(Duration::from_millis(100));
    }
}

fn stop(mut program: Process) -> Result<()> {
    program.signal(Signal::TERM)?;
    program.wait(LIMIT).map(drop)
}
