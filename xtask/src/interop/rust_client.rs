//! Our own client against Apache Kafka. Against Moldau, `cargo test` covers it.

use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use moldau_client::consumer::{Consumer, ConsumerConfig};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use tokio::runtime::Runtime;

use super::broker::Broker;
use super::check::{PATIENCE, same, same_items};
use super::client::{Client, Content, Record as Stored};
use super::kcat;
use super::live::Live;
use super::target::Target;
use crate::command::Run;
use crate::{cargo, paths};

const SUITE_LIMIT: Duration = Duration::from_secs(900);

const COOPERATIVE: (&str, &str) = ("partition.assignment.strategy", "cooperative-sticky");
const BY_THE_BROKER: (&str, &str) = ("group.protocol", "consumer");

/// The partition and value of each record that our consumer reads.
type Received = mpsc::Receiver<Result<(u32, String)>>;

/// The client crate's own tests, pointed at this broker.
pub(super) fn suite(broker: &mut Broker) -> Result<()> {
    let directory = paths::root().join("crates/client");
    let report = Command::new(cargo::integration_tests(&directory)?)
        .current_dir(directory)
        .env("TEST_BOOTSTRAP_SERVERS", broker.bootstrap())
        .run(SUITE_LIMIT)?;
    ensure!(!report.contains(" 0 passed"), "no test ran: {report}");
    Ok(())
}

/// A Java consumer joins a group that ours leads, and then ours one that Java leads: first as a
/// classic member, then by the consumer protocol. Each time each gets half of the partitions, and
/// reads exactly the records of that half.
pub(super) fn shares_a_group_with_java(broker: &mut Broker) -> Result<()> {
    broker.create_topic(4, &[])?;
    let runtime = Runtime::new()?;
    let mut received = consume_in_background(&runtime, broker, COOPERATIVE)?;
    Client::Kcat.produce(broker, "none", &[Content::new("first", "first")])?;
    received.recv_timeout(PATIENCE).context("our consumer reads nothing alone")??;
    let mut java = Client::WITH_MEMBER[0].start_member(broker, None)?;
    each_reads_its_half(broker, &mut java, &received, "we-lead")?;

    for (round, membership) in [("java-leads", COOPERATIVE), ("kafka-leads", BY_THE_BROKER)] {
        // Its task ends at the next record that it cannot hand over, and leaves the group.
        drop(received);
        Client::Kcat.produce(broker, "none", &keyed_records("filler"))?;
        java.wait_for("all partitions", |seen| seen.owned.len() == 4)?;
        received = consume_in_background(&runtime, broker, membership)?;
        each_reads_its_half(broker, &mut java, &received, round)?;
    }
    java.close().map(drop)
}

/// Enough keys to reach every partition.
fn keyed_records(label: &str) -> Vec<Content> {
    (0..40).map(|key| Content::new(key, format!("{label}-{key}"))).collect()
}

/// Looks only at the records of this `round`: whoever gains a partition may repeat older ones.
fn each_reads_its_half(
    broker: &Broker,
    java: &mut Live,
    received: &Received,
    round: &str,
) -> Result<()> {
    let half = java.wait_for("its half", |seen| seen.owned.len() == 2)?.owned.clone();
    Client::Kcat.produce(broker, "none", &keyed_records(round))?;
    let of_round = |records: &[Stored]| -> Vec<_> {
        let records = records.iter().filter(|record| record.content.value.starts_with(round));
        let mut records: Vec<_> =
            records.map(|record| (record.partition, record.content.value.clone())).collect();
        records.sort_by_key(|&(partition, _)| partition);
        records
    };
    let (theirs, ours): (Vec<_>, Vec<_>) =
        of_round(&kcat::read_all(broker)?).into_iter().partition(|(at, _)| half.contains(at));
    ensure!(!ours.is_empty() && !theirs.is_empty(), "the keys reach only one half");

    let mut read = Vec::new();
    while read.len() < ours.len() {
        let record = received.recv_timeout(PATIENCE).context("our consumer lacks records")??;
        read.extend(Some(record).filter(|(_, value)| value.starts_with(round)));
    }
    read.sort_by_key(|&(partition, _)| partition);
    same_items(&read, &ours)?;
    let seen =
        java.wait_for("its records", |seen| of_round(&seen.records).len() >= theirs.len())?;
    same_items(&of_round(&seen.records), &theirs)
}

/// The broker restarts while records flow. Each arrives once, in order.
pub(super) fn rides_through_a_restart(broker: &mut Broker) -> Result<()> {
    const RECORDS: u32 = 2000;
    broker.create_topic(1, &[])?;
    let runtime = Runtime::new()?;
    let received = consume_in_background(&runtime, broker, COOPERATIVE)?;
    let client = runtime.block_on(moldau_client::Client::connect(&broker.bootstrap()))?;
    let topic = broker.topic.clone();
    let producing = runtime.spawn(async move {
        let producer = Producer::new(&client, ProducerConfig::default())?;
        for number in 0..RECORDS {
            drop(producer.send(Record::to(&topic).value(&number.to_string())).await?);
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        producer.close().await
    });
    for number in 0..RECORDS {
        same(received.recv_timeout(PATIENCE)??.1, number.to_string())?;
        if number == 0 {
            broker.server.stop()?;
            broker.server.restart()?;
        }
    }
    Ok(runtime.block_on(producing)??)
}

/// A member of the test's group.
fn consume_in_background(
    runtime: &Runtime,
    broker: &Broker,
    (key, value): (&str, &str),
) -> Result<Received> {
    let mut config = ConsumerConfig::default();
    config.set("group.id", &broker.topic)?;
    config.set("auto.offset.reset", "earliest")?;
    config.set("heartbeat.interval.ms", "200")?;
    config.set(key, value)?;
    let (bootstrap, topic) = (broker.bootstrap(), broker.topic.clone());
    let (sender, received) = mpsc::channel();
    runtime.spawn(async move {
        let consume = async {
            let client = moldau_client::Client::connect(&bootstrap).await?;
            let mut consumer = Consumer::new(&client, config)?;
            consumer.subscribe(&[&topic])?;
            let mut is_heard = true;
            while is_heard {
                for record in consumer.poll(500).await?.iter() {
                    let value = String::from_utf8_lossy(record.value().unwrap_or_default());
                    is_heard &=
                        sender.send(Ok((record.partition().try_into()?, value.into()))).is_ok();
                }
            }
            Ok(consumer.close().await?)
        };
        if let Err(error) = consume.await {
            _ = sender.send(Err(error));
        }
    });
    Ok(received)
}
