//! The clients. Each finds its broker in some node's metadata, which may be out of date.

mod committer;
mod consumer;
mod groups;
mod producer;
mod transactions;

use moldau_metadata::{NO_LEADER, Partition};

use self::committer::Committer;
use self::consumer::Consumer;
pub(crate) use self::groups::GROUP;
use self::groups::{Member, Seat};
use self::producer::Producer;
use self::transactions::{Application, Transactor};
use crate::network::Route;
use crate::plan::{Kind, TopicNo};
use crate::world::World;

#[derive(Default)]
pub(crate) struct Clients {
    producers: Vec<Producer>,
    consumers: Vec<Consumer>,
    committers: Vec<Committer>,
    applications: Vec<Application>,
    transactors: Vec<Transactor>,
    seats: Vec<Seat>,
    members: Vec<Member>,
}

impl World {
    pub(crate) fn start_clients(&mut self) {
        for topic in 0..self.plan.topics.len() {
            match self.plan.topics[topic].kind {
                Kind::Offsets => {
                    self.start_committer(topic);
                    self.start_group();
                }
                Kind::Transactions => {
                    self.start_application("version-1", false);
                    self.start_application("version-2", true);
                    let is_version_2 = self.rng.bool();
                    self.start_application("another", is_version_2);
                }
                _ => {
                    self.start_producer(topic);
                    self.start_consumer(topic, false);
                    self.start_consumer(topic, true);
                }
            }
        }
    }

    /// A client that has not been served since `time`, if there is one.
    pub(crate) fn starved_client(&self, time: i64) -> Option<String> {
        let Clients { producers, consumers, committers, applications, .. } = &self.clients;
        if let Some(starved) =
            applications.iter().find(|it| it.served_at.iter().any(|&at| at < time))
        {
            return Some(format!("{} does not commit, or cannot read its offset", starved.name));
        }
        let producers = producers.iter().map(|it| ("producer", it.topic, it.served_at));
        let consumers = consumers.iter().map(|it| ("consumer", it.topic, it.served_at));
        let committers = committers.iter().map(|it| ("group", it.topic, it.served_at));
        let (role, topic, _) =
            producers.chain(consumers).chain(committers).find(|it| it.2 < time)?;
        Some(format!("a {role} of {} is not served", self.plan.topics[topic].name))
    }

    fn look_up(&mut self, topic: TopicNo) -> Option<Partition> {
        let node = self.rng.i32(self.node_ids());
        Some(self.running(node)?.image.topic(self.plan.topics[topic].name)?.partitions[0].clone())
    }

    fn route_to(&mut self, topic: TopicNo) -> Route {
        Route::from_client(self.find_leader(topic))
    }

    fn find_leader(&mut self, topic: TopicNo) -> Option<i32> {
        self.look_up(topic).map(|state| state.leader).filter(|&leader| leader != NO_LEADER)
    }
}
