//! What a transactional producer asks of coordinators. Each request is retried for the API timeout.

use std::time::Duration;

use moldau_wire::messages::{
    AddOffsetsToTxnRequest, AddPartitionsToTxnRequest, ApiVersionsRequest, EndTxnRequest,
    InitProducerIdRequest, TopicIndexes, TxnOffsetCommitPartition, TxnOffsetCommitRequest,
    TxnOffsetCommitTopic,
};
use moldau_wire::{ErrorCode, Request};
use parking_lot::Mutex;

use super::state::Session;
use crate::config::millis;
use crate::connection::Connection;
use crate::consumer::{Commit, GroupMetadata};
use crate::metadata::{Coordinated, by_topic};
use crate::producer::Shared;
use crate::producer::sequence::Sequence;
use crate::{Error, ErrorKind, Result, TopicPartition};

/// Later ones are for brokers.
const ADD_PARTITIONS_VERSION: i16 = 3;
/// The first with which a producer can ask for its own next epoch.
const OLDEST_INIT_VERSION: i16 = 3;
/// The first that lists features.
const FEATURES_VERSION: i16 = 3;

/// Connections of the producer's own, since a coordinator may keep a request waiting.
#[derive(Default)]
pub(in crate::producer) struct Coordinators {
    transaction: Kept,
    /// Of the group whose offsets were sent last.
    group: Kept,
}

/// With the name for which it was found.
type Kept = Mutex<Option<(String, Connection)>>;

impl Session {
    /// For EndTxn and TxnOffsetCommit, whose version says which protocol is meant.
    fn api_version(self) -> i16 {
        if self.is_version_2 { 5 } else { 4 }
    }
}

impl Shared {
    fn transactional_id(&self) -> &str {
        self.config.transactional_id.as_deref().unwrap_or_default()
    }

    /// Takes the id over, or with `current` moves on to its next epoch.
    pub(super) async fn request_epoch(&self, current: Option<Session>) -> Result<Session> {
        let request = &InitProducerIdRequest {
            transactional_id: self.config.transactional_id.clone(),
            transaction_timeout_ms: millis(self.config.transaction_timeout),
            producer_id: current.map_or(-1, |it| it.first.producer_id),
            producer_epoch: current.map_or(-1, |it| it.first.epoch),
        };
        self.ask_about_transaction(|connection| async move {
            if connection.version::<InitProducerIdRequest>()? < OLDEST_INIT_VERSION {
                let message = "transactions need Apache Kafka 2.5 or later; upgrade the broker";
                return Err(Error::new(ErrorKind::Protocol, message));
            }
            let is_version_2 = match current {
                Some(session) => session.is_version_2,
                None => self.config.max_transaction_version >= 2 && has_v2(&connection).await?,
            };
            let granted = connection.call(request).await?;
            self.check(granted.error_code, "take")?;
            let first = Sequence::transactional(granted.producer_id, granted.producer_epoch);
            Ok(Session { first, is_version_2 })
        })
        .await
    }

    /// Version 1 only. Gives up once the transaction has failed.
    pub(in crate::producer) async fn enrol(
        &self,
        Session { first, .. }: Session,
        partitions: &[TopicPartition],
    ) -> Result<()> {
        let topics = by_topic(partitions.iter().map(|id| (id, id.partition)));
        let request = &AddPartitionsToTxnRequest {
            transactional_id: self.transactional_id().into(),
            producer_id: first.producer_id,
            producer_epoch: first.epoch,
            topics: topics.map(|(name, partitions)| TopicIndexes { name, partitions }).collect(),
            ..Default::default()
        };
        self.ask_about_transaction(|connection| async move {
            self.transaction().failure.clone().map_or(Ok(()), Err)?;
            let response = self.call(&connection, request, ADD_PARTITIONS_VERSION).await?;
            let outcomes = response.topics.iter().flat_map(|topic| {
                topic.partitions.iter().map(|it| (&topic.name, it.index, it.error_code))
            });
            // That code only says that another partition is at fault.
            let refusals = outcomes.filter(|(.., code)| code.is_error());
            match refusals.min_by_key(|(.., code)| *code == ErrorCode::OPERATION_NOT_ATTEMPTED) {
                Some((name, index, code)) => self.check(code, &format!("add {name}-{index} to")),
                None => Ok(()),
            }
        })
        .await
    }

    pub(super) async fn commit_offsets(
        &self,
        session: Session,
        offsets: &[(TopicPartition, Commit)],
        member: &GroupMetadata,
    ) -> Result<()> {
        let Sequence { producer_id, epoch: producer_epoch, .. } = session.first;
        let group = &member.group_id;
        if !session.is_version_2 {
            let request = &AddOffsetsToTxnRequest {
                transactional_id: self.transactional_id().into(),
                producer_id,
                producer_epoch,
                group_id: group.clone(),
            };
            self.ask_about_transaction(|connection| async move {
                let code = self.call(&connection, request, i16::MAX).await?.error_code;
                self.check(code, &format!("add group {group:?} to"))
            })
            .await?;
        }
        let entry = |index, Commit { offset, leader_epoch, metadata }| TxnOffsetCommitPartition {
            index,
            offset,
            leader_epoch,
            metadata: Some(metadata),
        };
        let topics = by_topic(offsets.iter().map(|(id, at)| (id, entry(id.partition, at.clone()))))
            .map(|(name, partitions)| TxnOffsetCommitTopic {
                name,
                partitions,
                ..Default::default()
            });
        let request = &TxnOffsetCommitRequest {
            transactional_id: self.transactional_id().into(),
            group_id: group.clone(),
            producer_id,
            producer_epoch,
            generation_id: member.generation,
            member_id: member.member_id.clone(),
            group_instance_id: member.instance_id.clone(),
            topics: topics.collect(),
        };
        self.ask(Coordinated::Group, group, |connection| async move {
            for topic in self.call(&connection, request, session.api_version()).await?.topics {
                for outcome in topic.partitions {
                    let (name, index) = (&topic.name, outcome.index);
                    let doing = format_args!("commit {name}-{index} for group {group:?}");
                    Error::check(outcome.error_code, doing, guess_cause(outcome.error_code))?;
                }
            }
            Ok(())
        })
        .await
    }

