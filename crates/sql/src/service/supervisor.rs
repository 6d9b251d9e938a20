//! Runs an instance of each persistent query on this node. Whatever happens, it compares what runs with what should.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use moldau_client::admin::Admin;
use moldau_streams::{Config, Guarantee, Observer, OnError, Streams, TaskState, is_internal_topic};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::Node;
use super::log::Trouble;
use crate::catalog::{QueryKind, StoredQuery};
use crate::error::Result;
use crate::properties::{
    CACHE_BYTES, COMMIT_INTERVAL, GUARANTEE, OFFSET_RESET, STANDBYS, STOPS_AT_BAD_RESULT, THREADS,
};
use crate::run::{Ending, Job, Runnable, build};
use crate::statements::planned;

/// Until the first query, it looks so often for one that another node has taken.
const WHILE_UNUSED: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_secs(1);
const FIRST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const ERRORS_KEPT: usize = 10;
/// For the other nodes to leave a query that has ended.
const TIME_TO_LEAVE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Queries {
    /// By their numbers.
    all: Mutex<BTreeMap<u64, Slot>>,
    /// Held while it reconciles. True once the service has stopped.
    is_stopped: tokio::sync::Mutex<bool>,
    news: Notify,
}

#[derive(Clone)]
pub(super) struct Slot {
    stored: Arc<StoredQuery>,
    pub(super) running: Option<Arc<Running>>,
    /// The latest ones.
    pub(super) errors: Vec<(SystemTime, String)>,
    starts_at: Instant,
}

pub(super) struct Running {
    pub(super) streams: Streams,
    pub(super) runnable: Runnable,
}

impl Queries {
    pub(super) fn get(&self, query: &StoredQuery) -> Option<Slot> {
        self.all.lock().get(&query.number).cloned()
    }

    /// On this node.
    pub(super) fn state_of(&self, query: &StoredQuery) -> &'static str {
        let has_failed = |it: Slot| {
            it.running.map_or(!it.errors.is_empty(), |it| it.streams.failure().is_some())
        };
        match self.get(query).is_some_and(has_failed) {
            _ if query.is_paused => "PAUSED",
            true => "ERROR",
            false => "RUNNING",
        }
    }
}

impl Running {
    pub(super) fn has_tasks(&self) -> bool {
        self.streams.tasks().values().any(|it| *it == TaskState::Running)
    }
}

/// The name of its group, and the start of those of its topics.
pub(super) fn application_id(node: &Node, query: &StoredQuery) -> String {
    format!("_moldau-sql-{}query-{}-{:.50}", node.config().service_id, query.number, query.id)
}

pub(super) async fn run(node: Arc<Node>) {
    // The brokers may not be up yet. Whatever else is wrong, the REST API reports.
    let is_used = async || {
        node.options.topics.may_exist(&super::command_topic(node.config()))
            && node.catalog.current().await.is_ok_and(|it| it.next_number > 0)
    };
    while node.catalog.known().next_number == 0 && !is_used().await {
        _ = timeout(WHILE_UNUSED, node.queries.news.notified()).await;
    }
    loop {
        let catalog = node.catalog.known();
        reconcile(&node).await;
        _ = timeout(TICK, node.catalog.changed_from(&catalog)).await;
    }
}

pub(super) async fn stop(node: Arc<Node>) {
    *node.queries.is_stopped.lock().await = true;
    let all = std::mem::take(&mut *node.queries.all.lock());
    close(all.into_values().collect()).await;
}

/// All at once, since each commits first.
async fn close(slots: Vec<Slot>) {
    if !slots.is_empty() {
        _ = tokio::task::spawn_blocking(|| {
            std::thread::scope(|scope| {
                slots.into_iter().for_each(|it| _ = scope.spawn(|| drop(it)))
            })
        })
        .await;
    }
}

