//! Prints the payments that its group has not seen yet, and commits after each poll.

use examples::{PAYMENTS, Payment};
use moldau_client::Result;
use moldau_client::consumer::{Consumer, ConsumerConfig, OffsetReset};
use moldau_client::format::Json;

#[tokio::main]
async fn main() -> Result<()> {
    let mut config = ConsumerConfig::default();
    config.group_id = Some("ledger".into());
    config.auto_offset_reset = OffsetReset::Earliest;
    config.enable_auto_commit = false;
    let mut consumer = Consumer::new(&examples::connect().await?, config)?;
    consumer.subscribe(&[PAYMENTS])?;
    while !consumer.is_at_end() {
        for record in consumer.poll(500).await?.iter() {
            if let Some(Payment { account, cents }) = record.value_as(&Json)? {
                println!("{account} pays {cents} cents");
            }
        }
        consumer.commit().await?;
    }
    consumer.close().await
}
