//! The leader's end of a follower's connection: answers FetchReplicas.

use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use foldhash::HashMap;
use moldau_controller::MAX_PARTITIONS_PER_CLUSTER;
use moldau_log::{ReadLimits, SegmentReader};
use moldau_replica::{News, WaiterId};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    FetchReplicasRequest, FetchReplicasResponse, FollowerPosition, PartitionId, ReplicaId,
    ReplicaNews,
};
use tokio::time::{Instant, sleep_until};

use super::changes::Changes;
use crate::api::batches;
use crate::clock::{millis, now_ms};
use crate::node::Node;
use crate::outbox::{Attachment, Outbox};
use crate::partition::{Partition, new_waiter_id};

/// How long a new high watermark waits for records to travel with. Sending each at once would
/// double the round trips.
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(160);
const MAX_WAIT_MS: i32 = 30_000;

pub(crate) struct Session {
    slots: HashMap<PartitionId, Slot>,
    /// To be looked at before the next reply, in this order.
    due: Vec<PartitionId>,
    /// To be looked at again at `next_look`, since nothing will wake them: they wait for the high
    /// watermark, a throttle or the metadata.
    later: Vec<PartitionId>,
    next_look: Instant,
    pause: Duration,
    changes: Changes,
    waiter: WaiterId,
}

struct Slot {
    /// `None` from a reply that names the partition until the follower has said where it is now.
    position: Option<FollowerPosition>,
    waker: Waker,
    /// Where the waker was last left.
    partition: Option<Arc<Partition>>,
    is_later: bool,
    has_waited: bool,
}

/// A reply while it is put together.
struct Reply<'a> {
    request: &'a FetchReplicasRequest,
    news: Vec<(ReplicaNews, Option<Attachment>)>,
    bytes: usize,
    throttled_bytes: usize,
}

enum Look {
    Done,
    Later,
    /// The reply is full.
    NextReply,
}

impl Session {
    pub(crate) fn new() -> Self {
        Self {
            slots: HashMap::default(),
            due: Vec::new(),
            later: Vec::new(),
            next_look: Instant::now(),
            pause: SHORTEST_PAUSE,
            changes: Changes::default(),
            waiter: new_waiter_id(),
        }
    }

    /// Waits for news, but only until `interrupt` ends.
    pub(crate) async fn fetch(
        &mut self,
        node: &Node,
        request: &FetchReplicasRequest,
        outbox: &mut Outbox,
        interrupt: impl Future<Output = ()>,
    ) -> FetchReplicasResponse {
        let mut response = FetchReplicasResponse::default();
        if let Err(error_code) = self.note_positions(node, request) {
            return FetchReplicasResponse { error_code, ..response };
        }
        if request.max_bytes <= 0 {
            return response;
        }
        let mut reply = Reply { request, news: Vec::new(), bytes: 0, throttled_bytes: 0 };
        let mut interrupt = pin!(interrupt);
        let mut now = Instant::now();
        let deadline = now + millis(request.max_wait_ms.min(MAX_WAIT_MS));
        loop {
            self.look_at_due(node, &mut reply, now).await;
            if !reply.news.is_empty() || now >= deadline {
                break;
            }
            let wake_at =
                if self.later.is_empty() { deadline } else { deadline.min(self.next_look) };
            tokio::select! {
                biased;
                () = self.changes.any() => {}
                () = &mut interrupt => break,
                () = sleep_until(wake_at) => {}
            }
            now = Instant::now();
        }
        for (mut news, records) in reply.news {
            news.records = records.map(|records| outbox.attach(records)).unwrap_or_default();
            response.partitions.push(news);
        }
        response
    }

