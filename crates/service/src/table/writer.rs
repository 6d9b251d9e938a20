//! One write: decide, take the id, append, check that nothing came between, commit, read it back.

use std::sync::Arc;
use std::time::Duration;

use moldau_client::admin::{Admin, NewTopic, Resource};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Error, ErrorCode};
use tokio::time::{sleep, timeout};

use super::reader::View;
use super::{Change, Rows, Shared, TableError, is_missing};

/// The header by which a write whose commit got no answer is known, if it took effect.
pub(super) const MARK: &str = "moldau.write";
const MAX_RECORD_BYTES: usize = 8 << 20;
const REPLICAS: i16 = 3;
/// Short, since a writer that has died in a transaction is only noticed by the next.
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(15);
/// For the reader to come up to an open transaction. It cannot while an earlier one is open.
const CHECK_TIMEOUT: Duration = Duration::from_secs(5);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

struct Decision<T> {
    revision: u64,
    changes: Vec<Change>,
    outcome: T,
    mark: u128,
}

impl<R: Rows> Shared<R> {
    pub(super) async fn write<T, E, D>(&self, decide: Arc<D>) -> Result<Result<T, E>, TableError>
    where
        D: Fn(&R) -> Result<(Vec<Change>, T), E> + Send + Sync + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let (mut pen, mut last, mut pause) = (None, None::<Decision<T>>, FIRST_PAUSE);
        loop {
            let view = self.catch_up().await?;
            let has_topic = view.is_loaded;
            let decision = match last.take() {
                Some(done) if view.marks.contains(&done.mark) => return Ok(Ok(done.outcome)),
                Some(standing) if standing.revision == view.revision => standing,
                _ => match self.decide(view, Arc::clone(&decide)).await? {
                    Ok(idle) if idle.changes.is_empty() => return Ok(Ok(idle.outcome)),
                    Ok(decision) => decision,
                    Err(refusal) => return Ok(Err(refusal)),
                },
            };
            let (decision, slot) = (
                last.insert(decision),
                match &mut pen {
                    Some(slot) => slot,
                    None => pen.insert(self.pen.lock().await),
                },
            );
            // Taken out, so that a write that is cut short leaves no producer in a transaction.
            let step = match slot.take().filter(|_| has_topic) {
                Some(producer) => self
                    .append(&producer, decision.revision, &decision.changes, decision.mark)
                    .await
                    .map(|()| producer),
                None => self.take_over().await,
            };
            match step {
                Ok(producer) => **slot = Some(producer),
                Err(TableError::Client(error)) if is_passing(&error) => {
                    // The node that has fenced this one needs a moment to finish.
                    sleep(pause.mul_f64(0.5 + fastrand::f64())).await;
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                Err(error) => return Err(error),
            }
        }
    }

    pub(super) async fn put(&self, changes: &[Change]) -> Result<(), TableError> {
        let mut slot = self.pencil.lock().await;
        let producer = match slot.take() {
            Some(producer) => producer,
            None => {
                self.prepare_topic().await?;
                let mut config = ProducerConfig::default();
                config.auto_create_topics = false;
                Producer::new(&self.client, config)?
            }
        };
        for change in changes {
            producer.send(self.record(change)).await?;
        }
        producer.flush().await?;
        *slot = Some(producer);
        self.catch_up().await.map(drop)
    }

    fn record<'a>(&'a self, Change { key, value }: &'a Change) -> Record<'a> {
        let mut record = Record::to(&self.partition.topic).partition(0).key(key);
        record.value = value.as_deref().map(Into::into);
        record
    }

    async fn decide<T, E, D>(
        &self,
        view: View<R>,
        decide: Arc<D>,
    ) -> Result<Result<Decision<T>, E>, TableError>
    where
        D: Fn(&R) -> Result<(Vec<Change>, T), E> + Send + Sync + 'static,
        T: Send + 'static,
        E: Send + 'static,
    {
        let View { rows, revision, .. } = view;
        let decided =
            tokio::task::spawn_blocking(move || decide(&rows)).await.map_err(|_| self.bug())?;
        Ok(decided.map(|(changes, outcome)| Decision {
            revision,
            changes,
            outcome,
            mark: unique(),
        }))
    }

