//! Drives a replica as the broker's threads do, in an order that a seed decides.

use std::sync::Arc;

use fastrand::Rng;
use moldau_config::{FlushPolicy, TopicConfig};
use moldau_log::disk::{Fault, MemoryDisk};
use moldau_log::{
    CheckpointJob, Checkpointed, Compaction, LogError, Rewritten, Storage, SyncJob, Synced,
};
use moldau_replica::Replica;
use moldau_wire::ErrorCode;

use super::model::{Model, PRODUCERS};
use crate::fixture::{NOW, open_topic, storage};

const FIRST_TOPIC_STEPS: usize = 120;
const NAMESAKE_STEPS: usize = 15;
/// Holds four keys, so that some passes run out of room.
const KEY_TABLE_BYTES: usize = 6 * 24;

/// How often each thing that the test is about really happened.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) rolls: u64,
    pub(super) compactions: u64,
    pub(super) trims: u64,
    pub(super) expiries: u64,
    pub(super) deletions: u64,
    pub(super) retries: u64,
    pub(super) failed_syncs: u64,
}

enum Stage<Job, Proof> {
    Begun(Job),
    Ran(Result<Proof, LogError>),
}

#[derive(Default)]
struct Jobs {
    sync: Option<Stage<SyncJob, Synced>>,
    /// Each with the start offset that a DeleteRecords answers once it is done.
    checkpoints: Vec<(Stage<CheckpointJob, Checkpointed>, i64)>,
    compaction: Option<(Compaction, Option<Rewritten>)>,
}

pub(super) struct Node {
    pub(super) model: Model,
    disk: MemoryDisk,
    storage: Arc<Storage>,
    config: TopicConfig,
    replica: Replica,
    jobs: Jobs,
    /// Of the topic that was deleted last. They run while its namesake is at work.
    orphans: Jobs,
    failure: Option<(u64, Fault)>,
    rng: Rng,
    now: i64,
}

impl Node {
    /// Recovers and checks the result. `None` if the failure struck first.
    pub(super) fn start(
        disk: &MemoryDisk,
        config: &TopicConfig,
        mut model: Model,
        seed: u64,
        failure: Option<(u64, Fault)>,
    ) -> Option<Self> {
        if let Some((operation, fault)) = failure {
            disk.fail_at(operation, fault);
        }
        let storage = storage(disk);
        let replica = match open_topic(&storage, model.topic_id, config.clone()) {
            Ok(replica) => replica,
            Err(_) if has_crashed(disk, failure) => return None,
            Err(error) => panic!("recovery failed: {error}"),
        };
        model.note_recovery(replica.log().end_offset());
        let mut node = Self {
            model,
            disk: disk.clone(),
            storage,
            config: config.clone(),
            replica,
            jobs: Jobs::default(),
            orphans: Jobs::default(),
            failure,
            rng: Rng::with_seed(seed),
            now: NOW,
        };
        node.verify();
        node.observe();
        Some(node)
    }

    fn verify(&mut self) {
        for sent in (0..PRODUCERS).flat_map(|producer| self.model.in_flight(producer)) {
            assert_eq!(sent.send(&mut self.replica, &self.config), Ok(sent.base_offset));
        }
        self.model.verify(&self.replica, self.config.cleanup_policy.compact);
    }

    pub(super) fn verify_unless_offline(&mut self) {
        if self.is_serving() {
            self.verify();
        }
    }

    /// The whole life of a topic, and the start of its namesake's.
    pub(super) fn live(&mut self, tally: &mut Tally) {
        self.work(FIRST_TOPIC_STEPS, tally);
        if self.has_crashed() {
            return;
        }
        self.verify_unless_offline();
        self.recreate_topic(tally);
        self.work(NAMESAKE_STEPS, tally);
        self.run_orphans();
        self.work(NAMESAKE_STEPS, tally);
    }

    pub(super) fn work(&mut self, steps: usize, tally: &mut Tally) {
        for _ in 0..steps {
            if self.has_crashed() {
                return;
            }
            let (was_serving, high_watermark) = (self.is_serving(), self.replica.high_watermark());
            self.now += 1;
            match self.rng.u8(..100) {
                0..30 => self.append(tally),
                30..35 => self.retry(tally),
                35..53 => self.advance_sync(tally),
                53..58 => self.begin_checkpoint(0),
                58..72 => self.advance_checkpoint(),
                72..92 => (0..self.rng.u8(1..5)).for_each(|_| self.advance_compaction(tally)),
                92..96 => self.apply_retention(tally),
                _ => self.delete_records(tally),
            }
            if !was_serving {
                assert_eq!(self.replica.high_watermark(), high_watermark, "it moved while offline");
            }
            self.observe();
        }
    }

    fn observe(&mut self) {
        let promised = match self.config.flush_policy {
            FlushPolicy::Background => self.replica.log().synced_offset(),
            FlushPolicy::Auto | FlushPolicy::Always => self.replica.high_watermark(),
        };
        self.model.acknowledged = self.model.acknowledged.max(promised);
    }

    fn has_crashed(&self) -> bool {
        has_crashed(&self.disk, self.failure)
    }

    fn is_serving(&self) -> bool {
        self.replica.check_leading(-1).is_ok()
    }

