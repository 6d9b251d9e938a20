//! A leader and its followers, one step at a time. The test plays the controller and the network.

mod commit;
mod disks;
mod failover;
mod following;
mod in_sync;
mod transactions;

use std::sync::Arc;

use moldau_config::{FlushPolicy, TopicConfig};
use moldau_log::disk::MemoryDisk;
use moldau_metadata::{Image, MetadataRecord, Node, Partition, Status};
use moldau_replica::{Appended, Assignment, CheckedBatch, News, Replica};
use moldau_wire::batch::BatchBuilder;
use moldau_wire::messages::{ReplicaId, ReplicaNews};

use crate::fixture::{MAX_LAG_MS, NOW, open_on, storage, stored_bytes};

const NODES: [i32; 3] = [1, 2, 3];

/// One partition on the nodes 1, 2 and 3. At first all are in sync, and 1 leads.
struct Trio {
    replicas: Vec<Replica>,
    disks: Vec<MemoryDisk>,
    /// The broker epoch under which each node fetches.
    runs: [i64; 3],
    config: Arc<TopicConfig>,
    state: Partition,
    image: Image,
    now: i64,
}

impl Trio {
    fn new() -> Self {
        Self::with(TopicConfig::default())
    }

    fn flushing(flush_policy: FlushPolicy) -> Self {
        Self::with(TopicConfig { flush_policy, ..TopicConfig::default() })
    }

    fn with(config: TopicConfig) -> Self {
        let all = || NODES.into();
        let mut trio = Self {
            replicas: Vec::new(),
            disks: NODES.map(|_| MemoryDisk::default()).into(),
            runs: [1; 3],
            config: Arc::new(config),
            state: Partition { replicas: all(), isr: all(), leader: 1, ..Partition::default() },
            image: Image::default(),
            now: NOW,
        };
        NODES.into_iter().for_each(|id| trio.register(id, Status::Active));
        trio.replicas = NODES.map(|id| trio.open(id)).into();
        trio
    }

    fn open(&self, id: i32) -> Replica {
        let Self { config, state, image, .. } = self;
        let assignment = Assignment { config, state, image, max_lag_ms: MAX_LAG_MS };
        let storage = storage(&self.disks[slot(id)]);
        open_on(id, &storage, 1, assignment).unwrap()
    }

    fn node(&mut self, id: i32) -> &mut Replica {
        &mut self.replicas[slot(id)]
    }

    fn leader(&mut self) -> &mut Replica {
        self.node(self.state.leader)
    }

    fn committed(&mut self) -> i64 {
        self.leader().high_watermark()
    }

    fn end_of(&mut self, id: i32) -> i64 {
        self.node(id).log().end_offset()
    }

    /// Starts a new run of the node on this disk. The metadata does not know of it yet.
    fn restart(&mut self, id: i32, disk: impl FnOnce(&MemoryDisk) -> MemoryDisk) {
        self.disks[slot(id)] = disk(&self.disks[slot(id)]);
        self.runs[slot(id)] += 1;
        self.replicas[slot(id)] = self.open(id);
    }

    /// Puts the node's present run into the metadata.
    fn register(&mut self, id: i32, status: Status) {
        let node =
            Node { id, epoch: self.runs[slot(id)], status, is_broker: true, ..Node::default() };
        self.image.replay(MetadataRecord::Node(node)).unwrap();
        self.publish();
    }

    fn change(&mut self, change: impl FnOnce(&mut Partition)) {
        change(&mut self.state);
        self.state.partition_epoch += 1;
        self.publish();
    }

    fn set_isr(&mut self, isr: &[i32]) {
        self.change(|state| state.isr = isr.into());
    }

    fn elect(&mut self, leader: i32) {
        self.change(|state| (state.leader, state.leader_epoch) = (leader, state.leader_epoch + 1));
    }

    fn publish(&mut self) {
        let Self { replicas, config, state, image, now, .. } = self;
        for replica in replicas {
            replica.update(Assignment { config, state, image, max_lag_ms: MAX_LAG_MS }, *now);
        }
    }

    /// Appends one batch of `count` records at the leader.
    fn append(&mut self, count: usize) -> Appended {
        let (mut builder, now) = (BatchBuilder::default(), self.now);
        (0..count).for_each(|_| builder.push(now, Some(b"key"), Some(b"value"), &[]));
        self.leader().append(&CheckedBatch::own(builder), now).unwrap()
    }

    /// Tells the leader how far the follower is, without delivering the answer.
    fn report(&mut self, id: i32) -> Option<News> {
        let (leader, now) = (self.state.leader, self.now);
        let from = ReplicaId { node_id: id, epoch: self.runs[slot(id)] };
        let position = self.node(id).position(leader).unwrap();
        self.leader().serve_follower(from, &position, now)
    }

    fn answer_for(&mut self, id: i32) -> (ReplicaNews, Vec<u8>) {
        let News { news, records, .. } = self.report(id).expect("the leader knows its follower");
        (news, records.map(|reader| reader.read(1 << 20).unwrap().to_vec()).unwrap_or_default())
    }

    /// One request and its answer. The leader learns the result only from the next.
    fn fetch(&mut self, id: i32) {
        let ((news, records), now) = (self.answer_for(id), self.now);
        self.node(id).follow(&news, &records, now).unwrap();
    }

    /// Fetches until these followers have the leader's log, and all sides know it.
    fn catch_up(&mut self, ids: &[i32]) {
        (0..8).flat_map(|_| ids).for_each(|&id| self.fetch(id));
        for &id in ids {
            assert_eq!(stored_bytes(self.node(id)), stored_bytes(self.leader()), "on node {id}");
        }
    }

    /// The in-sync set that the leader asks the controller for now.
    fn asked(&mut self) -> Option<Vec<i32>> {
        let now = self.now;
        let change = self.leader().take_isr_change(now)?;
        assert_eq!(change.partition_epoch, self.state.partition_epoch);
        Some(change.isr.iter().map(|member| member.node_id).collect())
    }
}

fn slot(id: i32) -> usize {
    id as usize - 1
}
