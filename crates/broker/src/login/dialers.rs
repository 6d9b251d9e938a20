//! How this node logs in to the others: with its own settings for the listener that it dials.

use std::sync::Arc;

use foldhash::HashMap;
use moldau_auth::sasl::Mechanism;
use moldau_config::Settings;
use moldau_net::{Dialer, SetupError};
use parking_lot::Mutex;

use super::gate::mechanisms;
use super::{SecurityError, protocol_of};
use crate::network::Audience;

pub(crate) struct Dialers {
    settings: Settings,
    /// The listener that an address is taken to have, when the metadata does not say.
    quorum_listener: String,
    made: Mutex<HashMap<String, Arc<Dialer>>>,
}

impl Dialers {
    pub(crate) fn new(
        settings: &Settings,
        listeners: &[(&str, Audience)],
    ) -> Result<Self, SecurityError> {
        let config = settings.broker();
        let own = |wanted| listeners.iter().find(|it| it.1 == wanted).map(|it| it.0);
        let inter_broker = own(Audience::ClientsAndNodes);
        let named = config.controller_listener_names.first().map(String::as_str);
        let is_listed = !config.controller_quorum_voters.is_empty();
        let named = named.filter(|name| is_listed || protocol_of(settings, name).is_some());
        let quorum_listener = own(Audience::Quorum).or(named).or(inter_broker).unwrap_or_default();
        let dialers = Self {
            settings: settings.clone(),
            quorum_listener: quorum_listener.to_owned(),
            made: Mutex::default(),
        };
        // A node on its own dials nobody, and needs no login.
        if config.controller_quorum_voters.iter().any(|voter| voter.id != config.node_id) {
            dialers.for_listener(None)?;
            dialers.for_listener(inter_broker)?;
        }
        Ok(dialers)
    }

    pub(crate) fn for_listener(&self, name: Option<&str>) -> Result<Arc<Dialer>, SecurityError> {
        // A node that is only a controller need not know the names of the brokers' listeners.
        let known = name.filter(|name| protocol_of(&self.settings, name).is_some());
        let name = known.unwrap_or(&self.quorum_listener);
        let mut made = self.made.lock();
        if !made.contains_key(name) {
            made.insert(name.to_owned(), self.make(name).map_err(SecurityError::at(name))?.into());
        }
        Ok(Arc::clone(&made[name]))
    }

    fn make(&self, listener: &str) -> Result<Dialer, SetupError> {
        let Self { settings, .. } = self;
        let Some(protocol) = protocol_of(settings, listener) else { return Ok(Dialer::default()) };
        let chosen = match settings.broker().is_controller_listener(listener) {
            true => &settings.access().sasl_mechanism_controller_protocol,
            false => &settings.access().sasl_mechanism_inter_broker_protocol,
        };
        let mechanism = match chosen {
            _ if !protocol.has_sasl() => Mechanism::Plain,
            Some(name) => name.parse()?,
            None => mechanisms(&settings.security(listener, None))?[0],
        };
        Dialer::new(protocol, mechanism, &settings.security(listener, Some(mechanism.name())))
    }
}
