//! The follower's end: one task and one connection for each broker that leads something held here.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use foldhash::HashMap;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use moldau_replica::{FollowError, WaiterId, cuts_log};
use moldau_wire::messages::{
    FetchReplicasRequest, FetchReplicasResponse, PartitionId, ReplicaId, ReplicaNews,
};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep};

use super::changes::Changes;
use crate::clock::now_ms;
use crate::link::Link;
use crate::node::Node;
use crate::partition::{Partition, new_waiter_id};

const MAX_WAIT_MS: i32 = 1000;
/// A request carries the throttle's allowance, so it must come again when that has grown.
const THROTTLED_WAIT_MS: i32 = 50;
const MAX_SILENCE: Duration = Duration::from_secs(15);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// How long a partition is left out after its news could not be taken.
const REST: Duration = Duration::from_secs(1);

/// Keeps a fetcher running for each other broker that the metadata shows as running.
pub(crate) async fn follow_leaders(node: Arc<Node>) {
    let mut views = node.control.views();
    let (mut tasks, mut fetchers) = (JoinSet::new(), BTreeMap::<_, AbortHandle>::new());
    views.mark_changed();
    while views.changed().await.is_ok() {
        let view = node.view.load_full();
        let mut earlier = std::mem::take(&mut fetchers);
        for leader in view.image.running_brokers().filter(|other| other.id != node.id) {
            let start = || tasks.spawn(follow(Arc::clone(&node), leader.clone()));
            let key = (leader.id, leader.epoch);
            fetchers.insert(key, earlier.remove(&key).unwrap_or_else(start));
        }
        earlier.values().for_each(AbortHandle::abort);
        while tasks.try_join_next().is_some() {}
    }
}

