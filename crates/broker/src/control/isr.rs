//! Carries leaders' wishes for their in-sync sets to the controller, many to a request.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use moldau_wire::messages::{ChangeIsrRequest, IsrChange, PartitionId};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::ask;
use crate::node::Node;

const MAX_CHANGES_PER_REQUEST: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(5);

/// Holds the newest change of each partition.
#[derive(Debug, Default)]
pub(crate) struct IsrChanges {
    unsent: Mutex<BTreeMap<PartitionId, IsrChange>>,
    arrived: Notify,
}

impl IsrChanges {
    pub(crate) fn push(&self, change: IsrChange) {
        self.unsent.lock().insert(change.partition, change);
        self.arrived.notify_one();
    }

    fn take(&self) -> Vec<IsrChange> {
        let mut unsent = self.unsent.lock();
        let changes = std::iter::from_fn(|| unsent.pop_first()).map(|(_, change)| change);
        changes.take(MAX_CHANGES_PER_REQUEST).collect()
    }
}

pub(super) async fn send_changes(node: &Arc<Node>, epoch: i64) -> Infallible {
    loop {
        let changes = node.isr_changes.take();
        if changes.is_empty() {
            node.isr_changes.arrived.notified().await;
        } else {
            // A replica that hears nothing asks again.
            _ = ask(node, &ChangeIsrRequest { node_id: node.id, epoch, changes }, PATIENCE).await;
        }
    }
}
