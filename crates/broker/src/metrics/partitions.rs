//! The state of partitions and of their replicas.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use moldau_metadata::{Image, NO_LEADER, Partition as State};
use moldau_replica::Replica;

use super::page::Page;
use crate::clock::{millis, now_ms};
use crate::node::Node;
use crate::view::View;

/// Of the partitions that this node leads once the change is made.
#[derive(Default)]
pub(super) struct Changes {
    shrinks: AtomicU64,
    expansions: AtomicU64,
    takeovers: AtomicU64,
}

impl Changes {
    pub(super) fn note(&self, own_id: i32, old: &Image, new: &Image) {
        if new.shares_topics(old) {
            return;
        }
        for topic in new.topics() {
            let before = old.topic_by_id(topic.id).filter(|before| !Arc::ptr_eq(before, topic));
            let pairs =
                before.into_iter().flat_map(|it| it.partitions.iter().zip(&topic.partitions));
            for (was, is) in pairs.filter(|(_, is)| is.leader == own_id) {
                let lacks_some = |a: &State, b: &State| b.isr.iter().any(|id| !a.isr.contains(id));
                self.shrinks.fetch_add(lacks_some(is, was).into(), Relaxed);
                self.expansions.fetch_add(lacks_some(was, is).into(), Relaxed);
                self.takeovers.fetch_add((was.leader != own_id).into(), Relaxed);
            }
        }
    }
}

/// The replicas on this node.
#[derive(Default)]
struct Census {
    held: usize,
    failed: usize,
    led: usize,
    under_replicated: usize,
    under_min_isr: usize,
    log_bytes: u64,
    /// By follower.
    lags: BTreeMap<i32, Lag>,
}

#[derive(Default)]
struct Lag {
    total_offsets: i64,
    longest_ms: i64,
}

impl Census {
    fn take(own_id: i32, view: &View) -> Self {
        let (mut census, now) = (Self::default(), now_ms());
        for topic in view.topics() {
            for (_, state, partition) in topic.held() {
                census.held += 1;
                if state.leader == own_id {
                    let factor = state.replication_factor();
                    let min_isr = topic.config.effective_min_insync_replicas(factor);
                    census.led += 1;
                    census.under_replicated += usize::from(state.isr.len() < factor);
                    census.under_min_isr += usize::from(state.isr.len() < min_isr);
                }
                if partition.inspect(|replica| census.measure(replica, now)).is_err() {
                    census.failed += 1;
                }
            }
        }
        census
    }

    fn measure(&mut self, replica: &Replica, now: i64) {
        self.log_bytes += replica.log().size();
        // A replica that a move is still filling is behind by design.
        let moving = replica.state().reassignment.as_ref();
        let is_established = |id| moving.is_none_or(|moving| moving.from.contains(&id));
        for follower in replica.follower_lags(now).filter(|it| is_established(it.node_id)) {
            let lag = self.lags.entry(follower.node_id).or_default();
            lag.total_offsets += follower.offsets;
            lag.longest_ms = lag.longest_ms.max(follower.ms);
        }
    }
}

pub(super) fn report(page: &mut Page, node: &Node) {
    let view = node.view.load_full();
    let count = |matches: fn(&State) -> bool| {
        view.image.topics().flat_map(|topic| &topic.partitions).filter(|it| matches(it)).count()
    };
    page.gauge("moldau_cluster_topics", "Topics in the cluster.").set(view.image.topics().len());
    page.gauge("moldau_cluster_partitions", "Partitions in the cluster.")
        .set(view.image.partition_count());
    page.gauge("moldau_cluster_offline_partitions", "Partitions that have no leader.")
        .set(count(|state| state.leader == NO_LEADER));
    page.gauge("moldau_cluster_moving_partitions", "Partitions that are being reassigned.")
        .set(count(|state| state.reassignment.is_some()));

    let census = Census::take(node.id, &view);
    page.gauge("moldau_replicas", "Partitions of which this node has a replica.").set(census.held);
    page.gauge("moldau_failed_replicas", "Replicas here whose log is offline.").set(census.failed);
    page.gauge("moldau_log_bytes", "The size of the logs here.").set(census.log_bytes);
    page.gauge("moldau_led_partitions", "Partitions that this node leads.").set(census.led);
    page.gauge("moldau_under_replicated_partitions", "Led here, with a replica out of sync.")
        .set(census.under_replicated);
    page.gauge(
        "moldau_under_min_isr_partitions",
        "Led here, with fewer replicas in sync than min.insync.replicas.",
    )
    .set(census.under_min_isr);

    let Changes { shrinks, expansions, takeovers } = &node.metrics.changes;
    page.counter("moldau_isr_shrinks", "Times that an in-sync set led here lost replicas.")
        .set(shrinks.load(Relaxed));
    page.counter("moldau_isr_expansions", "Times that an in-sync set led here gained replicas.")
        .set(expansions.load(Relaxed));
    page.counter("moldau_leader_takeovers", "Times that this node took over a partition.")
        .set(takeovers.load(Relaxed));

    let family = page.gauge(
        "moldau_replica_lag_offsets",
        "Offsets that a follower lacks, summed over the partitions led here.",
    );
    census.lags.iter().for_each(|(id, lag)| family.add(&[("follower", id)], lag.total_offsets));
    let family = page.gauge(
        "moldau_replica_lag_seconds",
        "The longest time for which a follower has been behind on a partition led here.",
    );
    for (id, lag) in &census.lags {
        family.add(&[("follower", id)], millis(lag.longest_ms));
    }
}
