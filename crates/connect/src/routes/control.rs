//! What connectors are doing; and pausing, stopping and restarting them.

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use moldau_service::{ApiError, Flag, Json};
use serde::Deserialize;
use serde_json::json;
use utoipa_axum::routes;

use super::{Call, Outcome, Reply, Routes, unavailable, views};
use crate::catalog::{self, Target, TaskId};
use crate::status::{State, tracking};

pub(super) fn all() -> Routes {
    let each = [
        routes!(status),
        routes!(task_status),
        routes!(pause),
        routes!(resume),
        routes!(stop),
        routes!(restart),
        routes!(restart_task),
        routes!(topics),
        routes!(reset_topics),
    ];
    each.into_iter().fold(Routes::default(), Routes::routes)
}

/// The state of a connector and of its tasks, with the cause of each failure.
#[utoipa::path(get, path = "/connectors/{name}/status")]
async fn status(call: Call, Path(name): Path<String>) -> Reply {
    let (catalog, config) = call.connector(&name).await?;
    let statuses = call.site.statuses.recent().await.map_err(unavailable)?;
    Ok(Json(views::status(&call.site, &catalog, &statuses, &name, &config)))
}

/// The same for one task.
#[utoipa::path(get, path = "/connectors/{name}/tasks/{task}/status")]
async fn task_status(call: Call, Path((name, task)): Path<(String, String)>) -> Reply {
    let Json(mut all) = status(call, Path(name.clone())).await?;
    let found = task.parse::<usize>().ok().and_then(|it| all["tasks"].get_mut(it));
    found.map(|it| Json(it.take())).ok_or_else(|| no_task(&name, &task))
}

fn no_task(name: &str, task: &str) -> ApiError {
    ApiError::coded(404, format!("the connector {name:?} has no task {task:?}"))
}

async fn aim(call: &Call, name: String, target: Target) -> Outcome<()> {
    let ((_, config), change) = (call.connector(&name).await?, catalog::aiming(&name, target));
    call.change(&name, Some(config), move |_| Ok(vec![change.clone()])).await
}

/// Halts the tasks, which keep their workers.
#[utoipa::path(put, path = "/connectors/{name}/pause")]
async fn pause(call: Call, Path(name): Path<String>) -> Outcome<StatusCode> {
    aim(&call, name, Target::Paused).await.map(|()| StatusCode::ACCEPTED)
}

/// Runs a paused or stopped connector again.
#[utoipa::path(put, path = "/connectors/{name}/resume")]
async fn resume(call: Call, Path(name): Path<String>) -> Outcome<StatusCode> {
    aim(&call, name, Target::Running).await.map(|()| StatusCode::ACCEPTED)
}

/// Ends the tasks, after which the offsets can be changed.
#[utoipa::path(put, path = "/connectors/{name}/stop")]
async fn stop(call: Call, Path(name): Path<String>) -> Outcome<StatusCode> {
    aim(&call, name, Target::Stopped).await.map(|()| StatusCode::NO_CONTENT)
}

#[derive(Default, Deserialize, utoipa::IntoParams)]
#[serde(default, rename_all = "camelCase")]
struct Scope {
    include_tasks: Flag,
    only_failed: Flag,
}

/// With `includeTasks`, restarts the tasks at once. Without it there is nothing to restart.
#[utoipa::path(post, path = "/connectors/{name}/restart", params(Scope))]
async fn restart(
    call: Call,
    Path(name): Path<String>,
    Query(scope): Query<Scope>,
) -> Outcome<Response> {
    let ((catalog, config), site) = (call.connector(&name).await?, &call.site);
    if !scope.include_tasks.0 && !scope.only_failed.0 {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let statuses = site.statuses.recent().await.map_err(unavailable)?;
    let has_failed =
        |id: &TaskId| statuses.tasks.get(id).is_some_and(|it| it.state == State::Failed);
    let mut chosen = catalog.tasks_of(&name, site);
    chosen.retain(|it| scope.include_tasks.0 && (!scope.only_failed.0 || has_failed(it)));
    let mut view = views::status(site, &catalog, &statuses, &name, &config);
    chosen.iter().for_each(|it| view["tasks"][it.task]["state"] = json!(State::Restarting));
    call.change(&name, Some(config), move |_| Ok(chosen.iter().map(catalog::restarting).collect()))
        .await?;
    Ok((StatusCode::ACCEPTED, Json(view)).into_response())
}

/// Restarts one task at once.
#[utoipa::path(post, path = "/connectors/{name}/tasks/{task}/restart")]
async fn restart_task(
    call: Call,
    Path((name, task)): Path<(String, String)>,
) -> Outcome<StatusCode> {
    let (catalog, config) = call.connector(&name).await?;
    let id = catalog.tasks_of(&name, &call.site).into_iter().find(|it| task.parse() == Ok(it.task));
    let id = id.ok_or_else(|| no_task(&name, &task))?;
    call.change(&name, Some(config), move |_| Ok(vec![catalog::restarting(&id)])).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// As in Kafka, a connector that does not exist has none.
async fn used_topics(call: &Call, name: &str) -> Outcome<Vec<String>> {
    match call.connector(name).await {
        Err(missing) if missing.code() == 404 => return Ok(Vec::new()),
        found => _ = found?,
    }
    Ok(call
        .site
        .statuses
        .recent()
        .await
        .map_err(unavailable)?
        .topics_of(name)
        .map(Into::into)
        .collect())
}

/// The topics that a connector has used.
#[utoipa::path(get, path = "/connectors/{name}/topics")]
async fn topics(call: Call, Path(name): Path<String>) -> Reply {
    Ok(Json(json!({&name: {"topics": used_topics(&call, &name).await?}})))
}

/// Empties that list.
#[utoipa::path(put, path = "/connectors/{name}/topics/reset")]
async fn reset_topics(call: Call, Path(name): Path<String>) -> Outcome<StatusCode> {
    let changes = Vec::from_iter(
        used_topics(&call, &name).await?.iter().map(|it| tracking(&name, it, false)),
    );
    call.site.statuses.put(&changes).await.map_err(unavailable)?;
    Ok(StatusCode::ACCEPTED)
}
