//! EndTxn: answered once the decision is committed. The markers follow.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_transactions::Producer;
use moldau_wire::messages::{EndTxnRequest, EndTxnResponse};

use super::init_producer_id::ask_with_new_ids;
use super::{Context, Handler};
use crate::coordinator::transactions::MARKER_PATIENCE;

const FIRST_TO_KNOW_FENCED: i16 = 2;

impl Handler for EndTxnRequest {
    async fn handle(self, cx: &mut Context) -> EndTxnResponse {
        let id = &self.transactional_id;
        let ended = async {
            cx.require(Operation::Write, ResourceType::TransactionalId, id)?;
            ask_with_new_ids(cx, id, MARKER_PATIENCE, |shard, new_id, now| {
                shard.end_transaction(&self, cx.version, new_id, now)
            })
            .await
        };
        match ended.await {
            Ok(Producer { id: producer_id, epoch: producer_epoch }) => {
                EndTxnResponse { producer_id, producer_epoch, ..Default::default() }
            }
            Err(code) => EndTxnResponse {
                error_code: cx.fenced_since(FIRST_TO_KNOW_FENCED, code),
                ..Default::default()
            },
        }
    }
}
