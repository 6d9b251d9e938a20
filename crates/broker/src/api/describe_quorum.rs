//! DescribeQuorum: the metadata log as its leader sees it, in the terms of Kafka's own.

use moldau_config::Address;
use moldau_quorum::MemberState;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DescribeQuorumRequest, DescribeQuorumResponse, DescribedQuorum, DescribedQuorumTopic,
    NamedAddress, QuorumNode, QuorumPartition, QuorumReplica,
};

use crate::clock::now_ms;
use crate::node::Node;

pub(crate) fn describe_quorum(
    node: &Node,
    request: &DescribeQuorumRequest,
) -> DescribeQuorumResponse {
    let is_metadata_log = matches!(&request.topics[..], [topic]
        if topic.name == DescribeQuorumRequest::TOPIC
            && matches!(&topic.partitions[..], [partition] if partition.index == 0));
    if !is_metadata_log {
        return unknown_partitions(request);
    }
    let (status, now) = (node.control.quorum.status(), now_ms());
    let replica = |it: &MemberState| {
        let is_leader = it.member.id == node.control.quorum.id();
        let matched = if is_leader { Some(status.last_index) } else { it.matched };
        let heard_at = it.silent_for.map(|silence| now - silence.as_millis() as i64);
        let heard_at = if is_leader { now } else { heard_at.unwrap_or(-1) };
        QuorumReplica {
            replica_id: it.member.id.node_id,
            directory_id: it.member.id.directory_id,
            log_end_offset: matched.map_or(-1, |index| index as i64 + 1),
            last_fetch_timestamp: heard_at,
            last_caught_up_timestamp: heard_at,
        }
    };
    let (voters, observers): (Vec<_>, _) =
        status.members.iter().partition(|it| status.settled_voters.contains(&it.member.id));
    let quorum = DescribedQuorum {
        leader_id: node.id,
        leader_epoch: status.leadership.epoch as i32,
        high_watermark: status.committed as i64 + 1,
        voters: voters.iter().copied().map(replica).collect(),
        observers: observers.into_iter().map(replica).collect(),
        ..Default::default()
    };
    let view = node.view.load();
    let name =
        view.settings.broker().controller_listener_names.first().cloned().unwrap_or_default();
    let locate = |it: &MemberState| {
        let address = it.member.address.parse().ok();
        let listener =
            address.map(|Address { host, port }| NamedAddress { name: name.clone(), host, port });
        QuorumNode { node_id: it.member.id.node_id, listeners: listener.into_iter().collect() }
    };
    DescribeQuorumResponse {
        topics: vec![DescribedQuorumTopic {
            name: DescribeQuorumRequest::TOPIC.to_owned(),
            partitions: vec![quorum],
        }],
        nodes: voters.into_iter().map(locate).collect(),
        ..Default::default()
    }
}

fn unknown_partitions(request: &DescribeQuorumRequest) -> DescribeQuorumResponse {
    let unknown = |partition: &QuorumPartition| DescribedQuorum {
        index: partition.index,
        error_code: ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
        error_message: Some("ask for partition 0 of __cluster_metadata, and nothing else".into()),
        ..Default::default()
    };
    let topics = request.topics.iter().map(|topic| DescribedQuorumTopic {
        name: topic.name.clone(),
        partitions: topic.partitions.iter().map(unknown).collect(),
    });
    DescribeQuorumResponse { topics: topics.collect(), ..Default::default() }
}
