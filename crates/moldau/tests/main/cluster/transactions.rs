//! Transactions between brokers, request by request. The coordinator is node 2, and [`TOPIC`] is
//! led by node 3.

use moldau_testkit::TestCluster;
use moldau_wire::ErrorCode as E;
use moldau_wire::batch::BatchBuilder;
use moldau_wire::compression::Codec;
use moldau_wire::messages::*;

use super::probe::*;
use crate::client::Client;
use crate::requests::*;

const ID: &str = "billing";
const GROUP: &str = "readers";
/// The versions of Produce and EndTxn under each version of the protocol.
const V1: (i16, i16) = (11, 4);
const V2: (i16, i16) = (12, 5);

struct Producer {
    coordinator: Client,
    leader: Client,
    versions: (i16, i16),
    id: i64,
    epoch: i16,
    sequence: i32,
}

fn cluster() -> TestCluster {
    let cluster = controller_and_brokers(3, &[]);
    let mut client = broker(&cluster, 3);
    for (name, replicas) in [("__transaction_state", [2, 4]), ("__consumer_offsets", [4, 2])] {
        let assignments = vec![ReplicaAssignment { index: 0, broker_ids: replicas.into() }];
        let topic = NewTopic {
            name: name.into(),
            num_partitions: -1,
            replication_factor: -1,
            assignments,
            ..Default::default()
        };
        assert_eq!(client.try_create_topic(topic, 60_000), E::NONE);
    }
    client.create_on(&[3], &[]);
    (2..=4).for_each(|id| until_eq(|| broker(&cluster, id).topics().len(), 3));
    cluster
}

fn is_settled(code: E) -> bool {
    ![
        E::CONCURRENT_TRANSACTIONS,
        E::COORDINATOR_LOAD_IN_PROGRESS,
        E::NOT_COORDINATOR,
        E::NOT_ENOUGH_REPLICAS,
    ]
    .contains(&code)
}

impl Producer {
    fn start(cluster: &TestCluster, versions: (i16, i16), transaction_timeout_ms: i32) -> Self {
        let mut coordinator = broker(cluster, 2);
        let request = InitProducerIdRequest {
            transactional_id: Some(ID.into()),
            transaction_timeout_ms,
            ..Default::default()
        };
        let reply = until(|| coordinator.call(&request), |reply| is_settled(reply.error_code));
        assert_eq!(reply.error_code, E::NONE);
        Self {
            coordinator,
            leader: broker(cluster, 3),
            versions,
            id: reply.producer_id,
            epoch: reply.producer_epoch,
            sequence: 0,
        }
    }

