//! A real node, and blocking calls to it.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use moldau_client::Client;
use moldau_client::admin::{Admin, NewTopic, OffsetAt};
use moldau_client::consumer::{Consumer, ConsumerConfig, IsolationLevel, Position};
use moldau_client::format::Utf8;
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_streams::state::Store;
use moldau_streams::{Builder, Config, Guarantee, Streams, TaskState, Topology};
use moldau_testkit::TestNode;
use tempfile::TempDir;
use tokio::runtime::Runtime;

use crate::ms;

pub(crate) struct Site {
    pub(crate) node: TestNode,
    pub(crate) runtime: Runtime,
    pub(crate) admin: Admin,
    client: Client,
    directory: TempDir,
}

/// Counts the values of `in` by key, into `out` as text.
pub(crate) fn counting() -> (Topology, Store<String, i64>) {
    let builder = Builder::new();
    let counts = builder.stream::<String, String>("in").named("counts").group_by_key().count();
    counts.updates().map_values(|it| it.to_string()).to("out");
    (builder.build().unwrap(), counts.store())
}

#[track_caller]
pub(crate) fn until<T: PartialEq<E> + Debug, E: Debug>(mut found: impl FnMut() -> T, expected: E) {
    let began = Instant::now();
    while found() != expected {
        assert!(began.elapsed() < Duration::from_secs(90), "{:?} is not {expected:?}", found());
        std::thread::sleep(ms(10));
    }
}

pub(crate) fn in_state(streams: &Streams, state: TaskState) -> usize {
    assert!(state == TaskState::Stopped || streams.failure().is_none(), "{:?}", streams.failure());
    streams.tasks().values().filter(|it| **it == state).count()
}

impl Site {
    pub(crate) fn with(topics: &[(&str, i32)]) -> Self {
        let node = TestNode::start_with(&[
            ("group.initial.rebalance.delay.ms", "0"),
            ("log.flush.policy", "background"),
        ]);
        let runtime = Runtime::new().unwrap();
        let client = runtime.block_on(Client::connect(node.bootstrap_servers())).unwrap();
        let admin = Admin::new(&client);
        for (name, count) in topics {
            runtime.block_on(admin.create_topic(NewTopic::new(*name).partitions(*count))).unwrap();
        }
        Self { node, runtime, admin, client, directory: tempfile::tempdir().unwrap() }
    }

    /// Exactly once. `machine` names its state directory and its endpoint.
    pub(crate) fn config(&self, machine: &str) -> Config {
        let mut config = Config::new("app", self.node.bootstrap_servers());
        (config.guarantee, config.commit_interval) = (Guarantee::ExactlyOnce, Some(ms(20)));
        (config.state_dir, config.endpoint) =
            (self.directory.path().join(machine), Some(machine.into()));
        config.consumer.heartbeat_interval = ms(50);
        config
    }

    /// Each record's time is the number in its value, if there is one.
    pub(crate) fn write<K: ToString, V: ToString>(
        &self,
        topic: &str,
        records: impl IntoIterator<Item = (K, V)>,
    ) {
        self.runtime.block_on(async {
            let producer = Producer::new(&self.client, ProducerConfig::default()).unwrap();
            for (key, value) in records.into_iter().map(|it| (it.0.to_string(), it.1.to_string())) {
                let mut record = Record::to(topic).key(&key).value(&value);
                record.timestamp = value.trim().parse().ok();
                producer.send(record).await.unwrap();
            }
            producer.close().await.unwrap();
        });
    }

    /// What is committed, as `KEY=VALUE`.
    pub(crate) fn read(&self, topic: &str) -> Vec<String> {
        self.runtime.block_on(async {
            let mut config = ConsumerConfig::default();
            config.isolation_level = IsolationLevel::ReadCommitted;
            let (mut consumer, mut all) =
                (Consumer::new(&self.client, config).unwrap(), Vec::new());
            let Ok(topic) = self.admin.describe_topic(topic).await else { return all };
            consumer
                .assign(topic.topic_partitions().into_iter().map(|it| (it, Position::Earliest)))
                .unwrap();
            while !consumer.is_at_end() {
                let records = consumer.poll(10_000).await.unwrap();
                let text =
                    |it: moldau_client::Result<Option<&str>>| it.unwrap().unwrap_or("-").to_owned();
                all.extend(
                    records.iter().map(|it| {
                        format!("{}={}", text(it.key_as(&Utf8)), text(it.value_as(&Utf8)))
                    }),
                );
            }
            all
        })
    }

    pub(crate) fn offsets(&self, topic: &str, at: OffsetAt) -> Vec<i64> {
        let partitions =
            self.runtime.block_on(self.admin.describe_topic(topic)).unwrap().topic_partitions();
        self.runtime
            .block_on(self.admin.list_offsets(&partitions, at))
            .map(BTreeMap::into_values)
            .unwrap()
            .collect()
    }
}
