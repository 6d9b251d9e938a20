//! Questions to the leaders of partitions, and trimming their logs.

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsTopic, DescribeProducersRequest,
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic, TopicPartitions,
};

use super::{Admin, by_topic, check, only};
use crate::connection::Connection;
use crate::{Error, ErrorKind, Result, TopicPartition};

/// The replica id of anything that is not a broker.
const NOT_A_REPLICA: i32 = -1;

/// A place in a log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum OffsetAt {
    /// The oldest record that is still kept.
    Earliest,
    /// Just past the last record that can be read.
    Latest,
    /// Where `read_committed` consumers stop: at the oldest open transaction, or else at the end.
    Stable,
    /// The first record at or after this time, in milliseconds since 1970.
    Time(i64),
    /// The record with the greatest timestamp.
    MaxTimestamp,
}

impl OffsetAt {
    fn timestamp(self) -> Result<i64> {
        match self {
            Self::Earliest => Ok(ListOffsetsPartition::EARLIEST),
            Self::Latest | Self::Stable => Ok(ListOffsetsPartition::LATEST),
            Self::MaxTimestamp => Ok(ListOffsetsPartition::MAX_TIMESTAMP),
            Self::Time(time @ 0..) => Ok(time),
            Self::Time(time) => {
                Err(Error::new(ErrorKind::Invalid, format!("the time {time} is before 1970")))
            }
        }
    }
}

/// What a leader remembers of an idempotent producer.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProducerState {
    /// The producer id that the cluster gave out.
    pub id: i64,
    /// Batches with a lower one are refused.
    pub epoch: i32,
    /// The sequence number of its last record in this partition.
    pub last_sequence: i32,
    /// In milliseconds since 1970.
    pub last_timestamp: i64,
    /// The offset at which its open transaction begins in this partition.
    pub transaction_start: Option<i64>,
}

impl Admin {
    /// Leaves out a partition that has no such record, as when all of its records are older.
    pub async fn list_offsets(
        &self,
        partitions: &[TopicPartition],
        at: OffsetAt,
    ) -> Result<BTreeMap<TopicPartition, i64>> {
        let timestamp = at.timestamp()?;
        self.retrying(|| async {
            let mut offsets = BTreeMap::new();
            for (leader, led) in self.by_leader(partitions).await? {
                let mut request = list_offsets_request(&led, timestamp, self.timeout_ms());
                request.isolation_level = (at == OffsetAt::Stable).into();
                for topic in self.client.broker(leader).await?.call(&request).await?.topics {
                    for found in topic.partitions {
                        let partition = TopicPartition::new(&*topic.name, found.index);
                        check(found.error_code, &format!("find an offset of {partition}"), None)?;
                        if found.offset >= 0 {
                            offsets.insert(partition, found.offset);
                        }
                    }
                }
            }
            Ok(offsets)
        })
        .await
    }

    /// Deletes the records below the offset `before`, and returns the new start of the log.
    pub async fn delete_records(&self, partition: &TopicPartition, before: i64) -> Result<i64> {
        // To a broker, -1 would mean every record.
        if before < 0 {
            return Err(Error::new(ErrorKind::Invalid, format!("the offset {before} is negative")));
        }
        let partitions =
            vec![DeleteRecordsPartition { index: partition.partition, offset: before }];
        let request = DeleteRecordsRequest {
            topics: vec![DeleteRecordsTopic { name: partition.topic.to_string(), partitions }],
            timeout_ms: self.timeout_ms(),
        };
        self.retrying(|| async {
            let response = self.leader(partition).await?.call(&request).await?;
            let trimmed = only(only(response.topics)?.partitions)?;
            check(trimmed.error_code, &format!("delete records of {partition}"), None)?;
            Ok(trimmed.low_watermark)
        })
        .await
    }

    /// The idempotent producers that have lately written to `partition`.
    pub async fn describe_producers(
        &self,
        partition: &TopicPartition,
    ) -> Result<Vec<ProducerState>> {
        let (name, partitions) = (partition.topic.to_string(), vec![partition.partition]);
        let request =
            DescribeProducersRequest { topics: vec![TopicPartitions { name, partitions }] };
        self.retrying(|| async {
            let response = self.leader(partition).await?.call(&request).await?;
            let found = only(only(response.topics)?.partitions)?;
            let doing = format!("list the producers of {partition}");
            check(found.error_code, &doing, found.error_message.as_deref())?;
            let producers = found.active_producers.into_iter().map(|producer| ProducerState {
                id: producer.producer_id,
                epoch: producer.producer_epoch,
                last_sequence: producer.last_sequence,
                last_timestamp: producer.last_timestamp,
                transaction_start: Some(producer.current_txn_start_offset).filter(|&it| it >= 0),
            });
            Ok(producers.collect())
        })
        .await
    }

    pub(super) async fn leader(&self, partition: &TopicPartition) -> Result<Connection> {
        let leaders = self.by_leader(std::slice::from_ref(partition)).await?;
        self.client.broker(only(leaders.into_keys().collect())?).await
    }

    /// Sorts partitions under the ids of their leaders, by fresh metadata.
    pub(super) async fn by_leader(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<i32, BTreeSet<TopicPartition>>> {
        let mut leaders = BTreeMap::<_, BTreeSet<_>>::new();
        let topics =
            by_topic(partitions.iter().map(|at| (at, at.clone())), |name, wanted| (name, wanted));
        let found = self.fresh_topics(&Vec::from_iter(topics.iter().map(|it| &*it.0))).await?;
        for (topic, (_, wanted)) in found.into_iter().zip(topics) {
            for at in wanted {
                let missing =
                    |code, detail| Error::broker(code, format!("find {at}"), Some(detail));
                let index = usize::try_from(at.partition).ok();
                let leader = index
                    .and_then(|index| topic.partitions.get(index))
                    .ok_or_else(|| {
                        missing(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, "it does not exist")
                    })?
                    .leader
                    .ok_or_else(|| missing(ErrorCode::LEADER_NOT_AVAILABLE, "it has no leader"))?;
                leaders.entry(leader).or_default().insert(at);
            }
        }
        Ok(leaders)
    }
}

fn list_offsets_request(
    partitions: &BTreeSet<TopicPartition>,
    timestamp: i64,
    timeout_ms: i32,
) -> ListOffsetsRequest {
    let asks = partitions.iter().map(|at| {
        (at, ListOffsetsPartition { index: at.partition, timestamp, ..Default::default() })
    });
    ListOffsetsRequest {
        replica_id: NOT_A_REPLICA,
        topics: by_topic(asks, |name, partitions| ListOffsetsTopic { name, partitions }),
        timeout_ms,
        ..Default::default()
    }
}
