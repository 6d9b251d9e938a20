//! Fetch: find each partition's batches, wait until there are enough, and send them undecoded.

mod session;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use moldau_auth::acl::Operation;
use moldau_log::{FileRange, ReadLimits, SegmentReader};
use moldau_metadata::QuotaKind;
use moldau_replica::{Mark, Replica, WaiterId};
use moldau_wire::messages::{
    DivergingEpoch, FetchPartition, FetchRequest, FetchResponse, FetchedPartition, FetchedTopic,
};
use moldau_wire::{ErrorCode, Request};
use tokio::time::{Instant, timeout_at};

pub(crate) use self::session::FetchSessions;
use self::session::Wanted;
use super::{Context, Handler, READ_COMMITTED, batches, leaders};
use crate::clock::millis;
use crate::outbox::Attachment;
use crate::partition::Partition;
use crate::view::{TopicRef, View};

const FIRST_FROM_FOLLOWERS: i16 = 11;
const NO_REPLICA: i32 = -1;
/// A client that has sent more behind its fetch is not seen to leave, so no wait is for ever.
const MAX_WAIT_MS: i32 = 600_000;
/// A reply that copies more pays for its memory as it grows, since many may be waiting for the disk at
/// once. When that is used up, the other partitions wait for the next fetch.
const MAX_UNPAID_BYTES: usize = 64 << 10;

/// One partition's part of the reply, before its batches are read.
struct Found {
    reply: FetchedPartition,
    /// With the high watermark that would give the reader more.
    partition: Option<(Arc<Partition>, Mark)>,
    range: Option<FileRange>,
    /// Waiting would not change the answer.
    is_final: bool,
}

impl Handler for FetchRequest {
    const MAY_PARK: bool = true;

    async fn handle(self, cx: &mut Context) -> FetchResponse {
        let Some(allowed_bytes) = cx.allowance.fetchable_bytes() else {
            return FetchResponse::default();
        };
        let (slots, broker_max_bytes) = {
            let view = cx.node.view.load();
            let config = view.settings.broker();
            (config.max_incremental_fetch_session_cache_slots as usize, config.fetch_max_bytes)
        };
        let fetch = match cx.node.fetch_sessions.open(&self, cx.version, slots) {
            Ok(fetch) => fetch,
            Err(error_code) => return FetchResponse { error_code, ..Default::default() },
        };
        let max_bytes = (self.max_bytes.clamp(0, broker_max_bytes) as usize).min(allowed_bytes);
        let min_bytes = (self.min_bytes.max(0) as usize).min(max_bytes.max(1));
        let deadline = Instant::now() + millis(self.max_wait_ms.min(MAX_WAIT_MS));

        let mut may_wait = self.max_wait_ms > 0;
        let mut found = loop {
            let (found, ready) = find_all(cx, &self, &fetch.wanted, max_bytes).await;
            if !may_wait || ready >= min_bytes || !is_worth_waiting(&found) {
                break found;
            }
            _ = timeout_at(deadline, Parked { found, waiter: cx.waiter }.wait()).await;
            may_wait = Instant::now() < deadline;
        };

        // Everything is read before anything is attached, since this may yet be dropped.
        let mut attachments = Vec::with_capacity(found.len());
        let mut unpaid = 0;
        for found in &mut found {
            let attachment = found.load(cx).await;
            if let Some(Attachment::Memory(bytes)) = &attachment {
                unpaid += bytes.len();
            }
            attachments.push(attachment);
            if unpaid > MAX_UNPAID_BYTES
                && cx.seat.reserve(cx.seat.held() + std::mem::take(&mut unpaid)).is_err()
            {
                break;
            }
        }
        attachments.resize_with(found.len(), || None);
        let mut response = FetchResponse { session_id: fetch.session_id, ..Default::default() };
        let mut session = fetch.lock_session();
        for ((wanted, found), attachment) in fetch.wanted.iter().zip(found).zip(attachments) {
            let mut reply = found.reply;
            if leaders::is_misdirected(reply.error_code) {
                let (view, endpoints) = (cx.node.view.load(), &mut response.node_endpoints);
                let leader = view.resolve(&wanted.topic).ok().and_then(|topic| {
                    let image = cx.node.newest_image.load();
                    leaders::current_leader(
                        &image,
                        image.topic_by_id(topic.metadata.id)?,
                        reply.index,
                        &cx.listener,
                        endpoints,
                    )
                });
                reply.current_leader = leader.unwrap_or_default();
            }
            measure(cx, wanted, &reply, attachment.as_ref());
            if session.note_reply(wanted, &reply, attachment.is_some()) {
                reply.records = Some(attachment.map(|a| cx.outbox.attach(a)).unwrap_or_default());
                add_reply(&mut response.topics, &wanted.topic, reply);
            }
        }
        response
    }
}

