//! The broker that a test talks to.

use moldau_client::Client;
use moldau_client::admin::Admin;
use moldau_testkit::{TestCluster, TestNode};

use crate::consumer::until;

/// Members with `group.protocol=consumer` notice things quickly.
pub(crate) const BRISK: [(&str, &str); 3] = [
    ("group.consumer.min.heartbeat.interval.ms", "50"),
    ("group.consumer.heartbeat.interval.ms", "50"),
    ("group.consumer.assignment.interval.ms", "0"),
];

pub(crate) struct Cluster {
    pub(crate) client: Client,
    _node: Option<TestNode>,
}

impl Cluster {
    pub(crate) async fn start() -> Self {
        let external = std::env::var("TEST_BOOTSTRAP_SERVERS").ok();
        let node = external.is_none().then(|| TestNode::start_with(&BRISK));
        let address = node.as_ref().map(TestNode::bootstrap_servers).or(external.as_deref());
        Self { client: Client::connect(address.unwrap()).await.unwrap(), _node: node }
    }
}

/// Three nodes, where all groups have one coordinator, and all transactions have one.
pub(crate) struct Trio {
    pub(crate) client: Client,
    pub(crate) nodes: TestCluster,
}

impl Trio {
    pub(crate) async fn start() -> Self {
        let settings = [
            ("default.replication.factor", "3"),
            ("transaction.state.log.num.partitions", "1"),
            ("offsets.topic.num.partitions", "1"),
            ("broker.session.timeout.ms", "3000"),
            ("broker.heartbeat.interval.ms", "500"),
        ];
        let nodes = TestCluster::start_with(3, &[&settings[..], &BRISK].concat());
        Self { client: Client::connect(&nodes.bootstrap_servers()).await.unwrap(), nodes }
    }

    /// Kills the leader of the topic's first partition, once every replica could take over.
    pub(crate) async fn kill_leader_of(&mut self, topic: &str) -> i32 {
        let admin = Admin::new(&self.client);
        until(async || {
            let mut topics = admin.list_topics().await.unwrap().into_iter();
            topics.all(|topic| topic.partitions.iter().all(|it| it.in_sync_replicas.len() == 3))
        })
        .await;
        let leader = admin.describe_topic(topic).await.unwrap().partitions[0].leader.unwrap();
        self.nodes.kill(leader);
        leader
    }
}

/// A name for a topic or a group, since tests may share a broker.
pub(crate) fn unique(prefix: &str) -> String {
    format!("{prefix}-{:016x}", fastrand::u64(..))
}
