//! Holds the log against what the producers were told.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use moldau_wire::batch::Batch;
use moldau_wire::compression::Decompressor;

use crate::connection::Connection;
use crate::topic::{Topic, fetched_batches};

/// Names a record within its partition. Its key and value follow from that.
#[derive(Clone, Copy)]
pub(super) struct RecordId {
    pub producer: i64,
    pub sequence: i32,
}

impl RecordId {
    pub(super) fn plus(self, records: i32) -> Self {
        Self { sequence: self.sequence + records, ..self }
    }

    pub(super) fn key(self) -> Vec<u8> {
        self.to_string().into_bytes()
    }

    /// Up to 3 KB, so that batches end at all sorts of places in a page.
    pub(super) fn value(self) -> Vec<u8> {
        self.key().repeat(self.sequence as usize * 37 % 128)
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "record {} of producer {}", self.sequence, self.producer)
    }
}

/// The broker's word that a batch is in the log.
#[derive(Clone, Copy)]
pub(super) struct Ack {
    pub partition: i32,
    pub offset: i64,
    pub first: RecordId,
    pub records: i32,
}

/// Reads the whole topic, which must hold just what `acks` say, and counts its records.
pub(super) fn read_back(connection: &mut Connection, topic: &Topic, acks: &[Ack]) -> Result<usize> {
    let mut records = 0;
    for (partition, end) in (0..).zip(topic.end_offsets(connection)?) {
        let acks = acks.iter().filter(|ack| ack.partition == partition).copied().collect();
        records += read_partition(connection, topic, partition, end, acks)
            .with_context(|| format!("in partition {partition}"))?;
    }
    Ok(records)
}

fn read_partition(
    connection: &mut Connection,
    topic: &Topic,
    partition: i32,
    end: i64,
    acks: Vec<Ack>,
) -> Result<usize> {
    let mut audit = Audit::new(acks)?;
    while audit.next_offset() < end {
        let offset = audit.next_offset();
        let request = topic.fetch(partition, offset, Duration::ZERO);
        audit.check(&fetched_batches(connection.call(&request)?)?)?;
        ensure!(
            audit.next_offset() > offset,
            "nothing at offset {offset}, before the end at {end}"
        );
    }
    audit.finish()
}

/// One partition's acknowledged records by offset, and how many of them the log has shown.
struct Audit {
    promised: Vec<RecordId>,
    seen: usize,
}

impl Audit {
    /// Every batch was acknowledged in the end, so the acknowledgements must fill the partition
    /// with no gap or overlap, and with each producer's records in order.
    fn new(mut acks: Vec<Ack>) -> Result<Self> {
        acks.sort_by_key(|ack| ack.offset);
        let mut promised = Vec::new();
        let mut next_sequences = HashMap::new();
        for Ack { offset, first, records, .. } in acks {
            let next = promised.len() as i64;
            ensure!(
                offset >= next,
                "lost: offset {offset} was acknowledged twice, once for {first}"
            );
            ensure!(offset == next, "duplicated: no producer was told of offsets {next}..{offset}");
            let sequence = next_sequences.entry(first.producer).or_insert(0);
            ensure!(first.sequence == *sequence, "reordered: {first} precedes record {sequence}");
            *sequence += records;
            promised.extend((0..records).map(|index| first.plus(index)));
        }
        Ok(Self { promised, seen: 0 })
    }

    fn next_offset(&self) -> i64 {
        self.seen as i64
    }

    fn check(&mut self, batches: &[u8]) -> Result<()> {
        let mut decompressor = Decompressor::default();
        for batch in Batch::all(batches) {
            let batch = batch?;
            batch.verify_checksum()?;
            for record in batch.records(&mut decompressor)? {
                let (record, offset) = (record?, self.next_offset());
                let found = String::from_utf8_lossy(record.key.unwrap_or_default());
                ensure!(
                    record.offset == offset,
                    "offset {} comes where {offset} should",
                    record.offset
                );
                let Some(id) = self.promised.get(self.seen) else {
                    bail!("duplicated: {found} is at offset {offset}, beyond all acknowledged");
                };
                ensure!(found == id.to_string(), "lost: offset {offset} holds {found}, not {id}");
                ensure!(record.value == Some(&id.value()), "damaged: the value of {id}");
                self.seen += 1;
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<usize> {
        match self.promised.get(self.seen) {
            Some(id) => bail!("lost: the log ends at offset {}, before {id}", self.seen),
            None => Ok(self.seen),
        }
    }
}

#[cfg(test)]
mod tests {
    use moldau_wire::batch::BatchBuilder;
    use moldau_wire::compression::Codec;

    use super::*;

    /// Audits a log of one producer's sequences against `(offset, sequence)` acknowledgements.
    fn verdict(acks: &[(i64, i32)], log: &[i32]) -> String {
        let id = |sequence| RecordId { producer: 7, sequence };
        let ack =
            |&(offset, sequence)| Ack { partition: 0, offset, first: id(sequence), records: 1 };
        let mut batch = BatchBuilder::default();
        for &sequence in log {
            batch.push(0, Some(&id(sequence).key()), Some(&id(sequence).value()), &[]);
        }
        let audited = Audit::new(acks.iter().map(ack).collect()).and_then(|mut audit| {
            audit.check(&batch.finish(Codec::None))?;
            audit.finish()
        });
        match audited {
            Ok(records) => format!("{records} intact"),
            Err(error) => error.to_string().split(':').next().unwrap().into(),
        }
    }

    #[test]
    fn every_kind_of_broken_promise_is_caught() {
        let in_order = [(0, 0), (1, 1)];
        assert_eq!(verdict(&in_order, &[0, 1]), "2 intact");
        assert_eq!(verdict(&in_order, &[0]), "lost");
        assert_eq!(verdict(&in_order, &[0, 0]), "lost");
        assert_eq!(verdict(&[(0, 0), (0, 1)], &[1]), "lost");
        assert_eq!(verdict(&in_order, &[0, 1, 1]), "duplicated");
        assert_eq!(verdict(&[(0, 0), (2, 1)], &[0, 1, 1]), "duplicated");
        assert_eq!(verdict(&[(1, 0), (0, 1)], &[1, 0]), "reordered");
    }
}
