//! Produce: check each batch where it lies, append it, and reply once it is committed.

mod enrol;
mod schemas;

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use bytes::Bytes;
use moldau_auth::acl::{Operation, ResourceType};
use moldau_metadata::is_internal;
use moldau_replica::{
    Appended, CheckError, Checker, Enrolment, Mark, Rejection, Replica, WaiterId, check_batch,
};
use moldau_wire::batch::{Attributes, BatchHeader};
use moldau_wire::compression::Decompressor;
use moldau_wire::messages::{
    ProduceRequest, ProduceResponse, ProduceTopic, ProducedPartition, ProducedTopic,
};
use moldau_wire::{ErrorCode, Records, Request};
use tokio::time::Instant;

use self::enrol::Verdict;
use super::{Context, leaders};
use crate::clock::{millis, now_ms};
use crate::partition::Partition;
use crate::view::{LocalTopic, TopicRef};

const FIRST_WITH_ZSTD: i16 = 7;
const FIRST_WITH_TOPIC_IDS: i16 = 13;
const ACKS_NONE: i16 = 0;
const ACKS_ALL: i16 = -1;
/// What a network thread decompresses for one request, before it leaves the rest to the pool.
const INLINE_BUDGET_BYTES: usize = 1 << 20;
/// What the pool decompresses for one request, before it refuses the rest.
const POOL_BUDGET_BYTES: usize = 1 << 30;
/// The bad records that one reply names, over all its partitions.
const MAX_RECORD_ERRORS: usize = 1000;

thread_local! {
    static DECOMPRESSOR: RefCell<Decompressor> = RefCell::default();
}

/// A request whose batches are written, and whose reply may still wait for some to be committed.
pub(crate) struct Producing {
    response: ProduceResponse,
    waits: Vec<Wait>,
    started: Instant,
    deadline: Option<Instant>,
    waiter: WaiterId,
    version: i16,
    correlation_id: i32,
}

struct Wait {
    partition: Arc<Partition>,
    end: Mark,
    /// The positions of its topic and its partition in the response.
    place: (usize, usize),
}

/// What is left of the work that one request may cause.
struct Budget {
    inline_bytes: usize,
    pool_bytes: usize,
    record_errors: usize,
}

/// What a request asks of each of its batches.
#[derive(Clone)]
struct Terms {
    acks: i16,
    has_transactional_id: bool,
    verdict: Option<Verdict>,
}

/// What became of one partition's batch.
struct Outcome {
    appended: Result<Appended, Rejection>,
    log_start_offset: i64,
    high_watermark: i64,
    woke_reader: bool,
}

/// Under `acks=0` there is no reply: `None`, or the error for which the connection must close.
pub(crate) async fn produce(
    cx: &mut Context,
    request: ProduceRequest,
) -> Result<Option<Producing>, ErrorCode> {
    let has_transactional_id = request.transactional_id.is_some();
    let started = Instant::now();
    let may_transact = (request.transactional_id.iter())
        .try_for_each(|id| cx.require(Operation::Write, ResourceType::TransactionalId, id));
    let verdict = match has_transactional_id && may_transact.is_ok() {
        // Boxed, so that a connection without transactions stays small.
        true => Box::pin(enrol::enrol(cx, &request)).await,
        false => None,
    };
    let ProduceRequest { acks, timeout_ms, topics, .. } = request;
    let terms = Terms { acks, has_transactional_id, verdict };
    let mut response = ProduceResponse::default();
    let mut waits = Vec::new();
    let mut budget = Budget {
        inline_bytes: INLINE_BUDGET_BYTES,
        pool_bytes: POOL_BUDGET_BYTES,
        record_errors: MAX_RECORD_ERRORS,
    };
    for sent in topics.into_iter().filter(|topic| !topic.partitions.is_empty()) {
        let topic = may_transact.and_then(|()| {
            cx.permitted_topic(&cx.node.view.load(), Operation::Write, &topic_ref(cx, &sent))
                .cloned()
        });
        let mut partitions = Vec::with_capacity(sent.partitions.len());
        for data in sent.partitions {
            let records = data.records.map(Records::into_bytes).unwrap_or_default();
            let outcome = match writable(&topic, data.index, acks) {
                Ok((topic, partition)) => {
                    let size = (
                        records.len(),
                        BatchHeader::parse(&records).map_or(0, |it| it.record_count),
                    );
                    let outcome = write(cx, topic, partition, records, &terms, &mut budget).await;
                    cx.woke_reader |= outcome.woke_reader;
                    if outcome.appended.is_ok() {
                        cx.meter.note_produced(
                            &cx.node,
                            &topic.metadata.name,
                            size.0,
                            size.1.into(),
                        );
                    }
                    if let Ok(Appended { end, .. }) = outcome.appended
                        && acks == ACKS_ALL
                        && end.offset > outcome.high_watermark
                    {
                        let place = (response.topics.len(), partitions.len());
                        waits.push(Wait { partition: Arc::clone(partition), end, place });
                    }
                    outcome
                }
                Err(rejection) => rejection.into(),
            };
            partitions.push(outcome.describe(data.index, &mut budget));
        }
        response.topics.push(ProducedTopic {
            name: sent.name,
            topic_id: sent.topic_id,
            partitions,
        });
    }

    if acks == ACKS_NONE {
        measure(cx, &response, started);
        let mut codes = response.topics.iter().flat_map(|topic| &topic.partitions);
        return codes.find(|p| p.error_code.is_error()).map_or(Ok(None), |p| Err(p.error_code));
    }
    let deadline = (!waits.is_empty()).then(|| started + millis(timeout_ms));
    let Context { waiter, version, correlation_id, .. } = *cx;
    Ok(Some(Producing { response, waits, started, deadline, waiter, version, correlation_id }))
}

