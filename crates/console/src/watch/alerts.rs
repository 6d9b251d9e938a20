//! What somebody should look at.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures_util::future::join_all;
use moldau_client::admin::{Admin, Health, LogDir};

use super::Snapshot;
use crate::call::soon;
use crate::fields::url;
use crate::format::{count, counted, items, text};
use crate::neighbours::{Neighbours, state_of_connector};
use crate::problem::{Problem, Result};

/// Lag has to have grown over so many samples, half a minute's.
const SAMPLES_OF_GROWTH: usize = 10;

#[derive(Clone)]
pub(crate) struct Alert {
    /// With `subject`, it stays the same for as long as the trouble lasts.
    pub(crate) kind: String,
    pub(crate) subject: String,
    pub(crate) message: String,
    /// The page that tells more.
    pub(crate) url: String,
}

/// As one person sees it. What they may not see is missing.
pub(crate) struct Checkup {
    pub(crate) alerts: Vec<Alert>,
    /// Only Moldau has it.
    pub(crate) health: Option<Health>,
    /// By broker.
    pub(crate) disks: BTreeMap<i32, Vec<LogDir>>,
    /// Why no alert of the kind `connector` or `query` could be found.
    pub(super) unseen: BTreeMap<&'static str, Problem>,
    has_snapshot: bool,
}

pub(crate) async fn disks(admin: &Admin) -> BTreeMap<i32, Vec<LogDir>> {
    let brokers = soon(admin.describe_cluster()).await.map(|it| it.brokers).unwrap_or_default();
    join_all(
        brokers
            .iter()
            .map(async |it| Some((it.id, soon(admin.describe_log_dirs(it.id)).await.ok()?))),
    )
    .await
    .into_iter()
    .flatten()
    .collect()
}

pub(crate) fn percent_used(disk: &LogDir) -> Option<u64> {
    100_u64.checked_sub(disk.usable_bytes?.saturating_mul(100).checked_div(disk.total_bytes?)?)
}

impl Checkup {
    pub(crate) async fn take(
        admin: &Admin,
        neighbours: Neighbours<'_>,
        snapshot: &Result<Arc<Snapshot>>,
    ) -> Self {
        let (health, disks, connectors, queries) = tokio::join!(
            soon(admin.health()),
            disks(admin),
            soon(neighbours.connectors()),
            soon(neighbours.sql("SHOW QUERIES;"))
        );
        let (mut alerts, options, config) =
            (Vec::new(), &neighbours.site.options, neighbours.site.options.settings.console());
        let mut add = |kind: &str, subject: &str, path: &str, message: String| {
            alerts.push(Alert {
                kind: kind.into(),
                subject: subject.into(),
                message,
                url: url(path, &[("name", if path.len() > 1 { subject } else { "" })]),
            });
        };
        if let Err(problem) = snapshot {
            add("brokers", "", "/", problem.to_string());
        }
        for (name, topic) in snapshot.iter().flat_map(|it| &it.topics) {
            (topic.offline > 0).then(|| {
                add(
                    "offline",
                    name,
                    "/topic",
                    format!(
                        "{name} has {} without a leader, which can be neither read nor written.",
                        counted(topic.offline, "partition")
                    ),
                )
            });
            (topic.under_replicated > 0).then(|| {
                add(
                    "under-replicated",
                    name,
                    "/topic",
                    format!(
                        "{name} has {} with a replica that is behind or down.",
                        counted(topic.under_replicated, "partition")
                    ),
                )
            });
        }
        for (name, group) in snapshot
            .iter()
            .flat_map(|it| &it.groups)
            .filter(|it| it.1.lag() >= config.alert_lag_records)
        {
            let before = group.trend.iter().rev().take(SAMPLES_OF_GROWTH).next_back();
            if before.is_some_and(|it| *it < group.lag() as f64) {
                add(
                    "lag",
                    name,
                    "/group",
                    format!(
                        "The group {name} is {} records behind, and falling further.",
                        count(group.lag())
                    ),
                )
            }
        }
        for (broker, used) in disks
            .iter()
            .filter_map(|(id, all)| Some((id, all.iter().filter_map(percent_used).max()?)))
            .filter(|it| it.1 >= config.alert_disk_percent as u64)
        {
            add(
                "disk",
                &broker.to_string(),
                "/",
                format!(
                    "The disk of broker {broker} is {used}% full. Shorten retention, or add space."
                ),
            );
        }
        let faults = health.iter().flat_map(|it| &it.findings).filter(|it| it.is_fault);
        // The snapshot has told of all topics but the internal ones.
        let is_watched = |topic: &str| snapshot.iter().any(|it| it.topics.contains_key(topic));
        for it in faults.filter(|it| {
            !(["offline", "under-replicated"].contains(&&*it.kind) && is_watched(&it.subject))
        }) {
            add(&it.kind, &it.subject, "/", crate::problem::bad(&it.message).to_string());
        }
        for (name, _) in
            connectors.iter().flatten().filter(|it| state_of_connector(&it.1["status"]) == "FAILED")
        {
            add("connector", name, "/connector", format!("The connector {name} has failed."));
        }
        for id in queries
            .iter()
            .flat_map(|it| items(&it[0]["queries"]))
            .filter(|it| it["state"] == "ERROR")
            .map(|it| text(&it["id"]))
        {
            add("query", &id, "/query", format!("The query {id} has failed."));
        }
        let mut unseen = BTreeMap::new();
        for (name, kind, url, problem) in [
            ("connect", "connector", &options.connect_url, connectors.err()),
            ("sql", "query", &options.sql_url, queries.err()),
        ] {
            let Some(problem) = problem.filter(|_| url.is_some()) else { continue };
            if problem.status().is_server_error() {
                add("service", name, "/", problem.to_string());
            }
            unseen.insert(kind, problem);
        }
        Self { alerts, health: health.ok(), disks, unseen, has_snapshot: snapshot.is_ok() }
    }

    /// Whether an alert that is missing here has really ended.
    pub(super) fn would_show(&self, Alert { kind, subject, .. }: &Alert) -> bool {
        self.has_snapshot
            && match &**kind {
                "brokers" | "service" | "lag" => true,
                "offline" | "under-replicated" => {
                    self.health.is_some() || !subject.starts_with("__")
                }
                "connector" | "query" => !self.unseen.contains_key(&**kind),
                "disk" => subject.parse().is_ok_and(|broker| self.disks.contains_key(&broker)),
                _ => self.health.is_some(),
            }
    }
}
