//! The group's committed offsets.

use std::collections::BTreeMap;
use std::time::Duration;

use moldau_wire::messages::{
    OffsetCommitPartition, OffsetCommitRequest, OffsetCommitTopic, OffsetFetchRequest,
    OffsetFetchTopic,
};

use super::membership::no_member;
use super::state::{Cursor, State};
use super::{Commit, Control, GroupProtocol, Position};
use crate::connection::Connection;
use crate::metadata::by_topic;
use crate::{Error, ErrorCode, ErrorKind, Result, TopicPartition};

/// The last that names topics.
const COMMIT_VERSION: i16 = 9;
/// The last that asks about one group.
const FETCH_VERSION: i16 = 7;

impl Control {
    /// Commits past every record that `poll` has returned. Fails if the group has meanwhile given
    /// the partitions to others, who will read those records again.
    pub async fn commit(&self) -> Result<()> {
        self.0.client.retrying(|| self.commit_once(State::delivered)).await
    }

    /// Commits these offsets, each that of the next record to read.
    pub async fn commit_offsets<C: Clone + Into<Commit>>(
        &self,
        offsets: &[(TopicPartition, C)],
    ) -> Result<()> {
        let commits = Commit::all(offsets);
        commits.iter().try_for_each(|(_, it)| self.check(Position::Offset(it.offset)))?;
        self.0.client.retrying(|| self.commit_once(|_| commits.clone())).await
    }

    /// The offset that the group has committed for the partition, if any. Waits for a transaction
    /// that is about to change it.
    pub async fn committed(&self, partition: &TopicPartition) -> Result<Option<i64>> {
        Ok(self.commits(std::slice::from_ref(partition)).await?.get(partition).map(|it| it.offset))
    }

    /// The same for several, with their metadata.
    pub async fn commits(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, Commit>> {
        self.0.client.retrying(|| self.fetch_committed(partitions)).await
    }

    /// Before partitions go. That may be because their topic is deleted, so it is not waited for.
    pub(super) async fn commit_last(&self) -> Result<()> {
        let attempt = || async {
            match self.commit_once(State::delivered).await {
                Err(error) if error.code() != Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                    Err(error)
                }
                outcome => Ok(outcome),
            }
        };
        self.0.client.retrying(attempt).await?
    }

    pub(super) async fn commit_periodically(self) {
        loop {
            tokio::time::sleep(self.0.config.auto_commit_interval).await;
            if let Err(error) = self.commit_once(State::processed).await {
                tracing::warn!(
                    "an automatic commit failed, and the next will make up for it: {error}"
                );
            }
        }
    }

    pub(super) async fn coordinator_id(&self) -> Result<i32> {
        if let Some(id) = self.state().coordinator {
            return Ok(id);
        }
        let id = self.0.client.find_coordinator(self.0.config.group()?).await?;
        self.state().coordinator = Some(id);
        Ok(id)
    }

    /// One attempt. If it fails, the next looks for the coordinator anew.
    pub(super) async fn ask_coordinator<T, F: Future<Output = Result<T>>>(
        &self,
        ask: impl FnOnce(Connection) -> F,
    ) -> Result<T> {
        let attempt =
            async { ask(self.0.client.broker(self.coordinator_id().await?).await?).await };
        attempt.await.inspect_err(|_| self.state().coordinator = None)
    }

    /// Limits a question to the coordinator. After silence or a passing failure the next is asked
    /// elsewhere, since the broker that named the coordinator may be the one that is gone.
    pub(super) async fn within<T>(
        &self,
        limit: Duration,
        question: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let outcome = tokio::time::timeout(limit, question).await.unwrap_or_else(|_| {
            let silent = self.state().coordinator.take();
            silent.into_iter().for_each(|id| self.0.client.forget_connection(id));
            Err(Error::new(ErrorKind::Timeout, "the group's coordinator did not answer in time"))
        });
        if outcome.as_ref().is_err_and(Error::is_retriable) {
            self.0.client.turn_to_another_broker();
        }
        outcome
    }

