//! An application that must notice nothing: an idempotent producer, and a group that commits.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use moldau_client::admin::{Admin, NewTopic};
use moldau_client::consumer::{Consumer, ConsumerConfig, OffsetReset, Position};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, TopicPartition};
use moldau_testkit::TestCluster;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::probe::until;
use crate::node::PATIENCE;

const TOPIC: &str = "load";
const GROUP: &str = "readers";
const PARTITIONS: i32 = 6;
/// The records that are under way at once.
const ROUND: usize = 30;
/// Leaves the nodes some of a small machine.
const PAUSE: Duration = Duration::from_millis(10);

/// The records of each partition in order, as offset and value.
type Logs = BTreeMap<TopicPartition, Vec<(i64, String)>>;

pub(super) struct Load {
    progress: Arc<Progress>,
    producing: JoinHandle<Logs>,
    consuming: JoinHandle<Logs>,
    runtime: Runtime,
}

#[derive(Default)]
struct Progress {
    sent: AtomicUsize,
    committed: AtomicUsize,
    stops_producing: AtomicBool,
    stops_consuming: AtomicBool,
}

/// All that the cluster has acknowledged to a [`Load`].
pub(super) struct Acknowledged(Logs);

impl Load {
    /// Returns once records flow. The topic has the default replication factor.
    pub(super) fn start(cluster: &TestCluster) -> Self {
        let (runtime, progress) = (runtime(), Arc::new(Progress::default()));
        let client = runtime.block_on(Client::connect(&cluster.bootstrap_servers())).unwrap();
        let topic = NewTopic::new(TOPIC).partitions(PARTITIONS);
        runtime.block_on(Admin::new(&client).create_topic(topic)).unwrap();
        let producing = runtime.spawn(produce(client.clone(), Arc::clone(&progress)));
        let consuming = runtime.spawn(consume(client, Arc::clone(&progress)));
        let load = Self { progress, producing, consuming, runtime };
        load.advance();
        load
    }

    /// Waits until the group has committed records that are yet to be sent.
    #[track_caller]
    pub(super) fn advance(&self) {
        self.until_committed(self.progress.sent.load(SeqCst) + 2 * ROUND);
    }

    /// Requires that the group has seen each record once, and in order.
    #[track_caller]
    pub(super) fn finish(mut self) -> Acknowledged {
        self.advance();
        self.progress.stops_producing.store(true, SeqCst);
        let produced = self.runtime.block_on(&mut self.producing).unwrap();
        self.until_committed(count(&produced));
        self.progress.stops_consuming.store(true, SeqCst);
        assert_same(&self.runtime.block_on(self.consuming).unwrap(), &produced);
        Acknowledged(produced)
    }

    #[track_caller]
    fn until_committed(&self, records: usize) {
        let look = || {
            let has_ended =
                self.producing.is_finished() && !self.progress.stops_producing.load(SeqCst);
            assert!(!has_ended && !self.consuming.is_finished(), "a client has failed");
            self.progress.committed.load(SeqCst)
        };
        until(look, |&committed| committed >= records);
    }
}

impl Acknowledged {
    /// Requires a new client to find exactly these records, and the group's offsets at their end.
    pub(super) fn assert_kept_by(&self, cluster: &TestCluster) {
        let read_back = async {
            let client = Client::connect(&cluster.bootstrap_servers()).await.unwrap();
            let mut consumer = Consumer::new(&client, ConsumerConfig::default()).unwrap();
            consumer.assign(self.0.keys().map(|it| (it.clone(), Position::Earliest))).unwrap();
            let mut logs = Logs::new();
            while count(&logs) < count(&self.0) || !consumer.is_at_end() {
                poll_into(&mut consumer, &mut logs).await;
            }
            (logs, Admin::new(&client).committed_offsets(GROUP).await.unwrap())
        };
        let outcome = runtime().block_on(async { timeout(PATIENCE, read_back).await });
        let (logs, committed) = outcome.expect("some records never came");
        assert_same(&logs, &self.0);
        assert_eq!(committed, ends(&self.0));
    }
}

async fn produce(client: Client, progress: Arc<Progress>) -> Logs {
    let mut config = ProducerConfig::default();
    config.idempotence = Some(true);
    let (producer, mut logs) = (Producer::new(&client, config).unwrap(), Logs::new());
    while !progress.stops_producing.load(SeqCst) {
        let mut deliveries = Vec::new();
        for partition in (0..PARTITIONS).cycle().take(ROUND) {
            let value = progress.sent.fetch_add(1, SeqCst).to_string();
            let record = Record::to(TOPIC).partition(partition).value(&value);
            deliveries.push((producer.send(record).await.unwrap(), value));
        }
        for (delivery, value) in deliveries {
            let ack = delivery.await.unwrap();
            logs.entry(TopicPartition::new(TOPIC, ack.partition))
                .or_default()
                .push((ack.offset, value));
        }
        sleep(PAUSE).await;
    }
    logs
}

async fn consume(client: Client, progress: Arc<Progress>) -> Logs {
    let mut config = ConsumerConfig::default();
    config.group_id = Some(GROUP.into());
    config.auto_offset_reset = OffsetReset::Earliest;
    config.enable_auto_commit = false;
    let (mut consumer, mut logs) = (Consumer::new(&client, config).unwrap(), Logs::new());
    consumer.subscribe(&[TOPIC]).unwrap();
    let admin = Admin::new(&client);
    while !progress.stops_consuming.load(SeqCst) {
        let committed = ends(&logs);
        if poll_into(&mut consumer, &mut logs).await {
            // Now, because the next commit would hide the loss of the last.
            let mut stored = admin.committed_offsets(GROUP).await.unwrap();
            stored.retain(|_, offset| *offset > 0);
            assert_eq!(stored, committed, "a commit is lost");
            consumer.commit().await.unwrap();
            progress.committed.store(count(&logs), SeqCst);
        }
    }
    logs
}

/// Returns whether any records came.
async fn poll_into(consumer: &mut Consumer, logs: &mut Logs) -> bool {
    let Ok(records) = timeout(10 * PAUSE, consumer.poll(usize::MAX)).await else { return false };
    let records = records.unwrap();
    for record in records.iter() {
        let value = str::from_utf8(record.value().unwrap()).unwrap().to_owned();
        let log = logs.entry(TopicPartition::new(TOPIC, record.partition())).or_default();
        log.push((record.offset(), value));
    }
    !records.is_empty()
}

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap()
}

fn count(logs: &Logs) -> usize {
    logs.values().map(Vec::len).sum()
}

fn ends(logs: &Logs) -> BTreeMap<TopicPartition, i64> {
    logs.iter().map(|(partition, log)| (partition.clone(), log.last().unwrap().0 + 1)).collect()
}

/// Shows the first difference, and not thousands of records.
#[track_caller]
fn assert_same(read: &Logs, acknowledged: &Logs) {
    for (partition, log) in acknowledged {
        for (index, record) in log.iter().enumerate() {
            assert_eq!(read[partition].get(index), Some(record), "in {partition}");
        }
    }
    assert_eq!(count(read), count(acknowledged));
}
