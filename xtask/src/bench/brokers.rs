//! What a benchmark runs on: one broker, or a cluster of three.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use moldau_wire::messages::{ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic};

use crate::cluster::{Cluster, poll};
use crate::connection::{Connection, Frame, check, once_ready};
use crate::server::{Program, Server};
use crate::topic::Topic;

const CLUSTER_SIZE: i32 = 3;
const EVERY_SERVICE: [(&str, &str); 6] = [
    ("--services", "broker,registry,rest,connect,sql,console"),
    ("registry.listeners", "http://127.0.0.1:0"),
    ("rest.listeners", "http://127.0.0.1:0"),
    ("connect.listeners", "http://127.0.0.1:0"),
    ("sql.listeners", "http://127.0.0.1:0"),
    ("console.listeners", "http://127.0.0.1:0"),
];

pub(super) trait Brokers: Sized {
    /// Starts them as all benchmarks have them, and with these further settings.
    fn start_with(program: &Program, settings: &[(&str, &str)]) -> Result<Self>;

    fn nodes(&self) -> Vec<&Server>;

    /// Creates a topic with a replica on every node, and waits until it is served.
    fn new_topic(&self, name: &str, partitions: i32, configs: &[(&str, &str)]) -> Result<Topic>;

    /// Where each partition's leader is.
    fn leaders(&self, topic: &Topic) -> Result<Vec<SocketAddr>>;

    fn explain(&self, error: anyhow::Error) -> anyhow::Error;

    /// The end offset of each partition.
    fn end_offsets(&self, topic: &Topic) -> Result<Vec<i64>> {
        let ask = |(index, leader)| end_offset(&mut Connection::open(leader)?, topic, index);
        (0..).zip(self.leaders(topic)?).map(ask).collect()
    }
}

impl Brokers for Server {
    fn start_with(program: &Program, settings: &[(&str, &str)]) -> Result<Self> {
        const DELAY: &str = "group.initial.rebalance.delay.ms";
        let mut settings = with_every_service(program, settings);
        if settings.iter().all(|(key, _)| *key != DELAY) {
            settings.push((DELAY, "0"));
        }
        if *program != Program::Kafka {
            settings.push(("log.flush.policy", "background"));
        }
        Self::start(program, &settings)
    }

    fn nodes(&self) -> Vec<&Server> {
        vec![self]
    }

    fn new_topic(&self, name: &str, partitions: i32, configs: &[(&str, &str)]) -> Result<Topic> {
        Topic::create(&mut Connection::open(self.address())?, name, partitions, configs)
    }

    fn leaders(&self, topic: &Topic) -> Result<Vec<SocketAddr>> {
        Ok(vec![self.address(); topic.partitions as usize])
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        self.add_log_to(error)
    }
}

impl Brokers for Cluster {
    fn start_with(program: &Program, settings: &[(&str, &str)]) -> Result<Self> {
        Self::start(program, CLUSTER_SIZE, &with_every_service(program, settings))
    }

    fn nodes(&self) -> Vec<&Server> {
        self.ids().map(|id| self.node(id)).collect()
    }

    fn new_topic(&self, name: &str, partitions: i32, configs: &[(&str, &str)]) -> Result<Topic> {
        let (mut connection, replicas) = (self.connect()?, CLUSTER_SIZE as i16);
        let topic = Topic::create_replicated(&mut connection, name, partitions, replicas, configs)?;
        poll(|| self.end_offsets(&topic))?;
        Ok(topic)
    }

    fn leaders(&self, topic: &Topic) -> Result<Vec<SocketAddr>> {
        let (name, partitions) = (&topic.name, self.partitions(&topic.name)?);
        ensure!(partitions.len() == topic.partitions as usize, "`{name}` lacks partitions");
        let mut leaders = Vec::new();
        for partition in partitions {
            // Fewer replicas would make the work cheaper.
            let (index, isr) = (partition.index, partition.isr);
            ensure!(isr.len() == CLUSTER_SIZE as usize, "{name}-{index} has only {isr:?} in sync");
            ensure!(self.ids().contains(&partition.leader_id), "{name}-{index} has no leader");
            leaders.push(self.node(partition.leader_id).address());
        }
        Ok(leaders)
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        self.add_logs_to(error)
    }
}

fn with_every_service<'a>(
    program: &Program,
    settings: &[(&'a str, &'a str)],
) -> Vec<(&'a str, &'a str)> {
    [if *program == Program::Kafka { &[] } else { &EVERY_SERVICE[..] }, settings].concat()
}

/// Asks a partition's leader where it ends.
pub(super) fn end_offset(leader: &mut Connection, topic: &Topic, index: i32) -> Result<i64> {
    let partitions = vec![ListOffsetsPartition { index, timestamp: -1, ..Default::default() }];
    let topics = vec![ListOffsetsTopic { name: topic.name.clone(), partitions }];
    let request =
        Frame::new(&ListOffsetsRequest { replica_id: -1, topics, ..Default::default() }, 7);
    once_ready(|| {
        let mut listed = leader.call(&request)?.topics.into_iter().flat_map(|it| it.partitions);
        let listed = listed.next().context("the reply names no partition")?;
        check(listed.error_code).map(|()| listed.offset)
    })
    .with_context(|| format!("cannot find the end of {}-{index}", topic.name))
}
