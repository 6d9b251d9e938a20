//! What the tasks are doing: on this worker's board, and for all workers in the status topic, whose
//! keys are Kafka's.

use std::collections::{BTreeMap, BTreeSet};

use imbl::{OrdMap, OrdSet};
use moldau_client::consumer::ConsumedRecord;
use moldau_service::{Change, Rows};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;

use crate::catalog::{TaskId, change};

const TASK: &str = "status-task-";
const TOPIC: &str = "status-topic-";
const OF_CONNECTOR: &str = ":connector-";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum State {
    #[default]
    Unassigned,
    Running,
    Paused,
    Failed,
    Restarting,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub(crate) state: State,
    pub(crate) trace: Option<String>,
    pub(crate) worker_id: String,
    pub(crate) member: String,
}

#[derive(Clone, Default)]
pub(crate) struct Statuses {
    pub(crate) tasks: OrdMap<TaskId, Status>,
    /// Each connector with each topic that it has used.
    pub(crate) topics: OrdSet<(String, String)>,
}

#[derive(Default)]
pub(crate) struct Board {
    pub(crate) notes: Mutex<Notes>,
    pub(crate) changed: Notify,
}

#[derive(Default)]
pub(crate) struct Notes {
    pub(crate) tasks: BTreeMap<TaskId, (State, Option<String>)>,
    /// Used since the last report.
    pub(crate) topics: BTreeSet<(String, String)>,
}

impl Board {
    pub(crate) fn edit(&self, change: impl FnOnce(&mut Notes)) {
        change(&mut self.notes.lock());
        self.changed.notify_one();
    }
}

impl Statuses {
    pub(crate) fn topics_of(&self, connector: &str) -> impl Iterator<Item = &str> {
        self.topics.iter().filter(move |it| it.0 == connector).map(|it| &*it.1)
    }

    pub(crate) fn has_tasks_of(&self, connector: &str) -> bool {
        self.tasks.keys().any(|it| it.connector == connector)
    }
}

impl Rows for Statuses {
    fn apply(&mut self, record: ConsumedRecord<'_>) {
        let key = String::from_utf8_lossy(record.key().unwrap_or_default());
        if let Some(id) = key.strip_prefix(TASK).and_then(TaskId::parse) {
            _ = match record.value().and_then(|it| serde_json::from_slice(it).ok()) {
                Some(status) => self.tasks.insert(id, status),
                None => self.tasks.remove(&id),
            };
        } else if let Some((topic, connector)) =
            key.strip_prefix(TOPIC).and_then(|it| it.split_once(OF_CONNECTOR))
        {
            let pair = (connector.to_owned(), topic.to_owned());
            _ = if record.value().is_some() {
                self.topics.insert(pair)
            } else {
                self.topics.remove(&pair)
            };
        }
    }
}

pub(crate) fn reporting(id: &TaskId, status: Option<&Status>) -> Change {
    change(TASK, id, status.map(|it| json!(it)))
}

pub(crate) fn tracking(connector: &str, topic: &str, is_used: bool) -> Change {
    let value = is_used.then(|| json!({"topic": {"name": topic, "connector": connector}}));
    change(TOPIC, format_args!("{topic}{OF_CONNECTOR}{connector}"), value)
}