fn measure(cx: &mut Context, response: &ProduceResponse, started: Instant) {
    let partitions = response.topics.iter().flat_map(|topic| &topic.partitions);
    for failed in partitions.filter(|partition| partition.error_code.is_error()) {
        cx.meter.note_error(&cx.node, ProduceRequest::API.key, failed.error_code);
    }
    cx.meter.note_request(&cx.node, ProduceRequest::API.key, started.elapsed());
}

fn topic_ref<'a>(cx: &Context, sent: &'a ProduceTopic) -> TopicRef<&'a str> {
    match cx.version {
        FIRST_WITH_TOPIC_IDS.. => TopicRef::Id(sent.topic_id),
        _ => TopicRef::Name(&sent.name),
    }
}

fn writable(
    topic: &Result<Arc<LocalTopic>, ErrorCode>,
    index: i32,
    acks: i16,
) -> Result<(&Arc<LocalTopic>, &Arc<Partition>), Rejection> {
    let topic = topic.as_ref().map_err(|code| *code)?;
    let partition = topic.partition(index)?;
    if !(ACKS_ALL..=1).contains(&acks) {
        return Err(ErrorCode::INVALID_REQUIRED_ACKS.into());
    }
    if is_internal(&topic.metadata.name) {
        let cause = "only the broker writes to its internal topics";
        return Err(Rejection::new(ErrorCode::INVALID_TOPIC_EXCEPTION, cause));
    }
    Ok((topic, partition))
}

/// Checks and appends on this thread, unless that takes more work than `budget` has left.
async fn write(
    cx: &Context,
    topic: &Arc<LocalTopic>,
    partition: &Arc<Partition>,
    records: Bytes,
    terms: &Terms,
    budget: &mut Budget,
) -> Outcome {
    if (topic.config.key_schema_validation || topic.config.value_schema_validation)
        && let Err(rejection) = Box::pin(schemas::enforce(cx, topic, &records, budget)).await
    {
        return rejection.into();
    }
    let accepts_zstd = cx.version >= FIRST_WITH_ZSTD;
    let inline = DECOMPRESSOR.with_borrow_mut(|decompressor| {
        let mut checker = Checker {
            decompressor,
            budget: Some(budget.inline_bytes),
            accepts_zstd,
            now: now_ms(),
        };
        let outcome = check_and_append(topic, partition, &records, terms, &mut checker);
        budget.inline_bytes = checker.budget.unwrap_or(0);
        outcome
    });
    if let Some(outcome) = inline {
        return outcome;
    }
    budget.inline_bytes = 0;
    if let Err(rejection) = budget.check_pool() {
        return rejection.into();
    }
    let (topic, partition, terms) = (Arc::clone(topic), Arc::clone(partition), terms.clone());
    let job = move || {
        let decompressor = &mut Decompressor::default();
        let mut checker = Checker { decompressor, budget: None, accepts_zstd, now: now_ms() };
        (
            check_and_append(&topic, &partition, &records, &terms, &mut checker),
            decompressor.capacity(),
        )
    };
    let (outcome, expanded) = cx.node.pools.codecs.run(job).await;
    budget.pool_bytes = budget.pool_bytes.saturating_sub(expanded);
    outcome.expect("a checker without a budget cannot exceed it")
}

/// `None` if the batch is over the checker's budget.
fn check_and_append(
    topic: &LocalTopic,
    partition: &Arc<Partition>,
    records: &[u8],
    terms: &Terms,
    checker: &mut Checker<'_>,
) -> Option<Outcome> {
    let checked = match check_batch(records, &topic.config, checker) {
        Ok(batch) => Ok(batch),
        Err(CheckError::Rejected(rejection)) => Err(rejection),
        Err(CheckError::OverBudget) => return None,
    };
    let outcome = partition.change(checker.now, |replica| Outcome {
        appended: checked.and_then(|batch| {
            let enrolment = terms.admit(replica, batch.header())?;
            replica.append(&batch.with_enrolment(enrolment), checker.now)
        }),
        log_start_offset: replica.log().start_offset(),
        high_watermark: replica.high_watermark(),
        woke_reader: replica.has_woken(),
    });
    Some(outcome.unwrap_or_else(|code| Rejection::from(code).into()))
}

