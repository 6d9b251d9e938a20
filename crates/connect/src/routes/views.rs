//! The shapes of the replies.

use moldau_config::ConfigMap;
use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::secrets;
use crate::site::Site;
use crate::status::Statuses;

pub(super) fn config(site: &Site, stored: &ConfigMap) -> ConfigMap {
    secrets::masked(stored, &site.plugin_of(stored).map_or(Vec::new(), |it| (it.settings)()))
}

fn kind(site: &Site, stored: &ConfigMap) -> &'static str {
    site.plugin_of(stored).map_or("unknown", |it| it.kind())
}

pub(super) fn info(site: &Site, catalog: &Catalog, name: &str, stored: &ConfigMap) -> Value {
    json!({"name": name, "config": config(site, stored), "tasks": catalog.tasks_of(name, site), "type": kind(site, stored)})
}

pub(super) fn tasks(site: &Site, catalog: &Catalog, statuses: &Statuses, name: &str) -> Vec<Value> {
    let each = catalog.tasks_of(name, site).into_iter().map(|id| {
        let status = statuses.tasks.get(&id).cloned().unwrap_or_default();
        let mut view = json!({"id": id.task, "state": status.state, "worker_id": status.worker_id, "version": env!("CARGO_PKG_VERSION")});
        status.trace.into_iter().for_each(|it| view["trace"] = it.into());
        view
    });
    each.collect()
}

/// Only tasks run, so a connector is as it is wanted, and where its first task is.
pub(super) fn status(
    site: &Site,
    catalog: &Catalog,
    statuses: &Statuses,
    name: &str,
    stored: &ConfigMap,
) -> Value {
    let tasks = tasks(site, catalog, statuses, name);
    let worker = tasks
        .first()
        .and_then(|it| it["worker_id"].as_str())
        .filter(|it| !it.is_empty())
        .unwrap_or(&site.address);
    let connector = json!({"state": catalog.target(name), "worker_id": worker, "version": env!("CARGO_PKG_VERSION")});
    json!({"name": name, "connector": connector, "tasks": tasks, "type": kind(site, stored)})
}
