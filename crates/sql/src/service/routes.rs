//! The routes, and their requests.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Extension;
use axum::body::Body;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::HeaderMap;
use axum::http::header::ACCEPT;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use moldau_client::admin::Admin;
use moldau_service::{ApiError, EndlessBody, Json, Person};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::replies::{DELIMITED, Shape, V1};
use super::{Brokers, Call, Node};
use crate::error::{Kind, Result, refuse};
use crate::statements::Choices;
use crate::syntax::{Piece, Statement, check_syntax, split};

/// Of ksqlDB, as which clients should take this service.
const API_VERSION: &str = "8.1.0";
const HEALTH_PATIENCE: Duration = Duration::from_secs(3);

pub(super) fn open(node: &Arc<Node>) -> OpenApiRouter {
    OpenApiRouter::default()
        .routes(routes!(root))
        .routes(routes!(health))
        .with_state(Arc::clone(node))
}

pub(super) fn guarded(node: &Arc<Node>) -> OpenApiRouter {
    let queries = OpenApiRouter::default()
        .routes(routes!(query))
        .routes(routes!(query_stream))
        .routes(routes!(query_part))
        .routes(routes!(close_query));
    let all = queries
        .routes(routes!(statements))
        .routes(routes!(inserts))
        .routes(routes!(info))
        .routes(routes!(statuses))
        .routes(routes!(status));
    all.with_state(Arc::clone(node))
}

impl FromRequestParts<Arc<Node>> for Call {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, node: &Arc<Node>) -> Result<Self, ApiError> {
        let person: Person = parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| ApiError::coded(40100, "log in first"))?;
        Ok(Self {
            node: Arc::clone(node),
            world: Brokers::of(&person, node),
            person,
            is_over_http2: parts.version == axum::http::Version::HTTP_2,
        })
    }
}

/// Some SQL, with what it is to run under.
#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
struct Script {
    #[serde(alias = "ksql")]
    sql: String,
    #[serde(alias = "streamsProperties")]
    #[schema(value_type = Option<Object>)]
    properties: Option<Map<String, Value>>,
    #[schema(value_type = Option<Object>)]
    session_variables: Option<Map<String, Value>>,
    /// Only for `/query-part`.
    partitions: Option<Vec<i32>>,
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
struct QueryName {
    query_id: String,
}

impl Script {
    /// With the warnings about its properties.
    fn read(&self) -> Result<(Vec<Piece>, Choices, Vec<String>)> {
        let (mut choices, mut warnings) = (Choices::default(), Vec::new());
        let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), String::from);
        for (key, value) in self.properties.iter().flatten().filter(|it| !it.1.is_null()) {
            warnings.extend(choices.properties.set(key, &text(value))?);
        }
        choices.variables = self
            .session_variables
            .iter()
            .flatten()
            .map(|(name, value)| (name.to_uppercase(), text(value)))
            .collect();
        let pieces = split(&self.sql)?;
        check_syntax(&pieces, &choices.variables).map(|()| (pieces, choices, warnings))
    }

    /// SET and DEFINE may come before it.
    fn one_query(&self) -> Result<(Piece, Choices)> {
        let (mut pieces, mut choices, _) = self.read()?;
        let Some(query) = pieces.pop() else { refuse!("there is no statement") };
        for piece in pieces {
            let Statement::Session(statement) = piece.parse(&choices.variables, None)? else {
                refuse!("send one query at a time")
            };
            choices.apply(statement)?;
        }
        Ok((query, choices))
    }

    async fn answer(mut self, call: &Call, shape: Shape) -> Response {
        let partitions = self.partitions.take().filter(|_| shape == Shape::Part);
        match self
            .one_query()
            .and_then(|(piece, choices)| call.start_passing(piece, choices, shape, partitions))
        {
            Ok(events) => shape.reply(events, &self.sql, call.is_over_http2).await,
            Err(error) => error.of_statement(&self.sql, Vec::new()),
        }
    }
}

/// Runs statements in their order, up to the first that fails.
#[utoipa::path(post, path = "/ksql", request_body = Script)]
async fn statements(call: Call, Json(script): Json<Script>) -> Response {
    let ((pieces, mut choices, mut warnings), mut entities) = match script.read() {
        Ok(read) => (read, Vec::new()),
        Err(error) => return error.of_statement(&script.sql, Vec::new()),
    };
    for piece in pieces {
        match call.execute(&piece, &mut choices, &mut warnings).await {
            Ok(entity) => entities.extend(entity),
            Err(error) => return error.of_statement(&piece.text, entities),
        }
    }
    entities.extend(warnings.iter().map(|it| json!({"@type": "warning_entity", "statementText": script.sql, "message": it, "warnings": []})));
    Json(entities).into_response()
}

