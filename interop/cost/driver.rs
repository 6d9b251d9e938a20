//! What Moldau's client spends on records. The contract is in ../README.md.
//!
//! It has tokio's default runtime and the system's allocator, as most applications do.

use anyhow::{Context, Result, bail, ensure};
use moldau_client::consumer::{Consumer, ConsumerConfig, Position};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, TopicPartition};
use rustix::time::{ClockId, clock_gettime};

struct Work {
    topic: String,
    size: usize,
    records: usize,
    laps: usize,
}

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let [command, bootstrap, topic, size, records, laps, settings @ ..] = &args[..] else {
        bail!("too few arguments: see interop/README.md");
    };
    let (size, records, laps) = (size.parse()?, records.parse()?, laps.parse()?);
    let work = Work { topic: topic.clone(), size, records, laps };
    let settings = settings.iter().map(|setting| setting.split_once('='));
    let settings: Vec<_> = settings.collect::<Option<_>>().context("expected KEY=VALUE")?;
    let client = Client::connect(bootstrap).await?;
    match command.as_str() {
        "produce" => produce(&client, &work, &settings).await,
        "consume" => consume(&client, &work, &settings).await,
        other => bail!("unknown command {other}"),
    }
}

async fn produce(client: &Client, work: &Work, settings: &[(&str, &str)]) -> Result<()> {
    let mut config = ProducerConfig::default();
    settings.iter().try_for_each(|(key, value)| config.set(key, value))?;
    let producer = Producer::new(client, config)?;
    let value = vec![b'x'; work.size];
    for _ in 0..work.laps {
        for _ in 0..work.records {
            drop(producer.send(Record::to(&work.topic).value(&value)).await?);
        }
        producer.flush().await?;
        print_cpu_seconds();
    }
    Ok(producer.close().await?)
}

async fn consume(client: &Client, work: &Work, settings: &[(&str, &str)]) -> Result<()> {
    let mut config = ConsumerConfig::default();
    settings.iter().try_for_each(|(key, value)| config.set(key, value))?;
    let mut consumer = Consumer::new(client, config)?;
    consumer.assign([(TopicPartition::new(work.topic.as_str(), 0), Position::Earliest)])?;
    let mut read = 0;
    while read < work.records * work.laps {
        for record in consumer.poll(500).await?.iter() {
            let size = record.value().map(<[u8]>::len);
            ensure!(record.offset() == read as i64 && size == Some(work.size), "bad record {read}");
            read += 1;
            if read % work.records == 0 {
                print_cpu_seconds();
            }
        }
    }
    Ok(consumer.close().await?)
}

fn print_cpu_seconds() {
    let spent = clock_gettime(ClockId::ProcessCPUTime);
    println!("{}.{:09}", spent.tv_sec, spent.tv_nsec);
}
