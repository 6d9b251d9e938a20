//! A newcomer's first steps with kcat: a text there and back, and a few keyed messages.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::broker::Broker;
use super::check::{PATIENCE, same, same_items};
use super::client::{Client, Content, Record, same_per_key};
use super::setup;
use super::target::Target;
use crate::command::Run;

/// Lines that a careless layer would trim, re-encode, split or drop.
pub(super) fn own_text(broker: &mut Broker) -> Result<()> {
    let mut text = String::from(
        "\u{feff}Two springs meet in the Šumava.\n\n  indented, and padded  \n\ttabbed\r\n\
         a NUL \0 and an escape \u{1b}[0m\nVltava · Влтава · ヴルタヴァ · 🌊\n \n\n\n",
    );
    text += &"one line longer than a socket's buffer ".repeat(10_000);
    text.extend((1..=5000).map(|stone| format!("\nStone {stone} of the weir")));
    round_trip(broker, &(text + "\n"))
}

pub(super) fn text_file(broker: &mut Broker, file: &Path) -> Result<()> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()));
    round_trip(broker, &text?)
}

/// The topic does not exist beforehand: kcat's request for metadata creates it.
fn round_trip(broker: &Broker, text: &str) -> Result<()> {
    // Without idempotence, a retry while the topic is being created may reorder batches.
    let mut producer = kcat(broker)?;
    producer.args(["-P", "-X", "enable.idempotence=true"]);
    producer.run_with_input(text.as_bytes(), PATIENCE)?;
    let output = consumer(broker)?.run(PATIENCE)?;

    // kcat sends no message for an empty line.
    let expected = Vec::from_iter(text.split('\n').filter(|line| !line.is_empty()));
    same_items(&Vec::from_iter(output.split_terminator('\n')), &expected)
}

pub(super) fn keyed_on_one_partition(broker: &mut Broker) -> Result<()> {
    broker.create_topic(1, &[])?;
    let sent = ten_keyed_messages();
    Client::Kcat.produce(broker, "none", &sent)?;
    let received = Vec::from_iter(read_all(broker)?.into_iter().map(|record| record.content));
    same_items(&received, &sent)
}

pub(super) fn keyed_on_three_partitions(broker: &mut Broker) -> Result<()> {
    broker.create_topic(3, &[])?;
    let sent = ten_keyed_messages();
    Client::Kcat.produce(broker, "none", &sent)?;
    let received = read_all(broker)?;
    same_per_key(&received, &sent)?;

    let homes = BTreeSet::from_iter(received.iter().map(|r| (&r.content.key[..], r.partition)));
    same(homes, BTreeSet::from(HOMES))
}

/// Each key, and where kcat's CRC-32 puts it among three partitions.
const HOMES: [(&str, u32); 4] = [("danube", 0), ("rhine", 1), ("elbe", 2), ("otava", 1)];

pub(super) fn ten_keyed_messages() -> Vec<Content> {
    let keys = HOMES.iter().cycle().map(|(key, _)| key);
    keys.zip(1..=10).map(|(key, n)| Content::new(key, format!("message {n}"))).collect()
}

#[derive(Clone, Copy)]
pub(super) enum Isolation {
    Committed,
    Uncommitted,
}

/// Everything in the test's topic, read without a group.
pub(super) fn read_all(broker: &Broker) -> Result<Vec<Record>> {
    read(broker, Isolation::Committed)
}

/// What a reader without a group gets from the topic now.
pub(super) fn read(target: &impl Target, isolation: Isolation) -> Result<Vec<Record>> {
    let level = match isolation {
        Isolation::Committed => "isolation.level=read_committed",
        Isolation::Uncommitted => "isolation.level=read_uncommitted",
    };
    let mut kcat = consumer(target)?;
    // kcat ends at the first empty reply, which a topic that is being written has to allow.
    kcat.args(["-X", level, "-X", "fetch.wait.max.ms=10"]);
    let output = kcat.args(["-f", r"record\t%p\t%o\t%k\t%s\t%h\n"]).run(PATIENCE)?;
    output.lines().map(Record::parse).collect()
}

/// The timestamp of one record in a topic with one partition.
pub(super) fn timestamp_at(broker: &Broker, offset: i64) -> Result<String> {
    kcat(broker)?.args(["-C", "-o", &offset.to_string(), "-c", "1", "-f", "%T"]).run(PATIENCE)
}

fn consumer(target: &impl Target) -> Result<Command> {
    let mut kcat = kcat(target)?;
    kcat.args(["-C", "-o", "beginning", "-e", "-X", "check.crcs=true"]);
    Ok(kcat)
}

fn kcat(target: &impl Target) -> Result<Command> {
    let mut kcat = setup::kcat()?;
    kcat.args(["-b", &target.bootstrap(), "-t", target.topic()]);
    Ok(kcat)
}
