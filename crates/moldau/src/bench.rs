//! `moldau bench`: writes records to a topic of its own, reads them back, and reports the speed.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use moldau_client::admin::{Admin, NewTopic};
use moldau_client::consumer::{Consumer, ConsumerConfig, Position};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, TopicPartition};
use serde_json::json;
use tokio::task::JoinSet;

use crate::connect::Connect;

/// Timing every record would cost more than sending it.
const LATENCY_SAMPLES: u64 = 10_000;
/// Values are cut from this much noise, so that a codec finds little to repeat.
const NOISE_BYTES: usize = 4 << 20;
const RECORDS_PER_POLL: usize = 10_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many records to write and read
    #[arg(short = 'n', long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    records: u64,
    /// The size of each value, which is random bytes
    #[arg(short, long, value_name = "BYTES", default_value_t = 100, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    size: u32,
    /// The partitions of the topic, which is created for the run and deleted after it
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(i32).range(1..))]
    partitions: i32,
    /// Print JSON, on one line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

struct Results {
    producing: Duration,
    /// From `send` to acknowledgement. Sorted, and never empty.
    latencies: Vec<Duration>,
    consuming: Duration,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let (mut producer, mut consumer) = (ProducerConfig::default(), ConsumerConfig::default());
    let set = |key: &str, value: &str| {
        if ProducerConfig::KEYS.contains(&key) {
            producer.set(key, value)
        } else {
            consumer.set(key, value)
        }
    };
    let keys = [ProducerConfig::KEYS, ConsumerConfig::KEYS].concat();
    let client = args.connect.client_with(&keys, set).await?;

    let interrupted = crate::interrupt::catch()?;
    let admin = Admin::new(&client);
    let topic = format!("moldau-bench-{:08x}", fastrand::u32(..));
    admin.create_topic(NewTopic::new(&topic).partitions(args.partitions)).await?;
    let measure = async {
        let (producing, latencies) = produce(&args, &client, producer, &topic).await?;
        let consuming = consume(&args, &client, consumer, &topic).await?;
        report(&args, &Results { producing, latencies, consuming })
    };
    let outcome = tokio::select! {
        outcome = measure => outcome,
        _ = interrupted => Err(anyhow!("interrupted")),
    };
    let deleted = admin.delete_topic(&topic).await;
    outcome?;
    deleted.with_context(|| format!("the topic `{topic}` is left behind"))
}

async fn produce(
    args: &Args,
    client: &Client,
    config: ProducerConfig,
    topic: &str,
) -> anyhow::Result<(Duration, Vec<Duration>)> {
    let producer = Producer::new(client, config)?;
    let size = args.size as usize;
    let mut noise = vec![0; NOISE_BYTES + size];
    fastrand::fill(&mut noise);
    let stride = args.records.div_ceil(LATENCY_SAMPLES);
    let mut samples = JoinSet::new();

    let (start, mut at) = (Instant::now(), 0);
    for index in 0..args.records {
        let sampled_at = (index % stride == 0).then(Instant::now);
        let delivery = producer.send(Record::to(topic).value(&noise[at..at + size])).await?;
        if let Some(sent) = sampled_at {
            samples.spawn(async move { delivery.await.map(|_| sent.elapsed()) });
        }
        at = (at + size) % NOISE_BYTES;
    }
    producer.flush().await?;
    let elapsed = start.elapsed();
    producer.close().await?;
    let mut latencies = samples.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?;
    latencies.sort();
    Ok((elapsed, latencies))
}

async fn consume(
    args: &Args,
    client: &Client,
    config: ConsumerConfig,
    topic: &str,
) -> anyhow::Result<Duration> {
    let mut consumer = Consumer::new(client, config)?;
    let partitions = (0..args.partitions).map(|index| TopicPartition::new(topic, index));
    let (start, mut read) = (Instant::now(), 0);
    consumer.assign(partitions.map(|partition| (partition, Position::Earliest)))?;
    while read < args.records {
        // With acks=0 the last records may still be on their way when we first reach the end.
        let poll =
            tokio::time::timeout(client.config().api_timeout, consumer.poll(RECORDS_PER_POLL));
        let Ok(records) = poll.await else { break };
        read += records?.iter().count() as u64;
    }
    let elapsed = start.elapsed();
    consumer.close().await?;
    ensure!(read == args.records, "wrote {} records but read {read}", args.records);
    Ok(elapsed)
}

fn report(args: &Args, results: &Results) -> anyhow::Result<()> {
    let rates = |elapsed: Duration| {
        let records = args.records as f64 / elapsed.as_secs_f64();
        (records, records * f64::from(args.size) / 1e6)
    };
    let (produced, consumed) = (rates(results.producing), rates(results.consuming));
    let [p50, p99, max] = [50, 99, 100].map(|percent| {
        let rank = (results.latencies.len() * percent).div_ceil(100);
        results.latencies[rank - 1].as_secs_f64() * 1e3
    });
    let mut out = io::stdout().lock();
    if args.json {
        let rate = |(records, megabytes): (f64, f64)| json!({ "records_per_second": records, "megabytes_per_second": megabytes });
        let object = json!({
            "records": args.records,
            "size": args.size,
            "produce": rate(produced),
            "consume": rate(consumed),
            "latency_ms": { "p50": p50, "p99": p99, "max": max },
        });
        return Ok(writeln!(out, "{object}")?);
    }
    writeln!(out, "{} records of {} bytes", args.records, args.size)?;
    for (name, (records, megabytes)) in [("produce", produced), ("consume", consumed)] {
        writeln!(out, "{name}  {records:.0} records/s, {megabytes:.1} MB/s")?;
    }
    let latency = format!("p50 {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms");
    Ok(writeln!(out, "latency  {latency} (send to acknowledgement at full load, sampled)")?)
}
