//! What a node counts, and how it tells Prometheus and DescribeTraffic.
//!
//! A request counts into its thread's `stripe`, which no other busy thread locks. The first request
//! of each ten seconds moves the stripe's traffic into the `ledger`, and so does whoever reads. No
//! timer is involved, so an idle node does nothing. All else is measured when Prometheus asks.

mod disk;
mod groups;
mod history;
mod ledger;
mod listeners;
mod meter;
mod names;
mod page;
mod partitions;
mod process;
mod quorum;
mod requests;
mod stripe;
mod tally;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use moldau_metadata::Image;
use moldau_wire::messages::DescribeTrafficResponse;
use parking_lot::Mutex;

pub(crate) use self::groups::read_bounds;
use self::ledger::Ledger;
pub(crate) use self::meter::Meter;
use self::page::Page;
use self::partitions::Changes;
use self::stripe::Stripes;
use crate::clock::now_ms;
use crate::node::Node;

pub(crate) struct Metrics {
    started_at: i64,
    stripes: Stripes,
    /// Locked after a stripe, never before.
    ledger: Mutex<Ledger>,
    incidents: [AtomicU64; Incident::ALL.len()],
    changes: Changes,
}

/// Something rare that is counted.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Incident {
    FailedLogin,
    Denial,
    RefusedConnection,
    /// Closed to keep the buffered bytes within their limit.
    EvictedConnection,
    Throttled,
}

impl Incident {
    const ALL: [Self; 5] = [
        Self::FailedLogin,
        Self::Denial,
        Self::RefusedConnection,
        Self::EvictedConnection,
        Self::Throttled,
    ];

    fn name_and_help(self) -> (&'static str, &'static str) {
        match self {
            Self::FailedLogin => ("moldau_failed_logins", "Logins that failed."),
            Self::Denial => ("moldau_denials", "Operations that the ACLs denied."),
            Self::RefusedConnection => {
                ("moldau_refused_connections", "Connections refused at a limit.")
            }
            Self::EvictedConnection => (
                "moldau_evicted_connections",
                "Connections closed to keep the buffered bytes within their limit.",
            ),
            Self::Throttled => ("moldau_throttled_requests", "Requests that exceeded a quota."),
        }
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            started_at: now_ms(),
            stripes: Stripes::default(),
            ledger: Mutex::default(),
            incidents: Default::default(),
            changes: Changes::default(),
        }
    }
}

impl Metrics {
    pub(crate) fn count(&self, incident: Incident) {
        self.incidents[incident as usize].fetch_add(1, Ordering::Relaxed);
    }

    /// Counts what has changed for the partitions that node `own_id` leads.
    pub(crate) fn note_metadata(&self, own_id: i32, old: &Image, new: &Image) {
        self.changes.note(own_id, old, new);
    }

    /// `span_ms` is positive, and `step_ms` is not negative.
    pub(crate) fn traffic(&self, span_ms: i64, step_ms: i64, now: i64) -> DescribeTrafficResponse {
        self.stripes.settle(&self.ledger, now);
        let history = self.ledger.lock().history.clone();
        let mut described = history.describe(span_ms, step_ms, now);
        described.start_ms = described.start_ms.max(self.started_at).min(now);
        described
    }
}

/// In Prometheus's text format. Blocks, for partitions' locks and for other brokers.
pub(crate) fn encode(node: &Arc<Node>) -> String {
    let mut page = Page::default();
    requests::report(&mut page, node);
    for incident in Incident::ALL {
        let (name, help) = incident.name_and_help();
        let count = node.metrics.incidents[incident as usize].load(Ordering::Relaxed);
        page.counter(name, help).set(count);
    }
    partitions::report(&mut page, node);
    groups::report(&mut page, node);
    quorum::report(&mut page, node);
    disk::report(&mut page, node);
    listeners::report(&mut page, node);
    process::report(&mut page, node);
    page.into_text()
}
