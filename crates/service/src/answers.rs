//! How many requests a service has answered, and how.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use axum::http::StatusCode;

const METRIC: &str = "moldau_http_requests_total";

/// One service's counters, from [`Server::answers`](crate::Server::answers).
#[derive(Debug, Clone)]
pub struct Answers {
    service: &'static str,
    /// From 2xx to 5xx.
    by_class: Arc<[AtomicU64; 4]>,
}

impl Answers {
    pub(crate) fn new(service: &'static str) -> Self {
        Self { service, by_class: Arc::default() }
    }

    pub(crate) fn count(&self, status: StatusCode) {
        let class = usize::from(status.as_u16() / 100).clamp(2, 5);
        self.by_class[class - 2].fetch_add(1, Ordering::Relaxed);
    }

    /// In Prometheus's text format.
    pub fn page(all: &[Self]) -> String {
        let mut page = format!(
            "# HELP {METRIC} Requests that a service has answered.\n# TYPE {METRIC} counter\n"
        );
        for Self { service, by_class } in all {
            for (class, count) in (2..).zip(&**by_class) {
                let count = count.load(Ordering::Relaxed);
                _ = writeln!(page, r#"{METRIC}{{service="{service}",status="{class}xx"}} {count}"#);
            }
        }
        page
    }
}