async fn follow(node: Arc<Node>, leader: moldau_metadata::Node) {
    let (id, listener) = (leader.id, &node.inter_broker_listener);
    let Some(address) = node.address_of(&leader) else {
        if !listener.is_empty() {
            tracing::error!(
                "cannot copy partitions from broker {id}, which has no listener named {listener}; \
                 give all brokers the same inter.broker.listener.name"
            );
        }
        return;
    };
    // A leader that has died is fenced within moments, which ends this task before it complains.
    for attempt in 1u64.. {
        let Err(error) = Fetcher::new(&node, id).run(&address).await;
        if attempt % 100 == 30 || error.kind() == io::ErrorKind::TimedOut {
            tracing::warn!("cannot copy partitions from broker {id} at {address}: {error}");
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

/// Lasts as long as its connection.
struct Fetcher<'a> {
    node: &'a Node,
    leader: i32,
    views: watch::Receiver<u64>,
    slots: HashMap<PartitionId, Slot>,
    /// Those whose position the next request gives.
    due: Vec<PartitionId>,
    /// Cuts wait for the disk, and the other partitions go on meanwhile. Each says if it worked.
    cuts: FuturesUnordered<BoxFuture<'a, (PartitionId, bool)>>,
    resting: Vec<PartitionId>,
    rest_ends: Instant,
    throttled: usize,
    changes: Changes,
    waiter: WaiterId,
}

struct Slot {
    partition: Arc<Partition>,
    waker: Waker,
    is_throttled: bool,
    /// Its lock may be held for long.
    is_being_cut: bool,
}

impl<'a> Fetcher<'a> {
    fn new(node: &'a Node, leader: i32) -> Self {
        Self {
            node,
            leader,
            views: node.control.views(),
            slots: HashMap::default(),
            due: Vec::new(),
            cuts: FuturesUnordered::new(),
            resting: Vec::new(),
            rest_ends: Instant::now(),
            throttled: 0,
            changes: Changes::default(),
            waiter: new_waiter_id(),
        }
    }

    async fn run(mut self, address: &str) -> io::Result<Infallible> {
        while !self.adopt_partitions() {
            self.views.changed().await.map_err(io::Error::other)?;
        }
        let mut link =
            self.node.control.connector().connect(address).await?.with_max_silence(MAX_SILENCE);
        let mut request = FetchReplicasRequest {
            cluster_id: self.node.cluster_id().unwrap_or_default().to_owned(),
            follower: ReplicaId { node_id: self.node.id, epoch: *self.node.epoch.wait() },
            ..Default::default()
        };
        loop {
            self.fill(&mut request);
            let reply = self.exchange(&mut link, &request).await?;
            if reply.error_code.is_error() {
                return Err(io::Error::other(format!("it answers {}", reply.error_code)));
            }
            reply.partitions.into_iter().for_each(|news| self.take(news));
        }
    }

    /// Adds the partitions that this leader has gained, and returns whether there were any. Those
    /// that it has lost wake the fetcher by themselves.
    fn adopt_partitions(&mut self) -> bool {
        let (view, leader, before) = (self.node.view.load(), self.leader, self.due.len());
        for topic in view.topics() {
            for (index, _, partition) in topic.held().filter(|held| held.1.leader == leader) {
                let id = PartitionId { topic_id: topic.metadata.id, index };
                if !self.slots.get(&id).is_some_and(|slot| Arc::ptr_eq(&slot.partition, partition))
                {
                    let (partition, waker) = (Arc::clone(partition), self.changes.waker_for(id));
                    self.forget(id);
                    let slot = Slot { partition, waker, is_throttled: false, is_being_cut: false };
                    self.slots.insert(id, slot);
                    self.due.push(id);
                }
            }
        }
        self.due.len() > before
    }

    fn forget(&mut self, id: PartitionId) {
        if let Some(slot) = self.slots.remove(&id) {
            slot.partition.stop_waiting(self.waiter);
            self.throttled -= usize::from(slot.is_throttled);
        }
    }

    fn fill(&mut self, request: &mut FetchReplicasRequest) {
        request.positions.clear();
        request.forgotten.clear();
        if self.views.has_changed().unwrap_or(false) {
            self.views.mark_unchanged();
            self.adopt_partitions();
        }
        if !self.resting.is_empty() && Instant::now() >= self.rest_ends {
            self.due.append(&mut self.resting);
        }
        while let Some(Some((id, is_done))) = self.cuts.next().now_or_never() {
            self.note_cut(id, is_done);
        }
        self.changes.drain_into(&mut self.due);
        for id in std::mem::take(&mut self.due) {
            let Some(slot) = self.slots.get_mut(&id).filter(|it| !it.is_being_cut) else {
                continue;
            };
            let position = slot.partition.lock().ok().and_then(|mut replica| {
                replica.wake_on_news(self.waiter, &slot.waker);
                replica.position(self.leader)
            });
            if let Some(position) = position {
                self.throttled += usize::from(position.is_throttled);
                self.throttled -= usize::from(slot.is_throttled);
                slot.is_throttled = position.is_throttled;
                request.positions.push(position);
            } else {
                self.forget(id);
                request.forgotten.push(id);
            }
        }

        let view = self.node.view.load();
        let config = view.settings.broker();
        request.max_bytes = config.replica_fetch_response_max_bytes;
        request.max_partition_bytes = config.replica_fetch_max_bytes;
        request.max_wait_ms = MAX_WAIT_MS;
        if self.throttled > 0 {
            let rate = config.follower_replication_throttled_rate;
            let allowance = self.node.throttles.as_follower.allowance(rate);
            request.max_throttled_bytes = allowance.try_into().unwrap_or(i32::MAX);
            request.max_wait_ms = THROTTLED_WAIT_MS;
        }
    }

    /// If there is something new to tell the leader meanwhile, an empty request ends its wait.
    async fn exchange(
        &mut self,
        link: &mut Link,
        request: &FetchReplicasRequest,
    ) -> io::Result<FetchReplicasResponse> {
        link.send(request).await?;
        {
            let mut reply = pin!(link.receive::<FetchReplicasRequest>());
            loop {
                tokio::select! {
                    biased;
                    reply = &mut reply => return reply,
                    () = self.changes.any() => break,
                    Some((id, is_done)) = self.cuts.next() => break self.note_cut(id, is_done),
                    Ok(()) = self.views.changed() => {
                        if self.adopt_partitions() {
                            break;
                        }
                    }
                }
            }
        }
        let cluster_id = request.cluster_id.clone();
        link.send(&FetchReplicasRequest { cluster_id, ..Default::default() }).await?;
        let reply = link.receive::<FetchReplicasRequest>().await?;
        link.receive::<FetchReplicasRequest>().await?;
        Ok(reply)
    }

    fn take(&mut self, mut news: ReplicaNews) {
        let id = news.partition;
        let Some(slot) = self.slots.get_mut(&id) else { return };
        let records = std::mem::take(&mut news.records).into_bytes();
        if slot.is_throttled {
            self.node.throttles.as_follower.spend(records.len());
        }
        let (partition, waits_for_disk) = (Arc::clone(&slot.partition), cuts_log(&news));
        let follow = move || {
            let now = now_ms();
            let followed = partition.change(now, |replica| {
                replica.follow(&news, &records, now).inspect_err(|error| {
                    if !matches!(error, FollowError::Log) {
                        tracing::warn!("partition {}: {error}", replica.log().name());
                    }
                })
            });
            matches!(followed, Ok(Ok(())))
        };
        if waits_for_disk {
            slot.is_being_cut = true;
            self.cuts.push(self.node.pools.syncs.run(move || (id, follow())).boxed());
        } else {
            self.go_on(id, follow());
        }
    }

    fn note_cut(&mut self, id: PartitionId, is_done: bool) {
        if let Some(slot) = self.slots.get_mut(&id) {
            slot.is_being_cut = false;
            self.go_on(id, is_done);
        }
    }

    fn go_on(&mut self, id: PartitionId, took_news: bool) {
        if took_news {
            self.due.push(id);
        } else {
            if self.resting.is_empty() {
                self.rest_ends = Instant::now() + REST;
            }
            self.resting.push(id);
        }
    }
}

impl Drop for Fetcher<'_> {
    fn drop(&mut self) {
        self.slots.values().for_each(|slot| slot.partition.stop_waiting(self.waiter));
    }
}
