//! `cargo xtask interop`: real clients and tools against a real broker. Start at [`tests`].
//!
//! No expectation depends on which broker runs, so `--kafka` checks the tests themselves.

mod access;
mod alerts;
mod broker;
mod check;
mod client;
mod cluster;
mod compare;
mod connect;
mod console;
mod consumer_protocol;
mod deploy;
mod exactly_once;
mod franz_suite;
mod full_disk;
mod groups;
mod kcat;
mod layouts;
mod live;
mod logins;
mod migrate;
mod restart;
mod rust_client;
mod schemas;
pub(crate) mod setup;
mod sql;
mod stored;
mod streams;
mod target;
mod tools;
mod transactions;
mod walk_through;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use libtest_mimic::{Arguments, Trial};

use self::broker::{Broker, SharedBroker};
use self::client::Client;
use self::exactly_once::copier;
use crate::cluster::Cluster;
use crate::kill_loop;
use crate::server::{Profile, Program};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Kill the broker 5 times instead of 50, and run few of the tests that have nodes of their own
    #[arg(long)]
    quick: bool,
    /// Run against Apache Kafka, to prove the tests right
    #[arg(long)]
    kafka: bool,
    /// Test this binary instead of building one
    #[arg(long, value_name = "BINARY", conflicts_with = "kafka")]
    moldau: Option<PathBuf>,
    /// A directory with faust.txt, to send through kcat, and schemas/, with verdicts to check
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// Print the names of the tests and run none
    #[arg(long)]
    list: bool,
    /// Run only the tests whose names contain this
    name: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    setup::require_java_and_maven()?;
    let program = match &args.moldau {
        Some(binary) => Program::moldau_at(binary)?,
        None if args.kafka => Program::Kafka,
        None if args.list => Program::Moldau(PathBuf::new()),
        None => Program::build_moldau(Profile::Debug)?,
    };
    let options = Arguments {
        filter: args.name.clone(),
        list: args.list,
        // The tests restart the broker that they share.
        test_threads: Some(1),
        ..Arguments::default()
    };
    let tests = tests(&args, program);
    if let Some(name) = &args.name {
        ensure!(
            tests.iter().any(|test| test.name().contains(name)),
            "no test's name contains `{name}`: see `cargo xtask interop --list`"
        );
    }
    libtest_mimic::run(&options, tests).exit()
}

fn tests(args: &Args, program: Program) -> Vec<Trial> {
    let mut suite = Suite::new(program.clone());
    suite.add_standalone("layouts", layouts::match_the_jar);
    suite.add_standalone("java_lints", setup::lint_other_java_programs);

    for client in Client::ALL {
        suite.add(&format!("resume::{client}"), move |broker| restart::resume(broker, client));
    }
    for client in Client::WITH_MEMBER {
        suite.add(&format!("ride_through::{client}"), move |b| restart::ride_through(b, client));
        suite.add(&format!("cooperative::{client}"), move |b| groups::cooperative(b, client));
        suite.add(&format!("static_member::{client}"), move |b| groups::static_member(b, client));
    }

    streams::add(&mut suite, &program, args.corpus.as_deref(), args.quick);
    console::add(&mut suite, &program, args.quick);
    sql::add(&mut suite, &program, args.corpus.as_deref(), args.quick);

    suite.add("text::own", kcat::own_text);
    if let Some(file) = args.corpus.as_ref().map(|corpus| corpus.join("faust.txt")) {
        suite.add("text::faust", move |broker| kcat::text_file(broker, &file));
    }
    suite.add("keyed::one_partition", kcat::keyed_on_one_partition);
    suite.add("keyed::three_partitions", kcat::keyed_on_three_partitions);
    suite.add("keyed::two_consumers", groups::two_consumers);

    for (name, test) in tools::TESTS {
        suite.add(&format!("tools::{name}"), test);
    }
    for (name, test) in tools::access::TESTS {
        let program = program.clone();
        let run = move || cluster::run(&program, 1, tools::access::SETTINGS, test);
        suite.add_standalone(&format!("tools::access::{name}"), run);
    }

    for client in Client::ALL {
        if !args.quick || client == Client::ConfluentKafka {
            let name = format!("ride_through::{client}");
            suite.add_on_cluster(&name, move |cluster| cluster::ride_through(cluster, client));
        }
    }
    if !args.quick {
        for (name, test) in cluster::TESTS {
            suite.add_on_cluster(name, test);
        }
    }

    let mut on_both = Suite::new(program.clone());
    add_on_one_node_and_three(&mut on_both);
    on_both.trials.retain(|trial| !args.quick || QUICK.contains(&trial.name()));
    suite.trials.append(&mut on_both.trials);

    let mut on_kafka = Suite::new(Program::Kafka);
    on_kafka.add("rust_client::suite", rust_client::suite);
    on_kafka.add("rust_client::shared_group", rust_client::shares_a_group_with_java);
    on_kafka.add("rust_client::restart", rust_client::rides_through_a_restart);
    suite.trials.append(&mut on_kafka.trials);

    logins::add(&mut suite, &program, args.quick);
    access::add(&mut suite, &program);
    if !args.quick {
        full_disk::add(&mut suite, &program);
    }
    alerts::add(&mut suite, &program);
    if !args.kafka {
        schemas::add(&mut suite, &program, args.corpus.as_deref(), args.quick);
        connect::add(&mut suite, &program, args.corpus.as_deref(), args.quick);
        deploy::add(&mut suite, &program);
    }
    if !args.kafka && !args.quick {
        let program = program.clone();
        suite.add_standalone("migrate", move || migrate::from_kafka(&program));
    }

    let subject = program.clone();
    suite.add_standalone("compare", move || compare::with_kafka(&subject));
    let rounds = if args.quick { 5 } else { 50 };
    suite.add_standalone("kill", move || kill_loop::run(&program, rounds));
    suite.trials
}

