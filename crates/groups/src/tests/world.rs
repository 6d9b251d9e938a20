//! A shard with all that surrounds it: a clock, a log, topics and clients.

use std::collections::BTreeMap;
use std::sync::Arc;

use moldau_auth::acl::{Acls, Policy};
use moldau_wire::messages::TopicIdIndexes;
use moldau_wire::{ErrorCode, Uuid};

use super::show;
use crate::{Catalog, Config, Effects, Record, Reply, Shard, Timing, TopicInfo};

/// A request's serial number.
pub(super) type Waiter = u64;

/// What a client remembers between requests.
#[derive(Clone)]
pub(super) struct Session {
    pub(super) member_id: String,
    pub(super) instance_id: Option<String>,
    pub(super) generation: i32,
    pub(super) protocol: Option<String>,
    pub(super) assigned: Vec<TopicIdIndexes>,
}

impl Default for Session {
    fn default() -> Self {
        Self {
            member_id: String::new(),
            instance_id: None,
            generation: -1,
            protocol: None,
            assigned: Vec::new(),
        }
    }
}

pub(super) struct World {
    pub(super) config: Config,
    pub(super) shard: Shard<Waiter>,
    pub(super) now: i64,
    pub(super) log: Vec<Record>,
    pub(super) topics: BTreeMap<String, TopicInfo>,
    pub(super) policy: Option<Policy>,
    pub(super) acls: Acls,
    pub(super) sessions: BTreeMap<String, Session>,
    /// The client behind each request that is still unanswered.
    pub(super) waiting: BTreeMap<Waiter, String>,
    /// The client behind each member id, so that transcripts need not show ids.
    pub(super) names: BTreeMap<String, String>,
    pub(super) output: Vec<String>,
    serial: u64,
}

impl World {
    /// Starts at time 0 with no initial delay, and the topics `t` and `u` of two partitions.
    pub(super) fn new() -> Self {
        let config = Config { initial_rebalance_delay_ms: 0, ..Config::default() };
        let mut world = Self {
            shard: Shard::new(config.clone(), 0),
            config,
            now: 0,
            log: Vec::new(),
            topics: BTreeMap::new(),
            policy: None,
            acls: Acls::default(),
            sessions: BTreeMap::new(),
            waiting: BTreeMap::new(),
            names: BTreeMap::new(),
            output: Vec::new(),
            serial: 0,
        };
        world.shard.loaded(0);
        world.create_topic("t");
        world.create_topic("u");
        world
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn create_topic(&mut self, name: &str) {
        let id = Uuid::from_u128(self.next_serial().into());
        self.topics.insert(name.to_owned(), TopicInfo { id, partitions: 2 });
        self.shard.set_catalog(&self.catalog());
    }

    pub(super) fn catalog(&self) -> Arc<Catalog> {
        let topics = self.topics.iter().map(|(name, topic)| (name.as_str(), *topic));
        let catalog = Catalog::new(topics, Timing::default(), BTreeMap::new());
        Arc::new(catalog.guarded_by(self.policy.as_ref(), &self.acls))
    }

    pub(super) fn waiter(&mut self, client: &str) -> Waiter {
        let waiter = self.next_serial();
        self.waiting.insert(waiter, client.to_owned());
        waiter
    }

    /// Appends the records and delivers the replies.
    pub(super) fn carry_out(&mut self, effects: Effects<Waiter>) {
        let mut replies = Vec::new();
        for (waiter, reply) in effects.replies {
            let client = self.waiting.remove(&waiter).expect("a waiter is answered only once");
            self.learn(&client, &reply);
            replies.push((client, reply));
        }
        for record in effects.records {
            self.output.extend(show::record(&self.names, &record));
            self.log.push(record);
        }
        for (client, reply) in replies {
            let shown = self
                .show_consumer_reply(&reply)
                .unwrap_or_else(|| show::reply(&self.names, &reply));
            self.output.push(format!("{client}: {shown}"));
        }
    }

    fn learn(&mut self, client: &str, reply: &Reply) {
        if let Reply::ConsumerHeartbeat(beat) = reply
            && beat.error_code == ErrorCode::NONE
        {
            let session = self.sessions.get_mut(client).unwrap();
            session.generation = beat.member_epoch;
            beat.assignment.iter().for_each(|it| session.assigned = it.topics.clone());
        }
        let Reply::JoinGroup(joined) = reply else { return };
        if !joined.member_id.is_empty() && joined.error_code != ErrorCode::UNKNOWN_MEMBER_ID {
            self.names.entry(joined.member_id.clone()).or_insert_with(|| client.to_owned());
        }
        if [ErrorCode::NONE, ErrorCode::MEMBER_ID_REQUIRED].contains(&joined.error_code) {
            let session = self.sessions.entry(client.to_owned()).or_default();
            session.member_id = joined.member_id.clone();
            session.generation = joined.generation_id;
            session.protocol = joined.protocol_name.clone();
        }
    }

    /// Ticks at exactly the deadlines that the shard asks for.
    pub(super) fn wait(&mut self, duration_ms: i64) {
        let end = self.now + duration_ms;
        while let Some(at) = self.shard.next_deadline().filter(|at| *at <= end) {
            self.now = self.now.max(at);
            let effects = self.shard.tick(self.now);
            assert!(self.shard.next_deadline() > Some(self.now), "a tick leaves nothing due");
            let shown = self.output.len();
            self.carry_out(effects);
            for line in &mut self.output[shown..] {
                *line = format!("[{}] {line}", show::time(self.now));
            }
        }
        self.now = end;
    }

    pub(super) fn load<'a>(&mut self, log: impl IntoIterator<Item = &'a Record>) -> Shard<Waiter> {
        let mut shard = Shard::new(self.config.clone(), self.next_serial());
        for record in log {
            shard.replay(&record.key, record.value.as_deref()).unwrap();
        }
        shard.set_catalog(&self.catalog());
        shard.loaded(self.now);
        shard
    }

    /// Replaces the shard by one loaded from the log.
    pub(super) fn fail_over(&mut self) {
        let successor = self.load(&self.log.clone());
        for waiter in std::mem::replace(&mut self.shard, successor).into_waiters() {
            let client = self.waiting.remove(&waiter).expect("a waiter is returned only once");
            self.output.push(format!("{client}: dropped"));
        }
        assert_eq!(self.waiting, BTreeMap::new(), "these requests were lost");
    }
}
