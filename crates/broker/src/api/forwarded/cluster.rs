//! Moving leaders and replicas, and changing nodes. Looking takes Describe on the cluster, and
//! changing takes Alter.

use moldau_auth::acl::Operation::{self, Alter, Describe};
use moldau_controller::Refusable;
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use super::{LONGEST_WAIT_MS, forward};
use crate::api::{Context, Handler};

async fn ask<R: Refusable + Sync>(
    cx: &Context,
    operation: Operation,
    request: &R,
    timeout_ms: i32,
) -> R::Response {
    match cx.admit(operation) {
        Ok(()) => forward(cx, request, timeout_ms).await,
        Err(refusal) => request.refuse(&refusal),
    }
}

impl Handler for ElectLeadersRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        let reply = ask(cx, Alter, &self, self.timeout_ms).await;
        let kind = if self.election_type == Self::PREFERRED { "preferred" } else { "unclean" };
        for TopicResults { name, partitions } in &reply.topics {
            let outcomes = partitions.iter().map(|it| (it.index, it.error_code));
            cx.audit_partitions(name, outcomes, || format!("held {kind} elections"));
        }
        reply
    }
}

impl Handler for AlterPartitionReassignmentsRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        let reply = ask(cx, Alter, &self, self.timeout_ms).await;
        for (topic, results) in self.topics.iter().zip(&reply.topics) {
            for (asked, result) in topic.partitions.iter().zip(&results.partitions) {
                let (topic, index) = (&topic.name, asked.index);
                cx.audit_outcome(result.error_code, || match &asked.replicas {
                    Some(replicas) => format!("reassigned {topic}-{index} to {replicas:?}"),
                    None => format!("cancelled the reassignment of {topic}-{index}"),
                });
            }
        }
        reply
    }
}

impl Handler for ListPartitionReassignmentsRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        ask(cx, Describe, &self, self.timeout_ms).await
    }
}

impl Handler for PlanMovesRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        ask(cx, Describe, &self, LONGEST_WAIT_MS).await
    }
}

impl Handler for DescribeQuorumRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        let mut reply = ask(cx, Describe, &self, LONGEST_WAIT_MS).await;
        if reply.error_code == ErrorCode::CLUSTER_AUTHORIZATION_FAILED {
            reply.topics.clear();
        }
        reply
    }
}

impl Handler for UnregisterBrokerRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        let reply = ask(cx, Alter, &self, LONGEST_WAIT_MS).await;
        cx.audit_outcome(reply.error_code, || format!("unregistered node {}", self.broker_id));
        reply
    }
}

impl Handler for AlterNodeRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        let reply = ask(cx, Alter, &self, LONGEST_WAIT_MS).await;
        let change = match self.action {
            Self::CORDON => "cordoned",
            Self::UNCORDON => "uncordoned",
            Self::ADD_VOTER => "gave a vote to",
            Self::REMOVE_VOTER => "took the vote from",
            _ => "changed",
        };
        cx.audit_outcome(reply.error_code, || format!("{change} node {}", self.node_id));
        reply
    }
}
