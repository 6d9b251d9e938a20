//! The HTTP API. Each file serves one family of routes, through a [`Call`].

mod call;
mod compatibility;
mod schemas;
mod settings;
mod subjects;
mod views;

use axum::http::header::{ACCEPT, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::map_response;
use axum::response::Response;
use moldau_config::CompatibilityLevel;
use moldau_service::{Json, Table};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::call::{Call, Context};
use crate::catalog::Catalog;

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";

#[derive(Clone)]
pub(crate) struct Registry {
    pub(crate) table: Table<Catalog>,
    pub(crate) default_level: CompatibilityLevel,
}

type Routes = OpenApiRouter<Registry>;
type Reply<T> = Result<Json<T>, moldau_service::ApiError>;

pub(crate) fn all(registry: Registry) -> OpenApiRouter {
    let families = [subjects::all(), schemas::all(), compatibility::all(), settings::all()];
    let routes = families.into_iter().fold(Routes::default().routes(routes!(root)), Routes::merge);
    routes.layer(map_response(set_media_type)).with_state(registry)
}

/// An empty object, to show that the registry is there.
#[utoipa::path(get, path = "/")]
async fn root() -> Json<serde_json::Value> {
    Json(serde_json::json!({}))
}

async fn set_media_type(request: HeaderMap, mut response: Response) -> Response {
    let accepted = request.get(ACCEPT).and_then(|it| it.to_str().ok()).unwrap_or_default();
    let offered = [MEDIA_TYPE, "application/vnd.schemaregistry+json", "application/json"];
    let chosen = offered.into_iter().find(|it| accepted.contains(it)).unwrap_or(MEDIA_TYPE);
    if response.headers().get(CONTENT_TYPE).is_some_and(|it| it == "application/json") {
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(chosen));
    }
    response
}

/// A client can be kept to one context by a base URL that ends in `/contexts/.name`.
pub(crate) fn take_context(request: &mut Parts) {
    let whole = request.uri.path_and_query().map_or("", |it| it.as_str());
    let Some((name, rest)) = whole.strip_prefix("/contexts/").and_then(|it| it.split_once('/'))
    else {
        return;
    };
    let name = name.trim_matches(':').trim_start_matches('.');
    if name.contains(':') {
        return;
    }
    let context = Context(format!(".{name}"));
    if let Ok(uri) = format!("/{rest}").parse() {
        request.extensions.insert(context);
        request.uri = uri;
    }
}
