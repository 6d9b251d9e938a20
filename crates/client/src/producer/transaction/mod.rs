//! The calls that begin and end transactions. Each can be cancelled and then made again, since
//! every step is noted in the `state` before the next begins.

mod requests;
mod state;

use moldau_wire::ErrorCode;
use parking_lot::{MappedMutexGuard, MutexGuard};

pub(super) use self::requests::{Coordinators, guess_cause};
pub(super) use self::state::Transaction;
use self::state::{Phase, Session};
use super::buffer::Buffer;
use super::sequence::Sequence;
use super::{Producer, Shared};
use crate::consumer::{Commit, GroupMetadata};
use crate::{Error, ErrorKind, Result, TopicPartition};

/// Transactions, for a producer with a `transactional.id`. Clones share the one transaction.
///
/// An error says what to do next: abort if it [needs that](Error::needs_abort), make the same call
/// again if it [is retriable](Error::is_retriable), and stop if the producer
/// [is fenced](Error::is_fenced).
///
/// ```
/// use moldau_client::producer::{Producer, ProducerConfig, Record};
///
/// # #[tokio::main] async fn main() -> moldau_client::Result<()> {
/// # let node = moldau_testkit::TestNode::start();
/// # let client = moldau_client::Client::connect(node.bootstrap_servers()).await?;
/// let mut config = ProducerConfig::default();
/// config.transactional_id = Some("transfers".into());
/// let producer = Producer::new(&client, config)?;
/// producer.begin_transaction().await?;
/// producer.send(Record::to("debits").key("ada").value("250")).await?;
/// producer.send(Record::to("credits").key("bob").value("250")).await?;
/// producer.commit_transaction().await
/// # }
/// ```
impl Producer {
    /// Takes over the `transactional.id`: fences its earlier producers, and waits until their last
    /// transaction is committed or aborted. Needed only to have that done before the first
    /// [`begin_transaction`](Self::begin_transaction); after that it does nothing.
    pub async fn init_transactions(&self) -> Result<()> {
        let shared = self.shared();
        let _turn = shared.take_turn().await?;
        shared.buffer.lock().check_open()?;
        if shared.transaction().session.is_none() { shared.renew().await } else { Ok(()) }
    }

    /// Opens a transaction. Only the first, and the first after an outage, waits for a broker.
    pub async fn begin_transaction(&self) -> Result<()> {
        let shared = self.shared();
        let _turn = shared.take_turn().await?;
        shared.buffer.lock().check_open()?;
        let needs_epoch = {
            let transaction = shared.transaction();
            if transaction.phase != Phase::Idle {
                return Err(transaction.out_of_turn("begin a transaction"));
            }
            transaction.needs_epoch || transaction.session.is_none()
        };
        if needs_epoch {
            shared.renew().await?;
        }
        shared.transaction().begin();
        Ok(())
    }

    /// Makes these the group's offsets, each that of the next record to read, if the transaction
    /// commits. The group refuses them if `member` has meanwhile lost its place.
    ///
    /// If this fails or is cancelled, the transaction can only be aborted.
    pub async fn send_offsets_to_transaction<C: Clone + Into<Commit>>(
        &self,
        offsets: &[(TopicPartition, C)],
        member: &GroupMetadata,
    ) -> Result<()> {
        let shared = self.shared();
        shared.check_transactional()?;
        if offsets.is_empty() {
            return Ok(());
        }
        let (call, offsets) = (Call::begin(shared)?, &Commit::all(offsets));
        let send = async {
            member.check(offsets)?;
            let _turn = shared.turn.lock().await;
            call.check(&shared.transaction())?;
            // The commit is near, so the records may as well travel beside the offsets.
            shared.hurry();
            shared.commit_offsets(shared.session(), offsets, member).await
        };
        let outcome = send.await;
        call.finish(outcome)
    }

    /// Sends what is buffered without lingering, and commits once all of it is delivered. Fails if
    /// any `send` of the transaction failed, was cancelled or has not returned.
    ///
    /// After a retriable error or a cancellation the outcome is open: call this again to learn it.
    pub async fn commit_transaction(&self) -> Result<()> {
        let shared = self.shared();
        let _turn = shared.take_turn().await?;
        shared.transaction().prepare_commit()?;
        shared.drain().await;
        let has_content = {
            let mut transaction = shared.transaction();
            transaction.prepare_commit()?;
            transaction.phase = Phase::Committing;
            transaction.has_content
        };
        if has_content {
            let ended = shared.end(shared.session(), true).await;
            let next = ended.map_err(|error| shared.commit_failed(error))?;
            shared.buffer.lock().restart(next);
        }
        shared.transaction().phase = Phase::Idle;
        Ok(())
    }

