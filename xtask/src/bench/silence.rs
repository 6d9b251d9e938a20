//! How long a partition acknowledges nothing after `kill -9` of a node.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use moldau_wire::messages::ProduceRequest;

use super::brokers::Brokers;
use super::records::ONE_RECORD;
use super::report::{Figure, Target};
use super::{Benchmark, Start};
use crate::cluster::{Cluster, poll};
use crate::connection::{Connection, Frame, PATIENCE};
use crate::topic::{Topic, acknowledged_offset, acknowledged_offsets};

/// Kafka cannot create one topic of 10,000 partitions.
const TOPICS: i32 = 4;
const FEW: i32 = 12;
const MANY: i32 = 10_000;
const PAUSE: Duration = Duration::from_millis(10);
const BEFORE_KILL: Duration = Duration::from_secs(2);
/// With [`PAUSE`], two seconds or more in which a second silence would show.
const RECORDS_AFTER_KILL: usize = 200;

pub(super) const NODE: Benchmark<Cluster> = Benchmark {
    name: "kill-node",
    figures: &[Figure::new(
        "Longest silence after `kill -9` of a plain node",
        "s",
        Target::TimesLess(3.0),
    )],
    start: Start::Fresh,
    rounds: 1,
    measure: |cluster| longest_silence(cluster, FEW, plain_node),
};

pub(super) const CONTROLLER: Benchmark<Cluster> = Benchmark {
    name: "kill-controller",
    figures: &[Figure::new(
        "Longest silence after `kill -9` of the controller",
        "s",
        Target::TimesLess(3.0),
    )],
    start: Start::Fresh,
    rounds: 1,
    measure: |cluster| longest_silence(cluster, FEW, Cluster::controller),
};

pub(super) const NODE_OF_MANY: Benchmark<Cluster> = Benchmark {
    name: "kill-node-10k",
    figures: &[Figure::new("10,000 partitions: silence after a plain node's", "s", Target::None)],
    start: Start::FreshAndSlowOnKafka,
    rounds: 1,
    measure: |cluster| longest_silence(cluster, MANY, plain_node),
};

pub(super) const CONTROLLER_OF_MANY: Benchmark<Cluster> = Benchmark {
    name: "kill-controller-10k",
    figures: &[Figure::new("10,000 partitions: silence after the controller's", "s", Target::None)],
    start: Start::FreshAndSlowOnKafka,
    rounds: 1,
    measure: |cluster| longest_silence(cluster, MANY, Cluster::controller),
};

fn plain_node(cluster: &Cluster) -> Result<i32> {
    Ok(cluster.controller()? % cluster.ids().end() + 1)
}

fn longest_silence(
    cluster: &mut Cluster,
    partitions: i32,
    choose_victim: fn(&Cluster) -> Result<i32>,
) -> Result<Vec<f64>> {
    let create =
        |number| cluster.create_topic(&format!("silence-{number}"), partitions / TOPICS, &[]);
    let topics = (0..TOPICS).map(create).collect::<Result<Vec<_>>>()?;
    write_to_every_partition(cluster, &topics)?;

    let nodes = Vec::from_iter(cluster.nodes().iter().map(|node| node.address()));
    let mut probes = Vec::new();
    for topic in &topics {
        let leaders = poll(|| cluster.leaders(topic))?;
        for (leader, address) in nodes.iter().enumerate() {
            // The last, because a controller that works through them in order reaches it last.
            let last_led = leaders.iter().rposition(|other| other == address);
            probes.extend(last_led.map(|index| Probe::new(topic, index as i32, &nodes, leader)));
        }
    }
    ensure!(
        (0..nodes.len()).all(|node| probes.iter().any(|probe| probe.node == node)),
        "a node leads no partition, so its death would prove little"
    );

    let is_killed = &AtomicBool::new(false);
    let silences = thread::scope(|scope| {
        let running = probes.into_iter().map(|probe| scope.spawn(move || probe.run(is_killed)));
        let running = Vec::from_iter(running);
        thread::sleep(BEFORE_KILL);
        let victim = choose_victim(cluster);
        is_killed.store(true, Ordering::Relaxed);
        cluster.node_mut(victim?).kill()?;
        running
            .into_iter()
            .map(|probe| probe.join().expect("a probe does not panic"))
            .collect::<Result<Vec<_>>>()
    })?;
    write_to_every_partition(cluster, &topics).context("after the kill")?;
    Ok(vec![silences.into_iter().max().unwrap_or_default().as_secs_f64()])
}

/// Moldau makes a partition's files at its first write, so an empty one would fail over too easily.
fn write_to_every_partition(cluster: &Cluster, topics: &[Topic]) -> Result<()> {
    let record = ONE_RECORD.build();
    let write = |topic: &Topic| {
        let (partitions, mut written) = (cluster.partitions(&topic.name)?, 0);
        for id in cluster.ids() {
            let led = partitions.iter().filter(|it| it.leader_id == id).map(|it| it.index);
            if led.clone().next().is_some() {
                let mut leader = Connection::open(cluster.node(id).address())?;
                written += acknowledged_offsets(leader.call(&topic.produce(led, &record))?)?.len();
            }
        }
        ensure!(written == topic.partitions as usize, "`{}` lacks some leaders", topic.name);
        Ok(())
    };
    topics.iter().try_for_each(|topic| poll(|| write(topic)))
}

/// A producer for one partition. After a failure it tries the next node, so that no client's
/// back-off or metadata cache is part of the figure.
struct Probe {
    name: String,
    request: Frame<ProduceRequest>,
    nodes: Vec<(SocketAddr, Option<Connection>)>,
    /// The one to try next.
    node: usize,
}

impl Probe {
    fn new(topic: &Topic, index: i32, nodes: &[SocketAddr], leader: usize) -> Self {
        Self {
            name: format!("{}-{index}", topic.name),
            request: topic.produce([index], &ONE_RECORD.build()),
            nodes: nodes.iter().map(|&address| (address, None)).collect(),
            node: leader,
        }
    }

    /// The longest time between two acknowledgements, of those that end after the kill.
    fn run(mut self, is_killed: &AtomicBool) -> Result<Duration> {
        let (mut heard, mut last_offset) = (Instant::now(), -1);
        let mut silences = Vec::new();
        while silences.len() < RECORDS_AFTER_KILL {
            match self.send() {
                Ok(offset) => {
                    ensure!(
                        offset > last_offset,
                        "{} lost acknowledged records from offset {offset}",
                        self.name
                    );
                    silences.extend(is_killed.load(Ordering::Relaxed).then(|| heard.elapsed()));
                    (heard, last_offset) = (Instant::now(), offset);
                }
                Err(_) if heard.elapsed() < PATIENCE => {
                    self.node = (self.node + 1) % self.nodes.len()
                }
                Err(error) => return Err(error.context(format!("{} stays silent", self.name))),
            }
            thread::sleep(PAUSE);
        }
        Ok(silences.into_iter().max().unwrap_or_default())
    }

    fn send(&mut self) -> Result<i64> {
        let (address, kept) = &mut self.nodes[self.node];
        let mut connection = kept.take().map_or_else(|| Connection::open(*address), Ok)?;
        let reply = connection.call(&self.request)?;
        *kept = Some(connection);
        acknowledged_offset(reply)
    }
}
