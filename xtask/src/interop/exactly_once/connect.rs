//! Kafka's distributed Connect worker, with its file connectors: a file to a topic to a file.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result};
use rustix::process::Signal;
use serde_json::json;

use super::{await_committed, while_feeding};
use crate::cluster::Cluster;
use crate::command::Process;
use crate::interop::check::{eventually, same_items};
use crate::interop::cluster::crash_each_node;
use crate::interop::kcat::{self, Isolation};
use crate::interop::target::Target;
use crate::server::Program;
use crate::worker::Worker;

const EXACTLY_ONCE: &str =
    "exactly.once.source.support=enabled\nconsumer.isolation.level=read_committed";

/// The topic gets each line exactly once, and the sink's file at least once, through kills of both
/// workers and of every node.
pub(in crate::interop) fn file_to_file(cluster: &mut Cluster) -> Result<()> {
    cluster.create_topic("lines", 1, &[])?;
    let topic = cluster.aim_at("lines");
    let dir = tempfile::tempdir()?;
    let (source, sink) = (dir.path().join("source.txt"), dir.path().join("sink.txt"));
    let mut input = File::create(&source)?;

    let bootstrap = cluster.bootstrap();
    let start = || Worker::start(&Program::Kafka, &bootstrap, dir.path(), EXACTLY_ONCE);
    let (first, second) = (start()?, start()?);
    let connectors = [
        (
            "source",
            json!({"connector.class": "FileStreamSource", "file": source, "topic": "lines",
            "exactly.once.support": "required"}),
        ),
        ("sink", json!({"connector.class": "FileStreamSink", "file": sink, "topics": "lines"})),
    ];
    for (name, config) in connectors {
        first.explain(eventually(|| first.put(name, &config)))?;
    }
    let mut workers = [first.process, second.process];
    let catch_up = |fed: &AtomicUsize, workers: &mut [Process]| {
        await_committed(&topic, fed.load(Ordering::Relaxed) + 1, workers)
    };

    let feed = |n| Ok(input.write_all(format!("{}\n", line(n)).as_bytes())?);
    let written = while_feeding(feed, |fed| {
        catch_up(fed, &mut workers).context("at the start")?;
        for victim in 0..2 {
            workers[victim].signal(Signal::KILL)?;
            catch_up(fed, &mut workers[1 - victim..][..1]).context("with one worker killed")?;
            workers[victim] = start()?.process;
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
