//! Runs this worker's share of the tasks. Whatever happens, it compares what runs with what should.

mod assignor;
mod membership;
mod reporter;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use self::assignor::Share;
use self::membership::{Membership, digest};
use crate::Result;
use crate::catalog::TaskId;
use crate::site::Site;
use crate::task::Task;

/// Until the first connector, it looks so often for one that another worker has taken in.
const WHILE_UNUSED: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_secs(1);
/// Gives a leader that is behind the time to read the catalog.
const BETWEEN_JOINS: Duration = Duration::from_millis(200);

/// The worker, and what stops it.
pub(crate) fn start(
    site: &Arc<Site>,
) -> (impl Future<Output = ()> + use<>, impl Future<Output = ()> + use<>) {
    let (site, (stop, stop_asked)) = (Arc::clone(site), oneshot::channel::<oneshot::Sender<()>>());
    let work = async move {
        let mut worker = Worker { site: Arc::clone(&site), tasks: BTreeMap::new() };
        let _until_stopped = tokio::select! {
            done = stop_asked => done,
            Err(error) = worker.run() => return tracing::error!("Connect runs no tasks here: {error}"),
            () = reporter::run(&site) => return,
        };
        worker.stop().await;
    };
    let farewell = async {
        let (done, is_done) = oneshot::channel();
        _ = stop.send(done);
        _ = is_done.await;
    };
    (work, farewell)
}

struct Worker {
    site: Arc<Site>,
    tasks: BTreeMap<TaskId, Task>,
}

impl Worker {
    async fn run(&mut self) -> Result<()> {
        let site = Arc::clone(&self.site);
        // The brokers may not be up yet. Whatever else is wrong, the REST API reports.
        while site.catalog.known().configs.is_empty() {
            if !site.topics.may_exist(&site.config.config_topic)
                || !site.catalog.current().await.is_ok_and(|it| !it.configs.is_empty())
            {
                _ = timeout(WHILE_UNUSED, site.news.notified()).await;
            }
        }
        let (mut group, mut share, mut joined_at) =
            (Membership::new(&site)?, Share::default(), None);
        loop {
            if let Some(new) = group.take_share() {
                (share, joined_at) = (new, Some(Instant::now()));
            }
            let catalog = site.catalog.known();
            self.reconcile(&share);
            group.claim(self.tasks.keys().chain(&share.tasks).cloned().collect());
            let has_released =
                share.must_release && self.tasks.keys().all(|it| share.tasks.contains(it));
            let wants_round = joined_at.is_some()
                && (has_released || share.digest != digest(&catalog.tasks(&site)));
            if joined_at.take_if(|at| wants_round && at.elapsed() >= BETWEEN_JOINS).is_some() {
                group.rejoin()?;
            }
            tokio::select! {
                error = group.take_part() => tracing::warn!("the Connect worker is still trying: {error}"),
                () = site.catalog.changed_from(&catalog) => {}
                () = site.news.notified() => {}
                () = sleep(if wants_round { BETWEEN_JOINS } else { TICK }) => {}
            }
        }
    }

    /// A task's successor starts only once it has ended.
    fn reconcile(&mut self, share: &Share) {
        let (site, catalog) = (&self.site, self.site.catalog.known());
        let wanted = BTreeMap::from_iter(
            share.tasks.iter().filter_map(|id| Some((id, catalog.order(id, site)?))),
        );
        self.tasks.retain(|id, task| {
            if wanted.get(id) != Some(&task.order) {
                task.stop(catalog.order(id, site).is_none_or(|it| it.is_paused));
            }
            let has_ended = task.has_ended();
            if has_ended && !wanted.contains_key(id) {
                site.board.edit(|it| _ = it.tasks.remove(id));
            }
            !has_ended
        });
        for (id, order) in wanted {
            self.tasks.entry(id.clone()).or_insert_with(|| Task::start(site, id, order));
        }
    }

    /// It stays in the group, so that a quick restart moves nothing.
    async fn stop(&mut self) {
        if self.tasks.is_empty() {
            return;
        }
        self.tasks.values_mut().for_each(|it| it.stop(false));
        while !self.tasks.values().all(Task::has_ended) {
            _ = timeout(TICK, self.site.news.notified()).await;
        }
        self.site.board.edit(|it| it.tasks.clear());
        _ = timeout(TICK, reporter::report(&self.site)).await;
    }
}
