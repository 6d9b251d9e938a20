//! How many one-record transactions commit in a second, under version 2 of the protocol.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use moldau_wire::batch::{Attributes, Batch, BatchBuilder};
use moldau_wire::compression::Codec;
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Records};

use super::brokers::Brokers;
use super::coordinators::{self, Kind, lasting_topic};
use super::records::VALUE_BYTES;
use super::report::{Figure, Target};
use super::{Benchmark, Start};
use crate::cluster::poll;
use crate::connection::{Connection, Frame, PATIENCE, check, once_ready, with_replies};
use crate::server::Program;
use crate::topic::{Topic, timestamp_now};

const PARTITIONS: i32 = 4;
const MANY: usize = 16;
const ROUND: Duration = Duration::from_secs(2);
/// Kafka settles after some 200,000 requests. The warm-up ends with whichever comes first.
const WARM_UP_COMMITS: f64 = 100_000.0;
const WARM_UP_TIME: Duration = Duration::from_secs(150);
/// The first version of EndTxn that bumps the epoch.
const END_TXN_VERSION: i16 = 5;

const FIGURES: &[Figure] = &[
    Figure::new("One-record transactions, one producer", "commits/s", Target::TimesMore(2.0)),
    Figure::new("One-record transactions, 16 producers", "commits/s", Target::TimesMore(2.0)),
];

pub(super) const fn commits<B: Brokers>() -> Benchmark<B> {
    Benchmark {
        name: "transactions",
        figures: FIGURES,
        start: Start::Apart { settings, warm_up },
        rounds: 5,
        measure: |brokers| Ok(vec![commit_rate(brokers, 1)?, commit_rate(brokers, MANY)?]),
    }
}

/// A write that overtakes the last transaction's markers otherwise sleeps for 20 ms in Kafka.
fn settings(program: &Program) -> &'static [(&'static str, &'static str)] {
    match program {
        Program::Moldau(_) => &[],
        Program::Kafka => &[("add.partitions.to.txn.retry.backoff.ms", "1")],
    }
}

fn warm_up(brokers: &impl Brokers) -> Result<()> {
    let (started, mut commits) = (Instant::now(), 0.0);
    while commits < WARM_UP_COMMITS && started.elapsed() < WARM_UP_TIME {
        commits += commit_rate(brokers, MANY)? * ROUND.as_secs_f64();
    }
    Ok(())
}

fn commit_rate(brokers: &impl Brokers, producers: usize) -> Result<f64> {
    let (topic, _) = lasting_topic(brokers, "transactions", PARTITIONS, brokers.nodes().len())?;
    let starts = poll(|| brokers.end_offsets(&topic))?;
    let leaders = brokers.leaders(&topic)?;
    let start = |number| Producer::start(brokers, &topic, &leaders, number);
    let mut producers = (0..producers).map(start).collect::<Result<Vec<_>>>()?;
    // One each, so that no broker opens a connection or a file while the clock runs.
    drive(&mut producers, Duration::ZERO)?;

    let started = Instant::now();
    let commits = drive(&mut producers, ROUND)?;
    let rate = commits as f64 / started.elapsed().as_secs_f64();

    for (index, (leader, start)) in (0..).zip(brokers.leaders(&topic)?.into_iter().zip(starts)) {
        let writers = producers.iter().filter(|producer| producer.partition == index);
        let committed = writers.flat_map(|producer| producer.committed.clone()).collect();
        read_back(leader, &topic, index, start, committed)
            .with_context(|| format!("cannot read {}-{index} back", topic.name))?;
    }
    Ok(rate)
}

/// Each producer begins a transaction when its last has committed. Returns how many did.
fn drive(producers: &mut [Producer], length: Duration) -> Result<usize> {
    let deadline = Instant::now() + length;
    producers.iter_mut().try_for_each(Producer::begin)?;
    let (mut busy, mut commits) = (producers.len(), 0);
    while busy > 0 {
        let answered = with_replies(producers.iter().map(Producer::connection), PATIENCE)?;
        ensure!(!answered.is_empty(), "no reply came in {PATIENCE:?}");
        for index in answered {
            if producers[index].take_reply()? {
                commits += 1;
                if Instant::now() < deadline { producers[index].begin()? } else { busy -= 1 }
            }
        }
        ensure!(Instant::now() < deadline + PATIENCE, "a transaction does not end");
    }
    Ok(commits)
}

/// A producer id and epoch. Every commit bumps the epoch, so they name one transaction.
type Identity = (i64, i16);

struct Producer<'a> {
    id: String,
    identity: Identity,
    topic: &'a Topic,
    partition: i32,
    leader: Connection,
    coordinator: Connection,
    pending: Option<Pending>,
    committed: Vec<Identity>,
}

enum Pending {
    Write(Frame<ProduceRequest>),
    Commit(Frame<EndTxnRequest>),
}

