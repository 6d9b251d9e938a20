//! AddPartitionsToTxn and AddOffsetsToTxn, by which a producer of version 1 enrols partitions.

use moldau_metadata::OFFSETS_TOPIC;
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
            response.topics = add(cx, &asked).await;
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

/// All or nothing.
async fn add(cx: &Context, asked: &TxnPartitions) -> Vec<TxnTopicOutcome> {
    let code = enrol(cx, asked).await;
    let outcome = |topic: &TopicIndexes, index| PartitionOutcome {
        index,
        error_code: match code {
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION if exists(&cx.node, &topic.name, index) => {
                ErrorCode::OPERATION_NOT_ATTEMPTED
            }
            code => code,
        },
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
