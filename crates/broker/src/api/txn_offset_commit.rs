//! TxnOffsetCommit: offsets that count once their transaction commits.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_metadata::OFFSETS_TOPIC;
use moldau_transactions::Producer;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    OffsetCommitPartition, OffsetCommitRequest, OffsetCommitResponse, OffsetCommitTopic,
    TopicIndexes, TopicOutcome, TxnOffsetCommitPartition, TxnOffsetCommitRequest,
    TxnOffsetCommitResponse, TxnOffsetCommitTopic, TxnOffsetOutcome, TxnPartitions,
};

use super::offset_commit::{fill_in_name, refuse, take_denied};
use super::{Context, Handler};
use crate::coordinator::groups::{self, Transaction};
use crate::coordinator::place_of;
use crate::transactions::enrolment;

const FIRST_TO_KNOW_ABORTABLE: i16 = 4;
const FIRST_OF_VERSION_2: i16 = 5;

impl Handler for TxnOffsetCommitRequest {
    async fn handle(self, cx: &mut Context) -> TxnOffsetCommitResponse {
        let Self {
            transactional_id, group_id, generation_id, member_id, group_instance_id, ..
        } = self;
        let producer = Producer { id: self.producer_id, epoch: self.producer_epoch };
        let topics = self.topics.into_iter().map(|topic| plain(cx, topic)).collect();
        let mut request = OffsetCommitRequest {
            group_id,
            generation_id,
            member_id,
            group_instance_id,
            topics,
            ..Default::default()
        };
        let mut topics = Vec::new();
        let committed = async {
            cx.require(Operation::Write, ResourceType::TransactionalId, &transactional_id)?;
            cx.require(Operation::Read, ResourceType::Group, &request.group_id)?;
            topics = take_denied(cx, &mut request.topics);
            if request.topics.is_empty() && !topics.is_empty() {
                return Ok(OffsetCommitResponse::default());
            }
            if request.group_id.is_empty() {
                return Err(ErrorCode::INVALID_GROUP_ID);
            }
            let transaction = enrol(cx, transactional_id, producer, &request.group_id).await?;
            groups::ask(&cx.node, cx.waiter, &request.group_id, Some(transaction), |shard, turn| {
                let topics = turn.topics();
                shard.commit_pending_offsets(
                    turn.now,
                    turn.waiter,
                    cx.version,
                    producer.id,
                    &request,
                    topics,
                )
            })
            .await
        };
        match committed.await {
            Ok(OffsetCommitResponse { topics: committed, .. }) => topics.extend(committed),
            Err(code) => topics.extend(request.topics.into_iter().map(|topic| refuse(topic, code))),
        }
        let outcome = |TopicOutcome { name, topic_id, partitions }| TxnOffsetOutcome {
            name,
            topic_id,
            partitions,
        };
        TxnOffsetCommitResponse {
            topics: topics.into_iter().map(outcome).collect(),
            ..Default::default()
        }
    }
}

fn plain(cx: &Context, topic: TxnOffsetCommitTopic) -> OffsetCommitTopic {
    let TxnOffsetCommitTopic { mut name, topic_id, partitions } = topic;
    fill_in_name(cx, topic_id, &mut name);
    let partition = |TxnOffsetCommitPartition { index, offset, leader_epoch, metadata }| {
        OffsetCommitPartition { index, offset, leader_epoch, metadata }
    };
    OffsetCommitTopic {
        name,
        topic_id,
        partitions: partitions.into_iter().map(partition).collect(),
    }
}

async fn enrol(
    cx: &Context,
    transactional_id: String,
    producer: Producer,
    group_id: &str,
) -> Result<Transaction, ErrorCode> {
    let place = place_of(&cx.node.view.load().image, OFFSETS_TOPIC, group_id);
    let (index, _) = place.ok_or(ErrorCode::NOT_COORDINATOR)?;
    let needs_enrolment = (cx.node.view.load().partition(OFFSETS_TOPIC, index))
        .and_then(|it| it.read(-1, |replica| replica.needs_enrolment(producer.id, producer.epoch)));
    if !needs_enrolment.map_err(|_| ErrorCode::NOT_COORDINATOR)? {
        return Ok(Transaction { producer, enrolment: None });
    }
    let partitions = TxnPartitions {
        transactional_id,
        producer_id: producer.id,
        producer_epoch: producer.epoch,
        verify_only: cx.version < FIRST_OF_VERSION_2,
        topics: vec![TopicIndexes { name: OFFSETS_TOPIC.into(), partitions: vec![index] }],
    };
    match enrolment::request(&cx.node, cx.waiter, partitions).await {
        Ok(enrolment) => Ok(Transaction { producer, enrolment: Some(enrolment) }),
        Err(ErrorCode::TRANSACTION_ABORTABLE) if cx.version < FIRST_TO_KNOW_ABORTABLE => {
            Err(ErrorCode::INVALID_TXN_STATE)
        }
        // Every client asks again on this one, and without looking for another coordinator.
        Err(ErrorCode::CONCURRENT_TRANSACTIONS | ErrorCode::COORDINATOR_NOT_AVAILABLE) => {
            Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)
        }
        Err(code) => Err(code),
    }
}