fn measure(cx: &mut Context, wanted: &Wanted, reply: &FetchedPartition, sent: Option<&Attachment>) {
    if reply.error_code.is_error() {
        cx.meter.note_error(&cx.node, FetchRequest::API.key, reply.error_code);
    }
    let Some(bytes) = sent.map(Attachment::len) else { return };
    cx.allowance.pay(QuotaKind::Fetch, bytes as f64);
    if let Ok(topic) = cx.node.view.load().resolve(&wanted.topic) {
        cx.meter.note_fetched(&cx.node, &topic.metadata.name, bytes);
    }
}

fn is_worth_waiting(found: &[Found]) -> bool {
    found.iter().any(|found| found.partition.is_some()) && !found.iter().any(|found| found.is_final)
}

/// Only the first partition with any batches may exceed the limits. Also returns the bytes that
/// count towards `min_bytes`, where a partition that has more than fits counts as its whole limit.
async fn find_all(
    cx: &Context,
    request: &FetchRequest,
    wanted: &[Wanted],
    max_bytes: usize,
) -> (Vec<Found>, usize) {
    let (mut all, mut bytes, mut ready) = (Vec::with_capacity(wanted.len()), 0, 0);
    for wanted in wanted {
        let limits = ReadLimits {
            max_bytes: max_bytes.saturating_sub(bytes).min(wanted.ask.max_bytes.max(0) as usize),
            at_least_one_batch: bytes == 0,
        };
        let found = find(cx, request, wanted, limits).await;
        let found = found.unwrap_or_else(|code| Found::failed(wanted.ask.index, code));
        if let Some(range) = &found.range {
            bytes += range.len;
            ready += if range.is_full { range.len.max(limits.max_bytes) } else { range.len };
        }
        all.push(found);
    }
    (all, ready)
}

async fn find(
    cx: &Context,
    request: &FetchRequest,
    Wanted { topic, ask }: &Wanted,
    limits: ReadLimits,
) -> Result<Found, ErrorCode> {
    let partition = Arc::clone(
        cx.permitted_topic(&cx.node.view.load(), Operation::Read, topic)?.partition(ask.index)?,
    );
    // In a fetch, any negative epoch means none.
    let leader_epoch = ask.current_leader_epoch.max(-1);
    if request.replica_id.max(request.replica_state.replica_id) >= 0 {
        // Followers use FetchReplicas, so this is none of ours.
        return Err(match leader_epoch {
            -1 => ErrorCode::NOT_LEADER_OR_FOLLOWER,
            _ => ErrorCode::UNKNOWN_LEADER_EPOCH,
        });
    }
    let reads_committed = request.isolation_level == READ_COMMITTED;
    loop {
        let (mut reply, reader, aborts, more) = {
            let replica = partition.lock()?;
            match cx.version {
                FIRST_FROM_FOLLOWERS.. => replica.check_in_sync(leader_epoch)?,
                _ => replica.check_leading(leader_epoch)?,
            }
            let (mut reply, reader) = look(&replica, ask, reads_committed)?;
            if !request.rack_id.is_empty() {
                let nearer = nearer_replica(&cx.node.view.load(), &replica, &request.rack_id, ask);
                reply.preferred_read_replica = nearer.unwrap_or(NO_REPLICA);
            }
            let reader = reader.filter(|_| reply.preferred_read_replica == NO_REPLICA);
            (
                reply,
                reader,
                reads_committed.then(|| replica.aborts()),
                replica.mark(replica.high_watermark() + 1),
            )
        };
        let mut is_final = reply.diverging_epoch != DivergingEpoch::default()
            || reply.preferred_read_replica != NO_REPLICA;
        let mut range = None;
        if let Some(reader) = reader.filter(|_| limits.max_bytes > 0 || limits.at_least_one_batch) {
            let Some(located) = batches::locate(&cx.node, &partition, &reader, limits).await?
            else {
                continue;
            };
            is_final = located.is_cut_short;
            range = Some(located.range);
        }
        reply.aborted_transactions = aborts.map(|aborts| {
            let sent = range.as_ref().filter(|range| range.len > 0);
            sent.map_or_else(Vec::new, |sent| aborts.overlapping(ask.fetch_offset..sent.end_offset))
        });
        return Ok(Found { reply, partition: Some((partition, more)), range, is_final });
    }
}

