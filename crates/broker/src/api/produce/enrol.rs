//! Enrolling the partitions that a Produce is the first to write to in its transaction.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_metadata::is_internal;
use moldau_replica::{Enrolment, Rejection};
use moldau_wire::batch::{Attributes, BatchHeader};
use moldau_wire::messages::{ProduceRequest, TopicIndexes, TxnPartitions};
use moldau_wire::{ErrorCode, Records};

use super::{Context, topic_ref};
use crate::transactions::enrolment;

const FIRST_TO_KNOW_ABORTABLE: i16 = 11;
const FIRST_OF_VERSION_2: i16 = 12;

/// The coordinator's answer, for the one producer that a request may speak for.
#[derive(Debug, Clone)]
pub(super) struct Verdict {
    producer: (i64, i16),
    outcome: Result<Enrolment, Rejection>,
}

impl Verdict {
    /// For a batch that has to bring an enrolment.
    pub(super) fn on(verdict: Option<&Self>, header: &BatchHeader) -> Result<Enrolment, Rejection> {
        match verdict.filter(|it| it.producer == (header.producer_id, header.producer_epoch)) {
            Some(verdict) => verdict.outcome.clone(),
            None => Err(Rejection::new(
                ErrorCode::INVALID_TXN_STATE,
                "the batch's transaction has ended, or is not that of the request's transactional id",
            )),
        }
    }
}

/// Asks once for all partitions. `None` if none needs it.
pub(super) async fn enrol(cx: &Context, request: &ProduceRequest) -> Option<Verdict> {
    let transactional_id = request.transactional_id.as_ref()?;
    let (mut producer, mut topics) = (None, Vec::new());
    for sent in &request.topics {
        let view = cx.node.view.load();
        let Ok(topic) = view.resolve(&topic_ref(cx, sent)) else { continue };
        if !cx.may(Operation::Write, ResourceType::Topic, &topic.metadata.name) {
            continue;
        }
        let mut partitions = Vec::new();
        for data in sent.partitions.iter().filter(|_| !is_internal(&topic.metadata.name)) {
            let Some(Records::Bytes(bytes)) = &data.records else { continue };
            let Ok(header) = BatchHeader::parse(bytes) else { continue };
            let (id, epoch) = (header.producer_id, header.producer_epoch);
            let is_first =
                || topic.partition(data.index)?.read(-1, |it| it.needs_enrolment(id, epoch));
            if header.attributes.has(Attributes::TRANSACTIONAL)
                && is_first() == Ok(true)
                && *producer.get_or_insert((id, epoch)) == (id, epoch)
            {
                partitions.push(data.index);
            }
        }
        topics.extend(
            (!partitions.is_empty())
                .then(|| TopicIndexes { name: topic.metadata.name.clone(), partitions }),
        );
    }
    let producer @ (producer_id, producer_epoch) = producer?;
    let (transactional_id, verify_only) =
        (transactional_id.clone(), cx.version < FIRST_OF_VERSION_2);
    let partitions =
        TxnPartitions { transactional_id, producer_id, producer_epoch, verify_only, topics };
    let outcome = enrolment::request(&cx.node, cx.waiter, partitions).await;
    Some(Verdict { producer, outcome: outcome.map_err(|code| rejection(code, cx.version)) })
}

fn rejection(code: ErrorCode, version: i16) -> Rejection {
    match code {
        ErrorCode::TRANSACTION_ABORTABLE => Rejection::new(
            if version < FIRST_TO_KNOW_ABORTABLE { ErrorCode::INVALID_TXN_STATE } else { code },
            "the partition has not been added to an ongoing transaction",
        ),
        ErrorCode::CONCURRENT_TRANSACTIONS if version >= FIRST_OF_VERSION_2 => code.into(),
        // The one code on which every producer tries again.
        ErrorCode::CONCURRENT_TRANSACTIONS | ErrorCode::COORDINATOR_NOT_AVAILABLE => {
            Rejection::new(
                ErrorCode::NOT_ENOUGH_REPLICAS,
                format!("the transaction's coordinator cannot vouch for the write: {code}"),
            )
        }
        code => code.into(),
    }
}