    /// Returns where the partitions start anew, if ending has changed the epoch.
    pub(super) async fn end(&self, session: Session, is_commit: bool) -> Result<Option<Sequence>> {
        let request = &EndTxnRequest {
            transactional_id: self.transactional_id().into(),
            producer_id: session.first.producer_id,
            producer_epoch: session.first.epoch,
            is_commit,
        };
        self.ask_about_transaction(|connection| async move {
            let ended = self.call(&connection, request, session.api_version()).await?;
            self.check(ended.error_code, if is_commit { "commit" } else { "abort" })?;
            let next = Sequence::transactional(ended.producer_id, ended.producer_epoch);
            Ok((ended.producer_id >= 0).then_some(next))
        })
        .await
    }

    /// A request that gets no answer may arrive during a later transaction, and only a new epoch
    /// keeps it out of that.
    async fn call<R: Request>(
        &self,
        connection: &Connection,
        request: &R,
        newest: i16,
    ) -> Result<R::Response> {
        struct Unanswered<'a>(&'a Shared);
        impl Drop for Unanswered<'_> {
            fn drop(&mut self) {
                self.0.transaction().needs_epoch = true;
            }
        }
        let unanswered = Unanswered(self);
        let response = connection.call_up_to(request, newest, Duration::ZERO).await?;
        std::mem::forget(unanswered);
        Ok(response)
    }

    async fn ask_about_transaction<T, F: Future<Output = Result<T>>>(
        &self,
        ask: impl Fn(Connection) -> F,
    ) -> Result<T> {
        self.ask(Coordinated::Transaction, self.transactional_id(), ask).await
    }

    async fn ask<T, F: Future<Output = Result<T>>>(
        &self,
        kind: Coordinated,
        name: &str,
        ask: impl Fn(Connection) -> F,
    ) -> Result<T> {
        let kept = match kind {
            Coordinated::Transaction => &self.coordinators.transaction,
            Coordinated::Group => &self.coordinators.group,
        };
        let attempt = || async {
            let open = kept.lock().clone().filter(|(of, it)| of == name && !it.is_closed());
            let connection = match open {
                Some((_, connection)) => connection,
                None => {
                    let broker = self.client.find_coordinator_of(kind, name).await?;
                    let connection = self.client.own_connection(broker).await?;
                    *kept.lock() = Some((name.into(), connection.clone()));
                    connection
                }
            };
            ask(connection).await.inspect_err(|error| {
                if error.code() != Some(ErrorCode::CONCURRENT_TRANSACTIONS) {
                    *kept.lock() = None;
                }
            })
        };
        self.client.retrying(attempt).await
    }

    /// For the transaction coordinator's answers. Only it can tell that a producer is fenced.
    fn check(&self, code: ErrorCode, verb: &str) -> Result<()> {
        let doing = format_args!("{verb} transaction {:?}", self.transactional_id());
        Error::check(code, doing, guess_cause(code)).map_err(|error| match code {
            ErrorCode::PRODUCER_FENCED
            | ErrorCode::INVALID_PRODUCER_EPOCH
            | ErrorCode::INVALID_PRODUCER_ID_MAPPING
            | ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED => error.fencing(),
            _ => error,
        })
    }
}

async fn has_v2(connection: &Connection) -> Result<bool> {
    let request = ApiVersionsRequest {
        client_software_name: env!("CARGO_PKG_NAME").into(),
        client_software_version: env!("CARGO_PKG_VERSION").into(),
        ..Default::default()
    };
    let served = connection.call_up_to(&request, FEATURES_VERSION, Duration::ZERO).await?;
    Error::check(served.error_code, "ask for the broker's features", None)?;
    let mut features = served.finalized_features.iter();
    Ok(features.any(|it| it.name == "transaction.version" && it.max_version_level >= 2))
}

pub(in crate::producer) fn guess_cause(code: ErrorCode) -> Option<&'static str> {
    Some(match code {
        ErrorCode::PRODUCER_FENCED | ErrorCode::INVALID_PRODUCER_EPOCH => {
            "a newer producer has this `transactional.id`, or the transaction outlasted \
             `transaction.timeout.ms`"
        }
        ErrorCode::INVALID_PRODUCER_ID_MAPPING => {
            "the `transactional.id` has expired or passed to another producer; make a new producer"
        }
        ErrorCode::INVALID_TXN_STATE => {
            "the coordinator has ended it, perhaps for outlasting `transaction.timeout.ms`"
        }
        ErrorCode::INVALID_TRANSACTION_TIMEOUT => {
            "`transaction.timeout.ms` is above the broker's `transaction.max.timeout.ms`"
        }
        ErrorCode::ILLEGAL_GENERATION
        | ErrorCode::UNKNOWN_MEMBER_ID
        | ErrorCode::STALE_MEMBER_EPOCH
        | ErrorCode::FENCED_INSTANCE_ID => "the group has moved on; abort, and read again",
        _ => return None,
    })
}
