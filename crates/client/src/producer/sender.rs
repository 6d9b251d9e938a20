//! The producer's task: takes batches from the buffer, sends them, and announces their fate.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use moldau_wire::Records;
use moldau_wire::messages::{
    MetadataResponse, ProducePartition, ProduceRequest, ProduceResponse, ProduceTopic,
};
use tokio::time::{Instant, sleep_until};

use super::delivery::Written;
use super::pipeline::Pipeline;
use super::sequence::Sequence;
use super::transaction::guess_cause;
use super::{Acknowledgement, Acks, Shared};
use crate::config::millis;
use crate::connection::Connection;
use crate::{Error, ErrorCode, ErrorKind, Result, TopicPartition};

/// The last that names topics; later ones take ids.
const PRODUCE_VERSION: i16 = 12;
/// The last that does not add its partitions to the transaction.
const ENROLLED_PRODUCE_VERSION: i16 = 11;
/// The least time between two requests for metadata.
const REFRESH_PAUSE: Duration = Duration::from_millis(50);

pub(super) struct Sender {
    shared: Arc<Shared>,
    /// At the same places as the buffer's partitions.
    pipelines: Vec<Pipeline>,
    links: HashMap<i32, Link>,
    events: FuturesUnordered<BoxFuture<'static, Event>>,
    /// When metadata last came, or `None` while it is being fetched.
    refreshed: Option<Instant>,
    requesting_producer_id: bool,
    /// The number of the transaction that the pipelines are set up for.
    transaction: u64,
}

/// The way to one broker.
enum Link {
    Connecting,
    Open { connection: Connection, version: i16, in_flight: usize },
}

enum Event {
    Connected {
        broker: i32,
        outcome: Result<(Connection, i16)>,
    },
    /// `batches` are places of pipelines with ids of batches. There is no reply with `acks=0`.
    Produced {
        broker: i32,
        batches: Vec<(usize, u64)>,
        reply: Result<Option<ProduceResponse>>,
    },
    Metadata(Result<MetadataResponse>),
    ProducerId(Result<Sequence>),
    Enrolled {
        places: Vec<usize>,
        outcome: Result<()>,
    },
}

