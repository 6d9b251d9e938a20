//! What the admin port answers.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Extension;
use axum::extract::{ConnectInfo, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use moldau_auth::Principal;
use moldau_auth::acl::{Caller, Operation};
use moldau_service::{Answers, ApiError, Json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::access::{NodeAccess, Person};

pub(super) const PROMETHEUS_TEXT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// The level of the process's log, which only the program that owns the logger can change.
pub trait LogLevel: Send + Sync {
    fn get(&self) -> String;

    /// The error says what was expected.
    fn set(&self, level: &str) -> Result<(), String>;
}

#[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Level {
    /// A level, or a list such as `warn,moldau_broker=debug`.
    pub(super) level: String,
}

type Logger = (NodeAccess, Arc<dyn LogLevel>);

pub(super) fn probes(node: &NodeAccess) -> OpenApiRouter {
    OpenApiRouter::default().routes(routes!(health)).routes(routes!(ready)).with_state(node.clone())
}

pub(super) fn guarded(
    node: &NodeAccess,
    answers: Vec<Answers>,
    log_level: Option<Arc<dyn LogLevel>>,
) -> OpenApiRouter {
    let metrics =
        OpenApiRouter::default().routes(routes!(metrics)).with_state((node.clone(), answers));
    let Some(log_level) = log_level else { return metrics };
    let level = OpenApiRouter::default().routes(routes!(get_level, set_level));
    metrics.merge(level.with_state((node.clone(), log_level)))
}

/// Whether the process is alive.
#[utoipa::path(get, path = "/healthz", responses((status = 200, body = str)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Whether the node serves requests, and its replicas have caught up since its start.
#[utoipa::path(get, path = "/readyz", responses(
    (status = 200, body = str),
    (status = 503, body = ApiError, description = "It is joining, catching up or stopping"),
))]
async fn ready(State(node): State<NodeAccess>) -> Result<&'static str, ApiError> {
    let message = match node.with(|it| it.is_ready().then(|| it.replicas_behind()))? {
        Some(0) => return Ok("ok\n"),
        Some(behind) => format!(
            "replicas that are still catching up: {behind}; if this lasts, run `moldau cluster health`"
        ),
        None => "the node has not joined its cluster; if this lasts, run `moldau doctor`".into(),
    };
    Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message))
}

/// The node's metrics, for Prometheus.
#[utoipa::path(get, path = "/metrics", responses(
    (status = 200, body = str),
    (status = 403, body = ApiError, description = "The caller lacks Describe on the cluster"),
))]
async fn metrics(
    State((node, answers)): State<(NodeAccess, Vec<Answers>)>,
    Extension(person): Extension<Person>,
) -> Result<impl IntoResponse, ApiError> {
    node.demand(&person, "GET /metrics", Operation::Describe)?;
    Ok(([(CONTENT_TYPE, PROMETHEUS_TEXT)], Answers::page(&answers) + &node.metrics().await?))
}

/// What the node logs.
#[utoipa::path(get, path = "/log-level", responses(
    (status = 200, body = Level),
    (status = 403, body = ApiError, description = "The caller lacks DescribeConfigs on the cluster"),
))]
async fn get_level(
    State((node, log_level)): State<Logger>,
    Extension(person): Extension<Person>,
) -> Result<Json<Level>, ApiError> {
    node.demand(&person, "GET /log-level", Operation::DescribeConfigs)?;
    Ok(Json(Level { level: log_level.get() }))
}

/// Changes what the node logs, until it restarts.
#[utoipa::path(put, path = "/log-level", request_body = Level, responses(
    (status = 200, body = Level),
    (status = 400, body = ApiError, description = "There is no such level"),
    (status = 403, body = ApiError, description = "The caller lacks AlterConfigs on the cluster"),
))]
async fn set_level(
    State((node, log_level)): State<Logger>,
    Extension(person): Extension<Person>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    Json(Level { level }): Json<Level>,
) -> Result<Json<Level>, ApiError> {
    const REQUEST: &str = "PUT /log-level";
    node.demand(&person, REQUEST, Operation::AlterConfigs)?;
    let caller = person.unwrap_or(Caller { principal: Principal::anonymous(), host: peer.ip() });
    let changed = node.with(|node| {
        log_level.set(&level)?;
        let level = log_level.get();
        node.audit_change(&caller, REQUEST, &format!("set the log level to {level}"));
        Ok(Json(Level { level }))
    })?;
    changed.map_err(|problem: String| ApiError::new(StatusCode::BAD_REQUEST, problem))
}
