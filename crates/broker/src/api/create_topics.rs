//! CreateTopics: the controller decides, and the topics take records by the time of the reply.

use moldau_wire::messages::{CreateTopicsRequest, CreateTopicsResponse};

use super::{Context, Handler};
use crate::control;

impl Handler for CreateTopicsRequest {
    async fn handle(self, cx: &mut Context) -> CreateTopicsResponse {
        control::answer(&cx.node, move |image, settings| {
            moldau_controller::create_topics(image, settings, &mut fastrand::Rng::new(), &self)
        })
        .await
    }
}
