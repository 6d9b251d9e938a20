//! An idempotent producer that remembers every acknowledgement, and resends what got none.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use fastrand::Rng;
use moldau_wire::batch::BatchBuilder;
use moldau_wire::compression::Codec;
use moldau_wire::messages::{InitProducerIdRequest, ProduceRequest};

use super::Round;
use super::audit::{Ack, RecordId};
use crate::connection::{Connection, Frame, check, once_ready};
use crate::topic::{Topic, acknowledged_offset, timestamp_now};

const IN_FLIGHT: usize = 5;
const MAX_BATCH_RECORDS: i32 = 10;

pub(super) struct Producer<'a> {
    topic: &'a Topic,
    id: i64,
    epoch: i16,
    rng: Rng,
    next_sequences: Vec<i32>,
    unacknowledged: VecDeque<Pending>,
    pub acks: Vec<Ack>,
    pub resent: usize,
    /// Resent batches that the broker recognised, and did not append again.
    pub deduplicated: usize,
}

struct Pending {
    request: Frame<ProduceRequest>,
    partition: i32,
    first: RecordId,
    records: i32,
    /// Where its partition ended after the last restart that it has waited through.
    end_at_restart: Option<i64>,
}

impl<'a> Producer<'a> {
    pub(super) fn register(
        connection: &mut Connection,
        topic: &'a Topic,
        rng: Rng,
    ) -> Result<Self> {
        let request = Frame::new(&InitProducerIdRequest::default(), 4);
        let granted = once_ready(|| {
            let response = connection.call(&request)?;
            check(response.error_code).context("cannot get a producer id")?;
            Ok(response)
        })?;
        Ok(Self {
            topic,
            id: granted.producer_id,
            epoch: granted.producer_epoch,
            rng,
            next_sequences: vec![0; topic.partitions as usize],
            unacknowledged: VecDeque::new(),
            acks: Vec::new(),
            resent: 0,
            deduplicated: 0,
        })
    }

    /// The connection may break once the kill is under way. Any other error is the broker's fault.
    pub(super) fn produce_until_killed(&mut self, broker: SocketAddr, round: &Round) -> Result<()> {
        match self.produce(broker, round) {
            Err(error) if error.is::<io::Error>() && round.killing.load(Ordering::SeqCst) => Ok(()),
            result => result,
        }
    }

    pub(super) fn note_restart(&mut self, end_offsets: &[i64]) {
        for batch in &mut self.unacknowledged {
            batch.end_at_restart = Some(end_offsets[batch.partition as usize]);
        }
    }

    /// Gets every batch acknowledged, and makes no new ones.
    pub(super) fn drain(&mut self, broker: SocketAddr) -> Result<()> {
        let mut connection = self.reconnect(broker)?;
        while !self.unacknowledged.is_empty() {
            self.await_oldest(&mut connection)?;
        }
        Ok(())
    }

    fn produce(&mut self, broker: SocketAddr, round: &Round) -> Result<()> {
        let mut connection = self.reconnect(broker)?;
        loop {
            while self.unacknowledged.len() < IN_FLIGHT {
                let batch = self.next_batch();
                connection.send(&self.unacknowledged.push_back_mut(batch).request)?;
            }
            self.await_oldest(&mut connection)?;
            round.acks.fetch_add(1, Ordering::SeqCst);
        }
    }

    fn reconnect(&self, broker: SocketAddr) -> Result<Connection> {
        let mut connection = Connection::open(broker)?;
        self.unacknowledged.iter().try_for_each(|batch| connection.send(&batch.request))?;
        Ok(connection)
    }

    fn await_oldest(&mut self, connection: &mut Connection) -> Result<()> {
        let reply = connection.receive()?;
        let Pending { request, partition, first, records, end_at_restart } =
            self.unacknowledged.pop_front().expect("a batch is in flight");
        let offset = acknowledged_offset(request.decode_reply(&reply)?).with_context(|| {
            format!("the batch that starts with {first} (resent: {})", end_at_restart.is_some())
        })?;
        if let Some(end) = end_at_restart {
            self.resent += 1;
            self.deduplicated += usize::from(offset < end);
        }
        self.acks.push(Ack { partition, offset, first, records });
        Ok(())
    }

    fn next_batch(&mut self) -> Pending {
        let partition = self.rng.i32(0..self.topic.partitions);
        let records = self.rng.i32(1..=MAX_BATCH_RECORDS);
        let next_sequence = &mut self.next_sequences[partition as usize];
        let first = RecordId { producer: self.id, sequence: *next_sequence };
        *next_sequence += records;

        let mut batch = BatchBuilder::idempotent(self.id, self.epoch, first.sequence);
        for id in (0..records).map(|index| first.plus(index)) {
            batch.push(timestamp_now(), Some(&id.key()), Some(&id.value()), &[]);
        }
        let request = self.topic.produce([partition], &batch.finish(Codec::None).into());
        Pending { request, partition, first, records, end_at_restart: None }
    }
}
