//! Every transaction as its producer sees it, against which each partition's markers are held.

use std::collections::{BTreeMap, BTreeSet};

use crate::Breach;
use crate::history::Verdict;
use crate::plan::TopicNo;

/// Names a transaction, and rises with time. Its records carry it, and it is the offset that the
/// transaction commits.
pub(crate) type Serial = i64;

#[derive(Default)]
pub(crate) struct Ledger(BTreeMap<Serial, Account>);

#[derive(Default)]
struct Account {
    begun_at: i64,
    /// The partitions that it wrote to, once its producer has asked for a commit.
    commit_of: Option<BTreeSet<TopicNo>>,
    is_acknowledged: bool,
    /// Whether its markers say commit, once one is there.
    is_committed: Option<bool>,
    marked: BTreeSet<TopicNo>,
}

impl Ledger {
    pub(crate) fn begin(&mut self, serial: Serial, now: i64) {
        self.0.insert(serial, Account { begun_at: now, ..Account::default() });
    }

    pub(crate) fn begun_at(&self, serial: Serial) -> i64 {
        self.0[&serial].begun_at
    }

    pub(crate) fn is_committed(&self, serial: Serial) -> bool {
        self.0.get(&serial).is_some_and(|account| account.is_committed == Some(true))
    }

    pub(crate) fn note_commit_asked(&mut self, serial: Serial, topics: BTreeSet<TopicNo>) {
        self.account(serial).commit_of = Some(topics);
    }

    pub(crate) fn note_commit_acknowledged(&mut self, serial: Serial) -> Verdict {
        self.account(serial).is_acknowledged = true;
        self.account(serial).check(serial)
    }

    /// For a marker that ends one of the transaction's records.
    pub(crate) fn note_marker(
        &mut self,
        serial: Serial,
        topic: TopicNo,
        is_commit: bool,
    ) -> Verdict {
        let account = self.account(serial);
        if *account.is_committed.get_or_insert(is_commit) != is_commit {
            let detail = format!("transaction {serial} is part committed and part aborted");
            return Err((Breach::Torn, detail));
        }
        account.marked.insert(topic);
        account.check(serial)
    }

    /// For when no transaction is open any more.
    pub(crate) fn check_whole(&self) -> Verdict {
        for (serial, Account { commit_of, is_acknowledged, is_committed, marked, .. }) in &self.0 {
            if let Some(written) = commit_of.as_ref().filter(|written| *written != marked)
                && (*is_acknowledged || *is_committed == Some(true))
            {
                let detail =
                    format!("transaction {serial} wrote to {written:?}; committed are {marked:?}");
                return Err((Breach::Torn, detail));
            }
        }
        Ok(())
    }

    fn account(&mut self, serial: Serial) -> &mut Account {
        self.0.get_mut(&serial).expect("a transaction begins before it writes")
    }
}

impl Account {
    fn check(&self, serial: Serial) -> Verdict {
        match self.is_committed {
            Some(true) if self.commit_of.is_none() => Err((
                Breach::Torn,
                format!("transaction {serial} is committed, which its producer has not asked for"),
            )),
            Some(false) if self.is_acknowledged => Err((
                Breach::CommitLost,
                format!("transaction {serial} is aborted, and its commit was acknowledged"),
            )),
            _ => Ok(()),
        }
    }
}
