//! The assignors that start from nothing in each rebalance.

use std::collections::BTreeMap;

use super::{Assignment, Assignor, Deal, Member};

/// Cuts each topic into one run of partitions for each reader.
///
/// Topics with the same readers and partition count are cut alike, which suits joins.
#[derive(Debug, Clone, Copy, Default)]
pub struct Range;

impl Assignor for Range {
    fn name(&self) -> &str {
        "range"
    }

    fn assign(
        &self,
        members: &[Member],
        partition_counts: &BTreeMap<String, i32>,
    ) -> BTreeMap<String, Assignment> {
        let deal = Deal::new(members, partition_counts);
        let mut shares = vec![Vec::new(); members.len()];
        for topic in &deal.topics {
            let mut partitions: Vec<_> = topic.partitions().collect();
            for (served, &reader) in topic.readers.iter().enumerate() {
                let run = partitions.len().div_ceil(topic.readers.len() - served);
                shares[reader].extend(partitions.drain(..run));
            }
        }
        deal.finish(shares)
    }
}

/// Deals the partitions of all topics one at a time, passing over members that do not want one.
#[derive(Debug, Clone, Copy, Default)]
pub struct RoundRobin;

impl Assignor for RoundRobin {
    fn name(&self) -> &str {
        "roundrobin"
    }

    fn assign(
        &self,
        members: &[Member],
        partition_counts: &BTreeMap<String, i32>,
    ) -> BTreeMap<String, Assignment> {
        let deal = Deal::new(members, partition_counts);
        let mut shares = vec![Vec::new(); members.len()];
        let mut turn = 0;
        for topic in &deal.topics {
            for partition in topic.partitions() {
                let passed = topic.readers.partition_point(|&reader| reader < turn);
                let reader = topic.readers[passed % topic.readers.len()];
                shares[reader].push(partition);
                turn = reader + 1;
            }
        }
        deal.finish(shares)
    }
}
