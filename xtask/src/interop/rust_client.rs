//! Our own client against Apache Kafka. Against Moldau, `cargo test` covers it.

use std::collections::BTreeSet;
use std::env;
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use moldau_client::consumer::{Consumer, ConsumerConfig};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use tokio::runtime::Runtime;

use super::broker::Broker;
use super::check::{PATIENCE, same};
use super::client::{Client, Content};
use crate::command::Run;
use crate::paths;

/// Includes compiling them.
const SUITE_LIMIT: Duration = Duration::from_secs(900);

/// The client crate's own tests, pointed at this broker.
pub(super) fn suite(broker: &mut Broker) -> Result<()> {
    let report = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
        .args(["test", "--package", "moldau-client", "--test", "main"])
        .current_dir(paths::root())
        .env("TEST_BOOTSTRAP_SERVERS", broker.bootstrap())
        .run(SUITE_LIMIT)?;
    ensure!(!report.contains(" 0 passed"), "no test ran: {report}");
    Ok(())
}

/// A Java consumer joins a group that ours leads. Each gets half, and together they read all.
pub(super) fn shares_a_group_with_java(broker: &mut Broker) -> Result<()> {
    let java = Client::WITH_MEMBER[0];
    broker.create_topic(4, &[])?;
    let runtime = Runtime::new()?;
    let received = consume_in_background(&runtime, broker)?;
    Client::Kcat.produce(broker, "none", &[Content::new("first", "first")])?;
    received.recv_timeout(PATIENCE).context("our consumer reads nothing alone")??;

    let mut member = java.start_member(broker, None)?;
    let theirs = member.wait_for("its half", |seen| seen.owned.len() == 2)?.owned.clone();
    Client::Kcat.produce(broker, "none", &Vec::from_iter((0..40).map(|n| Content::new(n, n))))?;
    let stored = super::kcat::read_all(broker)?;
    let share = stored.iter().filter(|record| !theirs.contains(&record.partition)).count();

    let (mut ours, mut count) = (BTreeSet::new(), 0);
    // The first record may lie in either half.
    while ours.len() < 2 || count + 1 < share {
        ours.insert(received.recv_timeout(PATIENCE).context("our consumer lacks records")??.0);
        count += 1;
    }
    same(ours, &BTreeSet::from_iter(0..4) - &theirs)?;
    member.wait_for("its records", |seen| seen.records.len() + share >= 40)?;
    member.close().map(drop)
}

/// The broker restarts while records flow. Each arrives once, in order.
pub(super) fn rides_through_a_restart(broker: &mut Broker) -> Result<()> {
    const RECORDS: u32 = 2000;
    broker.create_topic(1, &[])?;
    let runtime = Runtime::new()?;
    let received = consume_in_background(&runtime, broker)?;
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

/// The partition and value of each record that a member of the test's group reads.
fn consume_in_background(
    runtime: &Runtime,
    broker: &Broker,
) -> Result<mpsc::Receiver<Result<(u32, String)>>> {
    let mut config = ConsumerConfig::default();
    config.set("group.id", &broker.topic)?;
    config.set("auto.offset.reset", "earliest")?;
    config.set("heartbeat.interval.ms", "200")?;
    config.set("partition.assignment.strategy", "cooperative-sticky")?;
    let (bootstrap, topic) = (broker.bootstrap(), broker.topic.clone());
    let (sender, received) = mpsc::channel();
    runtime.spawn(async move {
        let consume = async {
            let client = moldau_client::Client::connect(&bootstrap).await?;
            let mut consumer = Consumer::new(&client, config)?;
            consumer.subscribe(&[&topic])?;
            loop {
                for record in consumer.poll(500).await?.iter() {
                    let value = String::from_utf8_lossy(record.value().unwrap_or_default());
                    _ = sender.send(Ok((record.partition().try_into()?, value.into_owned())));
                }
            }
        };
        let failure = consume.await;
        _ = sender.send(failure);
    });
    Ok(received)
}