    pub(super) async fn fetch_committed(
        &self,
        partitions: &[TopicPartition],
    ) -> Result<BTreeMap<TopicPartition, Commit>> {
        let topics = by_topic(partitions.iter().map(|id| (id, id.partition)))
            .map(|(name, partitions)| OffsetFetchTopic { name, partitions, ..Default::default() });
        let request = OffsetFetchRequest {
            group_id: self.0.config.group()?.into(),
            topics: Some(topics.collect()),
            // At either isolation level, or whoever takes over would repeat a transaction's input.
            require_stable: true,
            ..Default::default()
        };
        self.ask_coordinator(|connection| async move {
            let response = connection.call_up_to(&request, FETCH_VERSION, Duration::ZERO).await?;
            let doing = format!("read the offsets of group {:?}", request.group_id);
            Error::check(response.error_code, &doing, None)?;
            let mut found = BTreeMap::new();
            for topic in response.topics {
                for stored in topic.partitions {
                    Error::check(stored.error_code, &doing, None)?;
                    if stored.offset >= 0 {
                        let (offset, leader_epoch) = (stored.offset, stored.leader_epoch);
                        let commit = Commit {
                            offset,
                            leader_epoch,
                            metadata: stored.metadata.unwrap_or_default(),
                        };
                        found.insert(TopicPartition::new(&*topic.name, stored.index), commit);
                    }
                }
            }
            Ok(found)
        })
        .await
    }

    async fn commit_once<C: Clone + Into<Commit>>(
        &self,
        offsets: impl FnOnce(&State) -> Vec<(TopicPartition, C)>,
    ) -> Result<()> {
        let config = &self.0.config;
        let group = config.group()?;
        let _in_order = self.0.coordinating.lock().await;
        let (offsets, member, is_subscribed) = {
            let state = self.state();
            (Commit::all(&offsets(&state)), state.membership.clone(), state.subscription.is_some())
        };
        if offsets.is_empty() {
            return Ok(());
        }
        let has_epochs = is_subscribed && config.group_protocol == GroupProtocol::Consumer;
        if has_epochs && member.generation < 0 {
            return Err(no_member(group));
        }
        let entry = |index, Commit { offset, leader_epoch, metadata }| OffsetCommitPartition {
            index,
            offset,
            leader_epoch,
            metadata: Some(metadata),
        };
        let topics = by_topic(offsets.iter().map(|(id, at)| (id, entry(id.partition, at.clone()))))
            .map(|(name, partitions)| OffsetCommitTopic { name, partitions, ..Default::default() });
        let request = OffsetCommitRequest {
            group_id: group.into(),
            generation_id: member.generation,
            member_id: member.id,
            group_instance_id: config.group_instance_id.clone().filter(|_| is_subscribed),
            topics: topics.collect(),
            ..Default::default()
        };
        self.ask_coordinator(|connection| async move {
            let response = connection.call_up_to(&request, COMMIT_VERSION, Duration::ZERO).await?;
            for topic in response.topics {
                for outcome in topic.partitions {
                    let (name, index) = (&topic.name, outcome.index);
                    let doing = format_args!("commit {name}-{index} for group {group:?}");
                    Error::check(outcome.error_code, doing, None).map_err(|error| {
                        // A heartbeat is about to bring the new epoch, or to end the membership.
                        let is_stale = outcome.error_code == ErrorCode::STALE_MEMBER_EPOCH;
                        if has_epochs && is_stale { error.worth_retrying() } else { error }
                    })?;
                }
            }
            Ok(())
        })
        .await?;
        let stored: Vec<_> = offsets.into_iter().map(|(id, at)| (id, at.offset)).collect();
        config.interceptors.iter().for_each(|interceptor| interceptor.on_commit(&stored));
        Ok(())
    }
}

impl From<Cursor> for Commit {
    fn from(Cursor { offset, epoch }: Cursor) -> Self {
        Self { leader_epoch: epoch, ..Self::at(offset) }
    }
}

impl From<Commit> for Cursor {
    fn from(commit: Commit) -> Self {
        Self { offset: commit.offset, epoch: commit.leader_epoch }
    }
}