/// A follower in the reader's rack, unless the leader is there itself.
fn nearer_replica(view: &View, replica: &Replica, rack: &str, ask: &FetchPartition) -> Option<i32> {
    view.settings.broker().replica_selector_class.as_ref()?;
    let is_near =
        |id: &i32| view.image.broker(*id).is_some_and(|it| it.rack.as_deref() == Some(rack));
    let mut followers = replica.followers_holding(ask.fetch_offset);
    followers.find(is_near).filter(|_| !is_near(&replica.state().leader))
}

fn look(
    replica: &Replica,
    ask: &FetchPartition,
    reads_committed: bool,
) -> Result<(FetchedPartition, Option<SegmentReader>), ErrorCode> {
    let mut reply = FetchedPartition {
        index: ask.index,
        high_watermark: replica.high_watermark(),
        last_stable_offset: replica.last_stable_offset(),
        log_start_offset: replica.log().start_offset(),
        ..Default::default()
    };
    if !replica.is_leader() && ask.fetch_offset >= replica.high_watermark() {
        // The reader may know more than this follower, whose own end may yet be cut.
        // Only the leader can say that an offset is out of range, so it is sent back there.
        let is_held = ask.fetch_offset <= replica.log().end_offset();
        return if is_held { Ok((reply, None)) } else { Err(ErrorCode::NOT_LEADER_OR_FOLLOWER) };
    }
    if ask.last_fetched_epoch >= 0
        && let Some((epoch, end_offset)) =
            replica.divergence(ask.last_fetched_epoch, ask.fetch_offset)?
    {
        reply.diverging_epoch = DivergingEpoch { epoch, end_offset };
        return Ok((reply, None));
    }
    let reader = if reads_committed { Replica::stable_reader } else { Replica::reader };
    Ok((reply, reader(replica, ask.fetch_offset)?))
}

impl Found {
    fn failed(index: i32, error_code: ErrorCode) -> Self {
        // An unknown or forbidden partition ends no wait, or its reader would poll in a loop.
        let is_unknown = [
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            ErrorCode::UNKNOWN_TOPIC_ID,
            ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        ]
        .contains(&error_code);
        let reply = FetchedPartition {
            index,
            error_code,
            high_watermark: -1,
            aborted_transactions: is_unknown.then(Vec::new),
            ..Default::default()
        };
        Self { reply, partition: None, range: None, is_final: !is_unknown }
    }

    async fn load(&mut self, cx: &Context) -> Option<Attachment> {
        let loaded =
            batches::load(&cx.node, self.range.take().filter(|range| range.len > 0)?).await;
        let failed = |error| {
            tracing::error!("cannot read partition {} for a fetch: {error}", self.reply.index);
            *self = Self::failed(self.reply.index, ErrorCode::KAFKA_STORAGE_ERROR);
        };
        loaded.map_err(failed).ok()
    }
}

fn add_reply(topics: &mut Vec<FetchedTopic>, topic: &TopicRef<Arc<str>>, reply: FetchedPartition) {
    let is_same = |last: &&mut FetchedTopic| match topic {
        TopicRef::Name(name) => last.name == **name,
        TopicRef::Id(id) => last.topic_id == *id,
    };
    if let Some(last) = topics.last_mut().filter(is_same) {
        return last.partitions.push(reply);
    }
    let mut new = FetchedTopic { partitions: vec![reply], ..Default::default() };
    match topic {
        TopicRef::Name(name) => new.name = name.to_string(),
        TopicRef::Id(id) => new.topic_id = *id,
    }
    topics.push(new);
}

/// A fetch that each of its partitions will wake. Dropping it takes its name off their lists.
struct Parked {
    found: Vec<Found>,
    waiter: WaiterId,
}

impl Parked {
    /// Waits until any high watermark has moved.
    async fn wait(self) {
        poll_fn(|cx| {
            let has_moved = |found: &Found| {
                (found.partition.iter()).any(|(partition, more)| {
                    partition.poll_committed(*more, self.waiter, cx.waker()).is_ready()
                })
            };
            if self.found.iter().any(has_moved) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl Drop for Parked {
    fn drop(&mut self) {
        let partitions = self.found.iter().filter_map(|found| found.partition.as_ref());
        partitions.for_each(|(partition, _)| partition.stop_waiting(self.waiter));
    }
}