    fn note_positions(
        &mut self,
        node: &Node,
        request: &FetchReplicasRequest,
    ) -> Result<(), ErrorCode> {
        if node.cluster_id() != Some(&request.cluster_id) {
            return Err(ErrorCode::INCONSISTENT_CLUSTER_ID);
        }
        for id in &request.forgotten {
            if let Some(Slot { partition: Some(partition), .. }) = self.slots.remove(id) {
                partition.stop_waiting(self.waiter);
            }
        }
        if self.slots.len().max(self.due.len()) > 2 * MAX_PARTITIONS_PER_CLUSTER {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        for &position in &request.positions {
            let slot = self.slots.entry(position.partition).or_insert_with(|| Slot {
                position: None,
                waker: self.changes.waker_for(position.partition),
                partition: None,
                is_later: false,
                has_waited: false,
            });
            (slot.position, slot.has_waited) = (Some(position), false);
            self.due.push(position.partition);
        }
        Ok(())
    }

    async fn look_at_due(&mut self, node: &Node, reply: &mut Reply<'_>, now: Instant) {
        self.changes.drain_into(&mut self.due);
        let fresh = self.due.len();
        if now >= self.next_look && !self.later.is_empty() {
            for id in &self.later {
                if let Some(slot) = self.slots.get_mut(id) {
                    (slot.is_later, slot.has_waited) = (false, true);
                }
            }
            self.due.append(&mut self.later);
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
            self.next_look = now + self.pause;
        }
        let mut kept = 0;
        for at in 0..self.due.len() {
            let id = self.due[at];
            let Some(slot) = self.slots.get_mut(&id) else { continue };
            match slot.look(node, self.waiter, reply).await {
                Look::Done => {}
                Look::NextReply => {
                    self.due[kept] = id;
                    kept += 1;
                }
                Look::Later if slot.is_later => {}
                Look::Later => {
                    if at < fresh {
                        let soon = now + SHORTEST_PAUSE;
                        self.pause = SHORTEST_PAUSE;
                        self.next_look =
                            if self.later.is_empty() { soon } else { soon.min(self.next_look) };
                    }
                    slot.is_later = true;
                    self.later.push(id);
                }
            }
        }
        self.due.truncate(kept);
    }
}

impl Slot {
    async fn look(&mut self, node: &Node, waiter: WaiterId, reply: &mut Reply<'_>) -> Look {
        let Some(position) = self.position else { return Look::Done };
        let Some((News { news, records, is_urgent, is_in_sync }, is_listed)) =
            self.serve(node, waiter, reply.request.follower, &position)
        else {
            return Look::Later;
        };
        let has_high_watermark = news.high_watermark > position.high_watermark;
        if !(is_urgent || has_high_watermark && self.has_waited) {
            let is_settled = position.high_watermark >= position.end_offset;
            return if is_settled { Look::Done } else { Look::Later };
        }
        let mut attachment = None;
        if let (Some(reader), Some(partition)) = (records, &self.partition) {
            let throttled = (is_listed && !is_in_sync, position.is_throttled);
            match reply.read(node, partition, &reader, throttled).await {
                Ok(read) => attachment = Some(read),
                Err(postponed) => return postponed,
            }
        }
        reply.news.push((news, attachment));
        self.position = None;
        Look::Done
    }

    /// Also says whether this leader is among the topic's throttled replicas.
    fn serve(
        &mut self,
        node: &Node,
        waiter: WaiterId,
        follower: ReplicaId,
        position: &FollowerPosition,
    ) -> Option<(News, bool)> {
        let (PartitionId { topic_id, index }, view) = (position.partition, node.view.load());
        let topic = view.topic_by_id(topic_id).ok()?;
        let partition = self.partition.insert(Arc::clone(topic.partition(index).ok()?));
        let now = now_ms();
        let news = partition.change(now, |replica| {
            replica.wake_on_news(waiter, &self.waker);
            replica.serve_follower(follower, position, now)
        });
        Some((news.ok()??, topic.config.leader_throttled_replicas.contains(index, node.id)))
    }
}

impl Reply<'_> {
    async fn read(
        &mut self,
        node: &Node,
        partition: &Arc<Partition>,
        reader: &SegmentReader,
        (by_leader, by_follower): (bool, bool),
    ) -> Result<Attachment, Look> {
        let left = |limit: i32, used| usize::try_from(limit).unwrap_or(0).saturating_sub(used);
        let mut max_bytes = left(self.request.max_bytes, self.bytes);
        if max_bytes == 0 {
            return Err(Look::NextReply);
        }
        max_bytes = max_bytes.min(left(self.request.max_partition_bytes.max(1), 0));
        if by_leader {
            let rate = node.view.load().settings.broker().leader_replication_throttled_rate;
            max_bytes = max_bytes.min(node.throttles.as_leader.allowance(rate));
        }
        if by_follower {
            max_bytes = max_bytes.min(left(self.request.max_throttled_bytes, self.throttled_bytes));
        }
        if max_bytes == 0 {
            return Err(Look::Later);
        }
        let limits = ReadLimits { max_bytes, at_least_one_batch: true };
        let located = batches::locate(node, partition, reader, limits).await;
        let range = located.ok().flatten().ok_or(Look::Later)?.range;
        let len = range.len;
        let attachment = batches::load(node, range).await.map_err(|_| Look::Later)?;
        self.bytes += len;
        self.throttled_bytes += if by_follower { len } else { 0 };
        if by_leader {
            node.throttles.as_leader.spend(len);
        }
        Ok(attachment)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let partitions = self.slots.values().filter_map(|slot| slot.partition.as_ref());
        partitions.for_each(|partition| partition.stop_waiting(self.waiter));
    }
}
