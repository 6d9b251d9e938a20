//! How far the sources have come: the offset topic, in Kafka's format.
//!
//! A key is `["CONNECTOR",PARTITION]` and a value is the offset, both in JSON. Only a task's start and
//! the REST API read it, so no worker keeps it in memory.

use std::collections::BTreeMap;

use moldau_client::admin::{Admin, NewTopic, OffsetAt};
use moldau_client::consumer::{Consumer, ConsumerConfig, IsolationLevel, Position};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, ErrorCode};
use serde_json::{Value as Json, json};

use crate::Result;
use crate::site::Site;
use crate::task::create_topic;

/// Compaction leaves the newest segment alone, and every starting task reads it.
const SEGMENT_BYTES: usize = 8 << 20;

/// The same text, in whichever order the members are.
pub(crate) fn canonical(partition: &Json) -> String {
    let mut sorted = partition.clone();
    sorted.sort_all_objects();
    sorted.to_string()
}

/// Each partition and its offset, by the partition's canonical text. It waits for open transactions,
/// since a committed one may lie behind them.
pub(crate) async fn read(
    site: &Site,
    client: &Client,
    connector: &str,
) -> Result<BTreeMap<String, (Json, Json)>> {
    let admin = Admin::new(client);
    let partitions = match admin.describe_topic(&site.config.offset_topic).await {
        Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
            return Ok(BTreeMap::new());
        }
        topic => topic?.topic_partitions(),
    };
    let ends = admin.list_offsets(&partitions, OffsetAt::Latest).await?;
    let mut config = ConsumerConfig::default();
    config.isolation_level = IsolationLevel::ReadCommitted;
    let mut consumer = Consumer::new(client, config)?;
    consumer.assign(partitions.into_iter().map(|it| (it, Position::Earliest)))?;
    let mut found = BTreeMap::<String, (i32, i64, Json, Json)>::new();
    while ends.iter().any(|(at, &end)| end > 0 && consumer.position(at).is_none_or(|it| it < end)) {
        // A position also moves past markers, of which a poll says nothing.
        let Ok(records) =
            tokio::time::timeout(std::time::Duration::from_millis(100), consumer.poll(1000)).await
        else {
            continue;
        };
        for record in records?.iter() {
            let key = serde_json::from_slice::<(String, Json)>(record.key().unwrap_or_default());
            let Some((_, partition)) = key.ok().filter(|it| it.0 == connector) else { continue };
            let offset =
                record.value().and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default();
            // Kafka's worker may have spelt the key otherwise, and so put it into another partition.
            let text = canonical(&partition);
            if found
                .get(&text)
                .is_none_or(|it| it.0 == record.partition() || it.1 <= record.timestamp())
            {
                found.insert(text, (record.partition(), record.timestamp(), partition, offset));
            }
        }
    }
    Ok(found
        .into_iter()
        .filter(|it| !it.1.3.is_null())
        .map(|(text, it)| (text, (it.2, it.3)))
        .collect())
}

pub(crate) async fn prepare_topic(site: &Site, client: &Client) -> Result<()> {
    let topic =
        NewTopic::new(&site.config.offset_topic).partitions(1).config("cleanup.policy", "compact");
    create_topic(
        client,
        &site.config.offset_topic,
        topic.config("segment.bytes", SEGMENT_BYTES.to_string()),
        None,
    )
    .await
}

/// `offsets` go by their partitions' canonical texts. Null forgets one.
pub(crate) async fn send(
    site: &Site,
    producer: &Producer,
    connector: &str,
    offsets: &BTreeMap<String, Json>,
) -> Result<()> {
    for (partition, offset) in offsets {
        let key = format!("[{},{partition}]", json!(connector));
        let mut record = Record::to(&site.config.offset_topic).key(&key);
        record.value = (!offset.is_null()).then(|| offset.to_string().into_bytes().into());
        producer.send(record).await?;
    }
    Ok(())
}

/// The work is shared out anew when the number of tasks changes, so that is part of the id.
pub(crate) fn transactional_id(site: &Site, connector: &str, index: usize, count: usize) -> String {
    format!("{}-{connector}-{index}-of-{count}", site.config.group_id)
}

/// Ends the transactions of the tasks that a connector has had, when it had one of these `counts`.
pub(crate) async fn fence(
    site: &Site,
    client: &Client,
    connector: &str,
    counts: impl Iterator<Item = usize>,
) -> Result<()> {
    for (index, count) in
        Vec::from_iter(counts.flat_map(|count| (0..count).map(move |index| (index, count))))
    {
        let mut config = ProducerConfig::default();
        config.transactional_id = Some(transactional_id(site, connector, index, count));
        Producer::new(client, config)?.init_transactions().await?;
    }
    Ok(())
}
