//! Writes ten payments as JSON, keyed by account so that each account's stay in order.

use examples::{PAYMENTS, Payment};
use moldau_client::Result;
use moldau_client::format::Json;
use moldau_client::producer::{Producer, ProducerConfig, Record};

#[tokio::main]
async fn main() -> Result<()> {
    let producer = Producer::new(&examples::connect().await?, ProducerConfig::default())?;
    let mut deliveries = Vec::new();
    for number in 1..=10 {
        let payment = Payment { account: format!("account-{}", number % 3), cents: number * 250 };
        let record = Record::to(PAYMENTS).key(&payment.account).typed_value(&Json, &payment)?;
        // This waits only for room, so the payments share a batch.
        deliveries.push(producer.send(record).await?);
    }
    for delivery in deliveries {
        let ack = delivery.await?;
        println!("stored in partition {} at offset {}", ack.partition, ack.offset);
    }
    producer.close().await
}
