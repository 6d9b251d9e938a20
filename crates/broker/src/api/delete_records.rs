//! DeleteRecords: advances the start of logs, durably. Partitions fail independently.

use moldau_metadata::is_internal;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DeleteRecordsPartition, DeleteRecordsRequest, DeleteRecordsResponse, TrimmedPartition,
    TrimmedTopic,
};

use super::{Context, Handler};
use crate::clock::now_ms;

impl Handler for DeleteRecordsRequest {
    async fn handle(self, cx: &mut Context) -> DeleteRecordsResponse {
        let mut response = DeleteRecordsResponse::default();
        for topic in self.topics {
            let mut partitions = Vec::new();
            for ask in &topic.partitions {
                let trimmed = trim(cx, &topic.name, ask).await;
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

async fn trim(cx: &Context, topic: &str, ask: &DeleteRecordsPartition) -> Result<i64, ErrorCode> {
    let partition = cx.node.view.load().partition(topic, ask.index)?.clone();
    if is_internal(topic) {
        return Err(ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
    partition.settled(cx.waiter).await?;
    let start = partition.change(now_ms(), |replica| replica.delete_records(ask.offset))??;
    cx.node.pools.syncs.run(move || partition.checkpoint()).await?;
    Ok(start)
}
