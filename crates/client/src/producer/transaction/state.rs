//! Where a producer's transaction stands. No I/O. It lies under the buffer's lock, so a record is
//! either in a transaction or refused.

use crate::producer::sequence::Sequence;
use crate::{Error, ErrorKind, Result};

#[derive(Debug, Default)]
pub(in crate::producer) struct Transaction {
    pub(super) phase: Phase,
    /// Counts the transactions that have begun.
    pub(in crate::producer) number: u64,
    /// `None` until the coordinator has given this producer the id.
    pub(in crate::producer) session: Option<Session>,
    /// Why it cannot commit. Nothing more is sent.
    pub(in crate::producer) failure: Option<Error>,
    /// The coordinator may know of it.
    pub(super) has_content: bool,
    /// Calls that have yet to add their record or their offsets.
    pub(super) unfinished_calls: usize,
    /// An AddPartitionsToTxn is under way.
    pub(in crate::producer) is_enrolling: bool,
    /// The sequences may have a gap, or a request that was given up may yet arrive.
    pub(super) needs_epoch: bool,
}

#[derive(Debug, Clone, Copy)]
pub(in crate::producer) struct Session {
    /// Where every partition starts under this epoch.
    pub(in crate::producer) first: Sequence,
    pub(in crate::producer) is_version_2: bool,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Idle,
    Open,
    /// Takes no more records, and can still be aborted.
    Flushing,
    /// The coordinator may have decided.
    Committing,
    Aborting,
    Fenced(Error),
}

impl Transaction {
    /// Lets a record or offsets in.
    #[inline]
    pub(in crate::producer) fn admit(&mut self) -> Result<()> {
        match (&self.phase, &self.failure) {
            (Phase::Open, None) => self.has_content = true,
            (Phase::Open, Some(failure)) => return Err(failure.clone()),
            _ => return Err(self.out_of_turn("add to a transaction")),
        }
        Ok(())
    }

    /// Dooms the transaction, and returns the error as the caller is to hear it.
    pub(in crate::producer) fn fail(&mut self, error: Error) -> Error {
        let error = if error.is_fenced() { error } else { error.needing_abort() };
        if error.is_fenced() {
            self.phase = Phase::Fenced(error.clone());
        }
        self.failure.get_or_insert_with(|| error.clone());
        error
    }

    /// A batch has failed, perhaps after it was written.
    pub(in crate::producer) fn lose_batch(&mut self, error: Error) -> Error {
        self.needs_epoch = true;
        if self.phase == Phase::Aborting && !error.is_fenced() { error } else { self.fail(error) }
    }

    pub(super) fn begin(&mut self) {
        (self.phase, self.number) = (Phase::Open, self.number + 1);
        (self.failure, self.has_content, self.unfinished_calls) = (None, false, 0);
    }

    /// Stops taking records.
    pub(super) fn prepare_commit(&mut self) -> Result<()> {
        match self.phase {
            Phase::Open => self.phase = Phase::Flushing,
            Phase::Flushing | Phase::Committing => {}
            _ => return Err(self.out_of_turn("commit")),
        }
        if self.unfinished_calls > 0 {
            let message = "cannot commit while a `send` of the transaction has not returned";
            self.fail(Error::new(ErrorKind::Invalid, message));
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Says whether there is anything to abort.
    pub(super) fn prepare_abort(&mut self) -> Result<bool> {
        match self.phase {
            Phase::Idle => return Ok(false),
            Phase::Open | Phase::Flushing | Phase::Aborting => self.phase = Phase::Aborting,
            Phase::Committing | Phase::Fenced(_) => return Err(self.out_of_turn("abort")),
        }
        let message = "the transaction was aborted before the record was delivered";
        self.failure = Some(Error::new(ErrorKind::Aborted, message));
        Ok(true)
    }

    #[cold]
    pub(super) fn out_of_turn(&self, doing: &str) -> Error {
        let (reason, needs_abort) = match &self.phase {
            Phase::Fenced(error) => return error.clone(),
            Phase::Idle => ("no transaction is open; call `begin_transaction` first", false),
            Phase::Aborting => ("an abort is unfinished; call `abort_transaction` again", true),
            _ if self.failure.is_some() => {
                ("the last transaction has failed; call `abort_transaction`", true)
            }
            Phase::Open => ("a transaction is open; commit or abort it first", false),
            Phase::Flushing | Phase::Committing => {
                ("a commit is unfinished; call `commit_transaction` again for its outcome", false)
            }
        };
        let error = Error::new(ErrorKind::Invalid, format!("cannot {doing}: {reason}"));
        if needs_abort { error.needing_abort() } else { error }
    }
}
