//! What a leader knows of its followers, and what it tells them.

use moldau_log::SegmentReader;
use moldau_metadata::{Partition, Status};
use moldau_wire::messages::{Divergence, FollowerPosition, IsrChange, ReplicaId, ReplicaNews};

use crate::replica::Role;
use crate::{Assignment, Replica};

/// A follower outside the in-sync set that keeps within this of the leader is about to join.
pub(crate) const CANDIDATE_LAG_MS: i64 = 1000;

/// Lasts for one leader epoch.
#[derive(Debug)]
pub(crate) struct Leader {
    /// The end of the log at the election. All that earlier leaders committed lies below it.
    pub(crate) epoch_start: i64,
    /// The end of the log when the partition's state last changed.
    pub(crate) state_start: i64,
    pub(crate) followers: Vec<Follower>,
    /// What the controller was asked, and when last. Until the state changes, it may yet be granted.
    pub(crate) asked: Option<(IsrChange, i64)>,
    pub(crate) max_lag_ms: i64,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Follower {
    pub(crate) id: i32,
    /// The run of its node that the offsets come from.
    pub(crate) epoch: i64,
    /// Whether the metadata shows that run as active, without which it cannot join.
    pub(crate) is_active: bool,
    pub(crate) is_in_sync: bool,
    /// The high watermark waits for it too, or under load it would never get there.
    pub(crate) is_candidate: bool,
    pub(crate) start_offset: i64,
    pub(crate) end_offset: i64,
    pub(crate) synced_offset: i64,
    /// `None` while it has the whole log.
    pub(crate) behind: Option<Behind>,
}

/// An end of the log that a follower has not reached yet, and when the log ended there.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Behind {
    offset: i64,
    since: i64,
}

/// A leader's answer to a follower's position.
#[derive(Debug)]
pub struct News {
    /// Without its records.
    pub news: ReplicaNews,
    pub records: Option<SegmentReader>,
    /// Otherwise it holds at most a newer high watermark.
    pub is_urgent: bool,
    pub is_in_sync: bool,
}

impl Follower {
    fn unknown(id: i32, epoch: i64, log_end: i64, now: i64) -> Self {
        Self {
            id,
            epoch,
            is_active: false,
            is_in_sync: false,
            is_candidate: false,
            start_offset: -1,
            end_offset: -1,
            synced_offset: -1,
            behind: Some(Behind { offset: log_end, since: now }),
        }
    }

    /// How far it holds the log, in the sense that the flush policy asks for.
    pub(crate) fn reached(&self, must_sync: bool) -> i64 {
        if must_sync { self.synced_offset } else { self.end_offset }
    }

    pub(crate) fn lag_ms(&self, now: i64) -> i64 {
        self.behind.map_or(0, |behind| now - behind.since)
    }

    fn advance(&mut self, position: &FollowerPosition, must_sync: bool, log_end: i64, now: i64) {
        // Within one run and one leader epoch a log only grows, so a late request takes nothing back.
        self.start_offset = self.start_offset.max(position.start_offset);
        self.end_offset = self.end_offset.max(position.end_offset);
        self.synced_offset = self.synced_offset.max(position.synced_offset.min(self.end_offset));
        let reached = self.reached(must_sync);
        if self.behind.is_none_or(|behind| reached >= behind.offset) {
            let keeps_up = reached >= log_end || self.lag_ms(now) <= CANDIDATE_LAG_MS;
            self.is_candidate = keeps_up && self.is_active && !self.is_in_sync;
            self.behind = (reached < log_end).then_some(Behind { offset: log_end, since: now });
        }
        self.is_candidate &= !position.is_full;
    }
}

impl Leader {
    pub(crate) fn new(log_end: i64) -> Self {
        Self {
            epoch_start: log_end,
            state_start: log_end,
            followers: Vec::new(),
            asked: None,
            max_lag_ms: i64::MAX,
        }
    }

    pub(crate) fn update(
        &mut self,
        own_id: i32,
        old: &Partition,
        Assignment { state, image, max_lag_ms, .. }: Assignment<'_>,
        log_end: i64,
        now: i64,
    ) {
        if state.partition_epoch != old.partition_epoch {
            (self.asked, self.state_start) = (None, log_end);
        }
        self.max_lag_ms = max_lag_ms;
        let follow = |&id: &i32| {
            let node = image.node(id);
            let epoch = node.map_or(-1, |node| node.epoch);
            let is_in_sync = state.isr.contains(&id);
            // One that was put out may have lost its log, and has to show again what it holds.
            let still_holds = |known: &&Follower| {
                known.id == id && known.epoch >= epoch && (is_in_sync || !known.is_in_sync)
            };
            let known = self.followers.iter().find(still_holds);
            let mut follower = known.copied().unwrap_or(Follower::unknown(id, epoch, log_end, now));
            follower.is_active =
                follower.epoch == epoch && node.is_some_and(|node| node.status == Status::Active);
            follower.is_in_sync = is_in_sync;
            follower.is_candidate &= follower.is_active && !is_in_sync;
            follower
        };
        self.followers = state.replicas.iter().filter(|&&id| id != own_id).map(follow).collect();
    }

