//! `moldau serve`: runs a node until it is told to stop.

mod greeting;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::{Context, bail};
use moldau_config::{LoadError, Loaded, Sources};
use moldau_server::{Alone, Event, Node, Options, ServiceKind, Storage};
use tracing::{info, warn};

use crate::{logging, process};

#[derive(clap::Args)]
#[command(after_help = "Settings also come from KAFKA_* and MOLDAU_* variables, such as \
    KAFKA_NUM_PARTITIONS=3.\nMOLDAU_LOG sets the log level. docs/configuration.md lists every key.")]
pub(crate) struct Args {
    #[command(flatten)]
    node: NodeArgs,

    /// Keep the data in a temporary directory, and remove it at exit
    #[arg(long, conflicts_with = "data_dir")]
    ephemeral: bool,

    /// The services to run, separated by commas: broker, registry, rest, connect, sql, console [default: all, or only the
    /// broker if process.roles is set]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    services: Option<Vec<String>>,

    /// The cluster for services that run without a broker
    #[arg(long, value_name = "HOSTS", conflicts_with_all = ["ephemeral", "data_dir"])]
    bootstrap_server: Option<String>,

    /// When ready, print the addresses as one line of JSON, for a program that waits for them
    #[arg(long)]
    json: bool,
}

/// What describes a node, to `serve` and to `doctor`.
#[derive(clap::Args)]
pub(crate) struct NodeArgs {
    /// Read settings from a file in the format of Kafka's server.properties, or of a Connect worker's
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Set one key, over the file and the environment; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Where the data is kept [default: log.dirs, or ./moldau-data]
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,

    /// The address of each listener that has no setting of its own [default: 127.0.0.1]
    #[arg(long, value_name = "ADDR")]
    host: Option<String>,
}

impl Args {
    /// With every service that the demo uses, so that a busy port is an error.
    pub(crate) fn for_demo(host: String, set: Vec<String>) -> Self {
        let services = ["broker", "registry", "connect", "sql", "console"].map(String::from).into();
        let node = NodeArgs { config: None, set, data_dir: None, host: Some(host) };
        Self {
            node,
            ephemeral: true,
            services: Some(services),
            bootstrap_server: None,
            json: false,
        }
    }

    fn wants_broker(&self) -> bool {
        let is_named =
            self.services.iter().flatten().any(|it| it.trim().eq_ignore_ascii_case("broker"));
        is_named || self.ephemeral || self.node.data_dir.is_some()
    }
}

impl NodeArgs {
    /// With a warning for each thing that was set in vain.
    pub(crate) fn load(&self) -> Result<(Options, Loaded), LoadError> {
        let environment = std::env::vars_os().collect();
        let loaded =
            Sources { file: self.config.clone(), environment, set: self.set.clone() }.load()?;
        let mut options = Options::default();
        options.storage = self.data_dir.clone().map_or(Storage::Configured, Storage::Directory);
        (options.settings, options.settings_file) = (loaded.settings.clone(), self.config.clone());
        options.host.clone_from(&self.host);
        Ok((options, loaded))
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let as_json = args.json;
    run_with(args, |node, options| greeting::of_node(node, options, as_json))
}

/// `begin` is called once the node has been launched, and returns what to print when it is ready.
pub(crate) fn run_with(
    mut args: Args,
    begin: impl FnOnce(&Node, &Options) -> String,
) -> anyhow::Result<()> {
    process::abort_on_panic();
    process::raise_open_file_limit();
    let stop_asked = process::catch_stop_signals().context("cannot catch signals")?;

    let (mut options, Loaded { warnings, cluster_of_worker, .. }) = args.node.load()?;
    if cluster_of_worker.is_some() && !args.wants_broker() {
        args.bootstrap_server = args.bootstrap_server.or(cluster_of_worker);
        args.services.get_or_insert(vec![ServiceKind::Connect.name().into()]);
    }
    options.services = chosen_services(&args)?;
    let log_level = logging::configure(options.settings.admin())?;
    for warning in warnings {
        warn!("{warning}");
    }
    if args.ephemeral {
        options.storage = Storage::Ephemeral;
    }
    if let Some(servers) = &args.bootstrap_server {
        let alone = Alone::start(&options, servers, Some(log_level))?;
        _ = io::stdout().write_all(greeting::of_services(&alone, servers, args.json).as_bytes());
        _ = stop_asked.recv();
        drop(alone);
        info!("stopped");
        return Ok(());
    }
    let (events, from_node) = mpsc::channel();
    let node = Node::launch_as_process(&options, events, log_level)?;
    for url in node.admin_urls() {
        // The greeting waits for the quorum, and the port does not.
        info!(url, "the admin port is open");
    }
    let greeting = begin(&node, &options);
    let ended = run_until_ended(from_node, stop_asked, &greeting);
    let stopped = node.stop();
    ended?;
    stopped?;
    info!("stopped");
    Ok(())
}

/// Greets once the node is ready, and returns at a signal or when the node cannot go on.
fn run_until_ended(
    from_node: mpsc::Receiver<Event>,
    stop_asked: mpsc::Receiver<()>,
    greeting: &str,
) -> anyhow::Result<()> {
    let (events, either) = mpsc::channel();
    let signals = events.clone();
    std::thread::spawn(move || from_node.iter().try_for_each(|event| events.send(Some(event))));
    std::thread::spawn(move || stop_asked.recv().map(|()| signals.send(None)));
    while let Ok(Some(event)) = either.recv() {
        match event {
            // A node whose output nobody reads still serves.
            Event::Ready => _ = io::stdout().write_all(greeting.as_bytes()),
            Event::Ended(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// Those beside the broker. `None` leaves the choice to the node.
fn chosen_services(args: &Args) -> anyhow::Result<Option<Vec<ServiceKind>>> {
    let is_alone = args.bootstrap_server.is_some();
    let Some(names) = &args.services else {
        return Ok(is_alone.then(|| ServiceKind::ALL.to_vec()));
    };
    let (brokers, others): (Vec<_>, Vec<_>) =
        names.iter().partition(|it| it.trim().eq_ignore_ascii_case("broker"));
    let others = others.into_iter().map(|it| it.parse()).collect::<Result<_, String>>();
    match (others, brokers.is_empty(), is_alone) {
        (Err(problem), ..) => bail!("--services: {problem}"),
        (_, false, true) => bail!(
            "--bootstrap-server is for services that run without a broker; leave it out, or `broker`"
        ),
        (_, true, false) => bail!(
            "these services need a cluster; add `broker` to --services, or name one with --bootstrap-server"
        ),
        (Ok(others), ..) => Ok(Some(others)),
    }
}
