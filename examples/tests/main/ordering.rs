//! What Kafka promises about order, tested on a real node that starts in one line.

use std::collections::{BTreeMap, BTreeSet};

use moldau_client::consumer::{Consumer, ConsumerConfig, Position};
use moldau_client::format::{BigEndian, Utf8};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, Result, TopicPartition};
use moldau_testkit::TestNode;

/// Sends the numbers 0 to 9 under four keys, and returns each one's partition, key and number.
async fn round_trip(partitions: i32) -> Result<Vec<(i32, String, i32)>> {
    let node = TestNode::start_with(&[("num.partitions", &partitions.to_string())]);
    let client = Client::connect(node.bootstrap_servers()).await?;

    let producer = Producer::new(&client, ProducerConfig::default())?;
    for number in 0..10_i32 {
        let key = ["ada", "ben", "cleo", "dev"][number as usize % 4];
        producer.send(Record::to("numbers").key(key).value(&number.to_be_bytes())).await?;
    }
    producer.close().await?;

    let mut consumer = Consumer::new(&client, ConsumerConfig::default())?;
    let from_start = |index| (TopicPartition::new("numbers", index), Position::Earliest);
    consumer.assign((0..partitions).map(from_start))?;
    let mut received = Vec::new();
    while received.len() < 10 {
        for record in consumer.poll(10).await?.iter() {
            let (key, number) = (record.key_as(&Utf8)?, record.value_as(&BigEndian)?);
            received.push((record.partition(), key.unwrap(), number.unwrap()));
        }
    }
    Ok(received)
}

#[tokio::test]
async fn one_partition_keeps_the_whole_order() -> Result<()> {
    let numbers = round_trip(1).await?.into_iter().map(|(_, _, number)| number);
    assert!(numbers.eq(0..10));
    Ok(())
}

#[tokio::test]
async fn three_partitions_keep_the_order_of_each_key() -> Result<()> {
    let (mut by_key, mut used) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    for (partition, key, number) in round_trip(3).await? {
        by_key.entry(key).or_default().push(number);
        used.insert(partition);
    }
    assert!(used.len() > 1);
    assert_eq!(
        Vec::from_iter(by_key.into_values()),
        [&[0, 4, 8][..], &[1, 5, 9], &[2, 6], &[3, 7]]
    );
    Ok(())
}
