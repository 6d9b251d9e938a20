//! Compares the replicas of every partition, batch by batch, in their files.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use moldau_wire::batch::{Batch, BatchHeader};
use moldau_wire::compression::Decompressor;

use crate::cluster::{self, Cluster, poll};
use crate::server::Server;

/// Batches by their last offsets.
type Log = BTreeMap<i64, Vec<u8>>;

/// Returns how many batches the partitions hold.
pub(super) fn wait_until_alike(cluster: &Cluster) -> Result<usize> {
    poll(|| {
        let mut batches = 0;
        for topic in cluster::metadata(cluster.node(1).address())?.topics {
            let name = topic.name.unwrap_or_default();
            for partition in topic.partitions {
                let (index, leader) = (partition.index, partition.leader_id);
                ensure!(leader >= 0, "{name}-{index} has no leader");
                let model = read(cluster.node(leader), &name, index)?;
                for id in partition.replicas {
                    let copy = read(cluster.node(id), &name, index)?;
                    compare(&model, &copy, topic.is_internal).with_context(|| {
                        format!("nodes {leader} and {id} disagree on {name}-{index}")
                    })?;
                }
                batches += model.len();
            }
        }
        Ok(batches)
    })
}

fn read(node: &Server, topic: &str, index: i32) -> Result<Log> {
    let dir = node.data_dir().join(format!("{topic}-{index}"));
    let mut log = Log::new();
    for segment in node.segments(topic)?.iter().filter(|file| file.starts_with(&dir)) {
        let file = fs::read(segment)?;
        let mut rest = &file[..];
        // A running node may have written zeros ahead.
        while rest.iter().any(|&byte| byte != 0) {
            let bytes =
                Batch::parse(rest).with_context(|| format!("in {}", segment.display()))?.bytes();
            rest = &rest[bytes.len()..];
            let offset = BatchHeader::parse(bytes)?.last_offset();
            let earlier = log.insert(offset, bytes.to_vec());
            ensure!(earlier.is_none(), "{} holds offset {offset} twice", dir.display());
        }
    }
    Ok(log)
}

/// Each replica compacts in its own time, so a compacted one may lack records and whole batches, but
/// not its last.
fn compare(model: &Log, copy: &Log, is_compacted: bool) -> Result<()> {
    let ends = [model, copy].map(|log| log.keys().next_back());
    ensure!(ends[0] == ends[1], "their last offsets are {ends:?}");
    for offset in model.keys().chain(copy.keys()) {
        let are_alike = match (model.get(offset), copy.get(offset)) {
            (Some(ours), Some(theirs)) if ours == theirs => true,
            (Some(ours), Some(theirs)) => is_compacted && have_one_origin(ours, theirs)?,
            _ => is_compacted,
        };
        ensure!(are_alike, "they differ in the batch that ends at {offset}");
    }
    Ok(())
}

/// Whether one leader wrote both batches, and they agree in the records that both still have.
fn have_one_origin(ours: &[u8], theirs: &[u8]) -> Result<bool> {
    let (ours, theirs) = (Batch::parse(ours)?, Batch::parse(theirs)?);
    let origin = |it: &Batch<'_>| (it.header.leader_epoch, it.header.base_offset);
    let mut records = BTreeMap::new();
    for batch in [&ours, &theirs] {
        for record in batch.records(&mut Decompressor::default())? {
            let record = record?;
            let content = [record.key, record.value].map(|it| it.map(<[u8]>::to_vec));
            if records.insert(record.offset, content.clone()).is_some_and(|seen| seen != content) {
                return Ok(false);
            }
        }
    }
    Ok(origin(&ours) == origin(&theirs))
}

#[cfg(test)]
mod tests {
    use moldau_wire::batch::{BatchBuilder, HEADER_LEN};
    use moldau_wire::compression::Codec;

    use super::*;

    fn batch(leader_epoch: i32, values: &[&str]) -> Vec<u8> {
        let mut builder = BatchBuilder::default();
        values.iter().for_each(|value| builder.push(0, None, Some(value.as_bytes()), &[]));
        let mut bytes = builder.finish(Codec::None);
        let header = BatchHeader { leader_epoch, ..BatchHeader::parse(&bytes).unwrap() };
        bytes[..HEADER_LEN].copy_from_slice(&header.to_bytes());
        bytes
    }

    #[test]
    fn only_compaction_excuses_what_is_missing_and_nothing_what_differs() {
        let (first, last) = ((1, batch(0, &["a", "b"])), (2, batch(0, &["c"])));
        let model = Log::from([first.clone(), last.clone()]);
        let verdicts = |copy: &[(i64, Vec<u8>)]| {
            [false, true].map(|it| compare(&model, &copy.iter().cloned().collect(), it).is_ok())
        };
        let with_first = |batch| verdicts(&[(1, batch), last.clone()]);
        assert_eq!(with_first(first.1.clone()), [true, true]);
        assert_eq!(with_first(batch(0, &["a"])), [false, true]);
        assert_eq!(with_first(batch(0, &["x"])), [false, false]);
        assert_eq!(with_first(batch(1, &["a"])), [false, false]);
        assert_eq!(verdicts(std::slice::from_ref(&last)), [false, true]);
        assert_eq!(verdicts(&[first]), [false, false]);
    }
}
