//! ApiVersions: what this broker serves.

use moldau_wire::messages::{
    ApiVersionRange, ApiVersionsRequest, ApiVersionsResponse, FinalizedFeature, ProduceRequest,
    SupportedFeature,
};
use moldau_wire::schema::Api;
use moldau_wire::{ErrorCode, Request};

use super::{Context, Handler, SERVED};

const FIRST_WITH_SOFTWARE: i16 = 3;
/// Older clients fail on a feature that is supported from level 0.
const FIRST_WITH_LEVEL_0: i16 = 4;
/// Kafka's features that clients look for, and their levels, which are fixed.
const FEATURES: [(&str, i16); 2] = [("group.version", 1), ("transaction.version", 2)];

impl Handler for ApiVersionsRequest {
    async fn handle(self, cx: &mut Context) -> ApiVersionsResponse {
        match check(&self, cx) {
            Ok(()) => ApiVersionsResponse {
                api_keys: SERVED
                    .iter()
                    .filter(|api| cx.audience.may_send(api.key))
                    .map(advertised)
                    .collect(),
                supported_features: (FEATURES.iter().filter(|_| cx.version >= FIRST_WITH_LEVEL_0))
                    .map(|&(name, max_version)| SupportedFeature {
                        name: name.into(),
                        min_version: 0,
                        max_version,
                    })
                    .collect(),
                finalized_features_epoch: 1,
                finalized_features: (FEATURES.iter())
                    .map(|&(name, level)| FinalizedFeature {
                        name: name.into(),
                        max_version_level: level,
                        min_version_level: level,
                    })
                    .collect(),
                ..Default::default()
            },
            Err(error_code) => ApiVersionsResponse { error_code, ..Default::default() },
        }
    }
}

/// The answer to a version from the future, which goes out as version 0.
pub(crate) fn unsupported_api_versions() -> ApiVersionsResponse {
    ApiVersionsResponse {
        error_code: ErrorCode::UNSUPPORTED_VERSION,
        api_keys: vec![advertised(&ApiVersionsRequest::API)],
        ..Default::default()
    }
}

fn advertised(api: &Api) -> ApiVersionRange {
    // librdkafka 2.0 stops compressing unless it sees Produce 0, which it then never sends.
    let min_version = if api.key == ProduceRequest::API.key { 0 } else { *api.versions.start() };
    ApiVersionRange { api_key: api.key, min_version, max_version: *api.versions.end() }
}

fn check(request: &ApiVersionsRequest, cx: &Context) -> Result<(), ErrorCode> {
    let software = [&request.client_software_name, &request.client_software_version];
    if cx.version >= FIRST_WITH_SOFTWARE && !software.iter().all(|text| is_software_label(text)) {
        return Err(ErrorCode::INVALID_REQUEST);
    }
    match (&request.cluster_id, request.node_id) {
        (None, -1) => Ok(()),
        (None, _) | (Some(_), -1) => Err(ErrorCode::INVALID_REQUEST),
        (Some(cluster), node) if *cluster == cx.cluster_id() && node == cx.node.id => Ok(()),
        _ => Err(ErrorCode::REBOOTSTRAP_REQUIRED),
    }
}

fn is_software_label(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(is_word)
        && text.ends_with(is_word)
        && text.chars().all(|c| is_word(c) || c == '-' || c == '.')
}
