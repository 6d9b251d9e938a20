//! Carrying a decided transaction's marker to each of its partitions.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use moldau_metadata::OFFSETS_TOPIC;
use moldau_replica::{Mark, WaiterId};
use moldau_transactions::Ending;
use moldau_wire::ErrorCode;
use moldau_wire::batch::Marker;
use moldau_wire::messages::{MarkedPartition, WriteMarkerRequest};
use tokio::time::{Instant, sleep, timeout_at};

use crate::clock::now_ms;
use crate::coordinator::groups;
use crate::node::Node;
use crate::partition::{Partition, new_waiter_id};

/// After this a marker is sent again, which finds it written and waits again.
const COMMIT_PATIENCE: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

/// The coordinator's end. Returns true once the marker is committed everywhere, and false once it
/// is no longer `wanted`.
pub(crate) async fn deliver(node: &Arc<Node>, ending: &Ending, wanted: impl Fn() -> bool) -> bool {
    let mut unmarked = MarkedPartition::all_of(&ending.topics);
    let mut pause = FIRST_PAUSE;
    loop {
        let mut by_leader = BTreeMap::<i32, Vec<_>>::new();
        let view = node.view.load_full();
        for at in unmarked {
            // One that has been deleted needs no marker.
            if let Some(state) = view.image.topic(&at.topic).and_then(|it| it.partition(at.index)) {
                by_leader.entry(state.leader).or_default().push(at);
            }
        }
        drop(view);
        let sent =
            by_leader.into_iter().map(|(leader, held)| send(node, leader, ending.marker, held));
        unmarked = join_all(sent).await.concat();
        if unmarked.is_empty() || !wanted() {
            return unmarked.is_empty();
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Returns the partitions that have to be tried again.
async fn send(
    node: &Arc<Node>,
    leader: i32,
    marker: Marker,
    partitions: Vec<MarkedPartition>,
) -> Vec<MarkedPartition> {
    let cluster_id = node.cluster_id().unwrap_or_default().into();
    let request = WriteMarkerRequest { cluster_id, marker, partitions };
    let codes = if leader == node.id {
        write(node, new_waiter_id(), &marker, &request.partitions).await
    } else {
        let _turn = node.transaction_peers.marker_calls.acquire().await;
        super::call(node, leader, &request).await.unwrap_or_default().error_codes
    };
    let mut codes = codes.into_iter();
    request.partitions.into_iter().filter(|_| codes.next() != Some(ErrorCode::NONE)).collect()
}

/// A leader's end. Writes all markers before it waits for any, and gives a code for each partition.
pub(crate) async fn write(
    node: &Arc<Node>,
    waiter: WaiterId,
    marker: &Marker,
    partitions: &[MarkedPartition],
) -> Vec<ErrorCode> {
    let appended: Vec<_> = partitions.iter().map(|at| append(node, marker, at)).collect();
    let (deadline, mut codes) = (Instant::now() + COMMIT_PATIENCE, Vec::new());
    for appended in appended {
        let committed = async {
            let (partition, end) = appended?;
            let in_time = timeout_at(deadline, partition.committed(end, waiter)).await;
            in_time.unwrap_or(Err(ErrorCode::REQUEST_TIMED_OUT))
        };
        codes.push(committed.await.err().unwrap_or(ErrorCode::NONE));
    }
    codes
}

fn append(
    node: &Arc<Node>,
    marker: &Marker,
    at: &MarkedPartition,
) -> Result<(Arc<Partition>, Mark), ErrorCode> {
    let (partition, now) = (Arc::clone(node.view.load().partition(&at.topic, at.index)?), now_ms());
    let end = match at.topic.as_str() {
        OFFSETS_TOPIC => {
            groups::append_marker(node, at.index, marker).map_err(|code| match code {
                ErrorCode::NOT_COORDINATOR
                | ErrorCode::COORDINATOR_NOT_AVAILABLE
                | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS => ErrorCode::NOT_LEADER_OR_FOLLOWER,
                other => other,
            })?
        }
        _ => partition.change(now, |replica| replica.append_marker(marker, now))??.0,
    };
    Ok((partition, end))
}
