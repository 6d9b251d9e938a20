//! The things that an image holds.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use moldau_wire::Uuid;

/// The leader of a partition that has none.
pub const NO_LEADER: i32 = -1;

/// The feature levels that this release can run at. A release that adds a record, or a message
/// between nodes, adds a level, and uses the new thing only once the cluster is at that level.
pub const FEATURE_LEVELS: RangeInclusive<i16> = 1..=1;

/// Settings that were given explicitly, by key.
pub type Configs = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    pub id: String,
    pub feature_level: i16,
}

/// A broker, a controller or both, as it last registered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub id: i32,
    /// Rises each time the node registers, so that its earlier runs can be told from this one.
    pub epoch: i64,
    /// Rises with each change of this record, by which the node shows that it has seen one.
    pub revision: i64,
    pub incarnation_id: Uuid,
    pub directory_id: Uuid,
    /// Names its copy of the metadata log. Zero if a recovery has outdated that copy.
    pub voter_id: Uuid,
    pub is_broker: bool,
    pub is_controller: bool,
    /// A controller is meant to vote unless an operator has said otherwise.
    pub should_vote: bool,
    /// It is given no new replicas.
    pub is_cordoned: bool,
    pub status: Status,
    pub rack: Option<String>,
    pub endpoints: Vec<Endpoint>,
    pub quorum_address: String,
    pub release: String,
    pub max_feature_level: i16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    /// Dead, cut off or still starting. Clients are not told of it.
    #[default]
    Fenced,
    /// Only an active broker is elected, or taken into an in-sync set.
    Active,
    /// It has handed over what others can take, and still serves the rest.
    Stopping,
    /// Decommissioned. Only its id and epoch are of use.
    Retired,
}

impl Node {
    pub fn endpoint(&self, listener: &str) -> Option<&Endpoint> {
        self.endpoints.iter().find(|endpoint| endpoint.listener == listener)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.status, Status::Active | Status::Stopping)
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
    /// Nobody chose its replication factor, so that rises to three as brokers join.
    pub has_natural_replication: bool,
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
///
/// The high watermark stands still while there is a *standby*: a replica that is `eligible` or
/// `suspect`. So each standby, like each replica in sync, has been given all that is committed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partition {
    /// The preferred leader comes first. During a reassignment, those that leave come last.
    pub replicas: Arc<[i32]>,
    pub isr: Arc<[i32]>,
    /// Left the in-sync set when too few remained, and can be elected.
    pub eligible: Arc<[i32]>,
    /// Were in sync or eligible, and then stopped uncleanly: each may have lost its unsynced end.
    pub suspect: Arc<[i32]>,
    pub reassignment: Option<Arc<Reassignment>>,
    /// A broker's id, or [`NO_LEADER`].
    pub leader: i32,
    /// Rises when the leader changes or restarts, and when a replica is taken away or let go.
    pub leader_epoch: i32,
    /// Rises with every change.
    pub partition_epoch: i32,
}

/// A move that is under way. The partition's replicas are those of both lists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reassignment {
    pub from: Vec<i32>,
    pub to: Vec<i32>,
}

impl Partition {
    pub fn has_standbys(&self) -> bool {
        !self.eligible.is_empty() || !self.suspect.is_empty()
    }

    /// Whether the replica is in sync or a standby.
    pub fn counts_on(&self, id: i32) -> bool {
        self.isr.contains(&id) || self.eligible.contains(&id) || self.suspect.contains(&id)
    }

    /// The replicas that it has once a reassignment is done.
    pub fn target(&self) -> &[i32] {
        self.reassignment.as_ref().map_or(&self.replicas, |moving| &moving.to)
    }

    /// The number that caps `min.insync.replicas`: during a reassignment, that of the shorter list.
    pub fn replication_factor(&self) -> usize {
        let shorter = |moving: &Arc<Reassignment>| moving.from.len().min(moving.to.len());
        self.reassignment.as_ref().map_or(self.replicas.len(), shorter)
    }
}
