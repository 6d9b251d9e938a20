//! Compares the replicas of every partition, batch by batch, in their files.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use moldau_wire::batch::{Batch, BatchHeader};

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
        for batch in Batch::all(&fs::read(segment)?) {
            let bytes = batch.with_context(|| format!("in {}", segment.display()))?.bytes();
            let offset = BatchHeader::parse(bytes)?.last_offset();
            let earlier = log.insert(offset, bytes.to_vec());
            ensure!(earlier.is_none(), "{} holds offset {offset} twice", dir.display());
        }
    }
    Ok(log)
}

/// Each replica compacts in its own time, so a compacted one may lack batches, but not its last.
fn compare(model: &Log, copy: &Log, is_compacted: bool) -> Result<()> {
    let ends = [model, copy].map(|log| log.keys().next_back());
    ensure!(ends[0] == ends[1], "their last offsets are {ends:?}");
    for offset in model.keys().chain(copy.keys()) {
        let (ours, theirs) = (model.get(offset), copy.get(offset));
        let is_cleaned = is_compacted && (ours.is_none() || theirs.is_none());
        ensure!(is_cleaned || ours == theirs, "they differ in the batch that ends at {offset}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_compaction_excuses_a_missing_batch_and_nothing_a_different_one() {
        let log = |batches: &[(i64, u8)]| batches.iter().map(|&(at, it)| (at, vec![it])).collect();
        let verdicts = |copy: &[(i64, u8)]| {
            [false, true].map(|it| compare(&log(&[(0, 1), (1, 2)]), &log(copy), it).is_ok())
        };
        assert_eq!(verdicts(&[(0, 1), (1, 2)]), [true, true]);
        assert_eq!(verdicts(&[(1, 2)]), [false, true]);
        assert_eq!(verdicts(&[(0, 1)]), [false, false]);
        assert_eq!(verdicts(&[(0, 9), (1, 2)]), [false, false]);
    }
}
