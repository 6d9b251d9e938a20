//! Copying a partition from one cluster to another, with its offsets.

use std::time::Duration;

use bytes::Bytes;
use moldau_wire::batch::Batch;
use moldau_wire::messages::{FetchPartition, FetchRequest, FetchTopic, ImportRecordsRequest};

use super::{Admin, check, only};
use crate::{Error, ErrorKind, Result, TopicPartition};

/// The last that names topics.
const FETCH_VERSION: i16 = 12;

/// A stretch of a log as it is stored, with aborted records and markers.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Batches {
    bytes: Bytes,
    /// The offset after the stretch.
    pub end: i64,
    /// Where the whole log started when it was read.
    pub log_start: i64,
    /// The highest that a batch has, or -1.
    pub max_producer_id: i64,
}

impl Batches {
    /// Of a log whose records before `offset` are all gone.
    pub fn none_before(offset: i64) -> Self {
        Self { bytes: Bytes::new(), end: offset, log_start: offset, max_producer_id: -1 }
    }

    /// In bytes.
    pub fn size(&self) -> usize {
        self.bytes.len()
    }
}

impl Admin {
    /// From the batch that holds `offset` on: one at least, and then up to `max_bytes`. It does not wait.
    #[doc(hidden)]
    pub async fn read_batches(
        &self,
        partition: &TopicPartition,
        offset: i64,
        max_bytes: i32,
    ) -> Result<Batches> {
        let ask = FetchPartition {
            index: partition.partition,
            fetch_offset: offset,
            max_bytes,
            ..Default::default()
        };
        let topics = vec![FetchTopic {
            name: partition.topic.to_string(),
            partitions: vec![ask],
            ..Default::default()
        }];
        let (request, doing) =
            (FetchRequest { topics, ..Default::default() }, format!("read {partition}"));
        let fetch = || async {
            let response = self
                .leader(partition)
                .await?
                .call_up_to(&request, FETCH_VERSION, Duration::ZERO)
                .await?;
            check(response.error_code, &doing, None)?;
            let fetched = only(only(response.topics)?.partitions)?;
            check(fetched.error_code, &doing, None).map(|()| fetched)
        };
        let fetched = self.retrying(fetch).await?;
        let bytes = fetched.records.unwrap_or_default().into_bytes();
        let (mut whole, mut end, mut max_producer_id) = (0, offset, -1);
        for batch in Batch::all(&bytes) {
            let header = match batch {
                Ok(batch) => batch.header,
                Err(cause) => {
                    return Err(Error::new(
                        ErrorKind::Protocol,
                        format!("cannot {doing} at offset {end}: {cause}"),
                    ));
                }
            };
            (whole, end) = (
                whole + header.size,
                header.base_offset.saturating_add(i64::from(header.last_offset_delta) + 1),
            );
            max_producer_id = header.producer_id.max(max_producer_id);
        }
        Ok(Batches {
            bytes: bytes.slice(..whole),
            end,
            log_start: fetched.log_start_offset,
            max_producer_id,
        })
    }

    /// Appends them at their own offsets, to a topic of Moldau's that has a `migration.source`. What it
    /// has already is passed over. Returns the log's end.
    #[doc(hidden)]
    pub async fn import_batches(
        &self,
        partition: &TopicPartition,
        batches: &Batches,
    ) -> Result<i64> {
        let request = ImportRecordsRequest {
            topic: partition.topic.to_string(),
            partition: partition.partition,
            timeout_ms: self.timeout_ms(),
            records: batches.bytes.clone(),
            end_offset: batches.end,
            start_offset: batches.log_start,
        };
        self.retrying(|| async {
            let response = self.leader(partition).await?.call(&request).await?;
            check(
                response.error_code,
                &format!("import into {partition}"),
                response.error_message.as_deref(),
            )?;
            Ok(response.end_offset)
        })
        .await
    }
}