/// When it returns, what should not run here has stopped, and the rest is starting.
pub(super) async fn reconcile(node: &Arc<Node>) {
    let is_stopped = node.queries.is_stopped.lock().await;
    let catalog = node.catalog.known();
    let wanted = BTreeMap::from_iter(
        catalog.queries.values().filter(|_| !*is_stopped).map(|it| (it.number, it)),
    );
    let mut closing = Vec::from_iter(
        node.queries
            .all
            .lock()
            .extract_if(.., |number, slot| wanted.get(number) != Some(&&slot.stored))
            .map(|it| it.1),
    );
    // A record that cannot be read here may be that query's.
    let ended = Vec::from_iter(
        closing
            .iter()
            .filter(|it| !wanted.contains_key(&it.stored.number) && catalog.unreadable.is_none())
            .map(|it| it.stored.clone()),
    );
    for slot in node.queries.all.lock().values_mut() {
        if let Some(error) = slot.running.as_ref().and_then(|it| it.streams.failure()) {
            closing.push(slot.clone());
            slot.fail(error);
        }
    }
    close(closing).await;
    ended
        .iter()
        .for_each(|it| _ = tokio::spawn(clean_up(Arc::clone(node), application_id(node, it))));
    let mut all = node.queries.all.lock();
    for (number, stored) in wanted {
        let slot = all.entry(number).or_insert_with(|| Slot {
            stored: Arc::clone(stored),
            running: None,
            errors: Vec::new(),
            starts_at: Instant::now(),
        });
        if slot.running.is_none() && !stored.is_paused && slot.starts_at <= Instant::now() {
            match start(node, stored) {
                Ok(running) => slot.running = Some(running.into()),
                Err(error) => slot.fail(error),
            }
        }
    }
    node.queries.news.notify_one();
}

impl Slot {
    fn fail(&mut self, error: impl std::fmt::Display) {
        self.errors
            .retain(|it| it.0.elapsed().is_ok_and(|it| it < LONGEST_PAUSE * ERRORS_KEPT as u32));
        let pause = LONGEST_PAUSE.min(FIRST_PAUSE * (1 << self.errors.len()));
        tracing::error!(
            "the query {} has failed, and starts again in {pause:?}: {error}",
            self.stored.id
        );
        self.errors.drain(..self.errors.len().saturating_sub(ERRORS_KEPT - 1));
        self.errors.push((SystemTime::now(), error.to_string()));
        (self.running, self.starts_at) = (None, Instant::now() + pause);
    }
}

fn start(node: &Node, query: &StoredQuery) -> Result<Running> {
    let (properties, mut config) =
        (&query.properties, Config::new(application_id(node, query), ""));
    let job = Job::new(
        planned(query, &node.options.functions)?,
        properties,
        node.log.reporter(&query.id, Trouble::Unprocessed),
    );
    let runnable = build(
        job,
        &node.schemas,
        if query.kind == QueryKind::Materialize {
            Ending::Nowhere
        } else {
            Ending::Topic(Arc::clone(&query.sink))
        },
    )?;
    let skipped = node.log.reporter(&query.id, Trouble::Unreadable);
    config.client = node.client.config().clone();
    config.guarantee = if properties.is(&GUARANTEE, "at_least_once") {
        Guarantee::AtLeastOnce
    } else {
        Guarantee::ExactlyOnce
    };
    config.commit_interval = Some(Duration::from_millis(properties.number(&COMMIT_INTERVAL)));
    (config.threads, config.standby_replicas) =
        (properties.number(&THREADS) as usize, properties.number(&STANDBYS) as usize);
    (config.memory, config.coalesce_updates) =
        (node.config().query_memory_bytes as usize, properties.number(&CACHE_BYTES) > 0);
    (config.state_dir, config.endpoint) =
        (node.options.state_dir.clone(), Some(node.options.url.clone()));
    config.start_at_end =
        properties.is(&OFFSET_RESET, "latest") && query.kind != QueryKind::Materialize;
    (config.on_unreadable, config.on_skip) =
        (OnError::Skip, Some(Observer::new(move |it| skipped(it))));
    config.on_failure =
        if properties.flag(&STOPS_AT_BAD_RESULT) { OnError::Stop } else { OnError::Skip };
    config.consumer.isolation_level = moldau_client::consumer::IsolationLevel::ReadCommitted;
    config.consumer.session_timeout =
        Duration::from_millis(node.config().session_timeout_ms as u64);
    Ok(Running { streams: Streams::start(&runnable.topology, config)?, runnable })
}

/// Each node tries. The group can be deleted once all have left it, and then nobody needs the topics.
async fn clean_up(node: Arc<Node>, id: String) {
    let (admin, began, directory) =
        (Admin::new(&node.client), Instant::now(), node.options.state_dir.join(&id));
    while admin
        .delete_group(&id)
        .await
        .is_err_and(|it| it.code() != Some(moldau_client::ErrorCode::GROUP_ID_NOT_FOUND))
        && began.elapsed() < TIME_TO_LEAVE
    {
        sleep(TICK).await;
    }
    for topic in admin
        .list_topics()
        .await
        .unwrap_or_default()
        .iter()
        .filter(|it| is_internal_topic(&id, &it.name))
    {
        _ = admin.delete_topic(&topic.name).await;
    }
    _ = tokio::task::spawn_blocking(|| std::fs::remove_dir_all(directory)).await;
}
