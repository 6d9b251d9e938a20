//! A group that commits rising offsets, and reads them back.

use moldau_groups::{Reply, TopicInfo, TopicLookup};
use moldau_metadata::Image;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    OffsetCommitPartition, OffsetCommitRequest, OffsetCommitTopic, OffsetFetchGroup,
};

use crate::Breach;
use crate::broker::Pid;
use crate::network::CLIENTS;
use crate::plan::TopicNo;
use crate::world::{Phase, World, note};

pub(super) const VERSION: i16 = 8;

pub(super) struct Committer {
    /// The offsets topic.
    pub(super) topic: TopicNo,
    /// When it last read an acknowledged offset back.
    pub(super) served_at: i64,
    last_sent: i64,
    /// The highest acknowledged offset, and the leader epoch of its coordinator.
    acknowledged: Option<(i64, i32)>,
}

pub(super) fn topics_of(image: Image) -> impl TopicLookup {
    move |name: &str| image.topic(name).map(|topic| TopicInfo { id: topic.id, partitions: 1 })
}

impl World {
    pub(super) fn start_committer(&mut self, topic: TopicNo) {
        self.clients.committers.push(Committer {
            topic,
            served_at: 0,
            last_sent: 0,
            acknowledged: None,
        });
        self.commit_or_check(self.clients.committers.len() - 1);
    }

    fn commit_or_check(&mut self, number: usize) {
        if self.phase == Phase::Draining {
            return;
        }
        if let Some(leader) = self.find_leader(self.clients.committers[number].topic) {
            let committer = &mut self.clients.committers[number];
            if let Some(known) = committer.acknowledged.filter(|_| self.rng.bool()) {
                self.request(CLIENTS, leader, move |world, pid| {
                    world.fetch_offset(pid, number, known)
                });
            } else {
                committer.last_sent += 1;
                let offset = committer.last_sent;
                self.request(CLIENTS, leader, move |world, pid| {
                    world.commit_offset(pid, number, offset)
                });
            }
        }
        self.within(10..=400, move |world| world.commit_or_check(number));
    }

    pub(super) fn commit_request(&self, group_id: String, offset: i64) -> OffsetCommitRequest {
        OffsetCommitRequest {
            group_id,
            topics: vec![OffsetCommitTopic {
                name: self.plan.topics[0].name.into(),
                partitions: vec![OffsetCommitPartition { offset, ..Default::default() }],
                ..Default::default()
            }],
            ..Default::default()
        }
    }

    fn commit_offset(&mut self, pid: Pid, number: usize, offset: i64) {
        let Committer { topic, last_sent, .. } = self.clients.committers[number];
        // A client's commits do not overtake each other.
        let Some(place) = self.place(pid, topic).filter(|_| offset == last_sent) else { return };
        let epoch = self.held(place).replica.leader_epoch();
        let request = self.commit_request(format!("group-{number}"), offset);
        let waiter = Box::new(move |world: &mut Self, outcome| {
            let Ok(reply) = outcome else { return };
            let Reply::OffsetCommit(reply) = reply else { panic!("a commit got {reply:?}") };
            assert_eq!(reply.topics[0].partitions[0].error_code, ErrorCode::NONE);
            world.send(pid.node, CLIENTS, move |world| {
                note!(world, "  node {} acknowledges offset {offset} of group {number}", pid.node);
                world.tally.add("acknowledged offsets", 1);
                let known = &mut world.clients.committers[number].acknowledged;
                *known = Some((offset, epoch)).max(*known);
            });
        });
        let topics = topics_of(self.process(pid).image.clone());
        self.ask_groups(pid, None, waiter, |shard, now, waiter| {
            shard.commit_offsets(now, waiter, VERSION, &request, topics)
        });
    }

    fn fetch_offset(&mut self, pid: Pid, number: usize, (acknowledged, epoch): (i64, i32)) {
        let topic = self.clients.committers[number].topic;
        let Some(place) = self.place(pid, topic) else { return };
        // As in Kafka, a coordinator that has yet to hear that it is deposed gives old answers.
        if self.held(place).replica.leader_epoch() < epoch {
            return;
        }
        let request = OffsetFetchGroup {
            group_id: format!("group-{number}"),
            topics: None,
            ..Default::default()
        };
        let waiter = Box::new(move |world: &mut Self, outcome| {
            let Ok(reply) = outcome else { return };
            let Reply::OffsetFetch(reply) = reply else { panic!("a fetch got {reply:?}") };
            let offset = reply.topics.first().map_or(-1, |topic| topic.partitions[0].offset);
            world.clients.committers[number].served_at = world.now;
            if offset < acknowledged {
                let detail = format!("group {number} is at {offset}, and committed {acknowledged}");
                world.judge(topic, pid.node, Err((Breach::CommitLost, detail)));
            }
        });
        let topics = topics_of(self.process(pid).image.clone());
        self.ask_groups(pid, None, waiter, |shard, _, waiter| {
            shard.fetch_offsets(waiter, VERSION, &request, false, topics)
        });
    }
}
