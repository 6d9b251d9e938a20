//! Runs a topology against a cluster. Start at [`Streams`].
//!
//! One thread prepares the `instance`, starts the `worker`s and follows the global tables. Each worker
//! is a member of the group, and plain blocking code: the clients' tasks run on a runtime beside it.

mod assignor;
mod board;
mod directory;
mod following;
mod globals;
mod holding;
mod instance;
mod protocol;
mod running;
mod topics;
mod worker;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::signal::unix::{SignalKind, signal};

use self::board::Board;
use crate::state::{Parts, Store, View};
use crate::{Config, Counts, Error, ErrorKind, Item, Result, TaskId, Topology};

/// One running instance of an application. To scale out, start the program again with the same id.
///
/// Dropping it [closes](Self::close) it.
pub struct Streams {
    topology: Topology,
    application_id: String,
    board: Arc<Board>,
    thread: Option<JoinHandle<()>>,
}

/// What an instance is doing with a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum TaskState {
    /// It keeps a copy of the state of a task that runs elsewhere.
    Standby,
    /// It is bringing the state up to date, in order to run the task.
    Restoring,
    /// It processes the task's records.
    Running,
    /// It has stopped at a record; see [`Streams::failure`].
    Stopped,
}

/// Where a key is processed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner {
    /// The task whose store has the key.
    pub task: TaskId,
    /// Whether this instance runs it, or is about to.
    pub is_local: bool,
    /// That instance's [`Config::endpoint`].
    pub endpoint: Option<String>,
}

impl Topology {
    /// Runs until Ctrl-C or SIGTERM, and then commits; or until a task fails, and returns its error.
    pub fn run(&self, config: Config) -> Result<()> {
        let streams = Streams::start(self, config)?;
        streams.wait_for_signal();
        streams.close()
    }
}

impl Streams {
    /// Returns at once, in an async function too. Brokers and input topics are waited for.
    pub fn start(topology: &Topology, config: Config) -> Result<Self> {
        config.check()?;
        let client = moldau_client::Client::new(config.client.clone())?;
        let (board, application_id) = (Arc::new(Board::default()), config.application_id.clone());
        let (own, shared) = (topology.clone(), Arc::clone(&board));
        let run =
            move || shared.see_through(|| instance::run(own, config, client, Arc::clone(&shared)));
        let thread =
            std::thread::Builder::new().name("streams".into()).spawn(run).map_err(no_thread)?;
        Ok(Self { topology: topology.clone(), application_id, board, thread: Some(thread) })
    }

