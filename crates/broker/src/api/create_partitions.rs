//! CreatePartitions: grows topics.

use moldau_wire::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use super::{Context, Handler};
use crate::control;

impl Handler for CreatePartitionsRequest {
    async fn handle(self, cx: &mut Context) -> CreatePartitionsResponse {
        control::answer(&cx.node, move |image, _| {
            moldau_controller::create_partitions(image, &self)
        })
        .await
    }
}