impl<'a> Producer<'a> {
    fn start(
        brokers: &impl Brokers,
        topic: &'a Topic,
        leaders: &[SocketAddr],
        number: usize,
    ) -> Result<Self> {
        let partition = number % leaders.len();
        let (id, coordinator) = choose_id(brokers, leaders[partition], number)?;
        let mut coordinator = Connection::open(coordinator)?;
        let request = InitProducerIdRequest {
            transactional_id: Some(id.clone()),
            transaction_timeout_ms: 60_000,
            ..Default::default()
        };
        let identity = once_ready(|| {
            let given = coordinator.call(&Frame::new(&request, 5))?;
            check(given.error_code).map(|()| (given.producer_id, given.producer_epoch))
        })
        .with_context(|| format!("`{id}` gets no producer id"))?;
        Ok(Self {
            id,
            identity,
            topic,
            partition: partition as i32,
            leader: Connection::open(leaders[partition])?,
            coordinator,
            pending: None,
            committed: Vec::new(),
        })
    }

    fn connection(&self) -> &Connection {
        match self.pending {
            Some(Pending::Write(_)) => &self.leader,
            _ => &self.coordinator,
        }
    }

    fn begin(&mut self) -> Result<()> {
        let mut batch = BatchBuilder::transactional(self.identity.0, self.identity.1, 0);
        batch.push(timestamp_now(), None, Some(&[b'x'; VALUE_BYTES]), &[]);
        let batch = batch.finish(Codec::None).into();
        self.send(Pending::Write(self.topic.produce_as(Some(&self.id), [self.partition], &batch)))
    }

    fn send(&mut self, request: Pending) -> Result<()> {
        match self.pending.insert(request) {
            Pending::Write(request) => self.leader.send(request),
            Pending::Commit(request) => self.coordinator.send(request),
        }
    }

    /// Sends what follows the reply, unless the transaction has committed: then it returns true.
    fn take_reply(&mut self) -> Result<bool> {
        let pending = self.pending.take().context("the coordinator closed the connection")?;
        let (code, next_identity) = match &pending {
            Pending::Write(request) => {
                let topics = request.decode_reply(&self.leader.receive()?)?.topics;
                let outcome = topics.first().and_then(|topic| topic.partitions.first());
                (outcome.context("the reply names no partition")?.error_code, None)
            }
            Pending::Commit(request) => {
                let reply = request.decode_reply(&self.coordinator.receive()?)?;
                (reply.error_code, Some((reply.producer_id, reply.producer_epoch)))
            }
        };
        if code == ErrorCode::CONCURRENT_TRANSACTIONS {
            return self.send(pending).map(|()| false);
        }
        check(code).with_context(|| format!("a transaction of `{}` failed", self.id))?;
        if let Some(next) = next_identity {
            self.committed.push(std::mem::replace(&mut self.identity, next));
            return Ok(true);
        }
        let (transactional_id, (producer_id, producer_epoch)) = (self.id.clone(), self.identity);
        let end = EndTxnRequest { transactional_id, producer_id, producer_epoch, is_commit: true };
        self.send(Pending::Commit(Frame::new(&end, END_TXN_VERSION))).map(|()| false)
    }
}

/// A coordinator on the leader's own node saves calls, so chance must not decide who has one.
/// Of three nodes, every third producer does, and the first does not.
fn choose_id(
    brokers: &impl Brokers,
    leader: SocketAddr,
    number: usize,
) -> Result<(String, SocketAddr)> {
    let nodes = brokers.nodes();
    let leader = nodes.iter().position(|node| node.address() == leader).unwrap_or_default();
    let wanted = nodes[(leader + number + 1) % nodes.len()].address();
    for attempt in 0..1000 {
        let id = format!("producer-{number}-{attempt}");
        if coordinators::find(brokers, Kind::Transaction, &id)? == wanted {
            return Ok((id, wanted));
        }
    }
    anyhow::bail!("{wanted} coordinates no transactions")
}

/// A `read_committed` reader must get exactly one record of each of these transactions.
fn read_back(
    leader: SocketAddr,
    topic: &Topic,
    index: i32,
    mut offset: i64,
    mut committed: Vec<Identity>,
) -> Result<()> {
    let (mut leader, mut read, started) = (Connection::open(leader)?, Vec::new(), Instant::now());
    while read.len() < committed.len() {
        ensure!(started.elapsed() < PATIENCE, "{} of {} came", read.len(), committed.len());
        let reply = leader.call(&topic.fetch_committed(index, offset, Duration::from_secs(1)))?;
        check(reply.error_code)?;
        for partition in reply.topics.into_iter().flat_map(|topic| topic.partitions) {
            check(partition.error_code)?;
            let aborted = partition.aborted_transactions.unwrap_or_default();
            ensure!(aborted.is_empty(), "{} transactions were aborted", aborted.len());
            let bytes = partition.records.map(Records::into_bytes).unwrap_or_default();
            // A reply that is full may end within a batch.
            for Batch { header, .. } in Batch::all(&bytes).map_while(Result::ok) {
                offset = header.next_offset();
                if !header.attributes.has(Attributes::CONTROL) {
                    read.push((header.producer_id, header.producer_epoch));
                }
            }
        }
    }
    read.sort_unstable();
    committed.sort_unstable();
    ensure!(read == committed, "its records are not those of the committed transactions");
    Ok(())
}
