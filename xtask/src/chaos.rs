//! `cargo xtask chaos`: seeded faults against real processes under load. Start at [`Run`].
//!
//! [`faults`] breaks things and [`workload`] uses the cluster meanwhile; neither knows the other.

mod audit;
mod faults;
mod interrupt;
mod ledger;
mod network;
mod owners;
mod replicas;
mod security;
mod workload;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use self::faults::{Fault, Nemesis};
use self::network::Network;
use self::security::Security;
use self::workload::Workload;
use crate::cluster::{self, Cluster};
use crate::server::{Profile, Program};

/// Short timeouts, so that a fault of a few seconds is noticed, and small segments, so that they roll.
const SETTINGS: &[(&str, &str)] = &[
    ("broker.heartbeat.interval.ms", "500"),
    ("broker.session.timeout.ms", "3000"),
    ("replica.lag.time.max.ms", "4000"),
    ("leader.imbalance.check.interval.seconds", "10"),
    ("group.initial.rebalance.delay.ms", "0"),
    ("group.consumer.heartbeat.interval.ms", "2000"),
    ("group.consumer.min.heartbeat.interval.ms", "2000"),
    ("group.consumer.session.timeout.ms", "10000"),
    ("group.consumer.min.session.timeout.ms", "10000"),
    ("offsets.topic.num.partitions", "4"),
    ("transaction.state.log.num.partitions", "4"),
    ("log.segment.bytes", "1048576"),
];

/// What a run counted. It fails on a zero.
type Figures = Vec<(String, usize)>;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// For how long new faults begin
    #[arg(long, value_name = "M", default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    minutes: u32,
    /// Picks the faults and their lengths [default: random]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Test this binary instead of a debug build of the working tree
    #[arg(long, value_name = "P")]
    binary: Option<PathBuf>,
    /// The nodes, each a broker and a voter: 1, or 3 to 9. From 4 on, a reassignment moves data
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(i32).range(1..=9))]
    nodes: i32,
    /// Put TLS, SCRAM and ACLs between the nodes, and before the clients
    #[arg(long)]
    secure: bool,
}

pub(crate) fn run(args: Args) -> Result<()> {
    ensure!(args.nodes != 2, "two voters survive the loss of neither: use 1 node, or 3 or more");
    Network::check_privileges()?;
    let program = match &args.binary {
        Some(binary) => Program::moldau_at(binary)?,
        None => Program::build_moldau(Profile::Debug)?,
    };
    // This may download, which nothing can once we are in the namespaces.
    let programs = Workload::build()?;
    let seed = args.seed.unwrap_or_else(|| fastrand::u64(..1_000_000));
    println!("seed {seed}: {} nodes for {} min", args.nodes, args.minutes);

    interrupt::catch()?;
    let network = Network::create_and_enter(args.nodes)?;
    let security = args.secure.then(|| Security::new(args.nodes));
    let secure_settings = Vec::from_iter(security.iter().flat_map(Security::node_settings));
    let mut settings = SETTINGS.to_vec();
    settings.extend(secure_settings.iter().map(|(key, value)| (*key, value.as_str())));
    let mut cluster = Cluster::start_at(&program, &network.seats(), &settings)?;
    let client_settings = security.as_ref().map(|it| it.admit_workload(&cluster)).transpose()?;
    let workload = Workload::start(programs, &mut cluster, &client_settings.unwrap_or_default())?;
    let mut run = Run { workload, cluster, network, faults: 0 };
    let outcome = run
        .inflict_faults(seed, Duration::from_secs(60 * u64::from(args.minutes)))
        .and_then(|()| run.conclude());
    interrupt::check()?;
    outcome.or_else(|error| {
        let evidence = run.keep_evidence()?;
        Err(error.context(format!("seed {seed} failed; see the logs in {}", evidence.display())))
    })
}

/// The fields are dropped in this order.
struct Run {
    workload: Workload,
    cluster: Cluster,
    network: Network,
    faults: usize,
}

