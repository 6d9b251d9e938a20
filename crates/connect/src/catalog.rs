//! The connectors that are wanted: the table in the config topic.
//!
//! `connector-NAME` and `target-state-NAME` are as Kafka's worker writes them, so its topic can be taken
//! over. Our own keys begin with `moldau-1-`.

use std::fmt;
use std::sync::Arc;

use imbl::OrdMap;
use moldau_client::consumer::ConsumedRecord;
use moldau_config::ConfigMap;
use moldau_service::{Change, Rows};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::site::Site;

const CONFIG: &str = "connector-";
const TARGET: &str = "target-state-";
const RESTART: &str = "moldau-1-restart-";
const LAYOUTS: &str = "moldau-1-task-counts-";
const LAYOUTS_KEPT: usize = 4;

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    pub(crate) configs: OrdMap<String, Arc<ConfigMap>>,
    targets: OrdMap<String, Target>,
    /// The offset of the last request to restart each task.
    restarts: OrdMap<TaskId, i64>,
    /// The last few numbers of tasks that a name has had. They outlast a deletion, as a frozen task may.
    layouts: OrdMap<String, Vec<usize>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Target {
    #[default]
    #[serde(alias = "STARTED")]
    Running,
    Paused,
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct TaskId {
    pub(crate) connector: String,
    pub(crate) task: usize,
}

/// What a task is to do. It starts anew when this changes.
#[derive(Clone, PartialEq)]
pub(crate) struct Order {
    pub(crate) config: Arc<ConfigMap>,
    pub(crate) is_paused: bool,
    restart: Option<i64>,
}

impl TaskId {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (connector, task) = text.rsplit_once('-')?;
        Some(Self { connector: connector.into(), task: task.parse().ok()? })
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.connector, self.task)
    }
}

impl Catalog {
    pub(crate) fn target(&self, name: &str) -> Target {
        self.targets.get(name).copied().unwrap_or_default()
    }

    pub(crate) fn layouts(&self, name: &str) -> &[usize] {
        self.layouts.get(name).map_or(&[], |it| it)
    }

    /// None while it is stopped.
    pub(crate) fn tasks_of(&self, name: &str, site: &Site) -> Vec<TaskId> {
        let config = self.configs.get(name).filter(|_| self.target(name) != Target::Stopped);
        (0..config.map_or(0, |it| site.task_count(it)))
            .map(|task| TaskId { connector: name.into(), task })
            .collect()
    }

    pub(crate) fn tasks(&self, site: &Site) -> Vec<TaskId> {
        self.configs.keys().flat_map(|it| self.tasks_of(it, site)).collect()
    }

    pub(crate) fn order(&self, id: &TaskId, site: &Site) -> Option<Order> {
        let (config, target) = (self.configs.get(&id.connector)?, self.target(&id.connector));
        (target != Target::Stopped && id.task < site.task_count(config)).then(|| Order {
            config: Arc::clone(config),
            is_paused: target == Target::Paused,
            restart: self.restarts.get(id).copied(),
        })
    }

    pub(crate) fn configuring(
        &self,
        name: &str,
        config: &ConfigMap,
        task_count: usize,
    ) -> Vec<Change> {
        let mut layouts = self.layouts(name).to_vec();
        layouts.retain(|it| *it != task_count);
        layouts.insert(0, task_count);
        layouts.truncate(LAYOUTS_KEPT);
        vec![
            change(LAYOUTS, name, Some(json!(layouts))),
            change(CONFIG, name, Some(json!({"properties": config}))),
        ]
    }

    pub(crate) fn deleting(&self, name: &str) -> Vec<Change> {
        let restarts = self
            .restarts
            .keys()
            .filter(|it| it.connector == name)
            .map(|it| change(RESTART, it, None));
        [CONFIG, TARGET].map(|it| change(it, name, None)).into_iter().chain(restarts).collect()
    }

    fn read(&mut self, key: &str, value: Option<Json>, offset: i64) -> Option<()> {
        fn set<K: Ord + Clone, V: Clone>(
            rows: &mut OrdMap<K, V>,
            key: K,
            value: Option<Option<V>>,
        ) -> Option<()> {
            match value {
                Some(readable) => _ = rows.insert(key, readable?),
                None => _ = rows.remove(&key),
            }
            Some(())
        }
        if let Some(name) = key.strip_prefix(CONFIG) {
            let texts = |it: Json| {
                let given = it["properties"].as_object()?.iter();
                Some(Arc::new(
                    given
                        .filter_map(|(key, it)| Some((key.clone(), it.as_str()?.into())))
                        .collect(),
                ))
            };
            set(&mut self.configs, name.into(), value.map(texts))
        } else if let Some(name) = key.strip_prefix(TARGET) {
            let state =
                |it: Json| Target::deserialize(it.get("state.v2").unwrap_or(&it["state"])).ok();
            set(&mut self.targets, name.into(), value.map(state))
        } else if let Some(id) = key.strip_prefix(RESTART) {
            set(&mut self.restarts, TaskId::parse(id)?, value.map(|_| Some(offset)))
        } else if let Some(name) = key.strip_prefix(LAYOUTS) {
            set(&mut self.layouts, name.into(), value.map(|it| Vec::deserialize(it).ok()))
        } else {
            Some(())
        }
    }
}

impl Rows for Catalog {
    fn apply(&mut self, record: ConsumedRecord<'_>) {
        let key = String::from_utf8_lossy(record.key().unwrap_or_default());
        let value = record.value().map(|it| serde_json::from_slice(it).unwrap_or_default());
        if self.read(&key, value, record.offset()).is_none() {
            tracing::warn!(
                "skipping offset {} of {}, which is unreadable",
                record.offset(),
                record.topic()
            );
        }
    }
}

pub(crate) fn aiming(name: &str, target: Target) -> Change {
    let (older, state) = match target {
        Target::Running => ("STARTED", "STARTED"),
        Target::Paused => ("PAUSED", "PAUSED"),
        Target::Stopped => ("PAUSED", "STOPPED"),
    };
    change(TARGET, name, Some(json!({"state": older, "state.v2": state})))
}

pub(crate) fn restarting(id: &TaskId) -> Change {
    change(RESTART, id, Some(json!({})))
}

pub(crate) fn change(kind: &str, name: impl fmt::Display, value: Option<Json>) -> Change {
    Change { key: format!("{kind}{name}").into(), value: value.map(|it| it.to_string().into()) }
}