/// What `--quick` keeps of [`add_on_one_node_and_three`].
const QUICK: [&str; 4] = [
    "single::transactions::java-4.4.0",
    "single::consumer_protocol::confluent-kafka",
    "single::tools::hanging_transaction",
    "cluster::transactions::confluent-kafka",
];

fn add_on_one_node_and_three(suite: &mut Suite) {
    suite.add_on_both("franz_suite", franz_suite::passes);
    suite.add_on_both("exactly_once::streams", exactly_once::streams::exact_through_kills);
    suite.add_on_both("exactly_once::connect", exactly_once::connect::file_to_file);
    suite.add_on_both("exactly_once::copier", copier::standalone);
    suite.add_on_both("exactly_once::group_copier", copier::in_a_group);
    for client in Client::WITH_TRANSACTIONS {
        let name = format!("transactions::{client}");
        suite.add_on_both(&name, move |it| transactions::life_of_a_producer(it, client));
    }
    for client in Client::WITH_MEMBER {
        let name = format!("consumer_protocol::{client}");
        suite.add_on_both(&name, move |it| consumer_protocol::members_come_and_go(it, client));
        let name = format!("consumer_protocol::static_member::{client}");
        suite.add_on_both(&name, move |it| consumer_protocol::static_member(it, client));
    }
    suite.add_on_both("consumer_protocol::pattern", consumer_protocol::pattern);
    suite.add_on_both("consumer_protocol::conversion", consumer_protocol::converts_and_back);
    suite.add_on_both("tools::open_transaction", tools::transactions::of_a_running_producer);
    suite.add_on_both("tools::hanging_transaction", tools::transactions::of_a_hanging_transaction);
    suite.add_on_both("tools::consumer_protocol", tools::consumer_protocol::life_of_a_group);
    suite.add_on_both("tools::configs_of_a_group", tools::consumer_protocol::configs_of_a_group);
}

struct Suite {
    trials: Vec<Trial>,
    program: Program,
    /// Dropped, and so stopped, with the last trial that needs it.
    broker: Arc<Mutex<SharedBroker>>,
}

impl Suite {
    fn new(program: Program) -> Self {
        let broker = Arc::new(Mutex::new(SharedBroker::new(program.clone())));
        Self { trials: Vec::new(), program, broker }
    }

    fn add(&mut self, name: &str, test: impl FnOnce(&mut Broker) -> Result<()> + Send + 'static) {
        let shared = Arc::clone(&self.broker);
        let topic = name.replace("::", "-").replace(['.', '_'], "-");
        self.add_standalone(name, move || {
            // A test that panics takes its broker with it, so what remains is sound.
            shared.lock().unwrap_or_else(|poison| poison.into_inner()).lend(topic, test)
        });
    }

    fn add_on_cluster(
        &mut self,
        name: &str,
        test: impl FnOnce(&mut Cluster) -> Result<()> + Send + 'static,
    ) {
        let program = self.program.clone();
        let run = move || cluster::run(&program, 3, cluster::IN_RACKS, test);
        self.add_standalone(&format!("cluster::{name}"), run);
    }

    /// Adds a test twice: on one node of its own, and on three.
    fn add_on_both(
        &mut self,
        name: &str,
        test: impl FnOnce(&mut Cluster) -> Result<()> + Copy + Send + 'static,
    ) {
        for (place, size) in [("single", 1), ("cluster", 3)] {
            let program = self.program.clone();
            let run = move || cluster::run(&program, size, cluster::NEARLY_DEFAULT, test);
            self.add_standalone(&format!("{place}::{name}"), run);
        }
    }

    fn add_standalone(&mut self, name: &str, test: impl FnOnce() -> Result<()> + Send + 'static) {
        self.trials.push(Trial::test(name, || test().map_err(|e| format!("{e:#}").into())));
    }
}