impl Budget {
    fn check_pool(&self) -> Result<(), Rejection> {
        let cause = "the request's batches expand to more than 1 GiB in all; send fewer at a time";
        if self.pool_bytes > 0 {
            Ok(())
        } else {
            Err(Rejection::new(ErrorCode::MESSAGE_TOO_LARGE, cause))
        }
    }
}

impl Terms {
    fn admit(
        &self,
        replica: &Replica,
        header: &BatchHeader,
    ) -> Result<Option<Enrolment>, Rejection> {
        if self.acks == ACKS_ALL {
            replica.check_enough_replicas()?;
        }
        if !header.attributes.has(Attributes::TRANSACTIONAL) {
            return Ok(None);
        }
        if !self.has_transactional_id {
            return Err(ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED.into());
        }
        replica.check_leading(-1)?;
        let is_first = replica.needs_enrolment(header.producer_id, header.producer_epoch);
        is_first.then(|| Verdict::on(self.verdict.as_ref(), header)).transpose()
    }
}

impl From<Rejection> for Outcome {
    fn from(rejection: Rejection) -> Self {
        Self {
            appended: Err(rejection),
            log_start_offset: -1,
            high_watermark: -1,
            woke_reader: false,
        }
    }
}

impl Outcome {
    fn describe(self, index: i32, budget: &mut Budget) -> ProducedPartition {
        let Self { appended, log_start_offset, .. } = self;
        let reply = ProducedPartition { index, log_start_offset, ..Default::default() };
        match appended {
            Ok(Appended { base_offset, log_append_time: log_append_time_ms, .. }) => {
                ProducedPartition { base_offset, log_append_time_ms, ..reply }
            }
            Err(Rejection { code: error_code, message: error_message, records }) => {
                let record_errors = records[..records.len().min(budget.record_errors)].to_vec();
                budget.record_errors -= record_errors.len();
                ProducedPartition {
                    base_offset: -1,
                    error_code,
                    error_message,
                    record_errors,
                    ..reply
                }
            }
        }
    }
}

impl Producing {
    pub(crate) fn throttled_by(mut self, throttle_time_ms: i32) -> Self {
        self.response.throttle_time_ms = throttle_time_ms;
        self
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.waits.is_empty()
    }

    /// Waits until every batch is committed, has failed or is out of time. Safe to cancel.
    pub(crate) async fn wait(&mut self) {
        let Some(deadline) = self.deadline else { return };
        let mut timeout = pin!(tokio::time::sleep_until(deadline));
        std::future::poll_fn(|cx| {
            while let Some(wait) = self.waits.last() {
                match wait.partition.poll_committed(wait.end, self.waiter, cx.waker()) {
                    Poll::Ready(outcome) => self.settle_last(outcome),
                    Poll::Pending => {
                        std::task::ready!(timeout.as_mut().poll(cx));
                        wait.partition.stop_waiting(self.waiter);
                        self.settle_last(Err(ErrorCode::REQUEST_TIMED_OUT));
                    }
                }
            }
            Poll::Ready(())
        })
        .await;
    }

    /// Whether every batch is committed by now, without waiting.
    pub(crate) fn check(&mut self) -> bool {
        let is_committed =
            |wait: &mut Wait| wait.partition.inspect(|it| it.is_committed(wait.end)) == Ok(true);
        while self.waits.pop_if(is_committed).is_some() {}
        self.is_complete()
    }

    /// A failure keeps the batch's offset in the reply, since the write may yet survive.
    fn settle_last(&mut self, outcome: Result<(), ErrorCode>) {
        if let (Some(Wait { place: (topic, partition), .. }), Err(code)) =
            (self.waits.pop(), outcome)
        {
            self.response.topics[topic].partitions[partition].error_code = code;
        }
    }

    pub(crate) fn reply(mut self, cx: &mut Context) {
        let ProduceResponse { topics, node_endpoints, .. } = &mut self.response;
        for ProducedTopic { name, topic_id, partitions } in topics {
            for reply in partitions.iter_mut().filter(|it| leaders::is_misdirected(it.error_code)) {
                let image = &**cx.node.newest_image.load();
                let leader =
                    (image.topic(name).or(image.topic_by_id(*topic_id))).and_then(|topic| {
                        leaders::current_leader(
                            image,
                            topic,
                            reply.index,
                            &cx.listener,
                            node_endpoints,
                        )
                    });
                reply.current_leader = leader.unwrap_or_default();
            }
        }
        measure(cx, &self.response, self.started);
        cx.outbox.push::<ProduceRequest>(&self.response, self.version, self.correlation_id);
    }
}
