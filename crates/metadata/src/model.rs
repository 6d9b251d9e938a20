//! The things that an image holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use moldau_wire::Uuid;

/// The leader of a partition that has none.
pub const NO_LEADER: i32 = -1;

/// Settings that were given explicitly, by key.
pub type Configs = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Broker {
    pub id: i32,
    /// Rises each time the broker registers, so that its earlier runs can be told from this one.
    pub epoch: i64,
    pub directory_id: Uuid,
    pub rack: Option<String>,
    pub endpoints: Vec<Endpoint>,
    /// A fenced broker is hidden from clients, and is given no new partitions.
    pub fenced: bool,
}

impl Broker {
    pub fn endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.listener == listener)
    }
}

/// The address that a broker advertises for one listener.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub listener: String,
    pub host: String,
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topic {
    pub name: String,
    pub id: Uuid,
    /// In order, from partition 0.
    pub partitions: Vec<Partition>,
    /// Only what overrides the brokers' defaults.
    pub configs: Configs,
}

impl Topic {
    pub fn partition(&self, index: i32) -> Option<&Partition> {
        self.partitions.get(usize::try_from(index).ok()?)
    }

    /// Each partition with its index.
    pub fn indexed_partitions(&self) -> impl Iterator<Item = (i32, &Partition)> {
        (0..).zip(&self.partitions)
    }
}

/// The lists are shared, so that changing one partition of a large topic copies no other's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    /// The preferred leader comes first.
    pub replicas: Arc<[i32]>,
    pub isr: Arc<[i32]>,
    /// A broker's id, or [`NO_LEADER`].
    pub leader: i32,
    /// Rises when the leader changes or restarts.
    pub leader_epoch: i32,
    /// Rises with every change.
    pub partition_epoch: i32,
}
