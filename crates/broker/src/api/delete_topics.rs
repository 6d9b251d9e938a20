//! DeleteTopics: the names are free by the time of the reply, and the space soon after.

use moldau_wire::messages::{DeleteTopicsRequest, DeleteTopicsResponse};

use super::{Context, Handler};
use crate::control;

impl Handler for DeleteTopicsRequest {
    async fn handle(self, cx: &mut Context) -> DeleteTopicsResponse {
        let version = cx.version;
        control::answer(&cx.node, move |image, settings| {
            moldau_controller::delete_topics(image, settings, version, &self)
        })
        .await
    }
}
