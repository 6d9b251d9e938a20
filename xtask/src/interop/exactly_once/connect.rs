//! Kafka's distributed Connect worker, with its file connectors: a file to a topic to a file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{await_committed, while_feeding};
use crate::cluster::Cluster;
use crate::command::Process;
use crate::interop::check::{PATIENCE, eventually, same_items};
use crate::interop::cluster::crash_each_node;
use crate::interop::kcat::{self, Isolation};
use crate::interop::setup;
use crate::interop::target::Target;
use crate::kafka;
use crate::server::free_address;

/// The topic gets each line exactly once, and the sink's file at least once, through kills of both
/// workers and of every node.
pub(in crate::interop) fn file_to_file(cluster: &mut Cluster) -> Result<()> {
    cluster.create_topic("lines", 1, &[])?;
    let topic = cluster.aim_at("lines");
    let dir = tempfile::tempdir()?;
    let (source, sink) = (dir.path().join("source.txt"), dir.path().join("sink.txt"));
    let mut input = File::create(&source)?;

    let (bootstrap, replicas) = (cluster.bootstrap(), cluster.ids().count());
    let addresses = [free_address()?, free_address()?];
    let start = |place: usize| start_worker(&bootstrap, replicas, addresses[place], dir.path());
    let mut workers = [start(0)?, start(1)?];
    let connectors = [
        (
            "source",
            json!({"connector.class": "FileStreamSource", "file": source, "topic": "lines",
            "exactly.once.support": "required"}),
        ),
        ("sink", json!({"connector.class": "FileStreamSink", "file": sink, "topics": "lines"})),
    ];
    for (name, config) in connectors {
        eventually(|| put_connector(addresses[0], name, &config))
            .map_err(|error| workers[0].failure(&format!("takes no connector: {error:#}")))?;
    }
    let catch_up = |fed: &AtomicUsize, workers: &mut [Process]| {
        await_committed(&topic, fed.load(Ordering::Relaxed) + 1, workers)
    };

    let feed = |n| Ok(input.write_all(format!("{}\n", line(n)).as_bytes())?);
    let written = while_feeding(feed, |fed| {
        catch_up(fed, &mut workers).context("at the start")?;
        for victim in 0..2 {
            workers[victim].signal(Signal::KILL)?;
            catch_up(fed, &mut workers[1 - victim..][..1]).context("with one worker killed")?;
            workers[victim] = start(victim)?;
        }
        crash_each_node(cluster, || catch_up(fed, &mut workers))
    })?;
    await_committed(&topic, written, &mut workers)?;

    let lines = Vec::from_iter((0..written).map(line));
    let committed = kcat::read(&topic, Isolation::Committed)?;
    same_items(&Vec::from_iter(committed.into_iter().map(|it| it.content.value)), &lines)?;
    eventually(|| {
        let (output, mut seen) = (fs::read_to_string(&sink)?, HashSet::new());
        let firsts = output.lines().filter(|line| seen.insert(*line)).map(String::from);
        same_items(&Vec::from_iter(firsts), &lines)
    })
}

fn line(n: usize) -> String {
    format!("line {n}")
}

fn start_worker(
    bootstrap: &str,
    replicas: usize,
    address: SocketAddr,
    dir: &Path,
) -> Result<Process> {
    let mut settings = format!(
        "bootstrap.servers={bootstrap}\n\
         listeners=http://{address}\n\
         group.id=workers\n\
         exactly.once.source.support=enabled\n\
         key.converter=org.apache.kafka.connect.storage.StringConverter\n\
         value.converter=org.apache.kafka.connect.storage.StringConverter\n\
         consumer.isolation.level=read_committed\n\
         consumer.session.timeout.ms=10000\n\
         scheduled.rebalance.max.delay.ms=0\n\
         plugin.discovery=service_load\n"
    );
    for store in ["config", "offset", "status"] {
        settings += &format!("{store}.storage.topic=connect-{store}\n");
        settings += &format!("{store}.storage.replication.factor={replicas}\n");
    }
    let file = dir.join(format!("worker-{}.properties", address.port()));
    fs::write(&file, settings)?;
    let mut java = kafka::java(&kafka::connect_classpath()?);
    setup::start_jvm_quickly(&mut java);
    Process::spawn(java.arg("org.apache.kafka.connect.cli.ConnectDistributed").arg(file))
}

fn put_connector(worker: SocketAddr, name: &str, config: &Value) -> Result<()> {
    let (mut socket, body) = (TcpStream::connect(worker)?, config.to_string());
    socket.set_read_timeout(Some(PATIENCE))?;
    write!(
        socket,
        "PUT /connectors/{name}/config HTTP/1.0\r\nContent-Type: application/json\r\n\
         Content-Length: {}\r\n\r\n{body}",
        body.len()
    )?;
    let mut reply = String::new();
    socket.read_to_string(&mut reply)?;
    ensure!(matches!(reply.split(' ').nth(1), Some("200" | "201")), "the worker answered {reply}");
    Ok(())
}
