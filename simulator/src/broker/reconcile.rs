//! Bringing a process's partitions in line with the metadata.

use std::sync::Arc;

use moldau_config::FlushPolicy;
use moldau_metadata::{Image, Topic};
use moldau_replica::{Assignment, Identity, Replica};
use moldau_wire::ErrorCode;

use super::Pid;
use super::partition::{Held, Place};
use crate::plan::{Kind, OFFSETS_SEGMENT_BYTES, TopicNo};
use crate::world::{World, note};
use crate::{Breach, Bug};

impl World {
    pub(super) fn reconcile(&mut self, pid: Pid, index: u64, image: Image) {
        let process = self.process(pid);
        let old = std::mem::replace(&mut process.image, image.clone());
        if std::mem::replace(&mut process.index, index) == 0 {
            self.clear_out_unassigned(pid);
        }
        for number in 0..self.plan.topics.len() {
            let Some(topic) = image.topic(self.plan.topics[number].name) else { continue };
            if self.tend_outage(pid, number) {
                continue;
            }
            let state = &topic.partitions[0];
            let before = old.topic(&topic.name).map(|topic| &topic.partitions[0]);
            match (self.place(pid, number), state.replicas.contains(&pid.node)) {
                (Some(_), true) if before == Some(state) && image.has_same_nodes(&old) => {}
                (Some(place), true) => {
                    let (config, now) = (Arc::clone(&self.held(place).config), self.now);
                    let max_lag_ms = self.plan.max_lag_ms;
                    let assignment =
                        Assignment { config: &config, state, image: &image, max_lag_ms };
                    self.change(place, |replica| replica.update(assignment, now));
                    if before.is_none_or(|before| before.leader_epoch != state.leader_epoch) {
                        self.take_role(place);
                    }
                }
                (Some(_), false) => {
                    note!(self, "node {} deletes {}", pid.node, topic.name);
                    let mut held = self.process(pid).held.remove(&number).expect("it has a place");
                    held.replica.delete(ErrorCode::NOT_LEADER_OR_FOLLOWER).expect("the disk works");
                }
                (None, true) => self.open(pid, number, topic, &image),
                (None, false) => {}
            }
        }
    }

    fn open(&mut self, pid: Pid, number: TopicNo, topic: &Topic, image: &Image) {
        let mut config = self.settings.topic(&topic.configs);
        // Far below what a user may set, so that a short run has many segments.
        config.segment_bytes = match self.plan.topics[number].kind {
            Kind::Offsets => OFFSETS_SEGMENT_BYTES,
            _ => self.plan.segment_bytes,
        };
        if self.has_bug(Bug::SkippedSync) {
            config.flush_policy = FlushPolicy::Background;
        }
        let (config, state, max_lag_ms) =
            (Arc::new(config), &topic.partitions[0], self.plan.max_lag_ms);
        let identity =
            Identity { topic: &topic.name, topic_id: topic.id, index: 0, node_id: pid.node };
        let assignment = Assignment { config: &config, state, image, max_lag_ms };
        let (now, opening) = (self.now, self.new_id());
        match Replica::open(&self.process(pid).storage, identity, assignment, now) {
            Ok((replica, _)) => {
                let place = Place { pid, topic: number, opening };
                self.process(pid).held.insert(number, Held::new(place, replica, config));
                self.change(place, |_| ());
                self.take_role(place);
                self.fetch_when_overdue(place);
            }
            Err(error) => self.judge(number, pid.node, Err((Breach::Failure, error.to_string()))),
        }
    }

    /// For a new leader epoch.
    fn take_role(&mut self, place: Place) {
        let replica = &self.held(place).replica;
        let (leader, epoch) = (replica.state().leader, replica.leader_epoch());
        let (log, committed) = (replica.log(), replica.high_watermark());
        let (start, synced, end) = (log.start_offset(), log.synced_offset(), log.end_offset());
        let (node, name) = (place.pid.node, self.plan.topics[place.topic].name);
        note!(
            self,
            "node {node} sees {leader} lead {name} in epoch {epoch}; it holds {start}..{end}, \
             synced to {synced}, committed to {committed}"
        );
        if leader == node {
            let verdict = self.histories[place.topic].check_leader(epoch, end);
            self.judge(place.topic, node, verdict);
        }
        self.load_shard(place);
        self.fetch(place);
    }

    /// Removes the partitions that moved away while this node was down.
    fn clear_out_unassigned(&mut self, pid: Pid) {
        let process = self.process(pid);
        let is_ours = |name: &str| {
            let topic = name.strip_suffix("-0").and_then(|name| process.image.topic(name));
            topic.is_some_and(|topic| topic.partitions[0].replicas.contains(&pid.node))
        };
        for (name, _) in process.storage.unknown_partitions(is_ours).expect("the disk works") {
            process.storage.discard(&name).expect("the disk works");
        }
    }
}
