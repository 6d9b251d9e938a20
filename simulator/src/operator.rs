//! What an operator does to the cluster: topics, moves, elections and DeleteRecords.

use moldau_controller::{alter_reassignments, create_topics, elect_leaders};
use moldau_metadata::NO_LEADER;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AlterPartitionReassignmentsRequest, CreateTopicsRequest, ElectLeadersRequest,
    PartitionToReassign, TopicToReassign,
};

use crate::network::CLIENTS;
use crate::plan::{TopicNo, TopicPlan, pick};
use crate::world::{World, note};

impl World {
    pub(crate) fn any_topic(&mut self) -> TopicNo {
        self.rng.u32(..self.plan.topics.len() as u32) as usize
    }

    pub(crate) fn create_topics(&mut self, then: fn(&mut Self)) {
        let topics = self.plan.topics.iter().map(TopicPlan::request).collect();
        let (request, mut rng) =
            (CreateTopicsRequest { topics, ..Default::default() }, self.rng.fork());
        self.decide(
            move |_, facts| create_topics(facts.image, facts.settings, &mut rng, &request),
            move |world, reply| {
                assert!(
                    reply.topics.iter().all(|it| it.error_code == ErrorCode::NONE),
                    "{reply:?}"
                );
                then(world);
            },
        );
    }

    pub(crate) fn operate_cluster(&mut self) {
        let topic = self.any_topic();
        match self.rng.u8(..10) {
            0..6 => self.reassign(topic),
            6..8 => self.elect_preferred_leaders(),
            _ => self.delete_records(),
        }
    }

    fn reassign(&mut self, topic: TopicNo) {
        let mut to: Vec<_> = self.node_ids().collect();
        self.rng.shuffle(&mut to);
        to.truncate(pick(&mut self.rng, &[1, 2, 2, 3, 3]));
        // To leave the only copy on a disk that is already gone is to lose it.
        let directory_id = self.machine(to[0]).directory_id;
        let is_known =
            self.quorum.image.node(to[0]).is_some_and(|it| it.directory_id == directory_id);
        if to.len() == 1 && !is_known {
            return;
        }
        self.ask_for_move(topic, Some(to));
        if self.chance(25) {
            self.within(0..=300, move |world| world.ask_for_move(topic, None));
        }
    }

    /// `None` cancels.
    fn ask_for_move(&mut self, topic: TopicNo, replicas: Option<Vec<i32>>) {
        let name = self.plan.topics[topic].name;
        match &replicas {
            Some(to) => note!(self, "the operator moves {name} to {to:?}"),
            None => note!(self, "the operator cancels the move of {name}"),
        }
        let what = if replicas.is_some() { "moves begun" } else { "moves cancelled" };
        let partitions = vec![PartitionToReassign { index: 0, replicas }];
        let topics = vec![TopicToReassign { name: name.into(), partitions }];
        let request = AlterPartitionReassignmentsRequest { topics, ..Default::default() };
        self.decide(
            move |_, facts| alter_reassignments(facts.image, facts.settings, &request),
            move |world, reply| {
                let is_granted = reply.topics[0].partitions[0].error_code == ErrorCode::NONE;
                world.tally.add(what, is_granted.into());
            },
        );
    }

    fn elect_preferred_leaders(&mut self) {
        note!(self, "the operator asks for preferred leaders");
        let election_type = ElectLeadersRequest::PREFERRED;
        let request = ElectLeadersRequest { election_type, topics: None, ..Default::default() };
        self.decide(
            move |_, facts| elect_leaders(facts.image, facts.settings, &request),
            |_, _| {},
        );
    }

    fn delete_records(&mut self) {
        let Some(topic) = self.plan.topics.iter().position(|it| it.kind.is_trimmed()) else {
            return;
        };
        let node = self.state(topic).leader;
        if node == NO_LEADER {
            return;
        }
        self.request(CLIENTS, node, move |world, pid| {
            let Some(place) = world.place(pid, topic) else { return };
            let offset = (world.held(place).replica.high_watermark() - world.rng.i64(0..40)).max(0);
            note!(world, "node {node} is asked to delete the records below {offset}");
            world.trim(place, |replica| _ = replica.delete_records(offset));
            world.checkpoint(place);
        });
    }
}
