//! What the group coordinator remembers, and what it forgets.

use bytes::Bytes;
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use crate::client::Client;
use crate::node::Node;
use crate::requests::*;

const GROUP: &str = "billing";
const SETTINGS: &[&str] = &["group.initial.rebalance.delay.ms=0", "offsets.topic.num.partitions=2"];

/// Connects, once the group's coordinator has loaded.
fn coordinator(node: &mut Node) -> Client {
    let mut client = Client::connect(node);
    node.wait_for("the coordinator", |_| {
        client.call(&FindCoordinatorRequest { keys: vec![GROUP.into()], ..Default::default() });
        committed(&mut client)
    });
    client
}

/// `None` while the coordinator is not ready; -1 if nothing is committed.
fn committed(client: &mut Client) -> Option<i64> {
    let topic = OffsetFetchTopic { name: TOPIC.into(), partitions: vec![0], ..Default::default() };
    let group = OffsetFetchGroup {
        group_id: GROUP.into(),
        topics: Some(vec![topic]),
        ..Default::default()
    };
    let response = client.call(&OffsetFetchRequest { groups: vec![group], ..Default::default() });
    let group = &response.groups[0];
    (!group.error_code.is_error()).then(|| group.topics[0].partitions[0].offset)
}

fn commit(client: &mut Client, member_id: &str, generation_id: i32, offset: i64) -> ErrorCode {
    let partitions = vec![OffsetCommitPartition { offset, ..Default::default() }];
    let request = OffsetCommitRequest {
        group_id: GROUP.into(),
        generation_id,
        member_id: member_id.into(),
        topics: vec![OffsetCommitTopic { name: TOPIC.into(), partitions, ..Default::default() }],
        ..Default::default()
    };
    client.call(&request).topics[0].partitions[0].error_code
}

#[test]
fn a_stable_group_and_its_offsets_survive_a_kill() {
    let (mut node, _) = start(SETTINGS, &[]);
    let mut client = coordinator(&mut node);
    let mut join = JoinGroupRequest {
        group_id: GROUP.into(),
        session_timeout_ms: 600_000,
        rebalance_timeout_ms: 600_000,
        protocol_type: "custom".into(),
        protocols: vec![JoinGroupProtocol { name: "range".into(), metadata: Bytes::new() }],
        ..Default::default()
    };
    join.member_id = client.call(&join).member_id;
    let JoinGroupResponse { generation_id, member_id, .. } = client.call(&join);
    let share = MemberAssignment { member_id: member_id.clone(), assignment: "all".into() };
    let mut sync = SyncGroupRequest {
        group_id: GROUP.into(),
        generation_id,
        member_id: member_id.clone(),
        protocol_type: Some("custom".into()),
        protocol_name: Some("range".into()),
        assignments: vec![share],
        ..Default::default()
    };
    assert_eq!(client.call(&sync).assignment, "all");
    assert_eq!(commit(&mut client, &member_id, generation_id, 41), ErrorCode::NONE);

    node.restart();
    let mut client = coordinator(&mut node);
    assert_eq!(committed(&mut client), Some(41));
    sync.assignments.clear();
    assert_eq!(client.call(&sync).assignment, "all");
    assert_eq!(commit(&mut client, &member_id, generation_id, 42), ErrorCode::NONE);
    assert_eq!(commit(&mut client, "stranger", generation_id, 0), ErrorCode::UNKNOWN_MEMBER_ID);
}

#[test]
fn offsets_go_with_their_topic() {
    let (mut node, _) = start(SETTINGS, &[]);
    let mut client = coordinator(&mut node);
    assert_eq!(commit(&mut client, "", -1, 41), ErrorCode::NONE);
    assert_eq!(committed(&mut client), Some(41));
    client.delete();
    client.create(TOPIC, &[]);
    assert_eq!(committed(&mut client), Some(-1));
    node.restart();
    assert_eq!(committed(&mut coordinator(&mut node)), Some(-1));
}

#[test]
fn the_offsets_topic_cannot_grow() {
    let (_node, mut client) = start(&[], &[]);
    client.metadata("__consumer_offsets");
    let topics =
        vec![TopicToGrow { name: "__consumer_offsets".into(), count: 99, assignments: None }];
    let grown =
        client.call(&CreatePartitionsRequest { topics, timeout_ms: 60_000, validate_only: false });
    assert_eq!(grown.results[0].error_code, ErrorCode::INVALID_TOPIC_EXCEPTION);
}