    fn append(&mut self, tally: &mut Tally) {
        let (sent, was_serving) = (self.model.next_batch(&mut self.rng), self.is_serving());
        let had_changed_segments = self.replica.log().has_changed_segments();
        match sent.send(&mut self.replica, &self.config) {
            Ok(base_offset) => {
                assert!(was_serving);
                assert_eq!(base_offset, sent.base_offset);
                self.model.note(sent);
            }
            Err(code) => {
                assert!(self.failure.is_some());
                assert_eq!(code, ErrorCode::KAFKA_STORAGE_ERROR);
            }
        }
        tally.rolls +=
            u64::from(self.replica.log().has_changed_segments() && !had_changed_segments);
    }

    fn retry(&mut self, tally: &mut Tally) {
        let oldest = self.model.in_flight(self.rng.i64(0..PRODUCERS)).last();
        if let Some(sent) = oldest.filter(|_| self.is_serving()) {
            assert_eq!(sent.send(&mut self.replica, &self.config), Ok(sent.base_offset));
            tally.retries += 1;
        }
    }

    fn advance_sync(&mut self, tally: &mut Tally) {
        self.jobs.sync = match self.jobs.sync.take() {
            None if self.replica.claim_sync(self.now) => {
                Some(Stage::Begun(self.replica.begin_sync()))
            }
            None => None,
            Some(Stage::Begun(job)) => {
                let outcome = job.run();
                tally.failed_syncs += u64::from(outcome.is_err());
                Some(Stage::Ran(outcome))
            }
            Some(Stage::Ran(outcome)) => {
                let has_failed = outcome.is_err();
                self.replica.finish_sync(outcome);
                assert!(!(has_failed && self.is_serving()), "it serves after a failed sync");
                None
            }
        };
    }

    fn begin_checkpoint(&mut self, start: i64) {
        match self.replica.begin_checkpoint() {
            Ok(Some(job)) => self.jobs.checkpoints.push((Stage::Begun(job), start)),
            Ok(None) => self.model.lowest_start = self.model.lowest_start.max(start),
            Err(_) => {}
        }
    }

    fn advance_checkpoint(&mut self) {
        let checkpoints = &mut self.jobs.checkpoints;
        let Some(chosen) = self.rng.choice(0..checkpoints.len()) else { return };
        match checkpoints.swap_remove(chosen) {
            (Stage::Begun(job), start) => checkpoints.push((Stage::Ran(job.run()), start)),
            (Stage::Ran(outcome), start) => match self.replica.finish_checkpoint(outcome) {
                Ok(()) => self.model.lowest_start = self.model.lowest_start.max(start),
                Err(_) => assert!(self.failure.is_some()),
            },
        }
    }

    fn advance_compaction(&mut self, tally: &mut Tally) {
        self.jobs.compaction = match self.jobs.compaction.take() {
            None => (self.replica.begin_compaction(KEY_TABLE_BYTES, self.rng.u128(..), self.now))
                .map(|pass| (pass, None)),
            Some((mut pass, None)) => match pass.step(&|| false) {
                Ok(rewritten) => rewritten.map(|rewritten| (pass, Some(rewritten))),
                Err(LogError::Removed) => None,
                Err(error) => {
                    assert!(self.failure.is_some(), "{error}");
                    self.replica.report(&error);
                    None
                }
            },
            Some((pass, Some(rewritten))) => {
                let size = self.replica.log().size();
                let is_installed = self.replica.install(rewritten);
                tally.compactions += u64::from(self.replica.log().size() < size);
                self.begin_checkpoint(0);
                is_installed.then_some((pass, None))
            }
        };
    }

    fn apply_retention(&mut self, tally: &mut Tally) {
        let before = self.replica.log().start_offset();
        self.replica.apply_retention(self.now);
        let start = self.replica.log().start_offset();
        assert!(start <= self.replica.high_watermark());
        self.model.highest_start = self.model.highest_start.max(start);
        tally.expiries += u64::from(start > before);
    }

    fn delete_records(&mut self, tally: &mut Tally) {
        let (before, end) = (self.replica.log().start_offset(), self.replica.high_watermark());
        let offset = self.rng.i64(before..=end.min(before + 6));
        if let Ok(start) = self.replica.delete_records(offset) {
            assert_eq!(start, offset);
            self.model.highest_start = self.model.highest_start.max(start);
            self.begin_checkpoint(start);
            tally.trims += u64::from(start > before);
        }
    }

    /// The metadata has forgotten the topic before its files are touched.
    fn recreate_topic(&mut self, tally: &mut Tally) {
        tally.deletions += u64::from(self.replica.log().size() > 0);
        let topic_id = self.model.topic_id + 1;
        self.model = Model::default();
        self.model.topic_id = topic_id;
        self.orphans = std::mem::take(&mut self.jobs);
        let deleted = self.replica.delete(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        assert!(deleted.is_ok() || self.failure.is_some());
        match open_topic(&self.storage, topic_id, self.config.clone()) {
            Ok(replica) => self.replica = replica,
            Err(error) => assert!(self.has_crashed(), "{error}"),
        }
    }

    fn run_orphans(&mut self) {
        let Jobs { sync, checkpoints, compaction } = std::mem::take(&mut self.orphans);
        if let Some(Stage::Begun(job)) = sync {
            _ = job.run();
        }
        for (stage, _) in checkpoints {
            if let Stage::Begun(job) = stage {
                _ = job.run();
            }
        }
        if let Some((mut pass, _)) = compaction {
            _ = pass.step(&|| false);
        }
        assert!(self.storage.empty_trash().is_ok() || self.failure.is_some());
    }
}

fn has_crashed(disk: &MemoryDisk, failure: Option<(u64, Fault)>) -> bool {
    matches!(failure, Some((operation, Fault::Crash)) if disk.operations() > operation)
}
