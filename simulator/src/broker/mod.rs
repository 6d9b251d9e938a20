//! The broker's part: machines, and the processes that run on them. Each file here follows its
//! namesake in `moldau-broker`.

mod coordinator;
mod enrolment;
mod housekeeping;
mod markers;
mod member;
mod outage;
mod partition;
mod reconcile;
mod replication;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use fastrand::Rng;
use moldau_log::Storage;
use moldau_log::disk::MemoryDisk;
use moldau_metadata::{Image, NO_LEADER};
use moldau_wire::Uuid;
use moldau_wire::messages::NodeHeartbeatRequest;

pub(crate) use self::coordinator::{
    GroupShard, MARKER_PATIENCE_MS, Transaction, Waiter, waiter_for,
};
use self::partition::{Held, Place};
use crate::Bug;
use crate::plan::TopicNo;
use crate::world::{World, note};

/// Few, so that files are often opened again.
const OPEN_FILES: usize = 8;

/// Names one run of a node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Pid {
    pub(crate) node: i32,
    run: u64,
}

pub(crate) struct Machine {
    pub(crate) disk: MemoryDisk,
    pub(crate) directory_id: Uuid,
    pub(crate) cleanly_stopped_epoch: i64,
    /// It has lost data, and not yet caught up.
    pub(crate) is_wounded: bool,
    /// Its offline replicas, each with the last leader epoch in which this run held it.
    pub(crate) damaged: BTreeMap<TopicNo, i32>,
    pub(crate) process: Option<Process>,
}

pub(crate) struct Process {
    pid: Pid,
    storage: Arc<Storage>,
    /// Once it has registered.
    pub(crate) epoch: Option<i64>,
    /// The image that it acts on, and its place in the metadata log.
    pub(crate) image: Image,
    pub(crate) index: u64,
    pub(crate) is_serving: bool,
    pub(crate) is_stopping: bool,
    pub(crate) frozen_until: i64,
    pub(crate) held: BTreeMap<TopicNo, Held>,
    last_heartbeat: Option<NodeHeartbeatRequest>,
}

impl Machine {
    pub(crate) fn new(rng: &mut Rng) -> Self {
        Self {
            disk: MemoryDisk::default(),
            directory_id: Uuid::from_random(rng.u128(..)),
            cleanly_stopped_epoch: -1,
            is_wounded: false,
            damaged: BTreeMap::new(),
            process: None,
        }
    }
}

impl World {
    pub(crate) fn node_ids(&self) -> RangeInclusive<i32> {
        1..=self.plan.nodes
    }

    pub(crate) fn machine(&mut self, node: i32) -> &mut Machine {
        &mut self.machines[node as usize - 1]
    }

    pub(crate) fn running(&self, node: i32) -> Option<&Process> {
        self.machines[node as usize - 1].process.as_ref()
    }

    pub(crate) fn pid(&self, node: i32) -> Option<Pid> {
        self.running(node).map(|process| process.pid)
    }

    pub(crate) fn process(&mut self, pid: Pid) -> &mut Process {
        self.machine(pid.node).process.as_mut().expect("only a live process acts")
    }

    fn leader_known_to(&mut self, pid: Pid, topic: TopicNo) -> Option<i32> {
        let name = self.plan.topics[topic].name;
        let leader = self.process(pid).image.topic(name)?.partitions[0].leader;
        (leader != NO_LEADER).then_some(leader)
    }

    /// Runs the event now, or when the process thaws, or never if it has ended.
    pub(crate) fn enter(&mut self, pid: Pid, event: impl FnOnce(&mut Self) + 'static) {
        let Some(process) = self.running(pid.node).filter(|it| it.pid == pid) else { return };
        match process.frozen_until - self.now {
            ..=0 => event(self),
            frozen => {
                // Its threads wake in any order.
                let ms = frozen + self.rng.i64(0..10);
                self.in_process(pid, ms, event);
            }
        }
    }

    pub(crate) fn in_process(
        &mut self,
        pid: Pid,
        ms: i64,
        event: impl FnOnce(&mut Self) + 'static,
    ) {
        self.after(ms, move |world| world.enter(pid, event));
    }

    /// Does nothing if it is running.
    pub(crate) fn start_node(&mut self, node: i32) {
        if self.pid(node).is_some() {
            return;
        }
        note!(self, "node {node} starts");
        let pid = Pid { node, run: self.new_id() };
        let machine = self.machine(node);
        machine.damaged.values_mut().for_each(|last_epoch| *last_epoch = -1);
        machine.process = Some(Process {
            pid,
            storage: Storage::new(machine.disk.clone(), PathBuf::new(), OPEN_FILES),
            epoch: None,
            image: Image::default(),
            index: 0,
            is_serving: false,
            is_stopping: false,
            frozen_until: 0,
            held: BTreeMap::new(),
            last_heartbeat: None,
        });
        self.register(pid);
        self.keep_house(pid);
    }

    /// Ends the node's process, if any, with nothing synced. Something starts it again later.
    pub(crate) fn kill(&mut self, node: i32) {
        let Some(process) = self.machine(node).process.take() else { return };
        let disk = self.machine(node).disk.after_kill();
        self.machine(node).disk = disk;
        if let Some(epoch) = process.epoch {
            if self.has_bug(Bug::TrustedUncleanRestart) {
                self.machine(node).cleanly_stopped_epoch = epoch;
            }
            // The controller usually sees its connection close.
            if self.chance(70) {
                self.ask_controller(node, move |world| {
                    world.decide(move |it, facts| it.node_died(facts, node, epoch), |_, ()| {});
                });
            }
        }
        let longest = if self.rng.bool() { 200 } else { 4000 };
        self.within(1..=longest, move |world| world.start_node(node));
    }
}
