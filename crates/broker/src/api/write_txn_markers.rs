//! WriteTxnMarkers, by which an operator aborts a hanging transaction. Our own coordinators send
//! WriteMarker, which also names the transaction.

use moldau_metadata::{OFFSETS_TOPIC, is_internal};
use moldau_wire::ErrorCode;
use moldau_wire::batch::{Marker, NO_NUMBER};
use moldau_wire::messages::{
    MarkedPartition, PartitionOutcome, TxnMarker, TxnMarkerOutcome, TxnTopicOutcome,
    WriteTxnMarkersRequest, WriteTxnMarkersResponse,
};

use super::{Context, Handler};
use crate::transactions::markers;

impl Handler for WriteTxnMarkersRequest {
    async fn handle(self, cx: &mut Context) -> WriteTxnMarkersResponse {
        let mut response = WriteTxnMarkersResponse::default();
        for TxnMarker {
            producer_id, producer_epoch, is_commit, topics, coordinator_epoch, ..
        } in self.markers
        {
            let marker = Marker {
                producer_id,
                producer_epoch,
                number: NO_NUMBER,
                is_commit,
                coordinator_epoch,
            };
            let mut outcome = TxnMarkerOutcome { producer_id, topics: Vec::new() };
            for topic in topics {
                let refused = |code| vec![code; topic.partitions.len()];
                let codes = if producer_id < 0 || producer_epoch < 0 {
                    refused(ErrorCode::INVALID_REQUEST)
                } else if is_internal(&topic.name) && topic.name != OFFSETS_TOPIC {
                    refused(ErrorCode::INVALID_TOPIC_EXCEPTION)
                } else if let Err(code) = cx.node.view.load().topic(&topic.name).map(drop) {
                    refused(code)
                } else {
                    let partitions = MarkedPartition::all_of(std::slice::from_ref(&topic));
                    markers::write(&cx.node, cx.waiter, &marker, &partitions).await
                };
                let partitions = topic.partitions.into_iter().zip(codes);
                let partitions =
                    partitions.map(|(index, error_code)| PartitionOutcome { index, error_code });
                outcome
                    .topics
                    .push(TxnTopicOutcome { name: topic.name, partitions: partitions.collect() });
            }
            response.markers.push(outcome);
        }
        response
    }
}
