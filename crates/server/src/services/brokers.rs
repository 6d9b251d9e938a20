//! How a service reaches the brokers, and how the people who call it do.

use moldau_client::{Client, ClientConfig, Result};
use moldau_config::{ConfigError, SecurityConfig, Settings};
use moldau_net::own_login;
use moldau_service::BrokerLogin;

use super::ServiceKind;
use crate::Listening;

const OWN_USER: &str = "moldau-services";

pub(crate) enum Brokers<'a> {
    /// This node's, as one node reaches another.
    Own(&'a Settings, &'a [Listening]),
    /// Any cluster, by its bootstrap servers.
    At(&'a Settings, &'a str),
}

impl Brokers<'_> {
    /// As they are in force.
    pub(crate) fn settings(&self) -> &Settings {
        let (Self::Own(settings, _) | Self::At(settings, _)) = self;
        settings
    }

    /// With the service's own principal.
    pub(crate) fn client(&self, kind: ServiceKind) -> Result<Client> {
        Client::new(self.config(kind, self.own_listener())?)
    }

    /// People log in wherever there is SASL, even if the nodes among themselves do without.
    pub(crate) fn login(&self, kind: ServiceKind) -> Result<BrokerLogin> {
        let own = self.config(kind, self.own_listener())?;
        let Self::Own(settings, listening) = self else { return login_as(own) };
        match listening.iter().find(|it| it.serves_clients() && it.protocol(settings).has_sasl()) {
            Some(other) if own.mechanism().is_none() => {
                Ok(BrokerLogin::at(as_a_node(settings, other, kind)?))
            }
            _ => login_as(own),
        }
    }

    fn own_listener(&self) -> Option<&Listening> {
        if let Self::Own(_, listening) = self { between_nodes(listening) } else { None }
    }

    fn config(&self, kind: ServiceKind, listener: Option<&Listening>) -> Result<ClientConfig> {
        let settings = self.settings();
        let mut config = match (self, listener) {
            (_, Some(listener)) => as_a_node(settings, listener, kind)?,
            (Self::At(_, servers), _) => named(servers, kind),
            (Self::Own(..), None) => named("", kind),
        };
        settings.client_of(kind.name()).try_for_each(|(key, value)| config.set(key, value))?;
        Ok(config)
    }

    /// The password with which this node logs in to others.
    pub(crate) fn own_login(&self) -> Option<(String, String)> {
        let Self::Own(settings, listening) = self else { return None };
        let with_sasl =
            listening.iter().filter(|it| it.serves_clients() && it.protocol(settings).has_sasl());
        with_sasl
            .min_by_key(|it| !it.is_between_nodes())
            .and_then(|it| own_login(&security(settings, it)).ok()?)
    }
}

/// Where people bring their own credentials, the service need have none.
fn login_as(config: ClientConfig) -> Result<BrokerLogin> {
    match config.mechanism() {
        Some(_) => {
            Client::new(config.clone().with_password("-", "-")).map(|_| BrokerLogin::at(config))
        }
        None => Client::new(config).map(BrokerLogin::new),
    }
}

fn named(servers: &str, kind: ServiceKind) -> ClientConfig {
    let mut config = ClientConfig::new(servers);
    config.client_id = format!("moldau-{kind}");
    config
}

fn between_nodes(listening: &[Listening]) -> Option<&Listening> {
    listening.iter().find(|it| it.is_between_nodes())
}

fn mechanism(settings: &Settings, listener: &Listening) -> Option<String> {
    let chosen = settings.access().sasl_mechanism_inter_broker_protocol.clone();
    let offered = settings.security(&listener.bound.name, None).sasl_enabled_mechanisms;
    chosen
        .filter(|_| listener.is_between_nodes())
        .or(offered.into_iter().min_by_key(|it| it == "OAUTHBEARER"))
}

fn security(settings: &Settings, listener: &Listening) -> SecurityConfig {
    settings.security(&listener.bound.name, mechanism(settings, listener).as_deref())
}

fn as_a_node(settings: &Settings, listener: &Listening, kind: ServiceKind) -> Result<ClientConfig> {
    let mut config = named(&listener.advertised.address.to_string(), kind);
    let protocol = listener.protocol(settings);
    let mechanism = mechanism(settings, listener).filter(|_| protocol.has_sasl());
    config.set("security.protocol", &protocol.to_string())?;
    mechanism.iter().try_for_each(|name| config.set("sasl.mechanism", name))?;
    let applies = |key: &str| {
        protocol.has_tls() && key.starts_with("ssl.")
            || protocol.has_sasl() && key.starts_with("sasl.")
    };
    for key in ClientConfig::KEYS.iter().filter(|key| applies(key)) {
        let value = settings.security_value(&listener.bound.name, mechanism.as_deref(), key);
        value.into_iter().try_for_each(|value| config.set(key, value))?;
    }
    Ok(config)
}

/// A node on its own needs no login for other nodes, so it may have none for its services. It then
/// gets one that lasts for this run.
pub(crate) fn with_own_login(
    settings: Settings,
    listening: &[Listening],
) -> Result<Settings, ConfigError> {
    let config = settings.broker();
    let is_alone = config.controller_quorum_voters.len() <= 1
        && config.controller_quorum_bootstrap_servers.is_empty();
    let lacks_login = |it: &&Listening| {
        it.protocol(&settings).has_sasl() && matches!(own_login(&security(&settings, it)), Ok(None))
    };
    let Some(listener) = between_nodes(listening).filter(lacks_login).filter(|_| is_alone) else {
        return Ok(settings);
    };
    let password = (0..2)
        .map(|_| format!("{:016x}", getrandom::u64().expect("a source of randomness")))
        .collect();
    let (mut values, scope) =
        (settings.static_values().clone(), listener.bound.name.to_lowercase());
    values.insert(format!("listener.name.{scope}.sasl.username"), OWN_USER.into());
    values.insert(format!("listener.name.{scope}.sasl.password"), password);
    Settings::new(&values)
}

/// Whether clients are told apart only by their certificates. A service cannot pass those on, so all
/// its callers would act as the node.
pub(crate) fn needs_certificates(settings: &Settings, listening: &[Listening]) -> bool {
    let for_clients = || listening.iter().filter(|it| it.serves_clients());
    let tells_apart = |it: &Listening| {
        it.asks_for_login(settings)
            || it.protocol(settings).has_tls() && settings.access().authorizer.is_some()
    };
    for_clients().any(tells_apart) && !for_clients().any(|it| it.protocol(settings).has_sasl())
}