impl Sender {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            pipelines: Vec::new(),
            links: HashMap::new(),
            events: FuturesUnordered::new(),
            refreshed: Some(Instant::now()),
            requesting_producer_id: false,
            transaction: 0,
        }
    }

    pub(super) async fn run(mut self) {
        loop {
            let now = Instant::now();
            self.pipelines.iter_mut().for_each(|pipeline| pipeline.tick(now));
            self.announce();
            if self.shared.buffer.lock().is_finished() {
                return;
            }
            let next_draft = self.collect(now);
            if self.shared.config.is_transactional() && self.steer_transaction() {
                continue;
            }
            self.dispatch(now);
            let alarm =
                self.pipelines.iter().filter_map(Pipeline::next_tick).chain(next_draft).min();
            tokio::select! {
                Some(event) = self.events.next() => self.handle(event),
                () = self.shared.work.notified() => {}
                () = sleep_until(alarm.unwrap_or(now)), if alarm.is_some() => {}
            }
            while let Some(Some(event)) = self.events.next().now_or_never() {
                self.handle(event);
            }
        }
    }

    /// Moves the batches that are due into their pipelines, and says when the next will be.
    fn collect(&mut self, now: Instant) -> Option<Instant> {
        let config = &self.shared.config;
        let (mut drafts, mut next_due) = (Vec::new(), None::<Instant>);
        let mut buffer = self.shared.buffer.lock();
        buffer.senders_turn = false;
        let hurry_below = buffer.hurry_below;
        let needs_enrolment = buffer.transaction.session.is_some_and(|it| !it.is_version_2);
        if self.transaction != buffer.transaction.number {
            self.transaction = buffer.transaction.number;
            self.pipelines.iter_mut().for_each(|it| it.begin_transaction(needs_enrolment));
        }
        for (place, partition) in buffer.partitions.iter_mut().enumerate() {
            if place == self.pipelines.len() {
                self.pipelines.push(Pipeline::new(partition.name.clone(), config));
                self.pipelines[place].is_held = needs_enrolment;
            }
            let pipeline = &mut self.pipelines[place];
            pipeline.follow(partition.leader);
            if let Some(open) = &partition.open {
                let busy = matches!(self.links.get(&pipeline.leader()),
                    Some(Link::Open { in_flight, .. }) if *in_flight >= config.max_in_flight);
                let wait = if open.id < hurry_below {
                    Duration::ZERO
                } else if pipeline.is_hungry() && partition.ready.is_empty() && !busy {
                    config.linger
                } else {
                    // It could not leave yet. Whatever frees the way wakes this task.
                    config.delivery_timeout
                };
                let due = open.opened + wait;
                if wait.is_zero() || due <= now {
                    partition.close_batch();
                } else {
                    // A batch ahead may be about to leave, with no event to follow for a while.
                    let lingered = Some(open.opened + config.linger).filter(|at| *at > now);
                    next_due = next_due.into_iter().chain([due]).chain(lingered).min();
                }
            }
            drafts.extend(partition.ready.drain(..).map(|draft| (place, draft)));
        }
        // Compression must not hold up those who append.
        drop(buffer);
        for (place, draft) in drafts {
            self.pipelines[place].push(draft, config);
        }
        next_due
    }

    /// Adds new partitions to the transaction, or winds it down if it has failed. Says whether that
    /// has finished any batches.
    fn steer_transaction(&mut self) -> bool {
        let mut transaction = self.shared.transaction();
        if let Some(refusal) = self.pipelines.iter().find_map(Pipeline::refusal) {
            transaction.lose_batch(refusal.clone());
        }
        if let Some(failure) = &transaction.failure {
            self.pipelines.iter_mut().for_each(|pipeline| pipeline.give_up(failure));
            return self.pipelines.iter().any(|pipeline| !pipeline.finished.is_empty());
        }
        let waiting = self.pipelines.iter().enumerate().filter(|(_, it)| it.awaits_enrolment());
        let (places, mut names): (Vec<_>, Vec<_>) =
            waiting.map(|(place, pipeline)| (place, pipeline.name.clone())).unzip();
        if let Some(session) = transaction.session
            && !transaction.is_enrolling
            && !places.is_empty()
        {
            transaction.is_enrolling = true;
            names.sort_unstable();
            let shared = Arc::clone(&self.shared);
            self.events.push(Box::pin(async move {
                Event::Enrolled { places, outcome: shared.enrol(session, &names).await }
            }));
        }
        false
    }

    /// Starts every request that can start.
    fn dispatch(&mut self, now: Instant) {
        let leaders = self.pipelines.iter().filter(|p| p.next().is_some()).map(Pipeline::leader);
        let mut leaders: Vec<_> = leaders.collect();
        leaders.sort_unstable();
        leaders.dedup();
        let max_age = self.shared.client.config().metadata_max_age;
        if !leaders.is_empty() && self.refreshed.is_some_and(|at| now - at >= max_age) {
            self.refresh();
        }
        for broker in leaders {
            // A broken link stays until its requests have failed, or new ones would overtake them.
            match self.links.get(&broker) {
                None => self.connect(broker),
                Some(Link::Open { connection, in_flight: 0, .. }) if connection.is_closed() => {
                    // With `acks=0`, hanging up is a broker's only way to say that it leads no more.
                    self.refresh();
                    self.connect(broker);
                }
                Some(_) => while self.produce(broker) {},
            }
        }
        if !self.requesting_producer_id && self.pipelines.iter().any(Pipeline::awaits_producer_id) {
            self.requesting_producer_id = true;
            let client = self.shared.client.clone();
            self.events
                .push(async move { Event::ProducerId(Sequence::request(&client).await) }.boxed());
        }
    }

    fn connect(&mut self, broker: i32) {
        self.links.insert(broker, Link::Connecting);
        let client = self.shared.client.clone();
        let newest = match self.shared.transaction().session {
            Some(session) if !session.is_version_2 => ENROLLED_PRODUCE_VERSION,
            _ => PRODUCE_VERSION,
        };
        let open = async move {
            let connection = client.own_connection(broker).await?;
            let version = connection.version::<ProduceRequest>()?.min(newest);
            Ok((connection, version))
        };
        self.events.push(open.map(move |outcome| Event::Connected { broker, outcome }).boxed());
    }

    /// Sends `broker` the next batch of as many partitions as fit. Says whether it sent anything.
    fn produce(&mut self, broker: i32) -> bool {
        let config = &self.shared.config;
        let Some(Link::Open { connection, version, in_flight }) = self.links.get_mut(&broker)
        else {
            return false;
        };
        if *in_flight >= config.max_in_flight || (*in_flight > 0 && connection.is_closed()) {
            return false;
        }
        let led = self.pipelines.iter().enumerate().filter(|(_, p)| p.leader() == broker);
        let mut waiting: Vec<_> = led
            .filter_map(|(place, p)| p.next().map(|batch| (batch.id, place, batch.bytes.clone())))
            .collect();
        // Oldest first, so that no partition starves.
        waiting.sort_unstable_by_key(|(id, ..)| *id);

        let mut request = ProduceRequest {
            acks: config.acks as i16,
            timeout_ms: millis(self.shared.client.config().request_timeout),
            transactional_id: config.transactional_id.clone(),
            ..Default::default()
        };
        let (mut batches, mut size) = (Vec::new(), 0);
        for (id, place, bytes) in waiting {
            size += bytes.len();
            if size > config.max_request_size && !batches.is_empty() {
                break;
            }
            add(&mut request, &self.pipelines[place].name, Records::Bytes(bytes));
            self.pipelines[place].sent();
            batches.push((place, id));
        }
        if batches.is_empty() {
            return false;
        }
        *in_flight += 1;
        let event = move |reply| Event::Produced { broker, batches, reply };
        self.events.push(if config.acks == Acks::None {
            let written = connection.send_unanswered(&request, *version);
            written.map(|outcome| event(outcome.map(|()| None))).boxed()
        } else {
            let reply = connection.send_at(&request, *version, Duration::ZERO);
            reply.map(|reply| event(reply.map(Some))).boxed()
        });
        true
    }

    /// Fetches the leaders of all topics, unless that is under way.
    fn refresh(&mut self) {
        let Some(last) = self.refreshed.take() else { return };
        let shared = Arc::clone(&self.shared);
        self.events.push(Box::pin(async move {
            sleep_until(last + REFRESH_PAUSE).await;
            let names = shared.buffer.lock().topic_names();
            let names: Vec<_> = names.iter().map(|name| &**name).collect();
            let create = shared.config.auto_create_topics;
            Event::Metadata(shared.client.fetch_second_opinion(&names, create).await)
        }));
    }

    fn handle(&mut self, event: Event) {
        let now = Instant::now();
        match event {
            Event::Connected { broker, outcome: Ok((connection, version)) } => {
                self.links.insert(broker, Link::Open { connection, version, in_flight: 0 });
            }
            Event::Connected { broker, outcome: Err(error) } => {
                self.links.remove(&broker);
                let led = self.pipelines.iter_mut().filter(|p| p.leader() == broker);
                led.for_each(|pipeline| pipeline.turn_away(error.clone(), now));
                self.refresh();
            }
            Event::Produced { broker, batches, reply } => {
                if let Some(Link::Open { in_flight, .. }) = self.links.get_mut(&broker) {
                    *in_flight -= 1;
                }
                let is_transactional = self.shared.config.is_transactional();
                for (place, id) in batches {
                    let answer = match &reply {
                        Ok(Some(response)) => {
                            answer_for(&self.pipelines[place].name, response, is_transactional)
                        }
                        Ok(None) => Ok(Written::SOMEWHERE),
                        Err(error) => Err(error.clone()),
                    };
                    if answer.as_ref().is_err_and(Error::is_retriable) {
                        self.refresh();
                    }
                    self.pipelines[place].answered(id, answer, now);
                }
            }
            Event::Metadata(outcome) => {
                self.refreshed = Some(now);
                if let Err(error) = &outcome
                    && error.kind() == ErrorKind::Authentication
                {
                    // The others learn it from their leaders.
                    let leaderless = self.pipelines.iter_mut().filter(|p| p.leader() < 0);
                    leaderless.for_each(|pipeline| pipeline.turn_away(error.clone(), now));
                }
                // After a failure, the partitions that are still stuck will ask again.
                let topics = outcome.map(|response| response.topics).unwrap_or_default();
                let sequence = self.shared.first_sequence.get().copied();
                for topic in topics.iter().filter(|topic| !topic.partitions.is_empty()) {
                    if let Some(name) = &topic.name {
                        self.shared.buffer.lock().learn(name, topic, sequence);
                    }
                }
            }
            Event::ProducerId(outcome) => {
                self.requesting_producer_id = false;
                self.renumber(&outcome, now);
            }
            Event::Enrolled { places, outcome } => {
                let mut transaction = self.shared.transaction();
                transaction.is_enrolling = false;
                match outcome {
                    Ok(()) => places.into_iter().for_each(|at| self.pipelines[at].is_held = false),
                    Err(error) => _ = transaction.lose_batch(error),
                }
                drop(transaction);
                self.shared.progress.notify_waiters();
            }
        }
    }

    /// Restarts the partitions that await a new producer id. The others keep theirs.
    fn renumber(&mut self, granted: &Result<Sequence>, now: Instant) {
        let stuck = self.pipelines.iter_mut().enumerate().filter(|(_, p)| p.awaits_producer_id());
        for (place, pipeline) in stuck {
            match granted.clone() {
                Ok(mut sequence) => {
                    // Under one lock, so that no batch is opened with the old numbers meanwhile.
                    let partition = &mut self.shared.buffer.lock().partitions[place];
                    partition.close_batch();
                    for draft in partition.ready.drain(..) {
                        pipeline.push(draft, &self.shared.config);
                    }
                    pipeline.renumber(&mut sequence);
                    partition.sequence = Some(sequence);
                }
                Err(error) => pipeline.turn_away(error, now),
            }
        }
    }

    /// Tells interceptors, deliveries and flushes, in that order, of the batches that are finished.
    fn announce(&mut self) {
        for pipeline in &mut self.pipelines {
            for (batch, mut result) in pipeline.finished.drain(..) {
                if self.shared.config.is_transactional() {
                    result = result.map_err(|error| self.shared.transaction().lose_batch(error));
                    if result.is_err() {
                        // The batches that linger must fail too.
                        self.shared.hurry();
                    }
                }
                let acknowledgement = Acknowledgement {
                    partition: &pipeline.name,
                    record_count: batch.record_count,
                    first_offset: result.as_ref().map(|written| written.base_offset),
                };
                for interceptor in &self.shared.config.interceptors {
                    interceptor.on_acknowledgement(&acknowledgement);
                }
                // Under the lock, so that whoever sees a delivery fail finds it in the next flush.
                let mut buffer = self.shared.buffer.lock();
                buffer.release(batch.id, batch.reserved, result.as_ref().err().cloned());
                batch.promise.keep(result);
                drop(buffer);
                self.shared.progress.notify_waiters();
            }
        }
    }
}

