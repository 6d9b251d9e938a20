//! The quorum, and changes to the standing of a node.

use moldau_wire::Request;
use moldau_wire::messages::{
    AlterNodeRequest, DescribeQuorumRequest, OutcomeResponse, QuorumPartition, QuorumReplica,
    QuorumTopic, UnregisterBrokerRequest,
};

use super::{Admin, check, only};
use crate::Result;

/// The nodes that copy the metadata log, as its leader sees them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quorum {
    /// The controller.
    pub leader: i32,
    /// Rises with each election.
    pub epoch: i32,
    /// Just past the last committed entry.
    pub high_watermark: i64,
    /// In order of id.
    pub voters: Vec<QuorumMember>,
    /// Those that copy the log and do not vote, in order of id.
    pub observers: Vec<QuorumMember>,
}

/// One copy of the metadata log.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct QuorumMember {
    /// Its `node.id`.
    pub id: i32,
    /// Just past its last entry, if the leader knows.
    pub end_offset: Option<i64>,
    /// When the leader last heard from it, in milliseconds since 1970.
    pub heard_at: Option<i64>,
}

impl Admin {
    /// Needs a quorum that has a leader.
    pub async fn describe_quorum(&self) -> Result<Quorum> {
        const DOING: &str = "describe the quorum";
        let (name, partitions) =
            (DescribeQuorumRequest::TOPIC.into(), vec![QuorumPartition { index: 0 }]);
        let request = DescribeQuorumRequest { topics: vec![QuorumTopic { name, partitions }] };
        self.retrying(|| async {
            let response = self.controller().await?.call(&request).await?;
            check(response.error_code, DOING, response.error_message.as_deref())?;
            let found = only(only(response.topics)?.partitions)?;
            check(found.error_code, DOING, found.error_message.as_deref())?;
            Ok(Quorum {
                leader: found.leader_id,
                epoch: found.leader_epoch,
                high_watermark: found.high_watermark,
                voters: members(found.voters),
                observers: members(found.observers),
            })
        })
        .await
    }

    /// Keeps new replicas off a broker; those that it has stay. Apache Kafka does not serve this.
    pub async fn cordon(&self, broker: i32) -> Result<()> {
        let request = AlterNodeRequest { node_id: broker, action: AlterNodeRequest::CORDON };
        self.decide(&request, &format!("cordon broker {broker}")).await
    }

    /// Undoes [`cordon`](Self::cordon).
    pub async fn uncordon(&self, broker: i32) -> Result<()> {
        let request = AlterNodeRequest { node_id: broker, action: AlterNodeRequest::UNCORDON };
        self.decide(&request, &format!("uncordon broker {broker}")).await
    }

    /// The node votes once it has caught up, which [`describe_quorum`](Self::describe_quorum)
    /// shows. Apache Kafka does not serve this.
    pub async fn add_voter(&self, node: i32) -> Result<()> {
        let request = AlterNodeRequest { node_id: node, action: AlterNodeRequest::ADD_VOTER };
        self.decide(&request, &format!("make node {node} a voter")).await
    }

    /// The node becomes an observer shortly afterwards. Apache Kafka does not serve this.
    pub async fn remove_voter(&self, node: i32) -> Result<()> {
        let request = AlterNodeRequest { node_id: node, action: AlterNodeRequest::REMOVE_VOTER };
        self.decide(&request, &format!("take the vote of node {node}")).await
    }

    /// Removes a node from the cluster. Moldau refuses while it has replicas.
    pub async fn unregister_broker(&self, broker: i32) -> Result<()> {
        let request = UnregisterBrokerRequest { broker_id: broker };
        self.decide(&request, &format!("unregister broker {broker}")).await
    }

    async fn decide<R: Request<Response = OutcomeResponse>>(
        &self,
        request: &R,
        doing: &str,
    ) -> Result<()> {
        self.retrying(|| async {
            let outcome = self.controller().await?.call(request).await?;
            check(outcome.error_code, doing, outcome.error_message.as_deref())
        })
        .await
    }
}

fn members(replicas: Vec<QuorumReplica>) -> Vec<QuorumMember> {
    let known = |value: i64| (value >= 0).then_some(value);
    let members = replicas.into_iter().map(|it| QuorumMember {
        id: it.replica_id,
        end_offset: known(it.log_end_offset),
        heard_at: known(it.last_fetch_timestamp),
    });
    let mut members: Vec<_> = members.collect();
    members.sort_by_key(|member| member.id);
    members
}
