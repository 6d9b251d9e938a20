//! What a task starts with.

use std::collections::BTreeMap;
use std::hash::Hasher;

use moldau_client::Client;
use serde_json::Value as Json;
use siphasher::sip::SipHasher13;

use crate::offsets::canonical;
use crate::{Config, Roots};

/// One task's settings and surroundings.
#[derive(Clone)]
#[non_exhaustive]
pub struct Context {
    /// The connector's name.
    pub name: String,
    /// The connector's settings.
    pub config: Config,
    /// Every local path has to pass through them.
    pub roots: Roots,
    /// To the cluster that the worker belongs to.
    pub client: Client,
    pub(crate) index: usize,
    pub(crate) count: usize,
    pub(crate) offsets: BTreeMap<String, (Json, Json)>,
}

impl Context {
    /// Whether the piece of work with this name, such as a table, falls to this task. Of a
    /// connector's tasks, exactly one says yes.
    pub fn is_mine(&self, name: &str) -> bool {
        let mut hasher = SipHasher13::new();
        hasher.write(name.as_bytes());
        hasher.finish() % self.count as u64 == self.index as u64
    }

    /// What a source had last [reached](crate::Batch::reach) in `partition` when this task started.
    pub fn offset(&self, partition: &Json) -> Option<&Json> {
        self.offsets.get(&canonical(partition)).map(|(_, offset)| offset)
    }
}
