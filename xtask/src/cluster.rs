//! Several processes of Moldau or Kafka, each a broker and a voter. Nodes are numbered from 1.

use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use moldau_wire::messages::*;

use crate::command::tail;
use crate::connection::{Connection, Frame, PATIENCE, check};
use crate::server::{Program, Seat, Server};
use crate::topic::Topic;

const POLL: Duration = Duration::from_millis(50);

/// Dropping it kills the nodes and deletes their data.
pub(crate) struct Cluster {
    nodes: Vec<Server>,
}

impl Cluster {
    /// Starts `size` nodes on loopback with these extra settings, and waits until all are brokers.
    pub(crate) fn start(program: &Program, size: i32, settings: &[(&str, &str)]) -> Result<Self> {
        let seats = (1..=size).map(Seat::on_loopback).collect::<Result<Vec<_>>>()?;
        Self::start_at(program, &seats, settings)
    }

    /// Like [`Cluster::start`], on seats with the ids 1, 2 and so on.
    ///
    /// In the value of a setting, `{id}` stands for the node's id.
    pub(crate) fn start_at(
        program: &Program,
        seats: &[Seat],
        settings: &[(&str, &str)],
    ) -> Result<Self> {
        let launch = |seat: &Seat| {
            let id = seat.id.to_string();
            let own = Vec::from_iter(settings.iter().map(|(k, v)| (*k, v.replace("{id}", &id))));
            let own = Vec::from_iter(own.iter().map(|(key, value)| (*key, value.as_str())));
            Server::launch(program, seat, seats, &own)
        };
        let mut cluster = Self { nodes: seats.iter().map(launch).collect::<Result<_>>()? };
        cluster.wait_until_in_sync().map_err(|error| cluster.add_logs_to(error))?;
        Ok(cluster)
    }

    pub(crate) fn ids(&self) -> RangeInclusive<i32> {
        1..=self.nodes.len() as i32
    }

    /// A node's pid, address, data directory and log.
    pub(crate) fn node(&self, id: i32) -> &Server {
        &self.nodes[id as usize - 1]
    }

    /// For stopping, killing and restarting a node.
    pub(crate) fn node_mut(&mut self, id: i32) -> &mut Server {
        &mut self.nodes[id as usize - 1]
    }

    /// A value for `bootstrap.servers` that names every node.
    pub(crate) fn bootstrap(&self) -> String {
        Vec::from_iter(self.nodes.iter().map(|node| node.address().to_string())).join(",")
    }

    /// A connection to the first node that takes one.
    pub(crate) fn connect(&self) -> Result<Connection> {
        let open = |node: &Server| Connection::open(node.address()).ok();
        self.nodes.iter().find_map(open).context("no node takes a connection")
    }

    /// The quorum's leader. Kafka's Metadata names a random broker, so this asks DescribeQuorum.
    pub(crate) fn controller(&self) -> Result<i32> {
        poll(|| Ok(self.quorum()?.leader_id)).context("cannot find the controller")
    }

    /// Waits until every node is a voter again, and holds the metadata that is committed now.
    pub(crate) fn wait_until_all_vote(&self) -> Result<()> {
        let committed = poll(|| self.quorum())?.high_watermark;
        poll(|| {
            let voters = self.quorum()?.voters;
            let current = voters.iter().filter(|voter| voter.log_end_offset >= committed);
            let current = Vec::from_iter(current.map(|voter| voter.replica_id));
            ensure!(current.len() == self.nodes.len(), "only {current:?} are up-to-date voters");
            Ok(())
        })
    }

