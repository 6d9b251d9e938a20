//! ImportRecords, by which `moldau migrate` fills a topic. It can forge any producer's batches and
//! markers, so it is for those who may alter the cluster.

use moldau_auth::acl::Operation;
use moldau_metadata::is_internal;
use moldau_replica::Rejection;
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Batch, BatchError};
use moldau_wire::messages::{ImportRecordsRequest, ImportRecordsResponse};

use super::{Context, Handler};
use crate::clock::{millis, now_ms};

const MAX_WAIT_MS: i32 = 60_000;

impl Handler for ImportRecordsRequest {
    async fn handle(self, cx: &mut Context) -> ImportRecordsResponse {
        match import(cx, &self).await {
            Ok(end_offset) => ImportRecordsResponse { end_offset, ..Default::default() },
            Err(Rejection { code, message, .. }) => {
                ImportRecordsResponse { error_code: code, error_message: message, end_offset: -1 }
            }
        }
    }
}

async fn import(cx: &Context, request: &ImportRecordsRequest) -> Result<i64, Rejection> {
    cx.require_on_cluster(Operation::Alter)?;
    let partition = cx.node.view.load().partition(&request.topic, request.partition)?.clone();
    if is_internal(&request.topic) {
        return Err(ErrorCode::INVALID_TOPIC_EXCEPTION.into());
    }
    let batches = whole_batches(&request.records)?;
    let end = partition
        .change(now_ms(), |replica| replica.import(&batches, request.end_offset, now_ms()))??;
    let committed = tokio::time::timeout(
        millis(request.timeout_ms.min(MAX_WAIT_MS)),
        partition.committed(end, cx.waiter),
    );
    committed.await.map_err(|_| ErrorCode::REQUEST_TIMED_OUT)??;
    if partition.change(now_ms(), |replica| replica.import_start(request.start_offset))?? {
        cx.node.pools.syncs.run(move || partition.checkpoint()).await?;
    }
    Ok(end.offset)
}

fn whole_batches(mut records: &[u8]) -> Result<Vec<Batch<'_>>, BatchError> {
    let mut batches = Vec::new();
    while !records.is_empty() {
        let batch = Batch::parse(records)?;
        batch.verify_checksum()?;
        records = &records[batch.header.size..];
        batches.push(batch);
    }
    Ok(batches)
}
