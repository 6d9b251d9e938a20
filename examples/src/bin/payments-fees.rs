//! Consume, transform, produce: charges a fee for each payment exactly once, however often this
//! program or a broker is killed. It ends when it has caught up.

use std::time::Duration;

use examples::{FEES, PAYMENTS, Payment};
use moldau_client::Result;
use moldau_client::consumer::{
    Consumer, ConsumerConfig, GroupProtocol, IsolationLevel, OffsetReset, Position, Records,
};
use moldau_client::format::Json;
use moldau_client::producer::{Producer, ProducerConfig, Record};

#[tokio::main]
async fn main() -> Result<()> {
    let client = examples::connect().await?;
    let mut config = ProducerConfig::default();
    // Instances that run side by side each need their own, and keep it over restarts.
    config.transactional_id = Some("fees-1".into());
    let producer = Producer::new(&client, config)?;
    // Ends the transaction of a run that was killed, which would keep the consumer waiting.
    producer.init_transactions().await?;

    let mut config = ConsumerConfig::default();
    config.group_id = Some("fees".into());
    config.group_protocol = GroupProtocol::Consumer;
    config.isolation_level = IsolationLevel::ReadCommitted;
    config.auto_offset_reset = OffsetReset::Earliest;
    config.enable_auto_commit = false;
    let mut consumer = Consumer::new(&client, config)?;
    consumer.subscribe(&[PAYMENTS])?;

    // Partitions change hands only during a poll, so never within one of these transactions.
    while !consumer.is_at_end() {
        let payments = persist(async || consumer.poll(100).await).await?;
        if payments.is_empty() {
            continue;
        }
        match charge(&payments, &consumer, &producer).await {
            Ok(()) => println!("charged for {} payments", payments.len()),
            Err(error) if error.needs_abort() => {
                eprintln!("{error}; starting again after the last commit");
                persist(async || producer.abort_transaction().await).await?;
                for partition in consumer.assignment() {
                    consumer.seek(&partition, Position::Committed)?;
                }
            }
            Err(error) => return Err(error),
        }
    }
    consumer.close().await.and(producer.close().await)
}

/// Commits the fees and the consumer's progress as one.
async fn charge(payments: &Records, consumer: &Consumer, producer: &Producer) -> Result<()> {
    persist(async || producer.begin_transaction().await).await?;
    for record in payments.iter() {
        if let Some(Payment { account, cents }) = record.value_as(&Json)? {
            let fee = Payment { account, cents: cents / 50 };
            producer.send(Record::to(FEES).key(&fee.account).typed_value(&Json, &fee)?).await?;
        }
    }
    producer
        .send_offsets_to_transaction(&consumer.positions(), &consumer.group_metadata()?)
        .await?;
    persist(async || producer.commit_transaction().await).await
}

/// Outlasts an outage that is longer than the client's own retries.
async fn persist<T>(mut call: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    loop {
        match call().await {
            Err(error) if error.is_retriable() => eprintln!("{error}; trying again"),
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
