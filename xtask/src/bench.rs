//! `cargo xtask bench`: Moldau beside Apache Kafka, in one run. Start at [`BENCHMARKS`].
//!
//! `docs/performance.md` explains the method.

mod brokers;
mod clients;
mod cold_read;
mod connect;
mod console;
mod coordinators;
mod fetch;
mod floor;
mod footprint;
mod group;
mod java_client;
mod kernel;
mod load;
mod produce;
mod records;
mod replicated;
mod report;
mod scale;
mod scratch;
mod services;
mod silence;
mod sql;
mod streams;
mod tls;
mod transactions;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use self::brokers::Brokers;
pub(crate) use self::kernel::resident_mib;
use self::report::{Figure, TABLE_HEAD};
pub(crate) use self::report::{quantile, three_digits};
use crate::cluster::Cluster;
use crate::server::{Program, Server};

/// In the order of the table.
const BENCHMARKS: &[Benchmark] = &[
    produce::SMALL,
    produce::BATCHES,
    produce::LZ4,
    produce::LARGE,
    fetch::CACHED,
    tls::FETCH,
    produce::SYNCED,
    fetch::LATENCY,
    footprint::RESTART,
    footprint::MEMORY,
    footprint::PARTITIONS,
    produce::DEFAULTS,
    java_client::THROUGHPUT,
    cold_read::PRODUCER_LATENCY,
    transactions::commits(),
    group::settling(),
];

const CLUSTER_BENCHMARKS: &[Benchmark<Cluster>] = &[
    replicated::SMALL,
    replicated::BATCHES,
    replicated::LATENCY,
    silence::NODE,
    silence::CONTROLLER,
    silence::NODE_OF_MANY,
    silence::CONTROLLER_OF_MANY,
    transactions::commits(),
    group::settling(),
];

struct Benchmark<B = Server> {
    name: &'static str,
    figures: &'static [Figure],
    start: Start<B>,
    /// Each figure is the median of this many rounds, in which the brokers take turns.
    rounds: usize,
    /// One round on one broker: a value for each figure.
    measure: fn(&mut B) -> Result<Vec<f64>>,
}

enum Start<B> {
    /// On long-running brokers, after a general warm-up and some rounds that do not count.
    Warm { practice_rounds: usize },
    /// On brokers that serve only this benchmark, with further settings and a warm-up of its own.
    Apart {
        settings: fn(&Program) -> &'static [(&'static str, &'static str)],
        warm_up: fn(&B) -> Result<()>,
    },
    /// On a new broker in every round, with no other running.
    Fresh,
    /// The same, but it takes Kafka minutes, so Kafka takes part only if the benchmark is named.
    FreshAndSlowOnKafka,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only this broker, to profile it
    #[arg(long, value_name = "BROKER", global = true)]
    only: Option<Only>,
    /// Measure this Moldau binary instead of making a release build
    #[arg(long, value_name = "PATH", global = true)]
    binary: Option<PathBuf>,
    /// Count this many rounds instead of each benchmark's usual number
    #[arg(long, value_name = "N", global = true, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: Option<u16>,
    /// Skip warm-up and practice and count one round, to try the benchmarks themselves
    #[arg(long, global = true)]
    quick: bool,
    /// The benchmarks to run [default: all]
    #[arg(value_name = "NAME", value_parser = name_in(BENCHMARKS))]
    names: Vec<String>,
    #[command(subcommand)]
    subject: Option<Subject>,
}

#[derive(clap::Subcommand)]
enum Subject {
    /// Measure the Rust client beside librdkafka and the Java client, instead of the broker
    Client,
    /// Measure the broker beside a server that only copies
    Floor,
    /// Measure the broker at ten times the data, partitions, groups and connections
    Scale,
    /// Measure the Schema Registry and the REST Proxy
    Services,
    /// Measure the Connect worker beside Kafka's
    Connect,
    /// Measure the console's pages on a large cluster
    Console,
    /// Measure SQL queries beside the same jobs in Kafka Streams
    Sql,
    /// Measure the streams library beside Kafka Streams
    Streams {
        /// The jobs to run [default: all]
        #[arg(value_name = "NAME", value_parser = streams::JOBS.map(|it| it.name))]
        names: Vec<String>,
    },
    /// Measure three nodes that replicate, instead of one
    Cluster {
        /// The benchmarks to run [default: all]
        #[arg(value_name = "NAME", value_parser = name_in(CLUSTER_BENCHMARKS))]
        names: Vec<String>,
    },
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Only {
    Kafka,
    Moldau,
}

fn name_in<B>(benchmarks: &[Benchmark<B>]) -> PossibleValuesParser {
    PossibleValuesParser::new(benchmarks.iter().map(|benchmark| benchmark.name))
}

impl Args {
    fn moldau(&self) -> Result<Program> {
        Program::release(self.binary.as_deref())
    }

