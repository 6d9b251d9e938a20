//! Tests of the storage alone: openraft's own suite, and what that leaves out by never reopening.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::Path;

use bytes::Bytes;
use moldau_wire::Uuid;
use openraft::storage::{RaftLogStorage, RaftLogStorageExt};
use openraft::testing::log::{StoreBuilder, Suite};
use openraft::{EntryPayload, RaftLogReader, StorageError};
use tempfile::TempDir;

use crate::directory::open_storage;
use crate::log_store::{Contents, LogStore, StoredLog};
use crate::machine::Machine;
use crate::types::{Entry, LeaderId, LogId, Membership, Record, Types, Vote};
use crate::{StateMachine, VoterId};

/// The suite names its nodes by number.
impl From<u64> for VoterId {
    fn from(number: u64) -> Self {
        Self { node_id: number as i32, directory_id: Uuid::from_u128(number.into()) }
    }
}

/// The suite proposes no records.
struct Stateless;

impl StateMachine for Stateless {
    type Error = Infallible;

    fn apply(&mut self, _: u64, _: Bytes) -> Result<(), Infallible> {
        Ok(())
    }

    fn snapshot(&self) -> Bytes {
        Bytes::new()
    }

    fn restore(&mut self, _: u64, _: Bytes) -> Result<(), Infallible> {
        Ok(())
    }
}

struct InTempDir;

impl StoreBuilder<Types, LogStore, Machine<Stateless>, TempDir> for InTempDir {
    async fn build(&self) -> Result<(TempDir, LogStore, Machine<Stateless>), StorageError<Types>> {
        let dir = TempDir::new().unwrap();
        let (log, machine) = open_storage(dir.path(), 0, Stateless, &Default::default()).unwrap();
        Ok((dir, log, machine))
    }
}

// The clock is paused because the suite sleeps after every purge.
#[tokio::test(start_paused = true)]
async fn openrafts_storage_suite_passes() {
    Suite::test_all(InTempDir).await.unwrap();
}

async fn assert_reopens_the_same(path: &Path, live: &mut LogStore) {
    let stored = StoredLog::read(path, 1).unwrap().unwrap();
    let mut reopened = LogStore::resume(path, stored).unwrap();
    assert_eq!(reopened.read_vote().await.unwrap(), live.read_vote().await.unwrap());
    assert_eq!(reopened.get_log_state().await.unwrap(), live.get_log_state().await.unwrap());
    assert_eq!(
        reopened.try_get_log_entries(..).await.unwrap(),
        live.try_get_log_entries(..).await.unwrap()
    );
}

#[tokio::test]
async fn every_kind_of_write_survives_reopening() {
    let dir = TempDir::new().unwrap();
    let path = dir.path().join("log");
    let id = |term, index| LogId::new(LeaderId { term, node_id: 2.into() }, index);
    let entry = |term, index, payload| Entry { log_id: id(term, index), payload };
    let record = |bytes| EntryPayload::Normal(Record(Bytes::from_static(bytes)));
    let voters = |ids: [u64; 2]| BTreeSet::from(ids.map(VoterId::from));
    let joint = Membership::new_with_defaults(vec![voters([1, 2]), voters([2, 3])], [4.into()]);
    let mut log = LogStore::create(&path, 1.into(), Contents::default()).unwrap();

    log.save_vote(&Vote::new(1, 2.into())).await.unwrap();
    let entries = [
        entry(1, 0, EntryPayload::Blank),
        entry(1, 1, EntryPayload::Membership(joint)),
        entry(1, 2, record(b"")),
        entry(1, 3, record(b"overruled")),
        entry(1, 4, record(b"overruled")),
    ];
    log.blocking_append(entries).await.unwrap();
    assert_reopens_the_same(&path, &mut log).await;

    log.save_vote(&Vote::new_committed(2, 2.into())).await.unwrap();
    log.truncate_after(Some(id(1, 2))).await.unwrap();
    log.blocking_append([entry(2, 3, record(b"kept"))]).await.unwrap();
    assert_reopens_the_same(&path, &mut log).await;

    log.purge(id(1, 1)).await.unwrap();
    assert_reopens_the_same(&path, &mut log).await;
    assert_eq!(log.try_get_log_entries(..).await.unwrap().len(), 2);
}
