//! Copying a leader's log.

use moldau_log::LogError;
use moldau_metadata::NO_LEADER;
use moldau_wire::batch::{Batch, BatchError, BatchHeader};
use moldau_wire::messages::{Divergence, FollowerPosition, LogPosition, ReplicaNews};

use crate::replica::Role;
use crate::{Replica, stored};

/// Why a follower did not take its leader's news. Asking again may help.
#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    #[error("the leader sent a damaged batch: {0}")]
    Damaged(#[from] BatchError),
    #[error("the leader sent a batch at offset {0}, which does not continue the log")]
    OutOfPlace(i64),
    /// The replica has reported it, or the disk is full.
    #[error("the log cannot be written")]
    Log,
}

/// Whether following this news cuts the log, and so waits for the disk.
pub fn cuts_log(news: &ReplicaNews) -> bool {
    news.divergence.is_some() || news.follows_offset < news.start_offset
}

impl Replica {
    /// What to tell `leader`; `None` unless this replica follows it.
    pub fn position(&self, leader: i32) -> Option<FollowerPosition> {
        let Role::Follower { is_syncing } = self.role else { return None };
        (self.state.leader == leader && self.check_open().is_ok()).then(|| FollowerPosition {
            partition: self.id,
            leader_epoch: self.state.leader_epoch,
            last_epoch: self.log.last_epoch(),
            start_offset: self.log.start_offset(),
            end_offset: self.log.end_offset(),
            synced_offset: self.log.synced_offset(),
            high_watermark: self.high_watermark,
            is_syncing,
            is_throttled: !self.state.isr.contains(&self.node_id)
                && self.config.follower_throttled_replicas.contains(self.id.index, self.node_id),
            is_full: self.is_full,
            got_damage: self.got_damage,
        })
    }

    /// How long this log is, if the controller needs to know that to elect a leader.
    pub fn position_for_election(&self) -> Option<LogPosition> {
        let is_asked = self.state.leader == NO_LEADER && self.state.suspect.contains(&self.node_id);
        (is_asked && self.check_open().is_ok()).then(|| LogPosition {
            partition: self.id,
            leader_epoch: self.state.leader_epoch,
            last_epoch: self.log.last_epoch(),
            end_offset: self.log.end_offset(),
        })
    }

    /// Acts on a leader's news, whose batches are `records`. News that answers another position
    /// than the present one is passed over. See [`cuts_log`] for when this waits for the disk.
    pub fn follow(
        &mut self,
        news: &ReplicaNews,
        records: &[u8],
        now: i64,
    ) -> Result<(), FollowError> {
        let is_current = news.leader_epoch == self.state.leader_epoch
            && news.follows_offset == self.log.end_offset()
            && self.check_open().is_ok();
        let (Role::Follower { is_syncing }, true) = (&mut self.role, is_current) else {
            return Ok(());
        };
        *is_syncing = news.must_sync;
        let followed = match news.divergence {
            Some(divergence) => self.cut_at(divergence),
            None if !records.is_empty() && !self.has_room_for_copies() => {
                return Err(FollowError::Log);
            }
            None => {
                let checked = self.check_copies(news, records);
                self.got_damage = checked.is_err();
                self.copy(news, &checked?, records, now)
            }
        };
        followed.map_err(|error| {
            self.report(&error);
            FollowError::Log
        })
    }

    fn check_copies(
        &self,
        news: &ReplicaNews,
        mut records: &[u8],
    ) -> Result<Vec<BatchHeader>, FollowError> {
        // A leader's log may start inside a batch.
        let mut next = if cuts_log(news) { 0 } else { self.log.end_offset() };
        let mut headers = Vec::new();
        while !records.is_empty() {
            let batch = Batch::parse(records)?;
            batch.verify_checksum()?;
            let header = batch.header;
            // A later epoch means that the sender was deposed, and its file rewritten under the reply.
            if !(next..i64::MAX - i64::from(i32::MAX)).contains(&header.base_offset)
                || header.last_offset_delta < 0
                || header.leader_epoch > news.leader_epoch
            {
                return Err(FollowError::OutOfPlace(header.base_offset));
            }
            (next, records) = (header.next_offset(), &records[header.size..]);
            headers.push(header);
        }
        Ok(headers)
    }

    fn copy(
        &mut self,
        news: &ReplicaNews,
        headers: &[BatchHeader],
        records: &[u8],
        now: i64,
    ) -> Result<(), LogError> {
        if cuts_log(news) {
            let first = headers.first().map_or(i64::MAX, |header| header.base_offset);
            self.start_over(first.min(news.start_offset))?;
        }
        if !headers.is_empty() {
            let written = self.log.append_batches(headers, records, &self.segment_policy(), now);
            let end_offset = self.log.end_offset();
            let copies = Batch::all(records).flatten();
            for copy in copies.take_while(|copy| copy.header.base_offset < end_offset) {
                let marker = copy.marker();
                self.producers.note(&copy.header, marker);
                self.transactions.note(&copy.header, marker);
            }
            self.unsynced_since.get_or_insert(now);
            written?;
        }
        self.raise_high_watermark(news.high_watermark.min(self.log.end_offset()));
        if news.start_offset > self.log.start_offset() {
            self.log.advance_start(news.start_offset.min(self.high_watermark));
        }
        Ok(())
    }

    /// The logs agree at most up to where the earlier of them leaves `epoch`. If they part before
    /// that, the next round shows it.
    fn cut_at(&mut self, Divergence { epoch, end_offset }: Divergence) -> Result<(), LogError> {
        let own_end = self.end_of_epoch(epoch).map_or(self.log.end_offset(), |(_, end)| end);
        let (offset, old_end) = (end_offset.min(own_end).max(0), self.log.end_offset());
        if offset < self.high_watermark {
            tracing::warn!(
                "partition {} loses the committed offsets {offset} to {}, which its new leader lacks",
                self.log.name(),
                self.high_watermark - 1
            );
        }
        if !self.transactions.can_truncate(offset) {
            return self.start_over(offset.min(self.log.start_offset()));
        }
        let Self { log, producers, transactions, high_watermark, .. } = self;
        log.truncate(offset, |new_end| {
            producers.truncate(new_end);
            transactions.truncate(new_end);
            *high_watermark = new_end.min(*high_watermark);
            stored::encode(producers, transactions, *high_watermark)
        })?;
        tracing::info!(
            "truncated partition {} from offset {old_end} to {}, where it parts from its leader",
            self.log.name(),
            self.log.end_offset()
        );
        Ok(())
    }

    fn start_over(&mut self, offset: i64) -> Result<(), LogError> {
        let Self { log, producers, transactions, high_watermark, .. } = self;
        log.reset(offset, |new_end| {
            (*producers, *transactions) = Default::default();
            *high_watermark = new_end;
            stored::encode(producers, transactions, new_end)
        })
    }
}
