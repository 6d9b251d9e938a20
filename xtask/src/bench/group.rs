//! How long a large new group takes to share out its partitions, under either protocol.

mod classic;
mod consumer;

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use moldau_wire::Uuid;
use moldau_wire::messages::DescribeGroupsRequest;

use super::brokers::Brokers;
use super::coordinators::{self, Kind, lasting_topic};
use super::report::{Figure, Target};
use super::{Benchmark, Start};
use crate::connection::{Connection, Frame, PATIENCE, check, once_ready, with_replies};

const TOPIC: &str = "shared";
const PARTITIONS: usize = 2_000;
const MEMBERS: usize = 200;
/// The Java client's default.
const REBALANCE_TIMEOUT_MS: i32 = 300_000;

const FIGURES: &[Figure] = &[
    Figure::new("200 members settle on 2,000 partitions, classic protocol", "s", Target::NoMore),
    Figure::new("The same, consumer protocol", "s", Target::NoMore),
];

pub(super) const fn settling<B: Brokers>() -> Benchmark<B> {
    Benchmark {
        name: "group",
        figures: FIGURES,
        start: Start::Apart {
            // The default of both, which the other benchmarks turn off.
            settings: |_| &[("group.initial.rebalance.delay.ms", "3000")],
            warm_up: |brokers| both_protocols(brokers).map(drop),
        },
        rounds: 3,
        measure: |brokers| both_protocols(brokers),
    }
}

struct Group {
    id: String,
    topic_id: Uuid,
    coordinator: SocketAddr,
}

/// One member's side of a protocol. It has at most one request in flight.
trait Member: Sized {
    fn new(group: &Group, number: usize) -> Self;

    fn send(&mut self, group: &Group, coordinator: &mut Connection) -> Result<()>;

    /// Returns how long to wait before it sends again.
    fn take_reply(&mut self, coordinator: &mut Connection) -> Result<Duration>;

    fn partitions(&self) -> &[i32];

    fn leave(&self, group: &Group, coordinator: &mut Connection) -> Result<()>;
}

fn both_protocols(brokers: &impl Brokers) -> Result<Vec<f64>> {
    // Replicas mean nothing to a group, and 6,000 of them would take Kafka a minute.
    let (_, topic_id) = lasting_topic(brokers, TOPIC, PARTITIONS as i32, 1)?;
    Ok(vec![
        time_to_settle::<classic::Classic>(brokers, topic_id).context("classic protocol")?,
        time_to_settle::<consumer::Consumer>(brokers, topic_id).context("consumer protocol")?,
    ])
}

fn time_to_settle<M: Member>(brokers: &impl Brokers, topic_id: Uuid) -> Result<f64> {
    static CREATED: AtomicU32 = AtomicU32::new(0);
    let id = format!("group-{}", CREATED.fetch_add(1, Ordering::Relaxed));
    let group = Group { coordinator: coordinators::find(brokers, Kind::Group, &id)?, id, topic_id };
    let mut connections = (0..MEMBERS).map(|_| connect(&group)).collect::<Result<Vec<_>>>()?;
    let mut members = Vec::from_iter((0..MEMBERS).map(|number| M::new(&group, number)));

    let started = Instant::now();
    settle(&group, &mut members, &mut connections)?;
    let elapsed = started.elapsed();

    // Otherwise their sessions would run out during a later round.
    let mut connection = connect(&group)?;
    members.iter().try_for_each(|member| member.leave(&group, &mut connection))?;
    Ok(elapsed.as_secs_f64())
}

/// A connection that the coordinator has accepted, once it has loaded the group's partition.
fn connect(group: &Group) -> Result<Connection> {
    let request = DescribeGroupsRequest { groups: vec![group.id.clone()], ..Default::default() };
    let mut connection = Connection::open(group.coordinator)?;
    once_ready(|| {
        let groups = connection.call(&Frame::new(&request, 5))?.groups;
        groups.iter().try_for_each(|group| check(group.error_code))
    })?;
    Ok(connection)
}

/// Runs the members until each has its share. No partition ever has two owners, so all have one.
fn settle<M: Member>(group: &Group, members: &mut [M], links: &mut [Connection]) -> Result<()> {
    let started = Instant::now();
    // When each member sends next, unless it waits for a reply.
    let mut due = vec![Some(started); members.len()];
    let mut owners = vec![None; PARTITIONS];
    while members.iter().any(|member| member.partitions().len() != PARTITIONS / MEMBERS) {
        ensure!(started.elapsed() < PATIENCE, "the group has not settled in {PATIENCE:?}");
        for (number, member) in members.iter_mut().enumerate() {
            if due[number].take_if(|due| *due <= Instant::now()).is_some() {
                member.send(group, &mut links[number])?;
            }
        }
        let next = due.iter().flatten().min();
        let wait = next.map_or(PATIENCE, |next| next.saturating_duration_since(Instant::now()));
        for number in with_replies(&*links, wait)? {
            let member = &mut members[number];
            member.partitions().iter().for_each(|&index| owners[index as usize] = None);
            let pause = member.take_reply(&mut links[number])?;
            due[number] = Some(Instant::now() + pause);
            for &index in member.partitions() {
                let owner = owners.get_mut(index as usize).context("no such partition")?;
                ensure!(owner.replace(number).is_none(), "partition {index} has two owners");
            }
        }
    }
    Ok(())
}
