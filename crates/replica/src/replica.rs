//! A replica's life: opening, taking its role from the metadata, appending, syncing and closing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use moldau_config::TopicConfig;
use moldau_log::{Log, LogError, Recovery, SegmentPolicy, Storage, SyncJob, Synced};
use moldau_metadata::{Image, NO_LEADER, Partition, is_internal};
use moldau_wire::batch::{Attributes, BatchHeader, Marker, NO_TIMESTAMP};
use moldau_wire::messages::PartitionId;
use moldau_wire::{ErrorCode, Uuid};

use crate::damage::Doubts;
use crate::leader::Leader;
use crate::producers::Producers;
use crate::stored::Recovered;
use crate::transactions::Transactions;
use crate::waiters::Waiters;
use crate::{CheckedBatch, Mark, Rejection};

/// Which partition a replica holds, and on which node.
#[derive(Debug, Clone, Copy)]
pub struct Identity<'a> {
    pub topic: &'a str,
    pub topic_id: Uuid,
    pub index: i32,
    pub node_id: i32,
}

impl Identity<'_> {
    pub fn directory_name(&self) -> String {
        format!("{}-{}", self.topic, self.index)
    }
}

/// What the metadata and the settings say of a partition.
#[derive(Debug, Clone, Copy)]
pub struct Assignment<'a> {
    pub config: &'a Arc<TopicConfig>,
    pub state: &'a Partition,
    /// For the state of the other replicas' nodes.
    pub image: &'a Image,
    pub max_lag_ms: i64,
}

/// Where a batch lies in the log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: i64,
    /// The batch is committed once the high watermark is here.
    pub end: Mark,
    /// -1 unless the broker stamped the batch.
    pub log_append_time: i64,
}

#[derive(Debug)]
pub(crate) enum Role {
    Leader(Box<Leader>),
    /// Also of a partition that has no leader.
    Follower {
        is_syncing: bool,
    },
}

/// One broker's copy of a partition.
///
/// After each change, the caller wakes [`take_woken`](Self::take_woken), starts a sync if it can
/// [`claim_sync`](Self::claim_sync), and sends the controller any
/// [`take_isr_change`](Self::take_isr_change).
#[derive(Debug)]
pub struct Replica {
    pub(crate) id: PartitionId,
    pub(crate) node_id: i32,
    pub(crate) is_internal: bool,
    pub(crate) log: Log,
    pub(crate) config: Arc<TopicConfig>,
    pub(crate) state: Partition,
    pub(crate) role: Role,
    /// Counts the changes of leader.
    pub(crate) tenure: u32,
    /// What was committed when the leader last changed.
    pub(crate) committed_before: i64,
    pub(crate) producers: Producers,
    pub(crate) transactions: Transactions,
    pub(crate) high_watermark: i64,
    /// Where the log ended when producers were last expired.
    pub(crate) end_at_last_expiry: i64,
    pub(crate) waiters: Waiters,
    /// When the first record arrived that no sync has been started for.
    pub(crate) unsynced_since: Option<i64>,
    pub(crate) is_full: bool,
    pub(crate) doubts: Doubts,
    /// The last batches from the leader were damaged.
    pub(crate) got_damage: bool,
    pub(crate) is_interrupted: bool,
    /// Why the replica serves no more, once it does not.
    closed: Option<ErrorCode>,
    sync_is_claimed: bool,
    jitter_seed: u64,
}

impl Replica {
    /// Recovers the partition. What a crash left unsynced is committed only once it is safe again.
    pub fn open(
        storage: &Arc<Storage>,
        identity: Identity<'_>,
        assignment: Assignment<'_>,
        now: i64,
    ) -> Result<(Self, Recovery), LogError> {
        let Identity { topic_id, index, node_id, .. } = identity;
        let mut hasher = DefaultHasher::new();
        (topic_id, index).hash(&mut hasher);
        let jitter_seed = hasher.finish();

        let mut recovered = Recovered::default();
        let policy = segment_policy(assignment.config, jitter_seed);
        let (log, recovery) =
            Log::open(storage, &identity.directory_name(), topic_id, &mut recovered, &policy, now)?;
        let mut replica = Self {
            id: PartitionId { topic_id, index },
            node_id,
            is_internal: is_internal(identity.topic),
            high_watermark: recovered.high_watermark.clamp(log.start_offset(), log.end_offset()),
            end_at_last_expiry: log.start_offset(),
            unsynced_since: (log.synced_offset() < log.end_offset()).then_some(now),
            log,
            config: Arc::clone(assignment.config),
            state: Partition { leader: NO_LEADER, leader_epoch: -1, ..Partition::default() },
            role: Role::Follower { is_syncing: false },
            tenure: 0,
            committed_before: -1,
            producers: recovered.producers,
            transactions: recovered.transactions,
            is_full: false,
            doubts: Doubts::default(),
            got_damage: false,
            is_interrupted: false,
            closed: None,
            waiters: Waiters::default(),
            sync_is_claimed: false,
            jitter_seed,
        };
        replica.transactions.note_committed(replica.high_watermark);
        replica.note_space();
        replica.update(assignment, now);
        Ok((replica, recovery))
    }

