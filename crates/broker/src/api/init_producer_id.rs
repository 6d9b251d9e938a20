//! InitProducerId: a fresh id at epoch 0, for an idempotent producer.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AllocateProducerIdsRequest, InitProducerIdRequest, InitProducerIdResponse,
};

use super::{Context, Handler};
use crate::control::ask;
use crate::node::Node;

const PATIENCE: Duration = Duration::from_secs(5);

impl Handler for InitProducerIdRequest {
    async fn handle(self, cx: &mut Context) -> InitProducerIdResponse {
        let is_half_given = (self.producer_id == -1) != (self.producer_epoch == -1);
        let id = match self.transactional_id {
            None if !is_half_given => next_id(cx).await,
            _ => Err(ErrorCode::INVALID_REQUEST),
        };
        match id {
            Ok(producer_id) => InitProducerIdResponse { producer_id, ..Default::default() },
            Err(error_code) => {
                InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() }
            }
        }
    }
}

async fn next_id(cx: &Context) -> Result<i64, ErrorCode> {
    let next = async {
        let mut ids = cx.node.producer_ids.lock().await;
        refill(&cx.node, &mut ids).await;
        ids.next()
    };
    let id = tokio::time::timeout(PATIENCE, next).await.ok().flatten();
    id.ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
}

/// Takes a block of ids ahead of need, so that new producers can start while the quorum is down.
pub(crate) async fn stock_producer_ids(node: &Arc<Node>) {
    refill(node, &mut *node.producer_ids.lock().await).await;
}

async fn refill(node: &Arc<Node>, ids: &mut Range<i64>) {
    if ids.is_empty()
        && let Ok(block) = ask(node, &AllocateProducerIdsRequest {}, PATIENCE).await
    {
        *ids = block.start..block.end;
    }
}
