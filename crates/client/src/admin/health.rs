//! What a Moldau cluster says of its nodes and its faults.

use std::fmt;

use moldau_wire::messages::{DescribeHealthRequest, NodeHealth};

use super::Admin;
use crate::Result;
use crate::metadata::address;

/// The state of a cluster, as one broker sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Health {
    /// The same on every node of the cluster.
    pub cluster_id: String,
    /// The level of formats and messages that all nodes use.
    pub feature_level: i16,
    /// The leader of the quorum, if it has one.
    pub controller: Option<i32>,
    /// Live or not, in order of id.
    pub nodes: Vec<Node>,
    /// What is wrong or weak.
    pub findings: Vec<Finding>,
}

impl Health {
    /// Whether no finding is a fault.
    pub fn is_healthy(&self) -> bool {
        !self.findings.iter().any(|finding| finding.is_fault)
    }
}

/// A broker, a controller, or both.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// Its `node.id`.
    pub id: i32,
    /// Its `broker.rack`, if that is set.
    pub rack: Option<String>,
    /// Each as `NAME://HOST:PORT`.
    pub listeners: Vec<String>,
    /// Whether it may hold partitions.
    pub is_broker: bool,
    /// Whether it votes in the quorum now.
    pub is_voter: bool,
    /// Whether it is running.
    pub status: NodeStatus,
    /// Whether it is given no new replicas.
    pub is_cordoned: bool,
    /// The release of Moldau with which it last started.
    pub release: String,
    /// The highest feature level that its release knows.
    pub max_feature_level: i16,
    /// How many partitions it holds.
    pub replicas: i32,
    /// How many of those it leads.
    pub leaders: i32,
}

/// Whether a node is running.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum NodeStatus {
    /// It serves.
    Active,
    /// It is handing over what it leads.
    Stopping,
    /// It is down, cut off or still starting.
    Fenced,
    /// The broker named a status that this client does not know.
    Unknown,
}

impl fmt::Display for NodeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Active => "active",
            Self::Stopping => "stopping",
            Self::Fenced => "fenced",
            Self::Unknown => "unknown",
        })
    }
}

/// Something that is wrong, or weaker than the defaults.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Otherwise it is a weakness that somebody may have chosen.
    pub is_fault: bool,
    /// A fixed word for scripts, such as `offline` or `under-replicated`.
    pub kind: String,
    /// A topic's name or a node's id; empty for the whole cluster.
    pub subject: String,
    /// What is wrong, and what to do about it.
    pub message: String,
}

impl Admin {
    /// Works without a quorum too. Apache Kafka does not serve this.
    pub async fn health(&self) -> Result<Health> {
        let ask =
            || async { self.responsive_broker().await?.call(&DescribeHealthRequest {}).await };
        let mut found = self.retrying(ask).await?;
        crate::Error::check(found.error_code, "describe the cluster's health", None)?;
        // It may be only this broker that is cut off.
        if found.controller_id < 0 && self.client.turn_to_another_broker() {
            found = ask().await.unwrap_or(found);
        }
        let findings = found.findings.into_iter().map(|it| Finding {
            is_fault: it.is_fault,
            kind: it.kind,
            subject: it.subject,
            message: it.message,
        });
        Ok(Health {
            cluster_id: found.cluster_id,
            feature_level: found.feature_level,
            controller: (found.controller_id >= 0).then_some(found.controller_id),
            nodes: found.nodes.into_iter().map(node).collect(),
            findings: findings.collect(),
        })
    }
}

fn node(node: NodeHealth) -> Node {
    let listeners = node.listeners.iter();
    Node {
        id: node.node_id,
        rack: node.rack,
        listeners: listeners
            .map(|it| format!("{}://{}", it.name, address(&it.host, it.port.into())))
            .collect(),
        is_broker: node.is_broker,
        is_voter: node.is_voter,
        status: match &*node.status {
            "active" => NodeStatus::Active,
            "stopping" => NodeStatus::Stopping,
            "fenced" => NodeStatus::Fenced,
            _ => NodeStatus::Unknown,
        },
        is_cordoned: node.is_cordoned,
        release: node.release,
        max_feature_level: node.max_feature_level,
        replicas: node.replicas,
        leaders: node.leaders,
    }
}
