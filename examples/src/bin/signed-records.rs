//! Writes a signed record and a forged one, and reads both through the verifying interceptor.

use std::sync::Arc;

use examples::signing::Signing;
use moldau_client::consumer::{Consumer, ConsumerConfig, Position};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Result, TopicPartition};

#[tokio::main]
async fn main() -> Result<()> {
    let client = examples::connect().await?;
    let signing = Arc::new(Signing::new(b"a secret that both sides know"));
    let record = |value| Record::to("signed").partition(0).value(value);

    let mut config = ProducerConfig::default();
    config.interceptors.push(signing.clone());
    let honest = Producer::new(&client, config)?;
    let first = honest.send(record("genuine")).await?.await?;
    let forger = Producer::new(&client, ProducerConfig::default())?;
    forger.send(record("forged")).await?.await?;

    let mut config = ConsumerConfig::default();
    config.interceptors.push(signing);
    let mut consumer = Consumer::new(&client, config)?;
    consumer.assign([(TopicPartition::new("signed", 0), Position::Offset(first.offset))])?;
    for _ in 0..2 {
        match consumer.poll(1).await {
            Ok(records) => {
                records.iter().for_each(|each| println!("offset {} is genuine", each.offset()))
            }
            Err(refusal) => println!("refused: {refusal}"),
        }
    }
    consumer.close().await
}
