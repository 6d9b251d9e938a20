//! Moving leaders and replicas between brokers.

use std::collections::BTreeMap;

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AlterPartitionReassignmentsRequest, ElectLeadersRequest, ListPartitionReassignmentsRequest,
    PartitionToReassign, PlanMovesRequest, TopicIndexes, TopicResults, TopicToReassign,
};

use super::{Admin, by_topic, check};
use crate::{Result, TopicPartition};

/// Whom an election makes leader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Election {
    /// The first replica, if it is in sync.
    Preferred,
    /// Any live replica of a partition that has no leader, even if records are lost by it.
    Unclean,
}

/// A planned change to the replicas of a partition. The first replica is the preferred leader.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Move {
    /// What moves.
    pub partition: TopicPartition,
    /// The brokers that hold it.
    pub from: Vec<i32>,
    /// The brokers that are to hold it.
    pub to: Vec<i32>,
}

impl Move {
    /// For a plan of one's own.
    pub fn new(partition: TopicPartition, from: Vec<i32>, to: Vec<i32>) -> Self {
        Self { partition, from, to }
    }
}

/// A move that is under way.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reassignment {
    /// Old and new together.
    pub replicas: Vec<i32>,
    /// Those that are new.
    pub adding: Vec<i32>,
    /// Those that leave at the end.
    pub removing: Vec<i32>,
}

impl Admin {
    /// Holds an election in `partitions`, or in all for `None`, and returns the outcome of each
    /// that needed one.
    pub async fn elect_leaders(
        &self,
        election: Election,
        partitions: Option<&[TopicPartition]>,
    ) -> Result<BTreeMap<TopicPartition, Result<()>>> {
        let nest = |partitions: &[TopicPartition]| {
            let indexes = partitions.iter().map(|at| (at, at.partition));
            by_topic(indexes, |name, partitions| TopicIndexes { name, partitions })
        };
        let request = ElectLeadersRequest {
            election_type: match election {
                Election::Preferred => ElectLeadersRequest::PREFERRED,
                Election::Unclean => ElectLeadersRequest::UNCLEAN,
            },
            topics: partitions.map(nest),
            timeout_ms: self.timeout_ms(),
        };
        self.retrying(|| async {
            let response = self.controller().await?.call(&request).await?;
            check(response.error_code, "elect leaders", None)?;
            let needed =
                outcomes(response.topics, "elect a leader of", ErrorCode::ELECTION_NOT_NEEDED);
            Ok(needed.collect())
        })
        .await
    }

    /// Starts to move each partition to the brokers beside it, whose number may differ from the
    /// present one. If one is refused, the others still move.
    pub async fn reassign(&self, targets: &[(TopicPartition, Vec<i32>)]) -> Result<()> {
        self.alter_reassignments(targets.iter().map(|(at, to)| (at, Some(to.clone())))).await
    }

    /// Returns partitions to the replicas that they had. One that is not moving stays as it is.
    pub async fn cancel_reassignments(&self, partitions: &[TopicPartition]) -> Result<()> {
        self.alter_reassignments(partitions.iter().map(|at| (at, None))).await
    }

    /// The moves that are under way.
    pub async fn reassignments(&self) -> Result<BTreeMap<TopicPartition, Reassignment>> {
        let request =
            ListPartitionReassignmentsRequest { timeout_ms: self.timeout_ms(), topics: None };
        self.retrying(|| async {
            let response = self.controller().await?.call(&request).await?;
            check(response.error_code, "list reassignments", response.error_message.as_deref())?;
            let mut moving = BTreeMap::new();
            for topic in response.topics {
                for it in topic.partitions {
                    let (adding, removing) = (it.adding_replicas, it.removing_replicas);
                    let reassignment = Reassignment { replicas: it.replicas, adding, removing };
                    moving.insert(TopicPartition::new(&*topic.name, it.index), reassignment);
                }
            }
            Ok(moving)
        })
        .await
    }

    /// Plans the moves that empty the broker `emptied` or, for `None`, that balance the cluster,
    /// from where those under way will end. Changes nothing. Apache Kafka does not serve this.
    pub async fn plan_moves(&self, emptied: Option<i32>) -> Result<Vec<Move>> {
        let request = PlanMovesRequest { emptied_broker_id: emptied.unwrap_or(-1) };
        self.retrying(|| async {
            let plan = self.controller().await?.call(&request).await?;
            check(plan.error_code, "plan the moves", plan.error_message.as_deref())?;
            let moves = plan.moves.into_iter();
            Ok(moves
                .map(|it| Move::new(TopicPartition::new(it.topic, it.index), it.from, it.to))
                .collect())
        })
        .await
    }

    async fn alter_reassignments<'a>(
        &self,
        targets: impl Iterator<Item = (&'a TopicPartition, Option<Vec<i32>>)>,
    ) -> Result<()> {
        let targets = targets
            .map(|(at, replicas)| (at, PartitionToReassign { index: at.partition, replicas }));
        let request = AlterPartitionReassignmentsRequest {
            timeout_ms: self.timeout_ms(),
            topics: by_topic(targets, |name, partitions| TopicToReassign { name, partitions }),
            ..Default::default()
        };
        self.retrying(|| async {
            let response = self.controller().await?.call(&request).await?;
            check(response.error_code, "reassign partitions", response.error_message.as_deref())?;
            outcomes(response.topics, "reassign", ErrorCode::NO_REASSIGNMENT_IN_PROGRESS)
                .try_for_each(|(_, outcome)| outcome)
        })
        .await
    }
}

/// Leaves out the partitions that answer `nothing_to_do`.
fn outcomes(
    topics: Vec<TopicResults>,
    verb: &'static str,
    nothing_to_do: ErrorCode,
) -> impl Iterator<Item = (TopicPartition, Result<()>)> {
    topics.into_iter().flat_map(move |TopicResults { name, partitions }| {
        partitions.into_iter().filter(move |it| it.error_code != nothing_to_do).map(move |it| {
            let at = TopicPartition::new(&*name, it.index);
            let outcome =
                check(it.error_code, &format!("{verb} {at}"), it.error_message.as_deref());
            (at, outcome)
        })
    })
}
