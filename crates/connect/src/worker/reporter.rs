//! Keeps the status topic in step with this worker's board.

use std::time::Duration;

use moldau_service::Change;

use crate::site::Site;
use crate::status::{State, Status, reporting, tracking};

/// It also looks unasked, to put right what a task's earlier worker has written too late.
const INTERVAL: Duration = Duration::from_secs(2);

pub(super) async fn run(site: &Site) {
    site.board.changed.notified().await;
    loop {
        report(site).await;
        _ = tokio::time::timeout(INTERVAL, site.board.changed.notified()).await;
    }
}

pub(super) async fn report(site: &Site) {
    let outcome = async {
        site.statuses.recent().await?;
        let changes = differences(site);
        site.board.notes.lock().topics.clear();
        site.statuses.put(&changes).await
    };
    if let Err(error) = outcome.await {
        tracing::warn!("the tasks' statuses are behind: {error}");
    }
}

fn differences(site: &Site) -> Vec<Change> {
    let (notes, written, catalog) =
        (site.board.notes.lock(), site.statuses.known(), site.catalog.known());
    let status = |state, trace| Status {
        state,
        trace,
        worker_id: site.address.clone(),
        member: site.member.clone(),
    };
    let mut changes = Vec::new();
    for (id, (state, trace)) in &notes.tasks {
        let is_settled =
            written.tasks.get(id).is_some_and(|it| *it == status(*state, trace.clone()));
        changes.extend((!is_settled).then(|| reporting(id, Some(&status(*state, trace.clone())))));
    }
    for (id, old) in written
        .tasks
        .iter()
        .filter(|it| it.1.member == site.member && !notes.tasks.contains_key(it.0))
    {
        match catalog.order(id, site) {
            None => changes.push(reporting(id, None)),
            Some(_) if old.state != State::Unassigned => {
                changes.push(reporting(id, Some(&status(State::Unassigned, None))))
            }
            Some(_) => {}
        }
    }
    let new = notes
        .topics
        .iter()
        .filter(|it| !written.topics.contains(*it) && catalog.configs.contains_key(&it.0));
    changes.extend(new.map(|(connector, topic)| tracking(connector, topic, true)));
    changes
}