/// If the runtime ends or an interceptor panics, nobody is left waiting.
impl Drop for Sender {
    fn drop(&mut self) {
        self.shared.buffer.lock().abandon();
        self.shared.progress.notify_waiters();
    }
}

fn add(request: &mut ProduceRequest, to: &TopicPartition, records: Records) {
    let partition = ProducePartition { index: to.partition, records: Some(records) };
    match request.topics.iter_mut().find(|topic| topic.name == *to.topic) {
        Some(topic) => topic.partitions.push(partition),
        None => request.topics.push(ProduceTopic {
            name: to.topic.to_string(),
            partitions: vec![partition],
            ..Default::default()
        }),
    }
}

fn answer_for(
    name: &TopicPartition,
    response: &ProduceResponse,
    is_transactional: bool,
) -> Result<Written> {
    let topics = response.topics.iter().filter(|topic| topic.name == *name.topic);
    let found = topics.flat_map(|topic| &topic.partitions).find(|p| p.index == name.partition);
    let found = found.ok_or_else(|| {
        Error::new(ErrorKind::Protocol, format!("the broker's reply leaves out {name}"))
    })?;
    let detail = found.record_errors.iter().find_map(|error| error.message.as_deref());
    let too_large = (found.error_code == ErrorCode::MESSAGE_TOO_LARGE).then_some(
        "the batch is above the topic's `max.message.bytes`; raise that, or lower `batch.size`",
    );
    let detail = too_large.or(detail).or(found.error_message.as_deref());
    let detail = detail.or(guess_cause(found.error_code).filter(|_| is_transactional));
    Error::check(found.error_code, format_args!("write to {name}"), detail)?;
    Ok(Written { base_offset: found.base_offset, append_time: found.log_append_time_ms })
}
