//! AlterConfigs, with its incremental form. A change is in force by the time of the reply.

use moldau_wire::messages::{
    AlterConfigsRequest, AlterConfigsResponse, IncrementalAlterConfigsRequest,
};

use super::{Context, Handler};
use crate::control;

impl Handler for AlterConfigsRequest {
    async fn handle(self, cx: &mut Context) -> AlterConfigsResponse {
        control::answer(&cx.node, move |image, _| moldau_controller::alter_configs(image, &self))
            .await
    }
}

impl Handler for IncrementalAlterConfigsRequest {
    async fn handle(self, cx: &mut Context) -> AlterConfigsResponse {
        control::answer(&cx.node, move |image, _| {
            moldau_controller::incremental_alter_configs(image, &self)
        })
        .await
    }
}
