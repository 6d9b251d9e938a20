//! `/compatibility`

use moldau_client::admin::Operation::Describe;
use moldau_service::Json;
use serde::Serialize;
use utoipa_axum::routes;

use super::call::aside;
use super::{Call, Reply, Routes};
use crate::catalog::History;
use crate::decide::register::SchemaRequest;
use crate::decide::{Version, compatibility};
use crate::refusal;

pub(super) fn all() -> Routes {
    Routes::default().routes(routes!(with_subject)).routes(routes!(with_version))
}

#[derive(Serialize, utoipa::ToSchema)]
struct Verdict {
    is_compatible: bool,
    /// With `verbose`: each field at fault, and its rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    messages: Option<Vec<String>>,
}

/// Whether the subject would take this schema. Takes `verbose` and `normalize`.
#[utoipa::path(post, path = "/compatibility/subjects/{subject}/versions", request_body = SchemaRequest, responses((status = 200, body = Verdict)))]
async fn with_subject(call: Call, Json(request): Json<SchemaRequest>) -> Reply<Verdict> {
    judge(call, request, None).await
}

/// Whether this schema suits one version, at the subject's level. Takes `verbose` and `normalize`.
#[utoipa::path(post, path = "/compatibility/subjects/{subject}/versions/{version}", request_body = SchemaRequest, responses((status = 200, body = Verdict)))]
async fn with_version(call: Call, Json(request): Json<SchemaRequest>) -> Reply<Verdict> {
    let version = call.version()?;
    judge(call, request, Some(version)).await
}

async fn judge(call: Call, request: SchemaRequest, version: Option<Version>) -> Reply<Verdict> {
    let (catalog, subject) = call.subject(Describe).await?;
    call.check_references(&subject, &request).await?;
    let (config, is_verbose) = (call.config()(&catalog, &subject), call.options.verbose.0);
    let old = match version {
        Some(Version::Number(number)) => {
            let live = catalog.entry(&subject, number).filter(|it| !it.stored.deleted);
            Some(live.ok_or_else(|| refusal::no_version(&subject, number))?.clone())
        }
        Some(Version::Latest) => catalog.subjects.get(&subject).and_then(History::latest).cloned(),
        None => None,
    };
    let objections = aside(move || {
        let mut new = match request.compile(&catalog, &subject, config.normalizes()) {
            Err(invalid) if is_verbose => return Ok(vec![invalid.to_string()]),
            compiled => compiled?,
        };
        request.complete(&catalog, &subject, &config, &mut new);
        Ok(match old {
            Some(old) => compatibility::with_version(&catalog, &old, &config, &new),
            None => compatibility::with_subject(&catalog, &subject, &config, &new),
        })
    });
    let objections = objections.await?;
    Ok(Json(Verdict {
        is_compatible: objections.is_empty(),
        messages: is_verbose.then_some(objections),
    }))
}
