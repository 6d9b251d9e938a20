//! Finding that a log is damaged, and when it may be emptied or repaired.
//!
//! A failed read only raises a doubt, since it may have raced with a cut. The replica goes offline
//! once a scrub has confirmed it.

use std::path::PathBuf;
use std::sync::Arc;

use moldau_config::TopicConfig;
use moldau_log::{CheckpointJob, LogError, Scrub, Storage};
use moldau_metadata::{NO_LEADER, Partition};
use moldau_wire::ErrorCode;

use crate::replica::segment_policy;
use crate::stored::{self, Recovered};
use crate::{Identity, Replica};

/// A doubt is looked into at most this often, since each means reading a whole segment.
const DOUBT_PAUSE_MS: i64 = 30_000;

#[derive(Debug, Default)]
pub(crate) struct Doubts {
    offset: Option<i64>,
    taken_at: Option<i64>,
}

/// Whether a damaged replica may be emptied and copied anew. `last_epoch` is the last leader epoch
/// in which it has told anyone of its log during this run of its node; -1 for none.
///
/// The leader has all that is committed. Nobody counts on the replica, and only a leader can
/// change that, going by what it has heard in its own epoch.
pub fn may_refill(state: &Partition, node_id: i32, last_epoch: i32) -> bool {
    state.leader != NO_LEADER && state.leader_epoch > last_epoch && !state.counts_on(node_id)
}

impl Replica {
    /// Asks for a scrub of the segment that holds `offset`.
    pub fn doubt(&mut self, offset: i64) {
        self.doubts.offset = Some(offset);
    }

    pub fn take_doubt(&mut self, now: i64) -> Option<i64> {
        let is_due = |at: i64| now.abs_diff(at) >= DOUBT_PAUSE_MS as u64;
        let offset = self.doubts.offset.take_if(|_| self.doubts.taken_at.is_none_or(is_due))?;
        self.doubts.taken_at = Some(now);
        Some(offset)
    }

    /// Takes the replica offline for the damage that a scrub has found, unless that has left the
    /// log meanwhile. The job, if any, records where the log ends for a repair; after it comes
    /// [`abandon`](Self::abandon).
    pub fn condemn(&mut self, scrub: &Scrub) -> Result<Option<CheckpointJob>, ErrorCode> {
        if !self.log.still_has(scrub) {
            return Err(ErrorCode::OFFSET_OUT_OF_RANGE);
        }
        let last_checkpoint = self.begin_checkpoint()?;
        self.close(ErrorCode::KAFKA_STORAGE_ERROR);
        Ok(last_checkpoint)
    }

    /// Whether a shortage has taken the replica offline, and opening it anew will cure that.
    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }

    /// Lets go of an offline replica's files, so that they can be opened anew, moved or repaired.
    /// Waits for the disk. Returns false if the replica has been deleted.
    pub fn abandon(&mut self) -> bool {
        let is_offline = self.check_open() == Err(ErrorCode::KAFKA_STORAGE_ERROR);
        if is_offline {
            self.is_interrupted = false;
            self.log.abandon();
        }
        is_offline
    }
}

/// A plan to bring back a partition that no node has open.
pub struct Repair {
    pub log: moldau_log::Repair,
    recovered: Recovered,
}

impl Repair {
    /// Reads the whole log, and changes nothing.
    pub fn plan(storage: &Arc<Storage>, identity: Identity<'_>) -> Result<Self, LogError> {
        let (mut recovered, name) = (Recovered::default(), identity.directory_name());
        let log = moldau_log::Repair::plan(storage, &name, identity.topic_id, &mut recovered)?;
        Ok(Self { log, recovered })
    }

    /// Returns where the damaged files went.
    pub fn carry_out(self, config: &TopicConfig, now: i64) -> Result<Vec<PathBuf>, LogError> {
        let Recovered { high_watermark, producers, transactions } = &self.recovered;
        let state = stored::encode(producers, transactions, *high_watermark);
        self.log.carry_out(state, &segment_policy(config, 0), now)
    }
}
