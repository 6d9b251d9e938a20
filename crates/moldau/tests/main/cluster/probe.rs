//! What the tests ask of one broker of a cluster, and how they wait.

use std::fmt::Debug;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use moldau_testkit::TestCluster;
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use crate::client::Client;
use crate::node::PATIENCE;
use crate::requests::*;

/// The default of 50 would only make each test slower.
pub(super) const FEW_OFFSET_PARTITIONS: (&str, &str) = ("offsets.topic.num.partitions", "3");

/// Node 1 is only a controller, and the others, from 2 on, are only brokers.
pub(super) fn controller_and_brokers(brokers: usize, settings: &[(&str, &str)]) -> TestCluster {
    let settings = [settings, &[("process.roles", "broker")]].concat();
    let mut cluster = TestCluster::stopped(1 + brokers, &settings);
    cluster.configure(1, &[("process.roles", "controller")]);
    cluster.restart_all(&cluster.ids());
    cluster
}

pub(super) fn broker(cluster: &TestCluster, id: i32) -> Client {
    Client::connect_to(cluster.address(id))
}

/// Returns the first value that `holds`, and shows the last one if none does.
#[track_caller]
pub(crate) fn until<T: Debug>(mut look: impl FnMut() -> T, holds: impl Fn(&T) -> bool) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        let seen = look();
        if holds(&seen) {
            return seen;
        }
        assert!(Instant::now() < deadline, "gave up waiting, at {seen:?}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[track_caller]
pub(crate) fn until_eq<T: Debug + PartialEq<U>, U>(look: impl FnMut() -> T, expected: U) {
    until(look, |seen| *seen == expected);
}

/// Every byte that a node has of [`TOPIC`].
pub(super) fn log_bytes(cluster: &TestCluster, id: i32) -> Vec<u8> {
    let segments = segments_in(cluster.data_dir(id));
    segments.iter().flat_map(|path| fs::read(path).unwrap_or_default()).collect()
}

pub(super) fn copy_directory(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        if entry.file_type().unwrap().is_dir() {
            copy_directory(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

fn sorted(ids: impl IntoIterator<Item = i32>) -> Vec<i32> {
    let mut ids: Vec<_> = ids.into_iter().collect();
    ids.sort_unstable();
    ids
}

impl Client {
    pub(super) fn try_create_topic(&mut self, topic: NewTopic, timeout_ms: i32) -> ErrorCode {
        let request = CreateTopicsRequest { topics: vec![topic], timeout_ms, validate_only: false };
        self.call(&request).topics[0].error_code
    }

    /// Creates [`TOPIC`] with one partition, which the first of `replicas` leads.
    pub(super) fn create_on(&mut self, replicas: &[i32], configs: &[(&str, &str)]) {
        let config = |&(name, value): &(&str, &str)| ConfigValue {
            name: name.into(),
            value: Some(value.into()),
        };
        let topic = NewTopic {
            name: TOPIC.into(),
            num_partitions: -1,
            replication_factor: -1,
            assignments: vec![ReplicaAssignment { index: 0, broker_ids: replicas.to_vec() }],
            configs: configs.iter().map(config).collect(),
        };
        assert_eq!(self.try_create_topic(topic, 60_000), ErrorCode::NONE);
    }

    pub(super) fn topics(&mut self) -> Vec<MetadataTopic> {
        self.call(&MetadataRequest { topics: None, ..Default::default() }).topics
    }

    pub(super) fn broker_ids(&mut self) -> Vec<i32> {
        sorted(self.call(&MetadataRequest::default()).brokers.iter().map(|it| it.node_id))
    }

    /// The leader of [`TOPIC`]'s first partition, and its in-sync set.
    pub(super) fn leader_and_isr(&mut self) -> (i32, Vec<i32>) {
        let partition = self.metadata(TOPIC).partitions.remove(0);
        (partition.leader_id, sorted(partition.isr))
    }

    /// With `acks=1`.
    pub(super) fn produce_to_leader(&mut self, value: &str) -> Result<i64, ErrorCode> {
        produced(&self.call(&produce_request(TOPIC, 1, &batch(value))))
    }

    /// Once the broker leads, and knows how much is committed.
    #[track_caller]
    pub(super) fn values_as_leader(&mut self) -> Vec<String> {
        let latest =
            ListOffsetsPartition { timestamp: ListOffsetsPartition::LATEST, ..Default::default() };
        let topics = vec![ListOffsetsTopic { name: TOPIC.into(), partitions: vec![latest] }];
        let request = ListOffsetsRequest { replica_id: -1, topics, ..Default::default() };
        until_eq(|| self.call(&request).topics[0].partitions[0].error_code, ErrorCode::NONE);
        self.values()
    }

    pub(super) fn health(&mut self) -> DescribeHealthResponse {
        self.call(&DescribeHealthRequest {})
    }

    pub(super) fn controller(&mut self) -> i32 {
        until(|| self.health().controller_id, |&id| id != -1)
    }

    /// Waits until these are the brokers, and every partition has this many replicas, all in sync.
    #[track_caller]
    pub(super) fn until_replicated(&mut self, brokers: &[i32], factor: usize) {
        until_eq(|| self.broker_ids(), brokers);
        let is_whole =
            |it: &MetadataPartition| it.replicas.len() == factor && it.isr.len() == factor;
        until(|| self.topics(), |topics| topics.iter().flat_map(|it| &it.partitions).all(is_whole));
    }

    /// Empty while the quorum has no leader.
    pub(super) fn quorum(&mut self) -> DescribedQuorum {
        let partitions = vec![QuorumPartition { index: 0 }];
        let topics = vec![QuorumTopic { name: DescribeQuorumRequest::TOPIC.into(), partitions }];
        let topic = self.call(&DescribeQuorumRequest { topics }).topics.pop();
        topic.and_then(|mut topic| topic.partitions.pop()).unwrap_or_default()
    }

    pub(super) fn voters(&mut self) -> Vec<i32> {
        sorted(self.quorum().voters.iter().map(|it| it.replica_id))
    }

    pub(super) fn alter_node(&mut self, node_id: i32, action: i8) -> ErrorCode {
        self.call(&AlterNodeRequest { node_id, action }).error_code
    }

    pub(super) fn reassign(&mut self, topic: &str, index: i32, replicas: &[i32]) {
        let partitions = vec![PartitionToReassign { index, replicas: Some(replicas.to_vec()) }];
        let topics = vec![TopicToReassign { name: topic.into(), partitions }];
        let response =
            self.call(&AlterPartitionReassignmentsRequest { topics, ..Default::default() });
        assert_eq!(response.topics[0].partitions[0].error_code, ErrorCode::NONE, "{response:?}");
    }

    #[track_caller]
    pub(super) fn until_moves_end(&mut self) {
        let list = || self.call(&ListPartitionReassignmentsRequest::default());
        until(list, |it| it.error_code == ErrorCode::NONE && it.topics.is_empty());
    }

    pub(super) fn elect(&mut self, election_type: i8) -> ErrorCode {
        let topics = Some(vec![TopicIndexes { name: TOPIC.into(), partitions: vec![0] }]);
        let request = ElectLeadersRequest { election_type, topics, ..Default::default() };
        self.call(&request).topics[0].partitions[0].error_code
    }

    /// For every broker of the cluster.
    pub(super) fn configure_brokers(&mut self, name: &str, value: &str) {
        let (name, value) = (name.into(), Some(value.into()));
        let resources = vec![ResourceToChange {
            resource_type: resource_type::BROKER,
            resource_name: String::new(),
            configs: vec![ConfigChange { name, value, operation: ConfigChange::SET }],
        }];
        let response =
            self.call(&IncrementalAlterConfigsRequest { resources, validate_only: false });
        assert_eq!(response.results[0].error_code, ErrorCode::NONE, "{response:?}");
    }
}
