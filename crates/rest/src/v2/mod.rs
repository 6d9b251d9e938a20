//! Version 2: metadata, producing, and consumers that live in the proxy.

mod consumers;
mod format;
mod instance;
mod metadata;
mod positions;
mod produce;
mod records;

use axum::http::HeaderValue;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::map_response;
use axum::response::Response;

pub(crate) use self::instance::Instances;
use crate::Routes;
use crate::refusal::{Refusal, UNKNOWN_TOPIC};

pub(crate) fn all() -> Routes {
    let families = [produce::all(), consumers::all(), positions::all(), records::all()];
    families.into_iter().fold(metadata::all(), Routes::merge).layer(map_response(set_media_type))
}

async fn set_media_type(mut response: Response) -> Response {
    if response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/json") {
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/vnd.kafka.v2+json"));
    }
    response
}

/// Here a missing topic has a code of its own.
fn of_topic(refusal: Refusal) -> Refusal {
    refusal.recode(UNKNOWN_TOPIC, 40401)
}
