//! The load generator: one thread that repeats a pre-encoded Produce on many connections.
//!
//! It shares the cores with the broker, so it only stores the replies while the clock runs, and
//! checks them afterwards.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use moldau_wire::messages::ProduceRequest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::brokers::{Brokers, end_offset};
use super::kernel::cpu_during;
use super::records::Recipe;
use super::report::micros;
use crate::connection::{Connection, Frame, PATIENCE};
use crate::topic::{Topic, acknowledged_offset};

/// More than this, over all replicas, would measure the disk's write-back.
pub(super) const MAX_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub(super) struct Load {
    pub batch: Recipe,
    /// They share out the topic's partitions, and each keeps to its own.
    pub connections: i32,
    pub in_flight: usize,
    /// It ends after this long, or after [`MAX_BYTES`].
    pub duration: Duration,
}

pub(super) struct Outcome {
    pub requests: usize,
    pub bytes: usize,
    pub elapsed: Duration,
    pub cpu: Duration,
}

impl Outcome {
    pub(super) fn cpu_micros_per_request(&self) -> f64 {
        micros(self.cpu) / self.requests as f64
    }

    pub(super) fn requests_per_second(&self) -> f64 {
        self.requests as f64 / self.elapsed.as_secs_f64()
    }
}

struct Client {
    connection: Connection,
    partition: i32,
    request: Frame<ProduceRequest>,
    replies: Vec<Bytes>,
}

impl Load {
    pub(super) fn run(&self, brokers: &impl Brokers, topic: &Topic) -> Result<Outcome> {
        let (batch, leaders) = (self.batch.build(), brokers.leaders(topic)?);
        let mut clients = Vec::new();
        for partition in (0..self.connections).map(|index| index % topic.partitions) {
            let mut connection = Connection::open(leaders[partition as usize])?;
            // A first request keeps the cost of accepting the connection out of the measurement.
            end_offset(&mut connection, topic, partition)?;
            let request = topic.produce([partition], &batch);
            clients.push(Client { connection, partition, request, replies: Vec::new() });
        }
        let starts = brokers.end_offsets(topic)?;

        let max_bytes = MAX_BYTES / brokers.nodes().len();
        let started = Instant::now();
        let (cpu, requests) = cpu_during(brokers, || self.drive(&mut clients, max_bytes))?;
        let elapsed = started.elapsed();

        let ends = brokers.end_offsets(topic)?;
        for (partition, (start, end)) in (0..).zip(starts.into_iter().zip(ends)) {
            let expected = (start..end).step_by(self.batch.records as usize);
            ensure!(
                acknowledged(&clients, partition)?.into_iter().eq(expected),
                "the offsets acknowledged for partition {partition} do not add up to {start}..{end}"
            );
        }
        Ok(Outcome { requests, bytes: requests * batch.len(), elapsed, cpu })
    }

    /// For a server that is no broker. Returns how many requests it has answered.
    pub(super) fn run_unchecked(
        &self,
        connections: Vec<Connection>,
        topic: &Topic,
    ) -> Result<usize> {
        let request = || topic.produce([0], &self.batch.build());
        let client = |connection| Client {
            connection,
            partition: 0,
            request: request(),
            replies: Vec::new(),
        };
        self.drive(&mut Vec::from_iter(connections.into_iter().map(client)), MAX_BYTES)
    }

    /// Answers each reply with a new request until the end, and returns how many were sent.
    fn drive(&self, clients: &mut [Client], max_bytes: usize) -> Result<usize> {
        let deadline = Instant::now() + self.duration;
        let max_requests = max_bytes / clients[0].request.size();
        let sockets = clients.iter().map(|client| client.connection.clone_socket());
        let sockets = sockets.collect::<Result<Vec<_>>>()?;
        let mut polled: Vec<_> = sockets.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
        let patience = Timespec::try_from(PATIENCE)?;

        for client in &mut *clients {
            (0..self.in_flight).try_for_each(|_| client.connection.send(&client.request))?;
        }
        let (mut sent, mut answered) = (clients.len() * self.in_flight, 0);
        while answered < sent {
            ensure!(poll(&mut polled, Some(&patience))? > 0, "no reply came in {PATIENCE:?}");
            let in_time = Instant::now() < deadline;
            for (client, socket) in clients.iter_mut().zip(&polled) {
                let mut readable = !socket.revents().is_empty();
                while readable {
                    client.replies.push(client.connection.receive()?);
                    answered += 1;
                    if in_time && sent < max_requests {
                        client.connection.send(&client.request)?;
                        sent += 1;
                    }
                    readable = client.connection.has_buffered_reply();
                }
            }
        }
        Ok(sent)
    }
}

/// The base offsets in all replies for a partition, in ascending order.
fn acknowledged(clients: &[Client], partition: i32) -> Result<Vec<i64>> {
    let mut offsets = Vec::new();
    for client in clients.iter().filter(|client| client.partition == partition) {
        for reply in &client.replies {
            offsets.push(acknowledged_offset(client.request.decode_reply(reply)?)?);
        }
    }
    offsets.sort_unstable();
    Ok(offsets)
}
