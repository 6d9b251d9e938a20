//! InitProducerId: a fresh id at epoch 0 for an idempotent producer, or the next epoch of a
//! transactional id.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use moldau_auth::acl::{Operation, ResourceType};
use moldau_transactions::{Producer, Shard};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AllocateProducerIdsRequest, InitProducerIdRequest, InitProducerIdResponse,
};

use super::{Context, Handler};
use crate::control::ask;
use crate::coordinator::transactions;
use crate::node::Node;

const FIRST_TO_KNOW_FENCED: i16 = 4;
const PATIENCE: Duration = Duration::from_secs(5);

impl Handler for InitProducerIdRequest {
    async fn handle(self, cx: &mut Context) -> InitProducerIdResponse {
        let is_half_given = (self.producer_id == -1) != (self.producer_epoch == -1);
        let admitted = admit(cx, self.transactional_id.as_deref());
        let producer = match &self.transactional_id {
            _ if let Err(code) = admitted => Err(code),
            _ if is_half_given => Err(ErrorCode::INVALID_REQUEST),
            None => next_id(cx).await.map(|id| Producer { id, epoch: 0 }),
            Some(id) if id.is_empty() => Err(ErrorCode::INVALID_REQUEST),
            Some(id) => {
                ask_with_new_ids(cx, id, Duration::ZERO, |shard, new_id, now| {
                    shard.init_producer(&self, new_id, now)
                })
                .await
            }
        };
        match producer {
            Ok(Producer { id: producer_id, epoch: producer_epoch }) => {
                InitProducerIdResponse { producer_id, producer_epoch, ..Default::default() }
            }
            Err(code) => {
                let error_code = cx.fenced_since(FIRST_TO_KNOW_FENCED, code);
                InitProducerIdResponse { error_code, producer_epoch: -1, ..Default::default() }
            }
        }
    }
}

/// Clients are idempotent by default, so whoever may write anywhere may have an id.
fn admit(cx: &Context, transactional_id: Option<&str>) -> Result<(), ErrorCode> {
    let writes_somewhere = || {
        cx.node.passes(|policy, acls| {
            policy.allows_on_some(acls, &cx.caller, Operation::Write, ResourceType::Topic)
        })
    };
    match transactional_id {
        Some(id) => cx.require(Operation::Write, ResourceType::TransactionalId, id),
        None if writes_somewhere() => Ok(()),
        None => cx.require_on_cluster(Operation::IdempotentWrite),
    }
}

/// Asks the transaction coordinator, and once more with a fresh id if it turns out to need one.
pub(super) async fn ask_with_new_ids(
    cx: &Context,
    transactional_id: &str,
    patience: Duration,
    operation: impl Fn(&mut Shard, &dyn Fn() -> Option<i64>, i64) -> Result<Producer, ErrorCode>,
) -> Result<Producer, ErrorCode> {
    let ask = |new_id: Option<i64>| {
        let operation = &operation;
        transactions::ask(&cx.node, cx.waiter, transactional_id, patience, move |shard, now| {
            operation(shard, &|| new_id, now)
        })
    };
    match ask(None).await {
        Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS) => ask(Some(next_id(cx).await?)).await,
        outcome => outcome,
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
    let floor = node.view.load().settings.broker().producer_id_floor;
    if (ids.is_empty() || ids.start < floor)
        && let Ok(block) = ask(node, &AllocateProducerIdsRequest {}, PATIENCE).await
    {
        *ids = block.start..block.end;
    }
}
