//! Damaged replicas. No byte is changed: a replica is taken to have been found damaged, goes
//! offline, and is emptied and copied anew when the production rule allows it.

use moldau_metadata::NO_LEADER;
use moldau_replica::may_refill;
use moldau_wire::messages::{DamagedReplica, NodeHeartbeatRequest, PartitionId};

use super::Pid;
use super::partition::Place;
use crate::plan::TopicNo;
use crate::world::{Phase, World, note};
use crate::{Breach, Bug};

impl World {
    pub(crate) fn condemn(&mut self, pid: Pid, topic: TopicNo) {
        let Some(held) = self.process(pid).held.remove(&topic) else { return };
        self.machine(pid.node).damaged.insert(topic, held.replica.leader_epoch());
        if self.has_bug(Bug::HastyRefill) {
            self.reconcile_again(pid);
        }
        self.beat_if_news(pid);
    }

    /// If the others crashed before the controller let the replica go, it is waited for, since it
    /// may have the longest log. The operator then puts its files back from a backup.
    pub(super) fn restore_what_is_awaited(&mut self, pid: Pid) {
        for topic in self.machine(pid.node).damaged.clone().into_keys() {
            let state = self.state(topic);
            if self.phase != Phase::Faults && state.leader == NO_LEADER && state.counts_on(pid.node)
            {
                let name = self.plan.topics[topic].name;
                note!(self, "node {} gets {name} back", pid.node);
                self.machine(pid.node).damaged.remove(&topic);
                self.reconcile_again(pid);
            }
        }
    }

    fn reconcile_again(&mut self, pid: Pid) {
        let process = self.process(pid);
        let (index, image) = (process.index, process.image.clone());
        self.reconcile(pid, index, image);
    }

    /// Returns whether the replica is still offline.
    pub(super) fn tend_outage(&mut self, pid: Pid, topic: TopicNo) -> bool {
        let Some(&last_epoch) = self.machine(pid.node).damaged.get(&topic) else { return false };
        let is_hasty = self.has_bug(Bug::HastyRefill);
        let name = self.plan.topics[topic].name;
        let process = self.process(pid);
        let state = &process.image.topic(name).expect("it had a replica").partitions[0];
        if state.replicas.contains(&pid.node)
            && !may_refill(state, pid.node, last_epoch)
            && !is_hasty
        {
            return true;
        }
        // It may never have been written to.
        _ = process.storage.discard(&format!("{name}-0"));
        note!(self, "node {} empties {name}", pid.node);
        self.tally.add("replicas refilled", 1);
        self.machine(pid.node).damaged.remove(&topic);
        false
    }

    pub(super) fn tell_of_outages(&mut self, pid: Pid, request: &mut NodeHeartbeatRequest) {
        for topic in self.machine(pid.node).damaged.clone().into_keys() {
            let name = self.plan.topics[topic].name;
            let Some(topic) = self.process(pid).image.topic(name) else { continue };
            let (partition, state) =
                (PartitionId { topic_id: topic.id, index: 0 }, &topic.partitions[0]);
            request.failed.extend(state.counts_on(pid.node).then_some(partition));
            request.damaged.push(DamagedReplica { partition, leader_epoch: state.leader_epoch });
        }
    }

    /// Nothing that cuts, compaction and crashes leave behind may pass for damage.
    pub(super) fn scrub(&mut self, place: Place) {
        let end = self.held(place).replica.log().end_offset();
        let offset = self.rng.i64(0..=end);
        let Some(mut scrub) = self.held(place).replica.log().begin_scrub(offset) else { return };
        self.after_disk(place, move |world| {
            if let Err(error) = scrub.step(u64::MAX)
                && world.held(place).replica.log().still_has(&scrub)
            {
                world.judge(place.topic, place.pid.node, Err((Breach::Failure, error.to_string())));
            }
        });
    }
}
