//! WriteTxnMarkers, by which an operator aborts a hanging transaction. Our own coordinators send
//! WriteMarker, which also names the transaction.

use moldau_auth::acl::Operation;
use moldau_metadata::{OFFSETS_TOPIC, is_internal};
use moldau_replica::Replica;
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Marker, NO_NUMBER};
use moldau_wire::messages::{
    MarkedPartition, PartitionOutcome, TopicIndexes, TxnMarker, TxnMarkerOutcome, TxnTopicOutcome,
    WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};

use super::{Context, Handler};
use crate::transactions::markers;

impl Handler for WriteTxnMarkersRequest {
    async fn handle(self, cx: &mut Context) -> WriteTxnMarkersResponse {
        let mut response = WriteTxnMarkersResponse::default();
        let admitted = match cx.may_on_cluster(Operation::ClusterAction) {
            true => Ok(()),
            false => cx.require_on_cluster(Operation::Alter),
        };
        for asked in &self.markers {
            let mut topics = Vec::new();
            for topic in &asked.topics {
                let codes = match admitted {
                    Ok(()) => mark(cx, asked, topic).await,
                    Err(code) => vec![code; topic.partitions.len()],
                };
                let outcomes = topic.partitions.iter().copied().zip(codes);
                cx.audit_partitions(&topic.name, outcomes.clone(), || {
                    let verb = if asked.is_commit { "committed" } else { "aborted" };
                    format!("{verb} the transaction of producer {}", asked.producer_id)
                });
                let partitions =
                    outcomes.map(|(index, error_code)| PartitionOutcome { index, error_code });
                topics.push(TxnTopicOutcome {
                    name: topic.name.clone(),
                    partitions: partitions.collect(),
                });
            }
            response.markers.push(TxnMarkerOutcome { producer_id: asked.producer_id, topics });
        }
        response
    }
}

/// Gives a code for each partition.
async fn mark(cx: &Context, asked: &TxnMarker, topic: &TopicIndexes) -> Vec<ErrorCode> {
    let TxnMarker { producer_id, producer_epoch, is_commit, coordinator_epoch, .. } = *asked;
    let refused = |code| vec![code; topic.partitions.len()];
    if producer_id < 0 || producer_epoch < 0 {
        return refused(ErrorCode::INVALID_REQUEST);
    } else if is_internal(&topic.name) && topic.name != OFFSETS_TOPIC {
        return refused(ErrorCode::INVALID_TOPIC_EXCEPTION);
    } else if let Err(code) = cx.node.view.load().topic(&topic.name).map(drop) {
        return refused(code);
    }
    let marker =
        Marker { producer_id, producer_epoch, number: NO_NUMBER, is_commit, coordinator_epoch };
    let mut partitions = MarkedPartition::all_of(std::slice::from_ref(topic));
    let late: Vec<_> = partitions.iter().map(|at| is_late(cx, asked, at)).collect();
    let mut is_late = late.iter();
    partitions.retain(|_| is_late.next() == Some(&false));
    let mut codes = markers::write(&cx.node, cx.waiter, &marker, &partitions).await.into_iter();
    let written = late.iter().map(|&is_late| if is_late { None } else { codes.next() });
    written.map(|code| code.unwrap_or(ErrorCode::INVALID_PRODUCER_EPOCH)).collect()
}

/// Under version 2 a marker has the epoch after its transaction's. So if a transaction is open in
/// the marker's own epoch, it is the next one.
fn is_late(cx: &Context, asked: &TxnMarker, at: &MarkedPartition) -> bool {
    let is_open =
        |replica: &Replica| !replica.needs_enrolment(asked.producer_id, asked.producer_epoch);
    asked.transaction_version >= 2
        && (cx.node.view.load().partition(&at.topic, at.index)).and_then(|it| it.read(-1, is_open))
            == Ok(true)
}
