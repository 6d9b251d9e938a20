//! Creating, reading, changing and deleting connectors.

use std::sync::Arc;

use axum::extract::{Path, RawQuery};
use axum::http::header::LOCATION;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use moldau_config::ConfigMap;
use moldau_service::{ApiError, Json};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use utoipa_axum::routes;

use super::{Call, Outcome, Reply, Routes, bad, unavailable, views};
use crate::catalog::{self, Catalog, Target};
use crate::plan::Review;
use crate::status::{reporting, tracking};
use crate::{rights, secrets};

const MAX_CONNECTORS: usize = 1000;
const MAX_NAME_BYTES: usize = 200;
/// Lists the keys that have no effect.
const IGNORED: &str = "moldau-ignored-keys";

pub(super) type Given = Map<String, Value>;

pub(super) fn all() -> Routes {
    (Routes::default().routes(routes!(list, create)).routes(routes!(get, delete)))
        .routes(routes!(get_config, put_config, patch_config))
        .routes(routes!(tasks))
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct NewConnector {
    name: Option<String>,
    #[schema(value_type = Object)]
    config: Given,
    initial_state: Option<String>,
}

/// Numbers and booleans count as their text, and null removes a key.
pub(super) fn overlaid(mut values: ConfigMap, given: Given) -> Outcome<ConfigMap> {
    for (key, value) in given {
        _ = match value {
            Value::Null => values.remove(&key),
            Value::String(text) => values.insert(key, text),
            Value::Bool(_) | Value::Number(_) => values.insert(key, value.to_string()),
            _ => return Err(bad(format!("`{key}` has to be a string; write a list with commas"))),
        };
    }
    Ok(values)
}

/// The connectors' names; or with `expand=status` and `expand=info`, those.
#[utoipa::path(get, path = "/connectors")]
async fn list(call: Call, RawQuery(query): RawQuery) -> Reply {
    let query = query.unwrap_or_default();
    let (site, wants) =
        (&call.site, |part| query.split('&').any(|it| it.strip_prefix("expand=") == Some(part)));
    let (catalog, mut all) = (call.catalog().await?, Map::new());
    let statuses = if wants("status") {
        site.statuses.recent().await.map_err(unavailable)?
    } else {
        Arc::default()
    };
    for (name, config) in &catalog.configs {
        match rights::demand(site, &call.person, config).await {
            Err(denial) if denial.code() == 403 => continue,
            outcome => outcome?,
        }
        let parts = [
            wants("status")
                .then(|| ("status".into(), views::status(site, &catalog, &statuses, name, config))),
            wants("info").then(|| ("info".into(), views::info(site, &catalog, name, config))),
        ];
        all.insert(name.clone(), Map::from_iter(parts.into_iter().flatten()).into());
    }
    Ok(Json(if query.contains("expand=") { all.into() } else { all.keys().cloned().collect() }))
}

/// Creates a connector.
#[utoipa::path(post, path = "/connectors", request_body = NewConnector)]
async fn create(call: Call, Json(new): Json<NewConnector>) -> Outcome<Response> {
    let values = overlaid(ConfigMap::new(), new.config)?;
    let name = new.name.or(values.get("name").cloned()).unwrap_or_default().trim().to_owned();
    let target = new
        .initial_state
        .map_or(Ok(Target::Running), |it| Target::deserialize(json!(it.to_uppercase())));
    let target = target.map_err(|_| bad("`initial_state` is RUNNING, PAUSED or STOPPED"))?;
    if call.catalog().await?.configs.contains_key(&name) {
        return Err(ApiError::coded(
            409,
            format!("there is a connector {name:?} already; PUT its config to change it"),
        ));
    }
    store(&call, &name, values, None, Some(target)).await
}

/// A connector's settings and tasks.
#[utoipa::path(get, path = "/connectors/{name}")]
async fn get(call: Call, Path(name): Path<String>) -> Reply {
    let (catalog, config) = call.connector(&name).await?;
    Ok(Json(views::info(&call.site, &catalog, &name, &config)))
}

/// Deletes a connector. Its offsets stay.
#[utoipa::path(delete, path = "/connectors/{name}")]
async fn delete(call: Call, Path(name): Path<String>) -> Outcome<StatusCode> {
    let ((_, config), own) = (call.connector(&name).await?, name.clone());
    call.change(&name, Some(config), move |catalog| Ok(catalog.deleting(&own))).await?;
    let statuses = call.site.statuses.recent().await.map_err(unavailable)?;
    let tasks =
        statuses.tasks.keys().filter(|it| it.connector == name).map(|it| reporting(it, None));
    let changes =
        Vec::from_iter(tasks.chain(statuses.topics_of(&name).map(|it| tracking(&name, it, false))));
    call.site.statuses.put(&changes).await.map_err(unavailable)?;
    Ok(StatusCode::NO_CONTENT)
}

/// A connector's settings, with secrets masked.
#[utoipa::path(get, path = "/connectors/{name}/config")]
async fn get_config(call: Call, Path(name): Path<String>) -> Reply {
    Ok(Json(json!(views::config(&call.site, &call.connector(&name).await?.1))))
}

/// Creates a connector, or replaces its settings.
#[utoipa::path(put, path = "/connectors/{name}/config", request_body = Object)]
async fn put_config(
    call: Call,
    Path(name): Path<String>,
    Json(given): Json<Given>,
) -> Outcome<Response> {
    let old = match call.connector(&name).await {
        Err(missing) if missing.code() == 404 => None,
        found => Some(found?.1),
    };
    let target = old.is_none().then_some(Target::Running);
    store(&call, &name, overlaid(ConfigMap::new(), given)?, old, target).await
}

/// Changes some settings. Null removes one.
#[utoipa::path(patch, path = "/connectors/{name}/config", request_body = Object)]
async fn patch_config(
    call: Call,
    Path(name): Path<String>,
    Json(given): Json<Given>,
) -> Outcome<Response> {
    let (_, old) = call.connector(&name).await?;
    store(&call, &name, overlaid(views::config(&call.site, &old), given)?, Some(old), None).await
}

/// Each task with its settings, which are its connector's.
#[utoipa::path(get, path = "/connectors/{name}/tasks")]
async fn tasks(call: Call, Path(name): Path<String>) -> Reply {
    let (catalog, config) = call.connector(&name).await?;
    let shown = views::config(&call.site, &config);
    Ok(Json(
        catalog
            .tasks_of(&name, &call.site)
            .iter()
            .map(|id| json!({"id": id, "config": shown}))
            .collect(),
    ))
}

async fn store(
    call: &Call,
    name: &str,
    mut values: ConfigMap,
    old: Option<Arc<ConfigMap>>,
    target: Option<Target>,
) -> Outcome<Response> {
    if name.trim_matches(['.', ' ']).is_empty()
        || name.len() > MAX_NAME_BYTES
        || name.contains(char::is_control)
    {
        return Err(bad(format!(
            "a connector needs a `name` of up to {MAX_NAME_BYTES} bytes, on one line"
        )));
    } else if values.insert("name".into(), name.into()).is_some_and(|it| it.trim() != name) {
        return Err(bad(format!("the `name` in the settings is not {name:?}; leave it out")));
    }
    let (site, plugin) = (&call.site, call.site.plugin_of(&values).map_err(bad)?);
    let values = secrets::unmasked(values, old.as_deref(), &(plugin.settings)()).map_err(bad)?;
    rights::demand(site, &call.person, &values).await?;
    let mut review = Review::new(site, plugin, &values);
    review.take_plan().map_err(|it| bad(format!("the settings are invalid: {it}")))?;
    let (ignored, is_new) = (review.ignored(&values).join(", "), old.is_none());

    let (own_name, own_values) = (name.to_owned(), values.clone());
    let decide = move |catalog: &Catalog| {
        if is_new && catalog.configs.len() >= MAX_CONNECTORS {
            return Err(bad(format!(
                "there are {MAX_CONNECTORS} connectors, which is the limit; delete one"
            )));
        }
        let aim = target.map(|it| catalog::aiming(&own_name, it));
        Ok(aim
            .into_iter()
            .chain(catalog.configuring(&own_name, &own_values, plugin.task_count(&own_values)))
            .collect())
    };
    call.change(name, old, decide).await?;

    let mut response =
        Json(views::info(site, &site.catalog.known(), name, &values)).into_response();
    if is_new {
        *response.status_mut() = StatusCode::CREATED;
        response
            .headers_mut()
            .extend(header(&format!("/connectors/{}", escaped(name))).map(|it| (LOCATION, it)));
    }
    if !ignored.is_empty() {
        tracing::warn!("these keys of the connector {name} have no effect in Moldau: {ignored:?}");
        header(&ignored).map(|it| response.headers_mut().insert(IGNORED, it));
    }
    Ok(response)
}

fn header(text: &str) -> Option<HeaderValue> {
    HeaderValue::from_str(text).ok().filter(|it| it.len() < 4096)
}

fn escaped(name: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    name.bytes()
        .map(|it| if is_plain(it) { char::from(it).to_string() } else { format!("%{it:02X}") })
        .collect()
}
