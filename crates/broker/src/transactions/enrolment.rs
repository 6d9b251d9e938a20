//! Getting the coordinator's word that partitions are in a transaction, before they are written to.

use std::sync::Arc;
use std::time::Duration;

use moldau_metadata::TRANSACTIONS_TOPIC;
use moldau_replica::{Enrolment, WaiterId};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{EnrolRequest, TopicIndexes, TxnPartitions};
use tokio::time::{Instant, sleep};

use crate::coordinator::transactions::MARKER_PATIENCE;
use crate::coordinator::{self, place_of};
use crate::node::Node;

/// A write that bounces can be overtaken by the next, so it rather waits out a coordinator's move.
const PATIENCE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(20);

/// Asks the coordinator, wherever it is. A failure that may pass is CONCURRENT_TRANSACTIONS or
/// COORDINATOR_NOT_AVAILABLE, and a fenced producer gets INVALID_PRODUCER_EPOCH.
pub(crate) async fn request(
    node: &Arc<Node>,
    waiter: WaiterId,
    partitions: TxnPartitions,
) -> Result<Enrolment, ErrorCode> {
    let request =
        EnrolRequest { cluster_id: node.cluster_id().unwrap_or_default().into(), partitions };
    let (partitions, deadline) = (&request.partitions, Instant::now() + PATIENCE);
    loop {
        let place =
            place_of(&node.view.load().image, TRANSACTIONS_TOPIC, &partitions.transactional_id);
        let number = match place.ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)? {
            (_, leader) if leader == node.id => grant(node, waiter, partitions).await,
            (_, leader) => match super::call(node, leader, &request).await {
                Some(reply) if reply.error_code.is_error() => Err(reply.error_code),
                Some(reply) => Ok(reply.number),
                None => Err(ErrorCode::COORDINATOR_NOT_AVAILABLE),
            },
        };
        match number {
            Ok(number) => return Ok(Enrolment { number, is_version_2: !partitions.verify_only }),
            Err(ErrorCode::PRODUCER_FENCED) => return Err(ErrorCode::INVALID_PRODUCER_EPOCH),
            Err(code) if !may_pass(code) => return Err(code),
            Err(_) if Instant::now() >= deadline => {
                return Err(ErrorCode::COORDINATOR_NOT_AVAILABLE);
            }
            Err(_) => sleep(RETRY_PAUSE).await,
        }
    }
}

fn may_pass(code: ErrorCode) -> bool {
    matches!(
        code,
        ErrorCode::NOT_COORDINATOR
            | ErrorCode::COORDINATOR_NOT_AVAILABLE
            | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            | ErrorCode::INCONSISTENT_CLUSTER_ID
    )
}

/// The coordinator's end. Returns the transaction's number.
pub(crate) async fn grant(
    node: &Arc<Node>,
    waiter: WaiterId,
    asked: &TxnPartitions,
) -> Result<i32, ErrorCode> {
    // No marker goes to a partition that the coordinator does not know, taking it for deleted.
    let is_known = |topic: &TopicIndexes| {
        topic.partitions.iter().all(|&index| exists(node, &topic.name, index))
    };
    if !asked.topics.iter().all(is_known) {
        return Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    }
    let id = &asked.transactional_id;
    coordinator::transactions::ask(node, waiter, id, MARKER_PATIENCE, |shard, now| {
        shard.enrol(asked, now)
    })
    .await
}

pub(crate) fn exists(node: &Node, topic: &str, index: i32) -> bool {
    node.view.load().image.topic(topic).is_some_and(|topic| topic.partition(index).is_some())
}
