//! Services without a broker, against any cluster that speaks Kafka's protocol.

use std::sync::Arc;

use moldau_service::Server;

use super::{Bound, Brokers, Choice, Running, ServiceError, ServiceKind};
use crate::admin::{self, LogLevel};
use crate::{Options, StartError};

/// Dropping it waits for the requests under way.
#[must_use]
pub struct Alone {
    running: Running,
    _admin: Option<Server>,
    admin_urls: Vec<String>,
}

impl Alone {
    /// Does not wait for the cluster. With a `log_level`, it takes the default admin port.
    pub fn start(
        options: &Options,
        bootstrap_servers: &str,
        log_level: Option<Arc<dyn LogLevel>>,
    ) -> Result<Self, StartError> {
        let (settings, host) = (&options.settings, options.host.as_deref());
        let choice = options.services.as_deref().map_or(Choice::Configured, Choice::Named);
        let (bound, brokers) =
            (Bound::new(&choice, settings, host)?, Brokers::At(settings, bootstrap_servers));
        let listeners = admin::bind_if_wanted(settings, host, log_level.is_some())?;
        let admin_urls = listeners.iter().map(moldau_service::Listener::url).collect();
        let registry = bound.registry(settings, None)?;
        let running = bound.start(options, &brokers, registry.as_ref(), &Default::default())?;
        let mut admin = None;
        if let Some(&(kind, _)) = running.urls.first().filter(|_| !listeners.is_empty()) {
            let login = brokers.login(kind).map_err(|error| ServiceError::Client(kind, error))?;
            admin = Some(
                admin::without_a_broker(login, running.answers.clone(), log_level)
                    .start(listeners)
                    .map_err(ServiceError::Start)?,
            );
        }
        Ok(Self { running, _admin: admin, admin_urls })
    }

    /// With the real ports.
    pub fn service_urls(&self) -> &[(ServiceKind, String)] {
        &self.running.urls
    }

    pub fn admin_urls(&self) -> &[String] {
        &self.admin_urls
    }
}
