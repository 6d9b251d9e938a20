//! The load generator: one thread that repeats a pre-encoded Produce on many connections.
//!
//! It shares the cores with the broker, so it only stores the replies while the clock runs, and
//! checks them afterwards.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use moldau_wire::messages::ProduceRequest;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::kernel::cpu_during;
use super::records::Recipe;
use crate::connection::{Connection, Frame, PATIENCE};
use crate::server::Server;
use crate::topic::{Topic, acknowledged_offset};

/// More than this would measure the disk's write-back.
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

struct Client {
    connection: Connection,
    partition: i32,
    request: Frame<ProduceRequest>,
    replies: Vec<Bytes>,
}

impl Load {
    pub(super) fn run(&self, server: &Server, topic: &Topic) -> Result<Outcome> {
        let batch = self.batch.build();
        let mut clients = Vec::new();
        for partition in (0..self.connections).map(|index| index % topic.partitions) {
            let mut connection = Connection::open(server.address())?;
            // A first request keeps the cost of accepting the connection out of the measurement.
            topic.end_offsets(&mut connection)?;
            let request = topic.produce([partition], &batch);
            clients.push(Client { connection, partition, request, replies: Vec::new() });
        }
        let starts = topic.end_offsets(&mut clients[0].connection)?;

        let started = Instant::now();
        let (cpu, requests) = cpu_during(server, || self.drive(&mut clients))?;
        let elapsed = started.elapsed();

        let ends = topic.end_offsets(&mut clients[0].connection)?;
        for (partition, (start, end)) in (0..).zip(starts.into_iter().zip(ends)) {
            let expected = (start..end).step_by(self.batch.records as usize);
            ensure!(
                acknowledged(&clients, partition)?.into_iter().eq(expected),
                "the offsets acknowledged for partition {partition} do not add up to {start}..{end}"
            );
        }
        Ok(Outcome { requests, bytes: requests * batch.len(), elapsed, cpu })
    }

    /// Answers each reply with a new request until the end, and returns how many were sent.
    fn drive(&self, clients: &mut [Client]) -> Result<usize> {
        let deadline = Instant::now() + self.duration;
        let max_requests = MAX_BYTES / clients[0].request.size();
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
