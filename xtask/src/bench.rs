//! `cargo xtask bench`: Moldau beside Apache Kafka, in one run. Start at [`BENCHMARKS`].
//!
//! `docs/performance.md` explains the method.

mod clients;
mod cold_read;
mod fetch;
mod footprint;
mod java_client;
mod kernel;
mod load;
mod produce;
mod records;
mod report;
mod scratch;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use self::report::{Figure, TABLE_HEAD, quantile};
use crate::server::{Profile, Program, Server};

/// In the order of the table.
const BENCHMARKS: &[Benchmark] = &[
    produce::SMALL,
    produce::BATCHES,
    produce::LZ4,
    produce::LARGE,
    fetch::CACHED,
    produce::SYNCED,
    fetch::LATENCY,
    footprint::RESTART,
    footprint::MEMORY,
    footprint::PARTITIONS,
    produce::DEFAULTS,
    java_client::THROUGHPUT,
    cold_read::PRODUCER_LATENCY,
];

struct Benchmark {
    name: &'static str,
    figures: &'static [Figure],
    start: Start,
    /// Each figure is the median of this many rounds, in which the brokers take turns.
    rounds: usize,
    /// One round on one broker: a value for each figure.
    measure: fn(&mut Server) -> Result<Vec<f64>>,
}

enum Start {
    /// On long-running brokers, after a general warm-up and some rounds that do not count.
    Warm { practice_rounds: usize },
    /// On a new broker in every round, with no other running.
    Fresh,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only this broker, to profile it
    #[arg(long, value_name = "BROKER")]
    only: Option<Only>,
    /// Measure this Moldau binary instead of making a release build
    #[arg(long, value_name = "PATH", global = true)]
    binary: Option<PathBuf>,
    /// Count this many rounds instead of each benchmark's usual number
    #[arg(long, value_name = "N", global = true, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// The benchmarks to run [default: all]
    #[arg(value_name = "NAME", value_parser = benchmark_by_name())]
    benchmarks: Vec<&'static Benchmark>,
    #[command(subcommand)]
    subject: Option<Subject>,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// Measure the Rust client beside librdkafka and the Java client, instead of the broker
    Client,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Only {
    Kafka,
    Moldau,
}

fn benchmark_by_name() -> impl TypedValueParser<Value = &'static Benchmark> {
    PossibleValuesParser::new(BENCHMARKS.iter().map(|benchmark| benchmark.name)).map(|name| {
        BENCHMARKS.iter().find(|benchmark| benchmark.name == name).expect("clap checked the name")
    })
}

pub(crate) fn run(args: Args) -> Result<()> {
    let moldau = || match &args.binary {
        Some(binary) => Program::moldau_at(binary),
        None => Program::build_moldau(Profile::Release),
    };
    if let Some(Subject::Client) = args.subject {
        return clients::run(&moldau()?, args.rounds.map_or(3, usize::from));
    }
    let mut contenders = Vec::new();
    if args.only != Some(Only::Moldau) {
        contenders.push(Contender::new(Program::Kafka));
    }
    if args.only != Some(Only::Kafka) {
        contenders.push(Contender::new(moldau()?));
    }
    let all = || BENCHMARKS.iter().collect();
    let chosen = if args.benchmarks.is_empty() { all() } else { args.benchmarks };

    // Fresh starts go first, so that the warm brokers are not there to disturb them.
    let mut agenda: Vec<_> = chosen.into_iter().enumerate().collect();
    agenda.sort_by_key(|(_, benchmark)| matches!(benchmark.start, Start::Warm { .. }));
    let mut rows = Vec::new();
    let outcome = agenda.into_iter().try_for_each(|(place, benchmark)| {
        let rounds = args.rounds.map_or(benchmark.rounds, usize::from);
        rows.push((place, compare(benchmark, rounds, &mut contenders)?));
        Ok(())
    });

    // What was measured before a failure is still worth having.
    rows.sort();
    println!("{TABLE_HEAD}");
    rows.iter().flat_map(|(_, rows)| rows).for_each(|row| println!("{row}"));
    outcome
}

/// Lets the brokers take turns, and returns the benchmark's lines of the table.
fn compare(
    benchmark: &Benchmark,
    rounds: usize,
    contenders: &mut [Contender],
) -> Result<Vec<String>> {
    let practice_rounds = match benchmark.start {
        Start::Warm { practice_rounds } => practice_rounds,
        Start::Fresh => 0,
    };
    let (mut kafka, mut moldau) = (Vec::new(), Vec::new());
    for round in 0..practice_rounds + rounds {
        for contender in &mut *contenders {
            let label = format!("{}, {}", benchmark.name, contender.program.name());
            let values = contender.measure(benchmark).context(label.clone())?;
            let counts = round >= practice_rounds;
            let shown: Vec<_> =
                benchmark.figures.iter().zip(&values).map(|(figure, &v)| figure.show(v)).collect();
            eprintln!("{label}: {}{}", shown.join("; "), if counts { "" } else { " (practice)" });
            match contender.program {
                Program::Kafka if counts => kafka.push(values),
                Program::Moldau(_) if counts => moldau.push(values),
                _ => {}
            }
        }
    }
    let median = |rounds: &[Vec<f64>], figure: usize| {
        let mut samples: Vec<_> = rounds.iter().map(|values| values[figure]).collect();
        (!samples.is_empty()).then(|| quantile(&mut samples, 0.5))
    };
    let row = |(index, figure): (usize, &Figure)| {
        figure.row(median(&kafka, index), median(&moldau, index))
    };
    Ok(benchmark.figures.iter().enumerate().map(row).collect())
}

struct Contender {
    program: Program,
    warm: Option<Server>,
}

impl Contender {
    fn new(program: Program) -> Self {
        Self { program, warm: None }
    }

    fn measure(&mut self, benchmark: &Benchmark) -> Result<Vec<f64>> {
        let mut fresh;
        let server = match (&benchmark.start, &mut self.warm) {
            (Start::Fresh, _) => {
                fresh = Server::start(&self.program, &settings(&self.program))?;
                &mut fresh
            }
            (Start::Warm { .. }, Some(server)) => server,
            (Start::Warm { .. }, unstarted) => unstarted.insert(start_warm(&self.program)?),
        };
        (benchmark.measure)(server).map_err(|error| server.add_log_to(error))
    }
}

fn settings(program: &Program) -> Vec<(&'static str, &'static str)> {
    let mut settings = vec![("group.initial.rebalance.delay.ms", "0")];
    if *program != Program::Kafka {
        settings.push(("log.flush.policy", "background"));
    }
    settings
}

fn start_warm(program: &Program) -> Result<Server> {
    let settings = [&settings(program), scratch::prompt_deletion(program)].concat();
    let server = Server::start(program, &settings)?;
    eprintln!("warming up {} (process {})", program.name(), server.pid());
    let warmed = produce::warm_up(&server).and_then(|()| fetch::warm_up(&server));
    warmed.map_err(|error| server.add_log_to(error))?;
    Ok(server)
}