impl Run {
    fn inflict_faults(&mut self, seed: u64, length: Duration) -> Result<()> {
        let mut rng = fastrand::Rng::with_seed(seed);
        self.wait_for_recovery()?;
        let started = Instant::now();
        let mut deck = Vec::new();
        while started.elapsed() < length {
            // Dealt, not rolled, so that a short run meets every kind.
            let Some(fault) = deck.pop() else {
                deck = Fault::all_for(self.cluster.ids().count()).to_vec();
                rng.shuffle(&mut deck);
                continue;
            };
            if fault.loses_data() {
                self.wait_for_recovery()?;
            }
            print!("{:>5} s  ", started.elapsed().as_secs());
            // A generator of its own, so that what one fault draws does not shift the next.
            let (cluster, network) = (&mut self.cluster, &self.network);
            Nemesis { cluster, network, rng: rng.fork() }
                .inflict(fault)
                .with_context(|| format!("during the fault {fault:?}"))?;
            self.faults += 1;
            // Otherwise the next fault meets a cluster that is still recovering from this one.
            if rng.bool() || fault.loses_data() {
                self.wait_for_recovery().with_context(|| format!("after the fault {fault:?}"))?;
            }
            self.cluster.ensure_running()?;
            self.workload.audit_so_far()?;
        }
        Ok(())
    }

    /// Progress comes first: until the controller has noticed a fault, all seems to be in sync.
    fn wait_for_recovery(&mut self) -> Result<()> {
        self.workload.wait_for_progress(|| self.cluster.ensure_running())?;
        self.cluster.wait_until_in_sync()?;
        self.cluster.wait_until_all_vote()
    }

    fn conclude(&mut self) -> Result<()> {
        self.wait_for_recovery().context("after the last fault")?;
        let mut figures = vec![("faults".into(), self.faults)];
        figures.extend(self.workload.finish()?);
        let batches = replicas::wait_until_alike(&self.cluster)?;

        // Every partition began in epoch 0.
        let topics = cluster::metadata(self.cluster.node(1).address())?.topics;
        let epochs = topics.iter().flat_map(|it| &it.partitions).map(|it| it.leader_epoch as usize);
        let elections = epochs.sum();
        for id in self.cluster.ids() {
            self.cluster.node_mut(id).stop()?;
        }
        let logs = String::from_iter(self.cluster.ids().map(|id| self.cluster.node(id).log()));
        let controllers = logs.matches("is now the controller").count();
        if self.cluster.ids().count() > 1 {
            figures.extend([
                ("batches alike on all replicas".into(), batches),
                ("partition elections (leader epochs)".into(), elections),
                ("controller elections after the first".into(), controllers.saturating_sub(1)),
                ("truncations".into(), logs.matches("truncated partition ").count()),
            ]);
        }

        let logins = logs.lines().filter(|line| line.contains("login") && line.contains("SCRAM"));
        figures.extend(Some(logins.count()).filter(|&it| it > 0).map(|it| ("logins".into(), it)));

        for (name, count) in &figures {
            println!("{count:>9}  {name}");
        }
        if let Some(line) = logs.lines().find(|line| line.contains("panicked at")) {
            anyhow::bail!("a node panicked: {line}");
        }
        for (name, count) in figures {
            ensure!(count > 0, "the run had no {name}, so it proves too little: run it for longer");
        }
        println!("no violation");
        Ok(())
    }

    /// Copies the logs and the workload's journal to a directory that outlives the run.
    fn keep_evidence(&self) -> Result<PathBuf> {
        let dir = tempfile::Builder::new().prefix("moldau-chaos-").tempdir()?.keep();
        for id in self.cluster.ids() {
            fs::write(dir.join(format!("node-{id}.log")), self.cluster.node(id).log())?;
        }
        self.workload.copy_evidence_to(&dir)?;
        Ok(dir)
    }
}
