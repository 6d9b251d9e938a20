//! Any broker takes any change, and shows it in its next reply.

use moldau_testkit::TestCluster;
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use super::probe::*;
use crate::client::Client;
use crate::requests::*;

fn retention(client: &mut Client) -> Option<String> {
    let resources = vec![ResourceToDescribe {
        resource_type: resource_type::TOPIC,
        resource_name: TOPIC.into(),
        keys: Some(vec!["retention.ms".into()]),
    }];
    let mut described = client.call(&DescribeConfigsRequest { resources, ..Default::default() });
    described.results.remove(0).configs.remove(0).value
}

#[test]
fn an_acknowledged_change_is_in_the_same_brokers_next_reply() {
    let mut cluster = TestCluster::start(3);
    cluster.add_node(&[("process.roles", "broker")]);
    for (round, id) in cluster.ids().repeat(2).into_iter().enumerate() {
        let (mut client, other) = (broker(&cluster, id), id % 4 + 1);
        client.create_on(&[id, other], &[]);
        assert_eq!(client.topics()[0].partitions[0].replicas, [id, other]);
        assert_eq!(client.produce(&batch("at once")), Ok(0));

        let value = (1_000_000 + round).to_string();
        client.configure("retention.ms", &value);
        assert_eq!(retention(&mut client), Some(value));

        client.reassign(TOPIC, 0, &[other, id]);
        assert_eq!(client.topics()[0].partitions[0].replicas, [other, id]);
        assert_eq!(client.elect(ElectLeadersRequest::PREFERRED), ErrorCode::NONE);
        assert_eq!(client.leader_and_isr().0, other);

        let topics = vec![TopicToGrow { name: TOPIC.into(), count: 2, assignments: None }];
        client.call(&CreatePartitionsRequest { topics, timeout_ms: 60_000, validate_only: false });
        assert_eq!(client.topics()[0].partitions.len(), 2);

        client.delete();
        assert_eq!(client.topics(), []);
    }
}

#[test]
fn describing_another_quorum_fails_for_each_partition() {
    let cluster = TestCluster::start(1);
    let partitions = vec![QuorumPartition { index: 7 }];
    let topics = vec![QuorumTopic { name: TOPIC.into(), partitions }];
    let reply = broker(&cluster, 1).call(&DescribeQuorumRequest { topics });
    let DescribedQuorum { index, error_code, .. } = reply.topics[0].partitions[0];
    assert_eq!((reply.error_code, reply.topics[0].name.as_str()), (ErrorCode::NONE, TOPIC));
    assert_eq!((index, error_code), (7, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION));
}
