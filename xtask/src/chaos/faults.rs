//! The faults. Each is over, and every node is running again, when [`Nemesis::inflict`] returns.

use std::fs;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use moldau_wire::messages::*;
use rustix::process::Signal;

use super::interrupt;
use super::network::{Loss, Network};
use crate::cluster::{self, Cluster, poll};
use crate::connection::{Frame, check};

/// How long a process stays dead, in milliseconds.
const DOWN: Range<u64> = 0..4000;
/// How long a freeze or a cut lasts: mostly, but not always, beyond the session timeout.
const SILENT: Range<u64> = 2000..9000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Fault {
    Kill,
    KillController,
    KillAll,
    Freeze,
    Wipe,
    RollingRestart,
    Isolate,
    Split,
    CutOneWay,
    Reassign,
}

impl Fault {
    const ALL: [Self; 10] = [
        Self::Kill,
        Self::KillController,
        Self::KillAll,
        Self::Freeze,
        Self::Wipe,
        Self::RollingRestart,
        Self::Isolate,
        Self::Split,
        Self::CutOneWay,
        Self::Reassign,
    ];

    /// Those that so many nodes have to survive. A lone one has no peer to lose or to copy from.
    pub(super) fn all_for(nodes: usize) -> &'static [Self] {
        if nodes == 1 { &[Self::Kill, Self::Freeze, Self::RollingRestart] } else { &Self::ALL }
    }

    /// Nothing is promised if such a fault strikes before the cluster is whole, or twice at once.
    /// `kill -9` is not one of them: what the process wrote stays in the page cache.
    pub(super) fn loses_data(self) -> bool {
        self == Self::Wipe
    }
}

pub(super) struct Nemesis<'a> {
    pub cluster: &'a mut Cluster,
    pub network: &'a Network,
    pub rng: fastrand::Rng,
}

impl Nemesis<'_> {
    /// Prints a line that says what it does.
    pub(super) fn inflict(&mut self, fault: Fault) -> Result<()> {
        let mut nodes = Vec::from_iter(self.cluster.ids());
        self.rng.shuffle(&mut nodes);
        let (victim, others) = nodes.split_at(1);
        match fault {
            Fault::Kill => self.kill(victim, ""),
            Fault::KillController => self.kill(&[self.cluster.controller()?], ", the controller,"),
            Fault::KillAll => self.kill(&nodes, ""),
            Fault::Freeze => self.freeze(victim[0]),
            Fault::Wipe => self.wipe(victim[0]),
            Fault::RollingRestart => {
                println!("restart {nodes:?} in turn");
                nodes.iter().try_for_each(|&id| self.cluster.node_mut(id).restart())
            }
            Fault::Isolate => self.partition(victim, others),
            Fault::Split => {
                let (left, right) = nodes.split_at(nodes.len() / 2);
                self.partition(left, right)
            }
            Fault::CutOneWay if self.rng.bool() => self.cut_one_way(victim, others),
            Fault::CutOneWay => self.cut_one_way(others, victim),
            Fault::Reassign => self.reassign(),
        }
    }

    fn kill(&mut self, victims: &[i32], role: &str) -> Result<()> {
        let length = self.draw(DOWN);
        println!("kill -9 {victims:?}{role} for {length:.1?}");
        victims.iter().try_for_each(|&id| self.cluster.node_mut(id).kill())?;
        interrupt::sleep(length)?;
        victims.iter().try_for_each(|&id| self.cluster.node_mut(id).relaunch())?;
        victims.iter().try_for_each(|&id| self.cluster.node_mut(id).wait_until_ready())
    }

    fn freeze(&mut self, victim: i32) -> Result<()> {
        let length = self.draw(SILENT);
        println!("SIGSTOP [{victim}] for {length:.1?}");
        let node = self.cluster.node_mut(victim);
        node.signal(Signal::STOP)?;
        interrupt::sleep(length)?;
        node.signal(Signal::CONT)
    }

    fn wipe(&mut self, victim: i32) -> Result<()> {
        let length = self.draw(DOWN);
        println!("kill -9 [{victim}] for {length:.1?}, and wipe its disk");
        let node = self.cluster.node_mut(victim);
        node.kill()?;
        fs::remove_dir_all(node.data_dir())?;
        interrupt::sleep(length)?;
        node.restart()
    }

    fn partition(&mut self, left: &[i32], right: &[i32]) -> Result<()> {
        let length = self.draw(SILENT);
        println!("partition {left:?} from {right:?} for {length:.1?}");
        let both_ways = [links(left, right), links(right, left)].concat();
        self.network.with_cuts(&both_ways, Loss::Packets, || interrupt::sleep(length))
    }

    fn cut_one_way(&mut self, from: &[i32], to: &[i32]) -> Result<()> {
        let length = self.draw(SILENT);
        let (loss, what) =
            if self.rng.bool() { (Loss::Packets, "packets") } else { (Loss::Calls, "calls") };
        println!("drop {what} from {from:?} to {to:?} for {length:.1?}");
        self.network.with_cuts(&links(from, to), loss, || interrupt::sleep(length))
    }

    /// Begins to move about half of all partitions, the groups' too, and does not wait for them.
    fn reassign(&mut self) -> Result<()> {
        let mut known = cluster::metadata(self.cluster.node(1).address())?.topics;
        known.sort_by(|a, b| a.name.cmp(&b.name));
        let mut topics = Vec::new();
        for topic in known {
            let mut partitions = Vec::new();
            for index in (0..topic.partitions.len() as i32).skip(self.rng.usize(..2)).step_by(2) {
                let mut replicas = Vec::from_iter(self.cluster.ids());
                self.rng.shuffle(&mut replicas);
                replicas.truncate(3);
                partitions.push(PartitionToReassign { index, replicas: Some(replicas) });
            }
            topics.push(TopicToReassign { name: topic.name.unwrap_or_default(), partitions });
        }
        println!("reassign {} partitions", topics.iter().flat_map(|it| &it.partitions).count());
        let request = AlterPartitionReassignmentsRequest { topics, ..Default::default() };
        let request = Frame::new(&request, 0);
        poll(|| {
            let response = self.cluster.connect()?.call(&request)?;
            check(response.error_code)?;
            let mut results = response.topics.iter().flat_map(|topic| &topic.partitions);
            results.try_for_each(|result| check(result.error_code))
        })
        .context("the cluster does not take a reassignment")
    }

    fn draw(&mut self, milliseconds: Range<u64>) -> Duration {
        Duration::from_millis(self.rng.u64(milliseconds))
    }
}

fn links(from: &[i32], to: &[i32]) -> Vec<(i32, i32)> {
    from.iter().flat_map(|&from| to.iter().map(move |&to| (from, to))).collect()
}