    /// Fails the records that are not sent yet, and hides the others from `read_committed`. Does
    /// nothing if no transaction is open, and is refused while a commit's outcome is open.
    ///
    /// After a retriable error or a cancellation, call it again.
    pub async fn abort_transaction(&self) -> Result<()> {
        let shared = self.shared();
        let _turn = shared.take_turn().await?;
        if !shared.transaction().prepare_abort()? {
            return Ok(());
        }
        shared.drain().await;
        shared.transaction().prepare_abort()?;
        if shared.transaction().has_content {
            let session = shared.session();
            let next = match shared.end(session, false).await {
                Err(error) if error.code() != Some(ErrorCode::INVALID_TXN_STATE) => {
                    return Err(shared.noting_fence(error));
                }
                Err(error) if session.is_version_2 => {
                    return Err(shared.noting_fence(error.fencing()));
                }
                // Version 1 says that if no partition was added.
                ended => ended.unwrap_or(None),
            };
            shared.buffer.lock().restart(next);
            shared.transaction().has_content = false;
        }
        if shared.transaction().needs_epoch {
            shared.renew().await?;
        }
        shared.buffer.lock().forget_failure();
        shared.transaction().phase = Phase::Idle;
        Ok(())
    }
}

impl Shared {
    pub(super) fn transaction(&self) -> MappedMutexGuard<'_, Transaction> {
        MutexGuard::map(self.buffer.lock(), |buffer| &mut buffer.transaction)
    }

    fn session(&self) -> Session {
        self.transaction().session.expect("a transaction has begun")
    }

    fn check_transactional(&self) -> Result<()> {
        let message = "this producer has no transactions; set `transactional.id`";
        let missing = || Error::new(ErrorKind::Invalid, message);
        self.config.is_transactional().then_some(()).ok_or_else(missing)
    }

    async fn take_turn(&self) -> Result<tokio::sync::MutexGuard<'_, ()>> {
        self.check_transactional()?;
        Ok(self.turn.lock().await)
    }

    /// Gets a new epoch, or the first.
    async fn renew(&self) -> Result<()> {
        let current = self.transaction().session;
        let session = self.request_epoch(current).await.map_err(|it| self.noting_fence(it))?;
        let mut buffer = self.buffer.lock();
        buffer.transaction.session = Some(session);
        buffer.restart(Some(session.first));
        Ok(())
    }

    /// Waits until every batch is delivered or has failed.
    async fn drain(&self) {
        self.hurry();
        loop {
            let progress = self.progress.notified();
            if self.buffer.lock().is_drained() {
                return;
            }
            progress.await;
        }
    }

    fn noting_fence(&self, error: Error) -> Error {
        if error.is_fenced() { self.transaction().fail(error) } else { error }
    }

    fn commit_failed(&self, error: Error) -> Error {
        match error.code() {
            Some(ErrorCode::INVALID_TXN_STATE | ErrorCode::TRANSACTION_ABORTABLE) => {
                let mut transaction = self.transaction();
                transaction.phase = Phase::Flushing;
                transaction.fail(error)
            }
            _ if error.is_fenced() => self.noting_fence(error),
            // Nothing else rules out that it has committed.
            _ => error.worth_retrying(),
        }
    }
}

impl Buffer {
    /// Starts every partition's numbers anew at `first`, if the epoch has changed.
    fn restart(&mut self, first: Option<Sequence>) {
        if let (Some(session), Some(first)) = (&mut self.transaction.session, first) {
            (session.first, self.transaction.needs_epoch) = (first, false);
            self.partitions.iter_mut().for_each(|partition| partition.sequence = Some(first));
        }
    }
}

/// A call that adds to a transaction and has to wait. Unless it succeeds, the transaction fails.
pub(super) struct Call<'a> {
    shared: &'a Shared,
    /// Of its transaction, until the call is finished.
    number: Option<u64>,
}

impl<'a> Call<'a> {
    pub(super) fn begin(shared: &'a Shared) -> Result<Self> {
        let mut transaction = shared.transaction();
        transaction.admit()?;
        transaction.unfinished_calls += 1;
        Ok(Self { shared, number: Some(transaction.number) })
    }

    /// Keeps what was meant for one transaction out of the next.
    pub(super) fn check(&self, transaction: &Transaction) -> Result<()> {
        if !self.is_part_of(transaction) {
            let message = "the transaction was aborted while this call waited";
            return Err(Error::new(ErrorKind::Aborted, message));
        }
        transaction.failure.clone().map_or(Ok(()), Err)
    }

    pub(super) fn finish<T>(mut self, outcome: Result<T>) -> Result<T> {
        self.settle(outcome)
    }

    fn is_part_of(&self, transaction: &Transaction) -> bool {
        self.number == Some(transaction.number)
            && !matches!(transaction.phase, Phase::Idle | Phase::Aborting)
    }

    fn settle<T>(&mut self, outcome: Result<T>) -> Result<T> {
        let mut transaction = self.shared.transaction();
        let is_part = self.is_part_of(&transaction);
        self.number = None;
        if !is_part {
            return outcome;
        }
        transaction.unfinished_calls -= 1;
        outcome.map_err(|error| transaction.fail(error))
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if self.number.is_some() {
            let message = "a call that added to the transaction was cancelled";
            _ = self.settle::<()>(Err(Error::new(ErrorKind::Aborted, message)));
        }
    }
}