/// Runs a SELECT or a PRINT, and streams one array: a header, the rows, and perhaps a last message.
#[utoipa::path(post, path = "/query", request_body = Script)]
async fn query(call: Call, headers: HeaderMap, Json(script): Json<Script>) -> Response {
    script
        .answer(&call, if accepts(&headers, DELIMITED) { Shape::Lines } else { Shape::Tagged })
        .await
}

/// The same with a line for the columns and one for each row, unless `Accept` asks for JSON.
#[utoipa::path(post, path = "/query-stream", request_body = Script)]
async fn query_stream(call: Call, headers: HeaderMap, Json(script): Json<Script>) -> Response {
    let shapes =
        [(DELIMITED, Shape::Lines), (V1, Shape::Tagged), ("application/json", Shape::Array)];
    script
        .answer(
            &call,
            shapes.into_iter().find(|it| accepts(&headers, it.0)).map_or(Shape::Lines, |it| it.1),
        )
        .await
}

fn accepts(headers: &HeaderMap, kind: &str) -> bool {
    headers.get_all(ACCEPT).iter().any(|it| it.to_str().is_ok_and(|it| it.contains(kind)))
}

/// For other nodes: this node's part of a pull query.
#[utoipa::path(post, path = "/query-part", request_body = Script)]
async fn query_part(call: Call, Json(script): Json<Script>) -> Response {
    script.answer(&call, Shape::Part).await
}

/// Ends a push query of the caller's, on the node that runs it.
#[utoipa::path(post, path = "/close-query", request_body = QueryName)]
async fn close_query(call: Call, Json(name): Json<QueryName>) -> Result<()> {
    call.end_passing(&name.query_id)
        .then_some(())
        .ok_or_else(|| Kind::BadRequest.error("this node runs no query of yours with that id"))
}

/// Takes a line such as `{"target": "RIDES"}` and then a row a line, and acknowledges each.
#[utoipa::path(post, path = "/inserts-stream", request_body = String)]
async fn inserts(
    call: Call,
    Extension(endless): Extension<EndlessBody>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    endless.allow();
    call.insert_stream(body, accepts(&headers, "application/json") && !accepts(&headers, DELIMITED))
        .await
}

/// Leads to `/info`.
#[utoipa::path(get, path = "/")]
async fn root() -> Redirect {
    Redirect::temporary("/info")
}

/// Which service and which cluster this is.
#[utoipa::path(get, path = "/info")]
async fn info(call: Call) -> Result<Json<Value>> {
    let (cluster, id) = (
        Admin::new(&call.node.client).describe_cluster().await?.id,
        &call.node.config().service_id,
    );
    let version = env!("CARGO_PKG_VERSION");
    Ok(Json(
        json!({"KsqlServerInfo": {"version": API_VERSION, "moldauVersion": version, "kafkaClusterId": cluster, "ksqlServiceId": id, "serverStatus": "RUNNING"}}),
    ))
}

/// Whether the brokers and the command topic can be read. The status is 200 either way.
#[utoipa::path(get, path = "/healthcheck")]
async fn health(State(node): State<Arc<Node>>) -> Json<Value> {
    let catalog = tokio::time::timeout(HEALTH_PATIENCE, node.catalog.current())
        .await
        .ok()
        .and_then(Result::ok);
    let (is_reached, is_whole) = (catalog.is_some(), node.catalog.known().unreadable.is_none());
    let details = json!({"metastore": {"isHealthy": is_reached}, "kafka": {"isHealthy": is_reached}, "commandRunner": {"isHealthy": is_whole}});
    Json(json!({"isHealthy": is_reached && is_whole, "details": details, "serverState": "READY"}))
}

/// The latest commands that this node has taken.
#[utoipa::path(get, path = "/status")]
async fn statuses(call: Call) -> Json<Value> {
    Json(
        json!({"commandStatuses": BTreeMap::from_iter(call.node.history.lock().iter().map(|(id, it)| (id, &it["status"])))}),
    )
}

/// One of those.
#[utoipa::path(get, path = "/status/{kind}/{entity}/{action}")]
async fn status(
    call: Call,
    Path((kind, entity, action)): Path<(String, String, String)>,
) -> Result<Json<Value>> {
    let (wanted, history) =
        (format!("{kind}/{entity}/{action}").replace('`', ""), call.node.history.lock());
    let found = history.iter().find(|it| it.0.replace('`', "").eq_ignore_ascii_case(&wanted));
    found
        .map(|it| Json(it.1.clone()))
        .ok_or_else(|| Kind::NotFound.error("this node has taken no such command since its start"))
}
