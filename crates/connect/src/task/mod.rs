//! One task on a thread of its own, which starts it again after each failure.

mod sink;
mod source;
mod tolerance;
mod topics;

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use moldau_client::Client;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;

pub(crate) use self::sink::{group_of, leave_group};
pub(crate) use self::topics::{Creation, create_topic};
use crate::catalog::{Order, TaskId};
use crate::plan::{Plan, Review};
use crate::plugin::Role;
use crate::site::Site;
use crate::status::State;
use crate::{Context, Error, Result};

/// To finish its batch and commit. After that it is dropped, and its records come again.
pub(crate) const TIME_TO_STOP: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// After a failure, it shows as running only when it has lasted this long.
const PROBATION: Duration = Duration::from_secs(2);
const MAX_TRACE_CHARS: usize = 4000;

/// The worker's handle.
pub(crate) struct Task {
    pub(crate) order: Order,
    /// `Some` once it is to stop, with whether nobody will take its place.
    stop: watch::Sender<Option<bool>>,
    stopped_at: Option<Instant>,
    is_done: Arc<AtomicBool>,
}

/// What the task's thread has.
struct Run {
    site: Arc<Site>,
    id: TaskId,
    order: Order,
    stop: watch::Receiver<Option<bool>>,
    started: Notify,
}

impl Task {
    pub(crate) fn start(site: &Arc<Site>, id: &TaskId, order: Order) -> Self {
        let ((stop, stop_asked), is_done) =
            (watch::channel(None), Arc::new(AtomicBool::new(order.is_paused)));
        let run = Run {
            site: Arc::clone(site),
            id: id.clone(),
            order: order.clone(),
            stop: stop_asked,
            started: Notify::new(),
        };
        let was_here =
            site.board.notes.lock().tasks.get(id).is_some_and(|it| it.0 != State::Paused);
        let state = if was_here { State::Restarting } else { State::Unassigned };
        run.report(if order.is_paused { State::Paused } else { state }, None);
        let own_done = Arc::clone(&is_done);
        let work = move |runtime: &tokio::runtime::Runtime| {
            runtime.block_on(run.supervise());
            own_done.store(true, Ordering::Release);
            run.site.news.notify_one();
        };
        if !order.is_paused
            && let Err(error) = moldau_service::spawn_with_runtime("connect-task", work)
        {
            is_done.store(true, Ordering::Release);
            let trace = format!("this worker has no thread for it: {error}");
            site.board.edit(|it| _ = it.tasks.insert(id.clone(), (State::Failed, Some(trace))));
        }
        Self { order, stop, stopped_at: None, is_done }
    }

    pub(crate) fn stop(&mut self, is_for_good: bool) {
        if self.stopped_at.is_none() {
            self.stopped_at = Some(Instant::now());
            self.stop.send_replace(Some(is_for_good));
        }
    }

    /// A thread that is stuck in a blocking call is left behind.
    pub(crate) fn has_ended(&self) -> bool {
        self.stopped_at.is_some_and(|at| {
            self.is_done.load(Ordering::Acquire) || at.elapsed() > TIME_TO_STOP + FIRST_PAUSE
        })
    }
}

impl Run {
    async fn supervise(&self) {
        let attempts = async {
            let (mut pause, mut probation) = (FIRST_PAUSE, Duration::ZERO);
            while !self.is_stopping() {
                let began = Instant::now();
                let Err(error) = self.attempt(probation).await else { break };
                pause = if began.elapsed() > LONGEST_PAUSE { FIRST_PAUSE } else { pause };
                let trace = String::from_iter(error.to_string().chars().take(MAX_TRACE_CHARS));
                tracing::error!(
                    "the task {} has failed, and starts again in {pause:?}: {trace}",
                    self.id
                );
                self.report(State::Failed, Some(trace));
                self.pause(pause).await;
                (pause, probation) = (LONGEST_PAUSE.min(pause * 2), PROBATION);
            }
            if *self.stop.borrow() == Some(true) {
                sink::leave(self).await;
            }
        };
        tokio::select! {
            () = attempts => {}
            () = self.stopping().then(|()| sleep(TIME_TO_STOP)) => tracing::warn!("the task {} has not stopped in time", self.id),
        }
    }

    /// Returns `Ok` only when it is told to stop.
    async fn attempt(&self, probation: Duration) -> Result<()> {
        let mut review =
            Review::new(&self.site, self.site.plugin_of(&self.order.config)?, &self.order.config);
        let work = async {
            let plan = review.take_plan()?;
            let cx = self.context(&plan)?;
            match plan.plugin.role {
                Role::Source(hooks) => {
                    source::run(self, plan, cx, hooks, &review.secrets, !probation.is_zero()).await
                }
                Role::Sink(start) => sink::run(self, plan, cx, start, &review.secrets).await,
            }
        };
        let announce = async {
            self.started.notified().await;
            sleep(probation).await;
            self.report(State::Running, None);
            std::future::pending().await
        };
        let outcome = tokio::select! {
            outcome = AssertUnwindSafe(work).catch_unwind() => outcome,
            outcome = announce => outcome,
        };
        let bug = |_| Err(Error::new("the connector has panicked; the worker's log says where"));
        outcome.unwrap_or_else(bug).map_err(|it| review.secrets.scrub(it))
    }

    fn context(&self, plan: &Plan) -> Result<Context> {
        Ok(Context {
            name: self.id.connector.clone(),
            config: plan.config.clone(),
            roots: self.site.vault.roots.clone(),
            client: self.client()?,
            index: self.id.task,
            count: plan.plugin.task_count(&self.order.config),
            offsets: Default::default(),
        })
    }

    /// Connections belong to the runtime that has made them, so it cannot share the worker's.
    fn client(&self) -> Result<Client> {
        let mut config = self.site.client.config().clone();
        config.client_id = format!("connector-{}", self.id);
        config.metadata_max_age = config.metadata_max_age.min(Duration::from_secs(30));
        Ok(Client::new(config)?)
    }

    /// Once it is told to stop, the entry may be its successor's.
    fn report(&self, state: State, trace: Option<String>) {
        self.site.board.edit(|notes| {
            if !self.is_stopping() {
                notes.tasks.insert(self.id.clone(), (state, trace));
            }
        });
    }

    fn report_topics(&self, topics: &mut BTreeSet<Arc<str>>) {
        let used = std::mem::take(topics)
            .into_iter()
            .map(|it| (self.id.connector.clone(), it.to_string()));
        let known = self.site.statuses.known();
        let new = Vec::from_iter(used.filter(|it| !known.topics.contains(it)));
        if !new.is_empty() {
            self.site.board.edit(|notes| notes.topics.extend(new));
        }
    }

    fn flush_interval(&self) -> Duration {
        Duration::from_millis(self.site.config.flush_interval_ms as u64)
    }

    fn is_stopping(&self) -> bool {
        self.stop.borrow().is_some()
    }

    async fn stopping(&self) {
        _ = self.stop.clone().wait_for(Option::is_some).await;
    }

    async fn pause(&self, time: Duration) {
        _ = tokio::time::timeout(time, self.stopping()).await;
    }

    /// For work that has nothing to finish. `None` if the task is told to stop first.
    async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        tokio::select! {
            outcome = work => outcome.map(Some),
            () = self.stopping() => Ok(None),
        }
    }
}
