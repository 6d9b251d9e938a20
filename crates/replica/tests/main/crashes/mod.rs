//! Seeded workloads, failed at every file operation in turn and then held against a model.

mod model;
mod node;

use std::ops::Range;

use fastrand::Rng;
use moldau_config::{CleanupPolicy, FlushPolicy, TopicConfig};
use moldau_log::disk::{Fault, MemoryDisk};

use crate::fixture::COMPACT;
use model::Model;
use node::{Node, Tally};

const STEPS_AFTER_RESTART: usize = 8;
const SURVIVALS: [f64; 3] = [0.0, 0.5, 1.0];
const DELETE: CleanupPolicy = CleanupPolicy { compact: false, delete: true };
const BOTH: CleanupPolicy = CleanupPolicy { compact: true, delete: true };

#[test]
fn crashes_lose_nothing_under_retention() {
    explore(DELETE, FlushPolicy::Auto, Fault::Crash, 20..21);
}

#[test]
fn crashes_lose_nothing_under_compaction() {
    explore(COMPACT, FlushPolicy::Auto, Fault::Crash, 21..22);
}

#[test]
fn crashes_lose_nothing_under_retention_and_compaction() {
    explore(BOTH, FlushPolicy::Auto, Fault::Crash, 22..23);
}

#[test]
fn crashes_lose_nothing_synced_under_the_background_policy() {
    explore(BOTH, FlushPolicy::Background, Fault::Crash, 23..24);
}

#[test]
fn single_faults_lose_nothing() {
    explore(BOTH, FlushPolicy::Auto, Fault::Once, 24..25);
}

fn explore(cleanup: CleanupPolicy, flush_policy: FlushPolicy, fault: Fault, seeds: Range<u64>) {
    let config = &TopicConfig {
        cleanup_policy: cleanup,
        flush_policy,
        flush_messages: 12,
        segment_bytes: 300,
        index_interval_bytes: 150,
        retention_bytes: 900,
        delete_retention_ms: 1,
        min_cleanable_dirty_ratio: 0.1,
        ..TopicConfig::default()
    };
    let (mut tally, mut crashes) = (Tally::default(), 0);
    for seed in seeds {
        let disk = MemoryDisk::default();
        let mut node = Node::start(&disk, config, Model::default(), seed, None).unwrap();
        node.live(&mut tally);

        for operation in 0..disk.operations() {
            let _case = Case(format!("seed {seed}, {fault:?} at operation {operation}"));
            let (disk, failure) = (MemoryDisk::default(), Some((operation, fault)));
            let mut node = Node::start(&disk, config, Model::default(), seed, failure).unwrap();
            node.live(&mut tally);
            if fault == Fault::Once {
                node.verify_unless_offline();
            }
            let mut rng = Rng::with_seed(seed << 32 | operation);
            let outages = SURVIVALS.map(|survival| disk.after_power_loss(&mut rng, survival));
            for disk in outages.into_iter().chain([disk.after_kill()]) {
                crash_again(&disk, config, node.model.clone(), &mut rng);
                crashes += 1;
            }
        }
    }
    let Tally { rolls, compactions, trims, expiries, deletions, retries, failed_syncs } = tally;
    let mut counts = vec![crashes, rolls, deletions, retries, failed_syncs];
    counts.extend(cleanup.compact.then_some(compactions));
    counts.extend(cleanup.delete.then_some([trims, expiries]).into_iter().flatten());
    assert!(!counts.contains(&0), "the workloads miss something: {crashes} crashes, {tally:?}");
}

/// Recovers, loses power during that or soon after, and recovers again.
fn crash_again(disk: &MemoryDisk, config: &TopicConfig, mut model: Model, rng: &mut Rng) {
    let failure = Some((rng.u64(0..16), Fault::Crash));
    if let Some(mut node) = Node::start(disk, config, model.clone(), rng.u64(..), failure) {
        node.work(STEPS_AFTER_RESTART, &mut Tally::default());
        model = node.model;
    }
    let survival = SURVIVALS[rng.usize(..SURVIVALS.len())];
    let disk = disk.after_power_loss(rng, survival);
    Node::start(&disk, config, model, rng.u64(..), None).unwrap();
}

/// Says which run a failure belongs to.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the run with {}", self.0);
        }
    }
}