    /// Blocks until Ctrl-C, SIGTERM or the first [failure](Self::failure). Not for async functions.
    pub fn wait_for_signal(&self) {
        let wait = async {
            let (mut interrupt, mut terminate) =
                (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
                _ = self.failed() => {}
            }
            Ok(())
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
        runtime
            .and_then(|it| it.block_on(wait))
            .unwrap_or_else(|it| self.board.fail(no_thread(it)));
    }

    /// Resolves at the first [failure](Self::failure).
    pub async fn failed(&self) -> Error {
        self.board.failed().await
    }

    /// The first error that has stopped a task, or the whole instance. Outages and rebalances are
    /// ridden out, and are none.
    pub fn failure(&self) -> Option<Error> {
        self.board.failure()
    }

    /// The tasks that this instance holds. A spare instance has none.
    pub fn tasks(&self) -> BTreeMap<TaskId, TaskState> {
        let mut tasks = BTreeMap::new();
        for (id, state) in self.board.status().threads.values().flat_map(|it| &it.tasks) {
            tasks
                .entry(*id)
                .and_modify(|it| *it = if *it == TaskState::Standby { *state } else { *it })
                .or_insert(*state);
        }
        tasks
    }

    /// What has become of the records so far.
    pub fn counts(&self) -> Counts {
        self.board.status().counts
    }

    /// For queries on a store. It has the tasks that are running here, or the whole of a global table.
    pub fn view<K: Item, V: Item>(&self, store: &Store<K, V>) -> Result<View<K, V>> {
        let (id, status) = (store.id(), self.board.status());
        let starting =
            || Error::of(ErrorKind::NotHere, "this instance is still starting; try again");
        let topic = id.topic(&self.application_id);
        if self.topology.globals().iter().any(|it| it.name() == id.name()) {
            return Ok(View::new(
                store,
                Parts::whole(topic, status.globals.get(id.name()).ok_or_else(starting)?),
            ));
        }
        let count = *status.task_counts.get(self.topology.part_with(&id)?).ok_or_else(starting)?;
        let held = status.threads.values().flat_map(|it| &it.bases).filter(|it| it.0 == id.name());
        Ok(View::new(
            store,
            Parts { topic, count, local: held.map(|it| (it.1, Arc::clone(&it.2))).collect() },
        ))
    }

    /// Which instance to ask about `key`, as of the last rebalance. For a windowed store, any window
    /// of the key will do.
    pub fn owner<K: Item, V: Item>(&self, store: &Store<K, V>, key: &K) -> Result<Owner> {
        self.owner_of(store, self.view(store)?.partition_of(key)?)
    }

    /// The same for each of the store's partitions, in order.
    pub fn owners<K: Item, V: Item>(&self, store: &Store<K, V>) -> Result<Vec<Owner>> {
        (0..self.view(store)?.partition_count()).map(|it| self.owner_of(store, it)).collect()
    }

    fn owner_of<K: Item, V: Item>(&self, store: &Store<K, V>, partition: i32) -> Result<Owner> {
        let task = TaskId { sub_topology: self.topology.part_with(&store.id())?, partition };
        let is_local = self.tasks().get(&task).is_some_and(|it| *it != TaskState::Standby);
        match self.board.status().endpoints.get(&task) {
            Some(endpoint) => Ok(Owner { task, is_local, endpoint: endpoint.clone() }),
            None => Err(Error::of(ErrorKind::NotHere, format!("task {task} is moving; try again"))),
        }
    }

    /// Commits, leaves the group, and returns the first [failure](Self::failure). It blocks meanwhile.
    pub fn close(self) -> Result<()> {
        let board = Arc::clone(&self.board);
        drop(self);
        board.failure().map_or(Ok(()), Err)
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        self.board.stop();
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn no_thread(cause: std::io::Error) -> Error {
    Error::of(ErrorKind::State, format!("the system has no thread or descriptor to spare: {cause}"))
}

fn wall_time() -> i64 {
    crate::window::millis(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default())
}

/// Whether trying again from the last commit is in vain.
fn is_fatal(error: &Error) -> bool {
    use moldau_client::{ErrorCode as Code, ErrorKind as Kind};
    const FINAL: [Code; 16] = [
        Code::TOPIC_AUTHORIZATION_FAILED,
        Code::GROUP_AUTHORIZATION_FAILED,
        Code::CLUSTER_AUTHORIZATION_FAILED,
        Code::TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
        Code::MESSAGE_TOO_LARGE,
        Code::INVALID_RECORD,
        Code::INVALID_TIMESTAMP,
        Code::INVALID_TOPIC_EXCEPTION,
        Code::INVALID_CONFIG,
        Code::INVALID_REPLICATION_FACTOR,
        Code::INVALID_PARTITIONS,
        Code::POLICY_VIOLATION,
        Code::INVALID_SESSION_TIMEOUT,
        Code::INVALID_TRANSACTION_TIMEOUT,
        Code::INCONSISTENT_GROUP_PROTOCOL,
        Code::FENCED_INSTANCE_ID,
    ];
    match error.client_cause().map(moldau_client::Error::kind) {
        Some(Kind::Broker(code)) => FINAL.contains(&code),
        Some(Kind::Network | Kind::Timeout | Kind::Aborted) => false,
        _ => true,
    }
}