    fn rounds_or(&self, usual: usize) -> usize {
        self.rounds.map_or(if self.quick { 1 } else { usual }, usize::from)
    }
}

pub(crate) fn run(args: Args) -> Result<()> {
    match &args.subject {
        None => run_table(BENCHMARKS, &args.names, &args),
        Some(Subject::Cluster { names }) => run_table(CLUSTER_BENCHMARKS, names, &args),
        Some(Subject::Floor) => floor::run(&args.moldau()?, args.rounds_or(5)),
        Some(Subject::Scale) => scale::run(&args.moldau()?, args.rounds_or(3)),
        Some(Subject::Services) => services::run(&args.moldau()?, args.rounds_or(3)),
        Some(Subject::Connect) => {
            connect::run(&args.moldau()?, args.only != Some(Only::Moldau), args.rounds_or(3))
        }
        Some(Subject::Console) => console::run(&args.moldau()?),
        Some(Subject::Sql) => {
            sql::run(&args.moldau()?, args.only != Some(Only::Moldau), args.rounds_or(3))
        }
        Some(Subject::Streams { names }) => {
            streams::run(&args.moldau()?, names, args.only != Some(Only::Moldau), args.rounds_or(3))
        }
        Some(Subject::Client) => {
            ensure!(
                args.only.is_none(),
                "the client is measured against Moldau alone; drop --only"
            );
            clients::run(&args.moldau()?, args.rounds_or(3))
        }
    }
}

/// Runs the benchmarks with these names, or all, and prints their table.
fn run_table<B: Brokers>(table: &[Benchmark<B>], names: &[String], args: &Args) -> Result<()> {
    let mut contenders = Vec::new();
    if args.only != Some(Only::Moldau) {
        contenders.push(Contender { program: Program::Kafka, running: None });
    }
    if args.only != Some(Only::Kafka) {
        contenders.push(Contender { program: args.moldau()?, running: None });
    }
    let is_chosen =
        |it: &&Benchmark<B>| names.is_empty() || names.iter().any(|name| name == it.name);

    // The others go first, so that the warm brokers are not there to disturb them.
    let mut agenda: Vec<_> = table.iter().filter(is_chosen).enumerate().collect();
    agenda.sort_by_key(|(_, benchmark)| matches!(benchmark.start, Start::Warm { .. }));
    let mut rows = Vec::new();
    let outcome = agenda.into_iter().try_for_each(|(place, benchmark)| {
        let spares_kafka =
            names.is_empty() && matches!(benchmark.start, Start::FreshAndSlowOnKafka);
        let takes_part = |it: &&mut Contender<B>| !(spares_kafka && it.program == Program::Kafka);
        rows.push((
            place,
            compare(benchmark, contenders.iter_mut().filter(takes_part).collect(), args)?,
        ));
        if matches!(benchmark.start, Start::Apart { .. }) {
            contenders.iter_mut().for_each(|contender| contender.running = None);
        }
        Ok(())
    });

    // What was measured before a failure is still worth having.
    rows.sort();
    println!("{TABLE_HEAD}");
    rows.iter().flat_map(|(_, rows)| rows).for_each(|row| println!("{row}"));
    outcome
}

/// Lets the brokers take turns, and returns the benchmark's lines of the table.
fn compare<B: Brokers>(
    benchmark: &Benchmark<B>,
    mut contenders: Vec<&mut Contender<B>>,
    args: &Args,
) -> Result<Vec<String>> {
    let practice_rounds = match benchmark.start {
        Start::Warm { practice_rounds } if !args.quick => practice_rounds,
        _ => 0,
    };
    let (mut kafka, mut moldau) = (Vec::new(), Vec::new());
    for round in 0..practice_rounds + args.rounds_or(benchmark.rounds) {
        for contender in &mut contenders {
            let label = format!("{}, {}", benchmark.name, contender.program.name());
            let values = contender.measure(benchmark, args).context(label.clone())?;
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

struct Contender<B> {
    program: Program,
    /// The brokers that last from round to round.
    running: Option<B>,
}

impl<B: Brokers> Contender<B> {
    fn measure(&mut self, benchmark: &Benchmark<B>, args: &Args) -> Result<Vec<f64>> {
        let mut fresh;
        let program = &self.program;
        let brokers = match (&benchmark.start, &mut self.running) {
            (Start::Fresh | Start::FreshAndSlowOnKafka, _) => {
                fresh = B::start_with(program, &[])?;
                &mut fresh
            }
            (_, Some(brokers)) => brokers,
            (Start::Warm { .. }, unstarted) => {
                let warm_up = |it: &B| produce::warm_up(it).and_then(|()| fetch::warm_up(it));
                let settings = scratch::prompt_deletion(program);
                unstarted.insert(start_warm(program, settings, warm_up, args)?)
            }
            (Start::Apart { settings, warm_up }, unstarted) => {
                unstarted.insert(start_warm(program, settings(program), *warm_up, args)?)
            }
        };
        (benchmark.measure)(brokers).map_err(|error| brokers.explain(error))
    }
}

fn start_warm<B: Brokers>(
    program: &Program,
    settings: &[(&str, &str)],
    warm_up: fn(&B) -> Result<()>,
    args: &Args,
) -> Result<B> {
    let brokers = B::start_with(program, settings)?;
    if !args.quick {
        let pids = Vec::from_iter(brokers.nodes().iter().map(|node| node.pid().to_string()));
        eprintln!("warming up {} (process {})", program.name(), pids.join(","));
        warm_up(&brokers).map_err(|error| brokers.explain(error))?;
    }
    Ok(brokers)
}