    /// Takes on what the metadata now says. It may have skipped any number of states.
    pub fn update(&mut self, assignment: Assignment<'_>, now: i64) {
        let old = std::mem::replace(&mut self.state, assignment.state.clone());
        self.config = Arc::clone(assignment.config);
        if self.state.leader != old.leader {
            self.tenure = self.tenure.wrapping_add(1);
            self.committed_before = self.high_watermark;
            self.waiters.wake_all();
        }
        if self.state.leader_epoch != old.leader_epoch {
            self.role = if self.state.leader == self.node_id {
                self.log.begin_epoch(self.state.leader_epoch);
                Role::Leader(Box::new(Leader::new(self.log.end_offset())))
            } else {
                self.log.forget_empty_epoch();
                Role::Follower { is_syncing: false }
            };
        }
        if let Role::Leader(leader) = &mut self.role {
            leader.update(self.node_id, &old, assignment, self.log.end_offset(), now);
        }
        self.waiters.wake_followers();
        self.advance_high_watermark();
    }

    pub fn log(&self) -> &Log {
        &self.log
    }

    /// As the metadata last said.
    pub fn state(&self) -> &Partition {
        &self.state
    }

    pub fn high_watermark(&self) -> i64 {
        self.high_watermark
    }

    pub fn is_leader(&self) -> bool {
        matches!(self.role, Role::Leader(_))
    }

    /// Fails once the log has failed or is deleted.
    pub fn check_open(&self) -> Result<(), ErrorCode> {
        self.closed.map_or(Ok(()), Err)
    }

    /// Whether the replica may answer a client that believes in this leader epoch; -1 for any.
    pub fn check_leading(&self, leader_epoch: i32) -> Result<(), ErrorCode> {
        self.check_in_sync(leader_epoch)?;
        if self.is_leader() { Ok(()) } else { Err(ErrorCode::NOT_LEADER_OR_FOLLOWER) }
    }

    /// Like [`check_leading`](Self::check_leading), for a consumer that a follower may serve too.
    pub fn check_in_sync(&self, leader_epoch: i32) -> Result<(), ErrorCode> {
        self.check_open()?;
        match leader_epoch {
            -1 => {}
            old if old < self.state.leader_epoch => return Err(ErrorCode::FENCED_LEADER_EPOCH),
            new if new > self.state.leader_epoch => return Err(ErrorCode::UNKNOWN_LEADER_EPOCH),
            _ => {}
        }
        let is_in_sync = self.is_leader() || self.state.isr.contains(&self.node_id);
        if is_in_sync { Ok(()) } else { Err(ErrorCode::NOT_LEADER_OR_FOLLOWER) }
    }

    /// Whether an `acks=all` write may be tried.
    pub fn check_enough_replicas(&self) -> Result<(), Rejection> {
        self.check_leading(-1)?;
        let (in_sync, needed) = (self.state.isr.len(), self.min_isr());
        if in_sync < needed {
            let cause = format!(
                "{in_sync} of the partition's replicas are in sync, and min.insync.replicas is \
                 {needed}; start the brokers that are down"
            );
            return Err(Rejection::new(ErrorCode::NOT_ENOUGH_REPLICAS, cause));
        }
        Ok(())
    }

    /// Gives the batch its offsets and writes it. A retry gets the offsets of the original.
    pub fn append(&mut self, batch: &CheckedBatch<'_>, now: i64) -> Result<Appended, Rejection> {
        self.check_leading(-1)?;
        let header = batch.header;
        if self.config.is_migrating() {
            let cause = "the topic is a copy, and is read-only until `moldau migrate --promote`";
            return Err(Rejection::new(ErrorCode::POLICY_VIOLATION, cause));
        }
        if header.size > self.config.segment_bytes as usize {
            let cause = "the batch is larger than a segment; raise the topic's segment.bytes";
            return Err(Rejection::new(ErrorCode::RECORD_LIST_TOO_LARGE, cause));
        }
        // Otherwise a producer whose first batch bounced could never add it.
        let starts_at_0 =
            self.log.end_offset() == 0 || batch.enrolment.is_some_and(|it| it.is_version_2);
        if let Some(earlier) = self.producers.check(&header, starts_at_0)? {
            return Ok(Appended {
                base_offset: earlier.base_offset,
                end: self.mark(earlier.last_offset + 1),
                log_append_time: append_time(header.attributes, earlier.timestamp),
            });
        }
        self.check_room()?;
        self.check_transaction_of(&header, batch.enrolment)?;
        Ok(self.write(batch, None, now)?)
    }

    pub(crate) fn write(
        &mut self,
        batch: &CheckedBatch<'_>,
        marker: Option<Marker>,
        now: i64,
    ) -> Result<Appended, ErrorCode> {
        let (base_offset, leader_epoch) = (self.log.end_offset(), self.state.leader_epoch);
        let header = BatchHeader { base_offset, leader_epoch, ..batch.header };
        self.write_placed(&header, &batch.payload, marker, now)
    }

