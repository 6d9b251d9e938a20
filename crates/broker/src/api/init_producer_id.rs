//! InitProducerId: a fresh id at epoch 0, for an idempotent producer.

use moldau_controller::allocate_producer_ids;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::{Context, Handler};
use crate::control;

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
    let mut ids = cx.node.producer_ids.lock().await;
    loop {
        if let Some(id) = ids.next() {
            return Ok(id);
        }
        let (block, committed) =
            control::decide(&cx.node, |image, _| allocate_producer_ids(image)).await;
        committed.map_err(|_| ErrorCode::COORDINATOR_NOT_AVAILABLE)?;
        *ids = block;
    }
}
