//! `moldau serve`: runs a node until it is told to stop.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::mpsc;

use anyhow::{Context, bail};
use moldau_config::{LoadError, Loaded, SecurityProtocol, Sources};
use moldau_server::{Event, Listening, Node, Options, Storage};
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

    /// The services to run, separated by commas; `broker` is the only one
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "broker")]
    services: Vec<String>,

    /// The cluster for services that run without a broker; no service can yet
    #[arg(long, value_name = "HOSTS")]
    bootstrap_server: Option<String>,

    /// When ready, print the addresses as one line of JSON, for a program that waits for them
    #[arg(long)]
    json: bool,
}

/// What describes a node, to `serve` and to `doctor`.
#[derive(clap::Args)]
pub(crate) struct NodeArgs {
    /// Read settings from a file in the format of Kafka's server.properties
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

impl NodeArgs {
    /// With a warning for each thing that was set in vain.
    pub(crate) fn load(self) -> Result<(Options, Vec<String>), LoadError> {
        let environment = std::env::vars_os().collect();
        let Loaded { settings, warnings } =
            Sources { file: self.config, environment, set: self.set }.load()?;
        let storage = self.data_dir.map_or(Storage::Configured, Storage::Directory);
        Ok((Options { settings, storage, host: self.host }, warnings))
    }
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    require_broker_only(&args)?;
    process::abort_on_panic();
    process::raise_open_file_limit();
    let stop_asked = process::catch_stop_signals().context("cannot catch signals")?;

    let (mut options, warnings) = args.node.load()?;
    let log_level = logging::configure(options.settings.admin())?;
    for warning in warnings {
        warn!("{warning}");
    }
    if args.ephemeral {
        options.storage = Storage::Ephemeral;
    }
    let (events, from_node) = mpsc::channel();
    let node = Node::launch_as_process(&options, events, log_level)?;
    for url in node.admin_urls() {
        // The greeting waits for the quorum, and the port does not.
        info!(url, "the admin port is open");
    }
    let greeting = if args.json { addresses(&node) } else { welcome(&node, &options) };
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

fn require_broker_only(args: &Args) -> anyhow::Result<()> {
    if let Some(other) = args.services.iter().find(|name| name.trim() != "broker") {
        bail!("--services: this Moldau has no service named {other:?}; its only one is `broker`");
    }
    if args.bootstrap_server.is_some() {
        bail!(
            "--bootstrap-server is for services that run without a broker, and this Moldau has \
             none; leave it out"
        );
    }
    Ok(())
}

fn addresses(node: &Node) -> String {
    let advertised = || node.listening().iter().map(|each| &each.advertised);
    let listeners: serde_json::Map<_, _> =
        advertised().map(|each| (each.name.clone(), each.address.to_string().into())).collect();
    let line = serde_json::json!({
        "bootstrap_servers": node.listening()[0].advertised.address.to_string(),
        "listeners": listeners,
        "admin": node.admin_urls(),
        "data_dir": node.data_dir().to_string_lossy(),
        "pid": std::process::id(),
    });
    format!("{line}\n")
}

/// Where the node listens and what to try next.
fn welcome(node: &Node, options: &Options) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let describe = |Listening { bound, advertised, .. }: &Listening| {
        let start = format!("Moldau {version} is listening on {}", bound.address);
        if bound == advertised {
            format!("{start}\n")
        } else {
            format!("{start} (advertised as {})\n", advertised.address)
        }
    };
    let for_clients = node.listening().iter().filter(|each| each.serves_clients());
    let listeners: String = for_clients.map(describe).collect();
    let address = &node.listening()[0].advertised.address;
    let data_dir = node.data_dir().display();
    let is_ephemeral = matches!(options.storage, Storage::Ephemeral);
    let fate = if is_ephemeral { ", which is removed at exit" } else { "" };
    let admin = node.admin_urls().iter().map(|url| format!("Its metrics are at {url}/metrics\n"));
    let admin: String = admin.collect();
    if listeners.is_empty() {
        return format!(
            "Moldau {version} is a controller at {address}\n{admin}Its data is in {data_dir}{fate}\n"
        );
    }
    let protocol = node.listening()[0].protocol(&options.settings);
    let first_steps = first_steps(&address.to_string(), protocol);
    format!(
        "{listeners}{admin}Its data is in {data_dir}{fate}\n\n{first_steps}\n\nCtrl-C stops it.\n"
    )
}

fn first_steps(address: &str, protocol: SecurityProtocol) -> String {
    if protocol != SecurityProtocol::Plaintext {
        return format!(
            "Clients need security.protocol={protocol}. With such settings in a file, try:
  moldau --command-config client.properties topic list -b {address}"
        );
    }
    format!(
        "Point any Kafka client at it, or try:
  echo hello | moldau produce greetings -b {address}
  moldau consume greetings --from-beginning -b {address}
  kcat -b {address} -C -t greetings -e
  kafka-topics.sh --bootstrap-server {address} --list"
    )
}
