//! `moldau cluster local`: a cluster of child processes on 127.0.0.1.

mod child;

use std::io::{self, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::value_parser;
use serde_json::{Value, json};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::output::{Output, table};
use child::{Addresses, Child, Event};

/// From a node's port to its admin port, as with the defaults.
const ADMIN_OFFSET: u16 = 9644 - 9092;

#[derive(clap::Args)]
pub(super) struct Args {
    /// How many nodes, each a broker and a voter
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..=9))]
    nodes: u16,
    /// The port of node 1, from which the others count on; 0 takes any free ports
    #[arg(long, default_value_t = 9092, value_parser = value_parser!(u16).range(..=64_000))]
    port: u16,
    /// Keep each node's data and log in here
    #[arg(long, value_name = "DIR", default_value = "moldau-cluster")]
    data_dir: PathBuf,
    /// Keep them in a temporary directory, and remove it at exit
    #[arg(long, conflicts_with = "data_dir")]
    ephemeral: bool,
    /// Set one key on every node; may be repeated
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    output: Output,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let mut signals = StopSignals::catch().context("cannot catch signals")?;
    let addresses = args.addresses()?;
    let temporary = args.ephemeral.then(|| tempfile::Builder::new().prefix("moldau-").tempdir());
    let temporary = temporary.transpose().context("cannot create a temporary directory")?;
    let home = std::path::absolute(temporary.as_ref().map_or(&*args.data_dir, |it| it.path()))?;
    prepare(&home, addresses.len())?;

    let (tell, mut events) = mpsc::unbounded_channel();
    let spawn = |index| Child::spawn(index, &addresses, &home, &args.set, tell.clone());
    let mut children = (0..addresses.len()).map(spawn).collect::<anyhow::Result<Vec<_>>>()?;
    drop(tell);
    let outcome = tokio::select! {
        outcome = watch(&mut children, &mut events, |all| args.greet(all, &home)) => outcome,
        () = signals.next() => Ok(()),
    };
    children.iter_mut().for_each(Child::ask_to_stop);
    // After a second signal, dropping them kills those that are left.
    tokio::select! {
        () = async { while events.recv().await.is_some() {} } => {}
        () = signals.next() => {}
    }
    outcome
}

impl Args {
    fn addresses(&self) -> anyhow::Result<Vec<Addresses>> {
        let bind = |offset| {
            let port = if self.port == 0 { 0 } else { self.port + offset };
            TcpListener::bind((Ipv4Addr::LOCALHOST, port)).with_context(|| {
                format!(
                    "cannot listen on 127.0.0.1:{port}; stop what uses it, or choose another --port"
                )
            })
        };
        // All are held at once, so that they differ.
        let held = (0..self.nodes).map(|index| Ok([bind(index)?, bind(ADMIN_OFFSET + index)?]));
        let held = held.collect::<anyhow::Result<Vec<_>>>()?;
        let text = |listener: &TcpListener| listener.local_addr().map(|it| it.to_string());
        let both =
            |[kafka, admin]: &[_; 2]| Ok(Addresses { kafka: text(kafka)?, admin: text(admin)? });
        held.iter().map(both).collect()
    }

    fn greet(&self, children: &[Child], home: &Path) -> anyhow::Result<()> {
        let servers = Vec::from_iter(children.iter().map(Child::address)).join(",");
        let report = json!({
            "bootstrap_servers": servers,
            "data_dir": home.to_string_lossy(),
            "nodes": children.iter().map(Child::describe).collect::<Value>(),
        });
        self.output.print(&report, |report| {
            let nodes = table(&report["nodes"], &["id", "address", "admin", "pid", "log"]);
            let fate = if self.ephemeral { ", which is removed at exit" } else { "" };
            let (home, pid) = (home.display(), &report["nodes"][children.len() - 1]["pid"]);
            format!(
                "{nodes}

The data is in {home}{fate}. Try:
  echo hello | moldau produce greetings -b {servers}
  kill -9 {pid}
  moldau cluster health -b {servers}
  moldau consume greetings --from-beginning -b {servers}

Ctrl-C stops all nodes."
            )
        })
    }
}

fn prepare(home: &Path, nodes: usize) -> anyhow::Result<()> {
    std::fs::create_dir_all(home).with_context(|| format!("cannot create {}", home.display()))?;
    // Too few of an earlier cluster's voters would wait for the rest without end.
    let had = (0..).take_while(|&index| child::data_dir(home, index).exists()).count();
    ensure!(
        had <= nodes,
        "{} holds a cluster of {had} nodes; pass --nodes {had}, or another --data-dir",
        home.display()
    );
    Ok(())
}

/// Greets once all are ready, and from then on outlasts every node but the last.
async fn watch(
    children: &mut [Child],
    events: &mut UnboundedReceiver<(usize, Event)>,
    greet: impl FnOnce(&[Child]) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    for _ in 0..children.len() {
        if let Some((index, Event::Ended)) = events.recv().await {
            bail!("node {} did not start: {}", index + 1, children[index].last_words());
        }
    }
    greet(children)?;
    while let Some((index, _)) = events.recv().await {
        let (status, line) = (children[index].wait()?, children[index].command_line());
        // The others still serve if nobody reads this.
        _ = writeln!(
            io::stderr(),
            "Node {} has ended ({status}). To start it again:\n  {line}",
            index + 1
        );
    }
    bail!("every node has ended")
}

/// With those of a closed terminal and of Ctrl-\, which the children do not get themselves.
struct StopSignals([Signal; 4]);

impl StopSignals {
    fn catch() -> io::Result<Self> {
        Ok(Self([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
            signal(SignalKind::hangup())?,
            signal(SignalKind::quit())?,
        ]))
    }

    async fn next(&mut self) {
        std::future::poll_fn(|cx| match self.0.iter_mut().any(|it| it.poll_recv(cx).is_ready()) {
            true => std::task::Poll::Ready(()),
            false => std::task::Poll::Pending,
        })
        .await;
    }
}