    /// It is an error if any node has ended.
    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        self.nodes.iter_mut().try_for_each(Server::ensure_running)
    }

    /// Creates a topic with a replica on up to three nodes, and waits until every node knows it.
    pub(crate) fn create_topic(
        &mut self,
        name: &str,
        partitions: i32,
        configs: &[(&str, &str)],
    ) -> Result<Topic> {
        let replicas = self.nodes.len().min(3) as i16;
        let topic =
            Topic::create_replicated(&mut self.connect()?, name, partitions, replicas, configs)?;
        for node in &self.nodes {
            poll(|| partitions_at(node.address(), name))?;
        }
        self.wait_until_in_sync()?;
        Ok(topic)
    }

    /// The leaders, replicas and in-sync sets of a topic, in the order of its partitions.
    pub(crate) fn partitions(&self, topic: &str) -> Result<Vec<MetadataPartition>> {
        let mut views = self.nodes.iter().map(|node| partitions_at(node.address(), topic));
        views.find_map(Result::ok).with_context(|| format!("no node describes `{topic}`"))
    }

    /// Waits until every node says that all are brokers, and that every replica is in sync.
    pub(crate) fn wait_until_in_sync(&mut self) -> Result<()> {
        self.nodes.iter_mut().try_for_each(Server::wait_until_ready)?;
        // A node that has ended is not waited for.
        poll(|| match self.ensure_running() {
            Ok(()) => self.ids().try_for_each(|id| self.check_view_of(id)).map(Ok),
            ended => Ok(ended),
        })
        .with_context(|| format!("the cluster was not whole after {PATIENCE:?}"))?
    }

    /// Quotes the end of each node's log after an error that they may explain.
    pub(crate) fn add_logs_to(&self, error: anyhow::Error) -> anyhow::Error {
        let quote =
            |id| format!("\n--- end of node {id}'s log ---\n{}", tail(&self.node(id).log()));
        anyhow!("{error:#}{}", String::from_iter(self.ids().map(quote)))
    }

    fn quorum(&self) -> Result<DescribedQuorum> {
        let partitions = vec![QuorumPartition { index: 0 }];
        let topics = vec![QuorumTopic { name: "__cluster_metadata".into(), partitions }];
        let response = self.connect()?.call(&Frame::new(&DescribeQuorumRequest { topics }, 1))?;
        check(response.error_code)?;
        let mut quorums = response.topics.into_iter().flat_map(|topic| topic.partitions);
        let quorum = quorums.next().context("no quorum is described")?;
        check(quorum.error_code)?;
        ensure!(self.ids().contains(&quorum.leader_id), "the quorum has no leader");
        Ok(quorum)
    }

    fn check_view_of(&self, id: i32) -> Result<()> {
        let view = metadata(self.node(id).address())?;
        let brokers = view.brokers.len();
        ensure!(brokers == self.nodes.len(), "node {id} knows of {brokers} brokers");
        for topic in view.topics {
            let name = topic.name.unwrap_or_default();
            for MetadataPartition { index, leader_id, replicas, isr, .. } in topic.partitions {
                ensure!(
                    leader_id >= 0 && isr.len() == replicas.len(),
                    "node {id} says that {name}-{index} has the leader {leader_id}, and \
                     {isr:?} of {replicas:?} in sync"
                );
            }
        }
        Ok(())
    }
}

/// What the node at `address` knows of the brokers and of every topic.
pub(crate) fn metadata(address: SocketAddr) -> Result<MetadataResponse> {
    let request = MetadataRequest { topics: None, ..Default::default() };
    Connection::open(address)?.call(&Frame::new(&request, 12))
}

fn partitions_at(address: SocketAddr, name: &str) -> Result<Vec<MetadataPartition>> {
    let topic = metadata(address)?.topics.into_iter().find(|it| it.name.as_deref() == Some(name));
    let mut partitions = topic.with_context(|| format!("{address} has no `{name}`"))?.partitions;
    partitions.sort_by_key(|partition| partition.index);
    Ok(partitions)
}

/// Repeats `attempt` until it succeeds, or [`PATIENCE`] is over.
pub(crate) fn poll<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt() {
            Err(_) if started.elapsed() < PATIENCE => thread::sleep(POLL),
            outcome => return outcome,
        }
    }
}
