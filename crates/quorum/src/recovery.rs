//! Rebuilding a lost quorum from one survivor, while that node is stopped.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bytes::Bytes;
use openraft::{BasicNode, EntryPayload};

use crate::directory::{self, LOG, SNAPSHOT};
use crate::log_store::{Contents, LogStore, StoredLog};
use crate::types::{
    LeaderId, LogId, Membership, Record, Snapshot, SnapshotMeta, StoredMembership, Vote,
};
use crate::{MemberState, OpenError, StateMachine, VoterId, disk, machine, status};

/// How far a refounded quorum leaps. The lost one may have run ahead of its survivor, and nothing
/// that remembers those epochs and indexes may take the new ones for older.
const TERM_LEAP: u64 = 1 << 10;
const INDEX_LEAP: u64 = 1 << 20;

/// What one node knows of its quorum.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Survivor {
    pub id: VoterId,
    pub last_index: u64,
    pub members: Vec<MemberState>,
}

/// Replays the snapshot and all entries, committed or not, into `state`. Changes nothing on disk.
pub fn inspect<S: StateMachine>(
    dir: &Path,
    node_id: i32,
    state: &mut S,
) -> Result<Survivor, OpenError> {
    let (log, snapshot) = read(dir, node_id)?;
    let mut last = None;
    let mut membership = Membership::default();
    if let Some(snapshot) = snapshot {
        machine::restore(state, &snapshot).map_err(OpenError::failed)?;
        last = snapshot.meta.last_log_id.map(|id| id.index);
        membership = snapshot.meta.last_membership.membership().clone();
    }
    for (index, entry) in log.contents.entries {
        if Some(index) <= last {
            continue;
        }
        match entry.payload {
            EntryPayload::Blank => {}
            EntryPayload::Normal(Record(record)) => {
                machine::apply(state, index, record).map_err(OpenError::failed)?;
            }
            EntryPayload::Membership(members) => membership = members,
        }
        last = Some(index);
    }
    let members = status::members_of(&membership);
    Ok(Survivor { id: log.owner, last_index: last.unwrap_or(0), members })
}

/// Replaces the log by that of a quorum of this node alone, under a new identity, whose state is
/// `snapshot`. A crash leaves the old quorum or the new one.
///
/// Indexes and epochs go on far above the old ones. The old files stay, as `log.before-ID` and
/// `snapshot.before-ID`, where `ID` is the new directory id.
pub fn refound(
    dir: &Path,
    node_id: i32,
    address: String,
    snapshot: Bytes,
) -> Result<VoterId, OpenError> {
    let (old, old_snapshot) = read(dir, node_id)?;
    let id = directory::new_identity(node_id);
    directory::adopt_staged_snapshot(dir, old.owner)?;
    for name in [LOG, SNAPSHOT] {
        if let Some(contents) = disk::read(&dir.join(name))? {
            let copy = dir.join(format!("{name}.before-{}", id.directory_id));
            disk::replace(&copy, &contents).map_err(OpenError::io(&copy))?;
        }
    }

    let old_last = old.contents.last().max(old_snapshot.and_then(|old| old.meta.last_log_id));
    let old_leader =
        old.contents.vote.map(|vote| vote.leader_id).max(old_last.map(|id| id.leader_id));
    let term = old_leader.map_or(0, |leader| leader.term) + TERM_LEAP;
    let index = old_last.map_or(0, |id| id.index) + INDEX_LEAP;
    let last = Some(LogId::new(LeaderId { term, node_id: id }, index));
    let nodes = BTreeMap::from([(id, BasicNode::new(address))]);
    let alone = Membership::new(vec![BTreeSet::from([id])], nodes).map_err(OpenError::failed)?;
    let meta =
        SnapshotMeta { last_log_id: last, last_membership: StoredMembership::new(last, alone) };

    let staged = directory::staged_snapshot(dir, id);
    machine::write_snapshot(&staged, &Snapshot { meta, snapshot })
        .map_err(OpenError::io(&staged))?;
    let vote = Some(Vote::new_committed(term, id));
    LogStore::create(&dir.join(LOG), id, Contents { vote, purged: last, ..Contents::default() })?;
    directory::adopt_staged_snapshot(dir, id)?;
    Ok(id)
}

fn read(dir: &Path, node_id: i32) -> Result<(StoredLog, Option<Snapshot>), OpenError> {
    let Some(log) = StoredLog::read(&dir.join(LOG), node_id)? else {
        let dir = dir.display();
        return Err(OpenError::failed(format!("{dir} holds none; use a node that has its data")));
    };
    let snapshot = match machine::read_snapshot(&directory::staged_snapshot(dir, log.owner))? {
        Some(staged) => Some(staged),
        None => machine::read_snapshot(&dir.join(SNAPSHOT))?,
    };
    directory::check_no_gap(dir, snapshot.as_ref().and_then(|s| s.meta.last_log_id), &log)?;
    Ok((log, snapshot))
}
