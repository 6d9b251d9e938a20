//! `/config` and `/mode`, of the registry or of one subject.

use moldau_client::admin::Operation::{AlterConfigs, Describe};
use moldau_service::{ApiError, Json};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa_axum::routes;

use super::{Call, Reply, Routes};
use crate::decide::configure;
use crate::settings::{Config, LEVEL, Mode};
use crate::subject::Subject;

/// The same handlers serve each path with and without its subject.
pub(super) fn all() -> Routes {
    let families = [
        ("/config", routes!(config, set_config, delete_config)),
        ("/mode", routes!(mode, set_mode, delete_mode)),
    ];
    families.into_iter().fold(Routes::default(), |all, (path, family)| {
        let routes = Routes::default().routes(family);
        all.nest(path, routes.clone()).nest(&format!("{path}/{{subject}}"), routes)
    })
}

impl Call {
    fn check_set(
        &self,
        scope: &Subject,
        is_set: bool,
        code: u32,
        what: &str,
    ) -> Result<(), ApiError> {
        if is_set || self.in_path("subject").is_empty() || self.options.default_to_global.0 {
            return Ok(());
        }
        let cure = "add `defaultToGlobal=true` for the one that holds";
        Err(ApiError::coded(code, format!("subject {scope} has no {what} of its own; {cure}")))
    }
}

/// The config, with the level as `compatibilityLevel`. Takes `defaultToGlobal`.
#[utoipa::path(get, path = "")]
async fn config(call: Call) -> Reply<Config> {
    let (scope, catalog) = (call.scope(Describe).await?, call.catalog().await?);
    call.check_set(&scope, catalog.configs.contains_key(&scope), 40408, "config")?;
    Ok(Json(catalog.config_for(&scope, call.registry.default_level)))
}

/// Sets `compatibility`, `compatibilityPolicy`, `compatibilityGroup`, `normalize`, `alias`, or the
/// default and overriding metadata and rule sets.
#[utoipa::path(put, path = "", request_body = Object)]
async fn set_config(call: Call, Json(body): Json<Map<String, Value>>) -> Reply<Config> {
    let (scope, update) = (call.scope(AlterConfigs).await?, Config::requested(&body)?);
    let mut echo = update.clone();
    let level = echo.0.shift_remove(LEVEL);
    echo.0.extend(level.map(|level| ("compatibility".into(), level)));
    call.write(move |catalog| configure::update_config(catalog, &scope, &update))
        .await
        .map(|()| Json(echo))
}

/// Goes back to the default, and returns the config that was.
#[utoipa::path(delete, path = "")]
async fn delete_config(call: Call) -> Reply<Config> {
    let (scope, config) = (call.scope(AlterConfigs).await?, call.config());
    let decide = move |catalog: &_| {
        Ok((configure::delete_config(catalog, &scope)?.0, config(catalog, &scope)))
    };
    call.write(decide).await.map(Json)
}

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
struct ModeBody {
    /// READWRITE, READONLY or IMPORT.
    mode: Option<String>,
}

impl From<Mode> for Json<ModeBody> {
    fn from(mode: Mode) -> Self {
        Json(ModeBody { mode: serde_json::json!(mode).as_str().map(Into::into) })
    }
}

/// The mode. Takes `defaultToGlobal`.
#[utoipa::path(get, path = "", responses((status = 200, body = ModeBody)))]
async fn mode(call: Call) -> Reply<ModeBody> {
    let (scope, catalog) = (call.scope(Describe).await?, call.catalog().await?);
    call.check_set(&scope, catalog.modes.contains_key(&scope), 40409, "mode")?;
    Ok(catalog.mode_for(&scope).into())
}

/// Sets the mode. Takes `force`, to import where there are schemas.
#[utoipa::path(put, path = "", request_body = ModeBody, responses((status = 200, body = ModeBody)))]
async fn set_mode(call: Call, Json(body): Json<ModeBody>) -> Reply<ModeBody> {
    let (scope, force) = (call.scope(AlterConfigs).await?, call.options.force.0);
    let name = body.mode.unwrap_or_default().trim().to_uppercase();
    let mode: Mode = serde_json::from_value(name.as_str().into()).map_err(|_| {
        ApiError::coded(42204, format!("{name:?} is no mode; use READWRITE, READONLY or IMPORT"))
    })?;
    if mode.imports() {
        // An import chooses ids, which all subjects share.
        call.demand_of_the_registry(AlterConfigs).await?;
    }
    call.write(move |catalog| configure::set_mode(catalog, &scope, mode, force))
        .await
        .map(|()| mode.into())
}

/// Goes back to the default, and returns the mode that was.
#[utoipa::path(delete, path = "", responses((status = 200, body = ModeBody)))]
async fn delete_mode(call: Call) -> Reply<ModeBody> {
    let scope = call.scope(AlterConfigs).await?;
    call.write(move |catalog| configure::delete_mode(catalog, &scope)).await.map(Into::into)
}
