//! Looks at the cluster every few seconds, for rates, trends and the webhook. It rests while nobody wants those.

pub(crate) mod alerts;
mod snapshot;
mod webhook;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::TryFutureExt;
use moldau_client::Client;
use moldau_client::admin::Admin;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

pub(crate) use self::snapshot::{GroupFacts, Reading, Snapshot};
use crate::Site;
use crate::problem::{Result, down};

pub(crate) const INTERVAL: Duration = Duration::from_secs(3);
/// After the last page was asked for.
const KEEPS_WATCHING: Duration = Duration::from_secs(3600);
const PATIENCE: Duration = Duration::from_secs(20);
const BETWEEN_FIRST_LOOKS: Duration = Duration::from_millis(300);
const AFTER_AN_ACTION: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(crate) struct Watch {
    /// With when it was begun. `None` while the watch rests.
    latest: watch::Sender<Option<(Instant, Result<Arc<Snapshot>>)>>,
    wanted_at: Mutex<Option<Instant>>,
    wake: Notify,
}

impl Watch {
    pub(crate) async fn latest(&self) -> Result<Arc<Snapshot>> {
        *self.wanted_at.lock() = Some(Instant::now());
        if self.latest.borrow().is_none() {
            self.wake.notify_one();
        }
        let latest =
            self.latest.subscribe().wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        latest.map_or_else(|| Err(down("the console is stopping")), |it| it.1)
    }

    /// So that the page after an action shows what it has done.
    pub(crate) async fn look_again(&self) {
        let (asked_at, mut latest) = (Instant::now(), self.latest.subscribe());
        self.wake.notify_one();
        let is_new = latest.wait_for(|it| it.as_ref().is_none_or(|it| it.0 >= asked_at));
        _ = tokio::time::timeout(AFTER_AN_ACTION, is_new).await;
    }
}

pub(crate) async fn run(site: Arc<Site>, client: Client) {
    let (watch, admin, mut webhook, mut earlier) =
        (&site.watch, Admin::new(&client), webhook::Webhook::of(&site), Arc::default());
    loop {
        if webhook.is_none()
            && watch.wanted_at.lock().is_none_or(|it| it.elapsed() > KEEPS_WATCHING)
        {
            earlier = Arc::default();
            watch.latest.send_replace(None);
            watch.wake.notified().await;
        }
        // A topic that is deleted meanwhile fails the first attempt.
        let (began, take) = (Instant::now(), || Snapshot::take(&admin, &earlier));
        let taken = tokio::time::timeout(PATIENCE, take().or_else(|_| take())).await;
        let taken = taken.unwrap_or_else(|_| Err(down("the brokers do not answer"))).map(Arc::new);
        let is_first = earlier.trend.is_empty() && taken.is_ok();
        taken.iter().for_each(|it| earlier = Arc::clone(it));
        if is_first {
            // A rate takes two looks, and a busy topic must not seem idle on the first page.
            tokio::time::sleep(BETWEEN_FIRST_LOOKS).await;
            continue;
        }
        watch.latest.send_replace(Some((began, taken.clone())));
        if let Some(webhook) = &mut webhook {
            webhook.tell(&site, &admin, taken).await;
        }
        _ = tokio::time::timeout(INTERVAL, watch.wake.notified()).await;
    }
}