    fn add(&mut self, partitions: &[i32]) -> Vec<E> {
        let topics = vec![TopicIndexes { name: TOPIC.into(), partitions: partitions.into() }];
        let request = AddPartitionsToTxnRequest {
            transactional_id: ID.into(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            topics,
            transactions: Vec::new(),
        };
        let mut codes = || {
            Vec::from_iter(
                self.coordinator.call_at(3, &request).topics[0]
                    .partitions
                    .iter()
                    .map(|it| it.error_code),
            )
        };
        until(&mut codes, |codes| is_settled(codes[0]))
    }

    fn request(&self, value: &str) -> ProduceRequest {
        let mut builder = BatchBuilder::transactional(self.id, self.epoch, self.sequence);
        builder.push(now_ms(), None, Some(value.as_bytes()), &[]);
        ProduceRequest {
            transactional_id: Some(ID.into()),
            ..produce_request(TOPIC, -1, &builder.finish(Codec::None))
        }
    }

    fn send(&mut self, request: &ProduceRequest) -> Result<i64, E> {
        let send = || produced(&self.leader.call_at(self.versions.0, request));
        until(send, |outcome| outcome.err().is_none_or(is_settled))
    }

    fn write(&mut self, value: &str) {
        if self.versions == V1 {
            assert_eq!(self.add(&[0]), [E::NONE]);
        }
        self.send(&self.request(value)).unwrap();
        self.sequence += 1;
    }

    fn end(&mut self, is_commit: bool) -> E {
        let request = EndTxnRequest {
            transactional_id: ID.into(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            is_commit,
        };
        let reply = until(
            || self.coordinator.call_at(self.versions.1, &request),
            |it| is_settled(it.error_code),
        );
        if reply.producer_epoch >= 0 {
            (self.epoch, self.sequence) = (reply.producer_epoch, 0);
        }
        reply.error_code
    }

    fn commit_offset(&self, client: &mut Client, offset: i64) {
        let partitions = vec![TxnOffsetCommitPartition { offset, ..Default::default() }];
        let request = TxnOffsetCommitRequest {
            transactional_id: ID.into(),
            group_id: GROUP.into(),
            producer_id: self.id,
            producer_epoch: self.epoch,
            topics: vec![TxnOffsetCommitTopic {
                name: TOPIC.into(),
                partitions,
                ..Default::default()
            }],
            ..Default::default()
        };
        let commit = || client.call_at(5, &request).topics[0].partitions[0].error_code;
        assert_eq!(until(commit, |&code| is_settled(code)), E::NONE);
    }
}

/// The last stable offset, and where the aborted transactions begin.
fn stable(client: &mut Client) -> (i64, Vec<i64>) {
    let found =
        fetched(client.call(&FetchRequest { isolation_level: 1, ..fetch_request(TOPIC, 0) }));
    assert!(records(&found).iter().all(|(offset, _)| *offset < found.last_stable_offset));
    let aborted = found.aborted_transactions.iter().flatten().map(|it| it.first_offset);
    (found.last_stable_offset, aborted.collect())
}

/// `None` while the coordinator moves.
fn group_offset(client: &mut Client, require_stable: bool) -> Option<(i64, E)> {
    let topics = Some(vec![OffsetFetchTopic {
        name: TOPIC.into(),
        partitions: vec![0],
        ..Default::default()
    }]);
    let reply = client.call_at(
        7,
        &OffsetFetchRequest { group_id: GROUP.into(), topics, require_stable, groups: Vec::new() },
    );
    reply.topics.first().map(|topic| (topic.partitions[0].offset, topic.partitions[0].error_code))
}

#[test]
fn a_late_write_leaves_nothing_hanging_under_either_version() {
    for (versions, refusal) in [(V1, E::TRANSACTION_ABORTABLE), (V2, E::INVALID_PRODUCER_EPOCH)] {
        let cluster = cluster();
        let mut producer = Producer::start(&cluster, versions, 600_000);
        producer.write("kept");
        assert_eq!(stable(&mut producer.leader), (0, vec![]));
        assert_eq!(producer.end(true), E::NONE);
        producer.write("dropped");
        let late = producer.request("late");
        assert_eq!(producer.end(false), E::NONE);
        until_eq(|| stable(&mut producer.leader), (4, vec![2]));
        assert_eq!(producer.send(&late), Err(refusal));
    }
}

#[test]
fn partitions_are_added_all_or_not_at_all() {
    let cluster = cluster();
    let mut producer = Producer::start(&cluster, V1, 600_000);
    assert_eq!(producer.add(&[0, 1]), [E::OPERATION_NOT_ATTEMPTED, E::UNKNOWN_TOPIC_OR_PARTITION]);
    assert_eq!(producer.send(&producer.request("early")), Err(E::TRANSACTION_ABORTABLE));
}

#[test]
fn a_timeout_and_a_newcomer_each_abort() {
    let cluster = cluster();
    let mut slow = Producer::start(&cluster, V2, 600_000);
    slow.write("fenced");
    let mut hasty = Producer::start(&cluster, V2, 1);
    assert_eq!(stable(&mut hasty.leader), (2, vec![0]));
    assert_eq!(slow.end(true), E::PRODUCER_FENCED);

    // The write may come before or after the marker, and either way nothing stays open.
    let end_offset = 3 + i64::from(hasty.send(&hasty.request("timed out")).is_ok());
    until_eq(|| stable(&mut hasty.leader).0, end_offset);
    assert_ne!(hasty.end(true), E::NONE);
}

#[test]
fn the_next_coordinator_delivers_the_markers_that_the_last_could_not() {
    let mut cluster = cluster();
    let mut producer = Producer::start(&cluster, V2, 600_000);
    producer.write("kept");
    cluster.kill(3);
    assert_eq!(producer.end(true), E::NONE);
    cluster.kill(2);
    cluster.restart(3);
    let mut leader = broker(&cluster, 3);
    until_eq(|| leader.leader_and_isr().0, 3);
    until_eq(|| stable(&mut leader), (2, vec![]));
}

#[test]
fn offsets_count_from_their_commit_on_and_wait_for_it_over_a_failover() {
    let mut cluster = cluster();
    let (mut producer, mut groups) = (Producer::start(&cluster, V2, 600_000), broker(&cluster, 4));
    for (offset, is_commit) in [(5, true), (6, false)] {
        producer.commit_offset(&mut groups, offset);
        assert_eq!(group_offset(&mut groups, true), Some((-1, E::UNSTABLE_OFFSET_COMMIT)));
        assert_eq!(producer.end(is_commit), E::NONE);
        until_eq(|| group_offset(&mut groups, true), Some((5, E::NONE)));
    }
    producer.commit_offset(&mut groups, 7);
    cluster.kill(4);
    let mut groups = broker(&cluster, 2);
    until_eq(|| group_offset(&mut groups, false), Some((5, E::NONE)));
    assert_eq!(group_offset(&mut groups, true), Some((-1, E::UNSTABLE_OFFSET_COMMIT)));
    assert_eq!(producer.end(true), E::NONE);
    until_eq(|| group_offset(&mut groups, true), Some((7, E::NONE)));
}
