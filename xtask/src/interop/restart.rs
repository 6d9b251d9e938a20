//! Clients on both sides of a broker's restart.

use anyhow::{Context, Result, ensure};

use super::broker::Broker;
use super::check::{same, same_items};
use super::client::{Client, Content, Record, same_per_key};
use super::stored;

const PARTITIONS: u32 = 3;
const KEYS: usize = 20;

/// Produces with every codec, consumes and commits. After a restart, the group gets only what is new.
pub(super) fn resume(broker: &mut Broker, client: Client) -> Result<()> {
    broker.create_topic(PARTITIONS, &[])?;
    let mut consumed = produce_and_consume(broker, client, client.codecs(), "before")?;
    broker.server.restart()?;
    consumed.extend(produce_and_consume(broker, client, &["gzip"], "after")?);

    // Only then do its files hold nothing but batches.
    broker.server.stop()?;
    for partition in 0..PARTITIONS {
        let records: Vec<_> = consumed.iter().filter(|r| r.partition == partition).collect();
        ensure!(!records.is_empty(), "no key was sent to partition {partition}");
        let offsets: Vec<_> = records.iter().map(|record| record.offset).collect();
        same_items(&offsets, &Vec::from_iter(0..records.len() as i64))?;

        // A client that doubts the broker's support quietly sends its batches uncompressed.
        let chosen =
            records.iter().map(|record| codec_header(record)).collect::<Result<Vec<_>>>()?;
        same_items(&stored::codecs(broker, partition)?, &chosen)
            .with_context(|| format!("the codecs stored in partition {partition}"))?;
    }
    broker.server.restart()
}

fn produce_and_consume(
    broker: &Broker,
    client: Client,
    codecs: &[&str],
    phase: &str,
) -> Result<Vec<Record>> {
    let mut sent = Vec::new();
    for codec in codecs {
        // Some clients compress only what shrinks, so even a batch of one record has to.
        let filler = "Vltava teče přes Prahu. ".repeat(20);
        let records = Vec::from_iter((0..5 * KEYS).map(|n| Content {
            key: format!("klíč-{}", n % KEYS),
            value: format!("{phase} {codec} {n} {filler}"),
            headers: format!("codec={codec},phase={phase}"),
        }));
        client.produce(broker, codec, &records).with_context(|| format!("{codec}, {phase}"))?;
        sent.extend(records);
    }
    let received = client.consume(broker, sent.len())?;
    same_per_key(&received, &sent).with_context(|| format!("{phase} the restart"))?;
    Ok(received)
}

fn codec_header(record: &Record) -> Result<&str> {
    let mut headers = record.content.headers.split(',');
    headers.find_map(|header| header.strip_prefix("codec=")).context("no codec header")
}

/// An idempotent producer and a group member outlive a clean restart and a crash.
pub(super) fn ride_through(broker: &mut Broker, client: Client) -> Result<()> {
    const PER_STEP: usize = 100;
    broker.create_topic(PARTITIONS, &[])?;
    let sent = Vec::from_iter((0..5 * PER_STEP).map(|n| Content::new(n % KEYS, n)));
    let step = |n: usize| &sent[n * PER_STEP..][..PER_STEP];
    let mut producer = client.start_producer(broker)?;
    let mut member = client.start_member(broker, None)?;

    producer.send(step(0))?;
    member.wait_for("the first records", |seen| seen.records.len() >= PER_STEP)?;

    broker.server.stop()?;
    producer.send(step(1))?;
    broker.server.restart()?;
    member.wait_for("records after the restart", |seen| seen.records.len() >= 2 * PER_STEP)?;

    producer.send(step(2))?;
    broker.server.kill()?;
    producer.send(step(3))?;
    broker.server.restart()?;
    producer.send(step(4))?;
    producer.close()?;

    let seen =
        member.wait_for("records after the crash", |seen| seen.records.len() >= sent.len())?;
    // The broker remembered the group, so the member never had to join again.
    same(&seen.taken_away[..], [0_u32; 0])?;
    same_per_key(&member.close()?.records, &sent)
}
