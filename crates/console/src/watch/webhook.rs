//! Tells a URL when alerts begin and end.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_client::admin::Admin;
use serde_json::json;

use super::Snapshot;
use super::alerts::{Alert, Checkup};
use crate::Site;
use crate::call::soon;
use crate::neighbours::Neighbours;
use crate::problem::{Result, bad};

/// In one call. The others follow in the next.
const MAX_CHANGES: usize = 100;

pub(super) struct Webhook {
    url: String,
    authorization: Option<String>,
    /// By kind and subject.
    known: BTreeMap<(String, String), Known>,
    has_failed: bool,
    was_refused: bool,
}

struct Known {
    alert: Alert,
    is_told: bool,
    /// Since when it has been otherwise than was told.
    differs_since: Option<Instant>,
}

impl Webhook {
    pub(super) fn of(site: &Site) -> Option<Self> {
        let authorization = site.options.own_login.as_ref().map(|(user, password)| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
        });
        let url = site.options.settings.console().alert_webhook_url.as_ref()?.expose().into();
        Some(Self {
            url,
            authorization,
            known: BTreeMap::new(),
            has_failed: false,
            was_refused: false,
        })
    }

    /// What cannot be delivered is tried again in the next round.
    pub(super) async fn tell(
        &mut self,
        site: &Site,
        admin: &Admin,
        snapshot: Result<Arc<Snapshot>>,
    ) {
        let delay = Duration::from_millis(site.options.settings.console().alert_delay_ms as u64);
        let neighbours =
            Neighbours { site, authorization: self.authorization.as_deref(), is_node: true };
        let checkup = Checkup::take(admin, neighbours, &snapshot).await;
        let refused = checkup.unseen.iter().find(|it| it.1.status() == StatusCode::FORBIDDEN);
        if let Some((kind, problem)) = refused.filter(|_| !self.was_refused) {
            tracing::warn!(
                "the webhook will not hear of a {kind} that fails: {problem}; put a user and a \
                 password into console.connect.url and console.sql.url"
            );
        }
        self.was_refused = refused.is_some();
        let present = BTreeMap::from_iter(
            checkup.alerts.iter().map(|it| ((it.kind.clone(), it.subject.clone()), it.clone())),
        );
        for (key, alert) in &present {
            self.known
                .entry(key.clone())
                .or_insert_with(|| Known {
                    alert: alert.clone(),
                    is_told: false,
                    differs_since: None,
                })
                .alert = alert.clone();
        }
        self.known.retain(|key, it| {
            let is_present =
                present.contains_key(key) || it.is_told && !checkup.would_show(&it.alert);
            it.differs_since =
                (is_present != it.is_told).then(|| it.differs_since.unwrap_or_else(Instant::now));
            is_present || it.is_told
        });
        let due = Vec::from_iter(
            self.known
                .values_mut()
                .filter(|it| it.differs_since.is_some_and(|it| it.elapsed() >= delay))
                .take(MAX_CHANGES),
        );
        if due.is_empty() {
            return;
        }
        let lines = Vec::from_iter(due.iter().map(|it| {
            format!("{}{}", if it.is_told { "Resolved: " } else { "" }, it.alert.message)
        }));
        let each = due.iter().map(|Known { alert, is_told, .. }| json!({"status": if *is_told { "resolved" } else { "firing" }, "kind": alert.kind, "subject": alert.subject, "message": alert.message}));
        // Chat programs read these three as markup.
        let text = lines.join("\n").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let body = json!({"text": text, "alerts": Vec::from_iter(each)}).to_string();
        let sent = soon(async {
            let request = site
                .web
                .request(reqwest::Method::POST, &self.url, &[], "")
                .map_err(bad)?
                .header("content-type", "application/json");
            request
                .body(body)
                .send()
                .await
                .and_then(|it| it.error_for_status())
                .map_err(|it| bad(moldau_net::web_failure(it)))
        });
        match sent.await {
            Ok(_) => {
                due.into_iter().for_each(|it| (it.is_told, it.differs_since) = (!it.is_told, None));
                self.has_failed = false;
            }
            Err(problem) if !std::mem::replace(&mut self.has_failed, true) => {
                tracing::warn!("`console.alert.webhook.url` takes no alerts: {problem}")
            }
            Err(_) => {}
        }
    }
}
