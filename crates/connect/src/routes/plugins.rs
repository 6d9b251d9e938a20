//! What the worker offers, and checking settings without storing them.

use axum::extract::{Path, Query};
use moldau_config::ConfigMap;
use moldau_service::{ApiError, Flag, Json};
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::connectors::{Given, overlaid};
use super::{Call, Reply, Routes, bad, views};
use crate::convert::{self, Class};
use crate::plan::{Review, common};
use crate::setting::Kind;
use crate::transform::{PREDICATES, Predicate, TRANSFORMS, Transform};
use crate::{Error, Setting};

pub(super) fn all() -> Routes {
    Routes::default().routes(routes!(list)).routes(routes!(settings)).routes(routes!(validate))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
struct Scope {
    connectors_only: Option<Flag>,
}

/// The connectors; and with `connectorsOnly=false` the converters, transforms and predicates.
#[utoipa::path(get, path = "/connector-plugins", params(Scope))]
async fn list(call: Call, Query(scope): Query<Scope>) -> Reply {
    let connectors = call
        .site
        .plugins
        .iter()
        .flat_map(|it| it.classes.iter().map(|&class| (class.into(), it.kind())));
    let mut all = Vec::<(String, _)>::from_iter(connectors);
    if scope.connectors_only == Some(Flag(false)) {
        all.extend(convert::CLASSES.map(|it| (it.0.into(), "converter")));
        all.extend(TRANSFORMS.iter().flat_map(Transform::classes).map(|it| (it, "transformation")));
        all.extend(PREDICATES.iter().map(|it| (it.class.into(), "predicate")));
    }
    Ok(Json(all.iter().map(|(class, kind)| json!({"class": class, "type": kind, "version": env!("CARGO_PKG_VERSION")})).collect()))
}

/// The settings of any of those.
#[utoipa::path(get, path = "/connector-plugins/{class}/config")]
async fn settings(call: Call, Path(class): Path<String>) -> Reply {
    let (shared, own) = match call.site.plugin(&class) {
        Ok(plugin) => (common::of(&plugin), (plugin.settings)()),
        Err(error) => {
            let other = (Class::named(&class).map(|it| it.settings()))
                .or_else(|_| Transform::named(&class).map(|it| it.0.settings))
                .or_else(|_| Predicate::named(&class).map(|it| it.settings));
            (Vec::new(), other.map_err(|_| ApiError::coded(404, error.message()))?.to_vec())
        }
    };
    Ok(Json(shared.iter().chain(&own).map(|it| definition(it.name, it, &own)).collect()))
}

/// Each setting that applies, with its value and what is wrong with it.
#[utoipa::path(put, path = "/connector-plugins/{class}/config/validate", request_body = Object)]
async fn validate(call: Call, Path(class): Path<String>, Json(given): Json<Given>) -> Reply {
    let (site, mut values) = (&call.site, overlaid(ConfigMap::new(), given)?);
    values.entry("connector.class".into()).or_insert(class.clone());
    let plugin = site.plugin_of(&values).map_err(bad)?;
    if site.plugin(&class).map_err(bad)?.classes != plugin.classes {
        return Err(bad(format!("`connector.class` is not {class}, which the path names")));
    }
    let (review, shown, own) =
        (Review::new(site, plugin, &values), views::config(site, &values), (plugin.settings)());
    let problems_of = |key: &str| {
        Vec::from_iter(
            review.problems.iter().filter(|it| it.key() == Some(key)).map(Error::message),
        )
    };
    let undeclared = review
        .problems
        .iter()
        .filter_map(Error::key)
        .filter(|key| !review.declared.iter().any(|it| it.0 == *key));
    let undeclared = std::collections::BTreeSet::from_iter(undeclared)
        .into_iter()
        .map(|it| (it.to_owned(), Setting::text("", "")));
    let configs = Vec::from_iter(review.declared.iter().cloned().chain(undeclared).map(|(key, setting)| {
        let value = shown.get(&key).map(String::as_str).or(setting.default);
        let value = json!({"name": key, "value": value, "recommended_values": setting.choices(), "errors": problems_of(&key), "visible": true});
        json!({"definition": definition(&key, &setting, &own), "value": value})
    }));
    let mut groups = Vec::from_iter(configs.iter().map(|it| it["definition"]["group"].clone()));
    groups.sort_by_key(Value::to_string);
    groups.dedup();
    Ok(Json(
        json!({"name": plugin.classes[0], "error_count": review.problems.len(), "groups": groups, "configs": configs}),
    ))
}

fn definition(key: &str, setting: &Setting, own: &[Setting]) -> Value {
    let kind = match setting.kind {
        Kind::Text | Kind::Path | Kind::Choice(_) => "STRING",
        Kind::Secret => "PASSWORD",
        Kind::Class => "CLASS",
        Kind::List => "LIST",
        Kind::Flag => "BOOLEAN",
        Kind::Number(_, most) if most > i32::MAX.into() => "LONG",
        Kind::Number(..) => "INT",
    };
    let group = match key.split('.').next() {
        _ if own.iter().any(|it| it.name == key) => "Connector",
        Some("transforms") => "Transforms",
        Some("predicates") => "Predicates",
        Some("errors") => "Error Handling",
        _ => "Common",
    };
    json!({
        "name": key, "type": kind, "required": setting.is_required, "default_value": setting.default,
        "importance": if setting.is_required { "HIGH" } else { "MEDIUM" }, "documentation": setting.help,
        "group": group, "width": "NONE", "display_name": key, "dependents": [], "order_in_group": -1,
    })
}