    /// `header` has its offset and its leader epoch.
    #[inline]
    pub(crate) fn write_placed(
        &mut self,
        header: &BatchHeader,
        payload: &[u8],
        marker: Option<Marker>,
        now: i64,
    ) -> Result<Appended, ErrorCode> {
        let written = self.log.append(header, payload, &self.segment_policy(), now);
        written.map_err(|error| self.report(&error))?;
        self.producers.note(header, marker);
        self.transactions.note(header, marker);
        self.unsynced_since.get_or_insert(now);
        if let Role::Leader(leader) = &mut self.role {
            leader.note_append(header.next_offset(), now);
        }
        self.waiters.wake_followers();
        self.advance_high_watermark();
        Ok(Appended {
            base_offset: header.base_offset,
            end: self.mark(header.next_offset()),
            log_append_time: append_time(header.attributes, header.max_timestamp),
        })
    }

    /// True if a sync is due and none is under way. The caller must then run
    /// [`begin_sync`](Self::begin_sync), as late as it can, and report with
    /// [`finish_sync`](Self::finish_sync).
    pub fn claim_sync(&mut self, now: i64) -> bool {
        let unsynced = self.log.end_offset() - self.log.synced_offset();
        if self.sync_is_claimed || self.closed.is_some() || unsynced == 0 {
            return false;
        }
        let is_awaited = match self.role {
            Role::Leader(_) => self.durability().syncs_leader(),
            Role::Follower { is_syncing } => is_syncing,
        };
        self.sync_is_claimed = is_awaited
            || unsynced >= self.config.flush_messages
            // Unsynced records with no time are those of a sync that could not be run.
            || self.unsynced_since.is_none_or(|since| now - since >= self.config.flush_ms);
        self.sync_is_claimed
    }

    pub fn begin_sync(&mut self) -> SyncJob {
        self.unsynced_since = None;
        if self.closed.is_none() {
            self.log.lay_runway();
        }
        self.log.begin_sync()
    }

    pub fn finish_sync(&mut self, outcome: Result<Synced, LogError>) {
        self.sync_is_claimed = false;
        match outcome {
            Ok(synced) if self.closed.is_none() => self.log.finish_sync(synced),
            Ok(_) => {}
            Err(error) => _ = self.report(&error),
        }
        self.note_sync();
    }

    pub(crate) fn note_sync(&mut self) {
        if matches!(self.role, Role::Follower { is_syncing: true }) {
            self.waiters.wake_followers();
        }
        self.advance_high_watermark();
    }

    /// Logs a failure of the log, takes the replica offline if the log can no longer be trusted,
    /// and gives the code for a client.
    pub fn report(&mut self, error: &LogError) -> ErrorCode {
        match error {
            _ if self.closed.is_some() => {}
            // It is the whole node's, which says so once.
            _ if error.is_shortage() => {}
            LogError::Failed { .. } | LogError::Interrupted { .. } => {
                self.is_interrupted = matches!(error, LogError::Interrupted { .. });
                tracing::error!("partition {} is offline: {error}", self.log.name());
                self.close(ErrorCode::KAFKA_STORAGE_ERROR);
            }
            _ => {
                tracing::error!("partition {}: {error}", self.log.name());
                self.log.doubted_by(error).into_iter().for_each(|offset| self.doubt(offset));
            }
        }
        self.closed.unwrap_or(ErrorCode::KAFKA_STORAGE_ERROR)
    }

    /// Ends the replica, and moves its files to the trash. Those who wait are told `reason`.
    pub fn delete(&mut self, reason: ErrorCode) -> Result<(), LogError> {
        self.close(reason);
        (self.producers, self.transactions) = Default::default();
        self.log.delete()
    }

    pub(crate) fn close(&mut self, reason: ErrorCode) {
        self.closed = Some(reason);
        self.waiters.wake_all();
    }

    pub(crate) fn segment_policy(&self) -> SegmentPolicy {
        segment_policy(&self.config, self.jitter_seed)
    }

    pub(crate) fn raise_high_watermark(&mut self, offset: i64) {
        if offset > self.high_watermark {
            self.high_watermark = offset;
            self.transactions.note_committed(offset);
            // A sole replica works it out again from its log.
            if self.state.replicas.len() > 1 {
                self.log.note_state_change();
            }
        }
    }
}

fn append_time(attributes: Attributes, timestamp: i64) -> i64 {
    if attributes.has(Attributes::LOG_APPEND_TIME) { timestamp } else { NO_TIMESTAMP }
}

pub(crate) fn segment_policy(config: &TopicConfig, jitter_seed: u64) -> SegmentPolicy {
    let max_jitter = config.segment_jitter_ms.min(config.segment_ms) as u64;
    SegmentPolicy {
        max_bytes: config.segment_bytes as u32,
        max_ms: config.segment_ms - jitter_seed.checked_rem(max_jitter).unwrap_or(0) as i64,
        index_interval_bytes: config.index_interval_bytes as u32,
    }
}
