//! The admin port of a process that has services and no broker. Its login is that of the services.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use moldau_auth::acl::{CLUSTER, Operation, ResourceType};
use moldau_service::{Answers, ApiError, BrokerLogin, Json, Limits, Person, Service};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::routes::{Level, PROMETHEUS_TEXT};
use super::{LogLevel, MAX_BODY_BYTES, NAME};

pub(crate) fn without_a_broker(
    login: BrokerLogin,
    answers: Vec<Answers>,
    log_level: Option<Arc<dyn LogLevel>>,
) -> Service<BrokerLogin> {
    let mut limits = Limits::default();
    limits.body_bytes = MAX_BODY_BYTES;
    let probes = OpenApiRouter::default().routes(routes!(health)).routes(routes!(ready));
    let level = log_level
        .map(|it| OpenApiRouter::default().routes(routes!(get_level, set_level)).with_state(it));
    let guarded = OpenApiRouter::default()
        .routes(routes!(metrics))
        .with_state(answers)
        .merge(level.unwrap_or_default());
    Service::new(NAME, login, limits).open_routes(|| probes).routes(|| guarded)
}

async fn demand(person: &Person, operation: Operation) -> Result<(), ApiError> {
    match person.name() {
        Some(_) => person.demand(operation, ResourceType::Cluster, CLUSTER).await,
        None => Ok(()),
    }
}

/// Whether the process is alive.
#[utoipa::path(get, path = "/healthz")]
async fn health() -> &'static str {
    "ok\n"
}

/// Whether the services take requests, which they do also while the brokers are away.
#[utoipa::path(get, path = "/readyz")]
async fn ready() -> &'static str {
    "ok\n"
}

/// The services' metrics, for Prometheus.
#[utoipa::path(get, path = "/metrics")]
async fn metrics(
    State(answers): State<Vec<Answers>>,
    Extension(person): Extension<Person>,
) -> Result<impl IntoResponse, ApiError> {
    demand(&person, Operation::Describe).await?;
    Ok(([(CONTENT_TYPE, PROMETHEUS_TEXT)], Answers::page(&answers)))
}

/// What the process logs.
#[utoipa::path(get, path = "/log-level", responses((status = 200, body = Level)))]
async fn get_level(
    State(log_level): State<Arc<dyn LogLevel>>,
    Extension(person): Extension<Person>,
) -> Result<Json<Level>, ApiError> {
    demand(&person, Operation::DescribeConfigs)
        .await
        .map(|()| Json(Level { level: log_level.get() }))
}

/// Changes what the process logs, until it restarts.
#[utoipa::path(put, path = "/log-level", request_body = Level, responses((status = 200, body = Level)))]
async fn set_level(
    State(log_level): State<Arc<dyn LogLevel>>,
    Extension(person): Extension<Person>,
    Json(Level { level }): Json<Level>,
) -> Result<Json<Level>, ApiError> {
    demand(&person, Operation::AlterConfigs).await?;
    log_level.set(&level).map_err(|problem| ApiError::new(StatusCode::BAD_REQUEST, problem))?;
    Ok(Json(Level { level: log_level.get() }))
}