    /// Ends the last writer's transaction, and makes sure that it begins no other.
    async fn take_over(&self) -> Result<Producer, TableError> {
        self.prepare_topic().await?;
        let mut config = ProducerConfig::default();
        config.transactional_id = Some(self.transactional_id.clone());
        (config.transaction_timeout, config.linger) = (TRANSACTION_TIMEOUT, Duration::ZERO);
        (config.max_request_size, config.auto_create_topics) = (MAX_RECORD_BYTES, false);
        let producer = Producer::new(&self.client, config)?;
        producer.init_transactions().await?;
        Ok(producer)
    }

    async fn prepare_topic(&self) -> Result<(), TableError> {
        let (admin, topic) = (Admin::new(&self.client), &self.partition.topic);
        match admin.describe_configs(Resource::Topic(topic)).await {
            Ok(configs) => {
                let policy = configs
                    .into_iter()
                    .find(|it| it.key == "cleanup.policy")
                    .and_then(|it| it.value);
                let is_safe = policy.is_none_or(|it| it == "compact");
                return is_safe
                    .then_some(())
                    .ok_or_else(|| TableError::NotCompacted(topic.clone()));
            }
            // Who may not see its settings leaves them to whoever made it.
            Err(error) if error.code() == Some(ErrorCode::TOPIC_AUTHORIZATION_FAILED) => {
                return Ok(());
            }
            Err(error) if !is_missing(&error) => return Err(error.into()),
            Err(_) => {}
        }
        let mut new = (NewTopic::new(&**topic).partitions(1).config("cleanup.policy", "compact"))
            .config("max.message.bytes", MAX_RECORD_BYTES.to_string());
        // Left unset, Moldau raises it as brokers join. Kafka's default would be one replica.
        if admin.describe_cluster().await?.brokers.len() >= REPLICAS as usize {
            new = new.replication_factor(REPLICAS);
        }
        match admin.create_topic(new).await {
            Err(error) if error.code() != Some(ErrorCode::TOPIC_ALREADY_EXISTS) => {
                Err(error.into())
            }
            _ => Ok(()),
        }
    }

    /// Commits the changes if the rows are still at `revision`, and otherwise writes nothing.
    async fn append(
        &self,
        producer: &Producer,
        revision: u64,
        changes: &[Change],
        mark: u128,
    ) -> Result<(), TableError> {
        if self.view.borrow().revision != revision {
            return Ok(());
        }
        producer.begin_transaction().await?;
        let (mark_bytes, mut first) = (mark.to_be_bytes(), None);
        for record in changes.iter().map(|it| self.record(it)) {
            let record = if first.is_none() { record.header(MARK, &mark_bytes) } else { record };
            first = first.or(Some(producer.send(record).await?));
        }
        let Some(first) = first else { return Ok(()) };
        // The log itself is the last word on what came before: the end that a broker named may have
        // been a deposed leader's, and another program may write without the id.
        let offset = first.await?.offset;
        let before = timeout(CHECK_TIMEOUT, self.until(|view| view.position >= offset)).await;
        if offset < 0 || !matches!(before, Ok(Ok(view)) if view.revision == revision) {
            return Ok(producer.abort_transaction().await?);
        }
        producer.commit_transaction().await?;
        self.until(|view| view.position > offset).await.map(drop)
    }
}

/// Whether taking the id anew may help.
fn is_passing(error: &Error) -> bool {
    const FINAL: [ErrorCode; 6] = [
        ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        ErrorCode::CLUSTER_AUTHORIZATION_FAILED,
        ErrorCode::MESSAGE_TOO_LARGE,
        ErrorCode::INVALID_RECORD,
        ErrorCode::POLICY_VIOLATION,
    ];
    let is_final = error.code().is_some_and(|code| FINAL.contains(&code));
    !is_final && (error.is_fenced() || error.needs_abort() || error.is_retriable())
}

fn unique() -> u128 {
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes).expect("a source of randomness");
    u128::from_be_bytes(bytes)
}
