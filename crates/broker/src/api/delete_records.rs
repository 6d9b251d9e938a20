//! DeleteRecords: advances the start of logs on every replica in sync. The leader syncs that before
//! it replies, and followers with their next checkpoint. Partitions fail independently.

use std::time::Duration;

use moldau_auth::acl::Operation;
use moldau_metadata::is_internal;
use moldau_replica::Replica;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsResponse, TrimmedPartition,
    TrimmedTopic,
};

use tokio::time::{Instant, sleep};

use super::{Context, Handler};
use crate::clock::{millis, now_ms};

/// Followers take about a round trip, which is too short and too rare to be worth a list of waiters.
const LOOK_AGAIN: Duration = Duration::from_millis(2);
const MAX_WAIT_MS: i32 = 60_000;

impl Handler for DeleteRecordsRequest {
    async fn handle(self, cx: &mut Context) -> DeleteRecordsResponse {
        let mut response = DeleteRecordsResponse::default();
        let deadline = Instant::now() + millis(self.timeout_ms.min(MAX_WAIT_MS));
        for topic in self.topics {
            let mut partitions = Vec::new();
            let admitted = cx.require_on_topic(Operation::Delete, &topic.name);
            for ask in &topic.partitions {
                let trimmed = match admitted {
                    Ok(()) => trim(cx, &topic.name, ask, deadline).await,
                    Err(code) => Err(code),
                };
                partitions.push(TrimmedPartition {
                    index: ask.index,
                    low_watermark: trimmed.unwrap_or(-1),
                    error_code: trimmed.err().unwrap_or_default(),
                });
            }
            response.topics.push(TrimmedTopic { name: topic.name, partitions });
        }
        response
    }
}

async fn trim(
    cx: &Context,
    topic: &str,
    ask: &DeleteRecordsPartition,
    deadline: Instant,
) -> Result<i64, ErrorCode> {
    let partition = cx.node.view.load().partition(topic, ask.index)?.clone();
    if is_internal(topic) {
        return Err(ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
    partition.settled(cx.waiter).await?;
    let start = partition.change(now_ms(), |replica| replica.delete_records(ask.offset))??;
    cx.audit(&format!("deleted the records of {topic}-{} before offset {start}", ask.index));
    let trimmed = partition.clone();
    cx.node.pools.syncs.run(move || trimmed.checkpoint()).await?;
    while partition.read(-1, Replica::low_watermark)? < start {
        if Instant::now() >= deadline {
            return Err(ErrorCode::REQUEST_TIMED_OUT);
        }
        sleep(LOOK_AGAIN).await;
    }
    Ok(start)
}
