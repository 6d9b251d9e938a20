//! AddPartitionsToTxn and AddOffsetsToTxn, by which a producer of version 1 enrols partitions.

use std::collections::BTreeSet;

use moldau_auth::acl::{Operation, ResourceType};
use moldau_metadata::{OFFSETS_TOPIC, is_internal};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AddOffsetsToTxnRequest, AddOffsetsToTxnResponse, AddPartitionsToTxnRequest,
    AddPartitionsToTxnResponse, PartitionOutcome, TopicIndexes, TxnOutcome, TxnPartitions,
    TxnTopicOutcome,
};

use super::auto_create::auto_create;
use super::{Context, Handler};
use crate::coordinator::place_of;
use crate::transactions::enrolment::{exists, grant};

const FIRST_TO_KNOW_FENCED: i16 = 2;
const FIRST_WITH_MANY: i16 = 4;

impl Handler for AddPartitionsToTxnRequest {
    async fn handle(self, cx: &mut Context) -> AddPartitionsToTxnResponse {
        let Self { transactions, transactional_id, producer_id, producer_epoch, topics } = self;
        let mut response = AddPartitionsToTxnResponse::default();
        if cx.version < FIRST_WITH_MANY {
            let asked = TxnPartitions {
                transactional_id,
                producer_id,
                producer_epoch,
                verify_only: false,
                topics,
            };
            response.topics = add_for_producer(cx, &asked).await;
        } else if let Err(error_code) = cx.require_on_cluster(Operation::ClusterAction) {
            return AddPartitionsToTxnResponse { error_code, ..response };
        }
        for asked in transactions {
            let topics = add(cx, &asked).await;
            response
                .transactions
                .push(TxnOutcome { transactional_id: asked.transactional_id, topics });
        }
        response
    }
}

/// No ACL lets a producer enrol an internal topic.
async fn add_for_producer(cx: &Context, asked: &TxnPartitions) -> Vec<TxnTopicOutcome> {
    let id = &asked.transactional_id;
    if let Err(code) = cx.require(Operation::Write, ResourceType::TransactionalId, id) {
        return outcomes(asked, |_, _| code);
    }
    let is_denied =
        |name: &&str| is_internal(name) || cx.require_on_topic(Operation::Write, name).is_err();
    let denied: BTreeSet<_> = asked.topics.iter().map(|it| &*it.name).filter(is_denied).collect();
    if denied.is_empty() {
        return add(cx, asked).await;
    }
    outcomes(asked, |topic, index| match denied.contains(topic) {
        true => ErrorCode::TOPIC_AUTHORIZATION_FAILED,
        false => why_left_out(cx, topic, index),
    })
}

/// All or nothing.
async fn add(cx: &Context, asked: &TxnPartitions) -> Vec<TxnTopicOutcome> {
    match enrol(cx, asked).await {
        ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => {
            outcomes(asked, |topic, index| why_left_out(cx, topic, index))
        }
        code => outcomes(asked, |_, _| code),
    }
}

fn why_left_out(cx: &Context, topic: &str, index: i32) -> ErrorCode {
    match exists(&cx.node, topic, index) {
        true => ErrorCode::OPERATION_NOT_ATTEMPTED,
        false => ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
    }
}

fn outcomes(asked: &TxnPartitions, code: impl Fn(&str, i32) -> ErrorCode) -> Vec<TxnTopicOutcome> {
    let outcome = |topic: &TopicIndexes, index| PartitionOutcome {
        index,
        error_code: code(&topic.name, index),
    };
    let outcomes = asked.topics.iter().map(|topic| TxnTopicOutcome {
        name: topic.name.clone(),
        partitions: topic.partitions.iter().map(|&index| outcome(topic, index)).collect(),
    });
    outcomes.collect()
}

async fn enrol(cx: &Context, asked: &TxnPartitions) -> ErrorCode {
    let granted = grant(&cx.node, cx.waiter, asked).await;
    granted.map_or_else(|code| cx.fenced_since(FIRST_TO_KNOW_FENCED, code), |_| ErrorCode::NONE)
}

impl Handler for AddOffsetsToTxnRequest {
    async fn handle(self, cx: &mut Context) -> AddOffsetsToTxnResponse {
        let Self { transactional_id, producer_id, producer_epoch, group_id } = self;
        let admitted = cx
            .require(Operation::Write, ResourceType::TransactionalId, &transactional_id)
            .and_then(|()| cx.require(Operation::Read, ResourceType::Group, &group_id));
        if let Err(error_code) = admitted {
            return AddOffsetsToTxnResponse { error_code, ..Default::default() };
        }
        if cx.node.view.load().image.topic(OFFSETS_TOPIC).is_none() {
            auto_create(cx, vec![OFFSETS_TOPIC.to_owned()]).await;
        }
        let place = place_of(&cx.node.view.load().image, OFFSETS_TOPIC, &group_id);
        let error_code = match place {
            Some((index, _)) => {
                let topics =
                    vec![TopicIndexes { name: OFFSETS_TOPIC.into(), partitions: vec![index] }];
                let asked = TxnPartitions {
                    transactional_id,
                    producer_id,
                    producer_epoch,
                    verify_only: false,
                    topics,
                };
                enrol(cx, &asked).await
            }
            None => ErrorCode::COORDINATOR_NOT_AVAILABLE,
        };
        AddOffsetsToTxnResponse { error_code, ..Default::default() }
    }
}