    pub(crate) fn note_append(&mut self, log_end: i64, now: i64) {
        for follower in &mut self.followers {
            follower.behind.get_or_insert(Behind { offset: log_end, since: now });
        }
    }
}

impl Replica {
    /// Notes how far a follower has come, and says what it lacks. `None` if this is not the leader
    /// that it believes in, or that run of that node is not its follower.
    pub fn serve_follower(
        &mut self,
        from: ReplicaId,
        position: &FollowerPosition,
        now: i64,
    ) -> Option<News> {
        self.check_leading(position.leader_epoch.max(0)).ok()?;
        let (start_offset, log_end) = (self.log.start_offset(), self.log.end_offset());
        let must_sync = self.durability().syncs_followers();
        let divergence = self.follower_divergence(position);
        let starts_over = position.end_offset < start_offset;

        let Role::Leader(leader) = &mut self.role else { return None };
        let is_sender =
            |known: &&mut Follower| known.id == from.node_id && known.epoch <= from.epoch;
        let follower = leader.followers.iter_mut().find(is_sender)?;
        let is_in_sync = follower.is_in_sync;
        if follower.epoch < from.epoch {
            // What its last run held says nothing of this one.
            let unknown = Follower::unknown(from.node_id, from.epoch, log_end, now);
            *follower = Follower { is_in_sync, ..unknown };
        }
        if divergence.is_none() && !starts_over {
            follower.advance(position, must_sync, log_end, now);
            self.advance_high_watermark();
        }

        let offsets = position.end_offset.max(start_offset)..log_end;
        let wants_records = divergence.is_none() && (is_in_sync || !position.is_full);
        if position.got_damage {
            self.doubt(offsets.start);
        }
        let records = self.log.reader(offsets).filter(|_| wants_records);
        let is_urgent = records.is_some()
            || divergence.is_some()
            || must_sync != position.is_syncing
            || start_offset > position.start_offset;
        let news = ReplicaNews {
            partition: self.id,
            leader_epoch: position.leader_epoch,
            follows_offset: position.end_offset,
            start_offset,
            high_watermark: self.high_watermark,
            must_sync,
            divergence,
            ..ReplicaNews::default()
        };
        Some(News { news, records, is_urgent, is_in_sync })
    }

    /// A follower that ends before this log starts has nothing to compare, and starts over.
    fn follower_divergence(&self, position: &FollowerPosition) -> Option<Divergence> {
        let FollowerPosition { last_epoch, end_offset: follower_end, .. } = *position;
        let start_offset = self.log.start_offset();
        let (epoch, end_offset) = match self.end_of_epoch(last_epoch) {
            // A log that was copied from a trimmed and compacted one may begin with a gap, and
            // cannot say where in that gap the follower's epoch ended.
            Some((epoch, end)) if start_offset > 0 && self.log.epochs().at(end - 1).is_none() => {
                (epoch, start_offset)
            }
            Some(known) => known,
            None => (last_epoch, self.log.end_offset()),
        };
        let differs = epoch < last_epoch || end_offset < follower_end;
        (differs && follower_end >= start_offset).then_some(Divergence { epoch, end_offset })
    }

    /// The offset below which no replica in sync has records.
    pub fn low_watermark(&self) -> i64 {
        let Role::Leader(leader) = &self.role else { return -1 };
        let in_sync = leader.followers.iter().filter(|follower| follower.is_in_sync);
        in_sync.map(|follower| follower.start_offset).fold(self.log.start_offset(), i64::min)
    }

    /// The followers in sync that can serve a consumer at `offset`.
    pub fn followers_holding(&self, offset: i64) -> impl Iterator<Item = i32> {
        let followers = match &self.role {
            Role::Leader(leader) => &leader.followers[..],
            Role::Follower { .. } => &[],
        };
        let holds = move |follower: &&Follower| {
            follower.is_in_sync && (follower.start_offset..=follower.end_offset).contains(&offset)
        };
        followers.iter().filter(holds).map(|follower| follower.id)
    }
}
