//! What the nodes of a task share.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use moldau_client::producer;

use super::timers::Timers;
use crate::state::{Base, Meter};
use crate::{Config, Counts, Result, TaskId};

/// Where records leave: to a producer, or to a test.
pub(crate) trait Output {
    fn send(&self, record: producer::Record<'_>) -> Result<()>;
    fn partition_count(&self, topic: &str) -> Result<i32>;
}

/// What the tasks of a thread share.
pub(crate) struct Environment {
    pub(crate) config: Arc<Config>,
    pub(crate) output: Rc<dyn Output>,
    pub(crate) meter: Meter,
    /// By the name of their store.
    pub(crate) globals: BTreeMap<String, Arc<Base>>,
}

pub(crate) struct Scope {
    pub(crate) task: TaskId,
    pub(crate) environment: Rc<Environment>,
    pub(crate) topics: Vec<String>,
    /// An index into `topics`, and an offset.
    pub(crate) input: Option<(usize, i64)>,
    pub(crate) stream_time: i64,
    pub(crate) wall_time: i64,
    pub(crate) timers: Timers,
    pub(crate) counts: Counts,
    /// A node has more results due than it may emit between two commits, and wants `advance` called.
    pub(crate) has_backlog: bool,
    /// How many failures it has let pass.
    pub(crate) excused: u64,
}
