//! Binds the listeners, and decides whom each one serves and what it advertises.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs};

use moldau_broker::Audience;
use moldau_config::{
    Address, BrokerConfig, ClientAuth, Endpoint, Role, SecurityProtocol, Settings,
};
use tracing::warn;

const DEFAULT_HOST: &str = "127.0.0.1";
const DEFAULT_NAME: &str = "PLAINTEXT";
const DEFAULT_PORT: u16 = 9092;
const DEFAULT_QUORUM_PORT: u16 = 9093;
/// Room for every client to reconnect at once after a restart. The kernel may allow less.
const BACKLOG: i32 = 4096;

/// A listener that is open.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listening {
    /// With the real port, where port 0 was asked for.
    pub bound: Endpoint,
    pub advertised: Endpoint,
    pub(crate) audience: Audience,
}

impl Listening {
    pub fn serves_clients(&self) -> bool {
        self.audience != Audience::Quorum
    }

    pub(crate) fn is_between_nodes(&self) -> bool {
        self.audience == Audience::ClientsAndNodes
    }

    pub fn protocol(&self, settings: &Settings) -> SecurityProtocol {
        let map = &settings.broker().listener_security_protocol_map;
        map.protocol_of(&self.bound.name).unwrap_or(SecurityProtocol::Plaintext)
    }

    /// By SASL, or with a certificate.
    pub(crate) fn asks_for_login(&self, settings: &Settings) -> bool {
        let protocol = self.protocol(settings);
        let client_auth = settings.security(&self.bound.name, None).ssl_client_auth;
        protocol.has_sasl() || protocol.has_tls() && client_auth == ClientAuth::Required
    }
}

pub(crate) fn audiences(all: &[Listening]) -> Vec<(&str, Audience)> {
    all.iter().map(|listening| (&*listening.bound.name, listening.audience)).collect()
}

/// Why the listeners could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListenError {
    #[error("`listeners` has none for clients; add one such as PLAINTEXT://127.0.0.1:9092")]
    NoneForClients,
    #[error(
        "`listeners` has {0}, but a node that is only a controller serves no clients; give it just \
         a listener that controller.listener.names names"
    )]
    NotABroker(String),
    #[error("cannot listen on {address}: {cause}; {}", cure(cause))]
    Bind { address: Address, cause: io::Error },
}

fn cure(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::AddrInUse | ErrorKind::PermissionDenied => {
            "choose another port with --set listeners=PLAINTEXT://HOST:PORT"
        }
        _ => "give --host or `listeners` an address of this machine",
    }
}

pub(crate) fn bind_all(
    settings: &Settings,
    host: Option<&str>,
) -> Result<Vec<(Listening, TcpListener)>, ListenError> {
    let config = settings.broker();
    let open = |Listening { mut bound, audience, .. }| {
        let failed = |cause| ListenError::Bind { address: bound.address.clone(), cause };
        let socket = bind(&bound.address).map_err(failed)?;
        bound.address.port = socket.local_addr().map_err(failed)?.port();
        let advertised = advertised(config, &bound, host_name);
        Ok((Listening { bound, advertised, audience }, socket))
    };
    let all = plan(settings, host)?.into_iter().map(open).collect::<Result<_, ListenError>>()?;
    if host.is_some() && !config.listeners.is_empty() {
        warn!("--host moves no listener of Kafka's protocol, because `listeners` is set");
    }
    Ok(all)
}

/// The listeners that a start would open, those for clients first. A port may still be 0.
pub(crate) fn plan(settings: &Settings, host: Option<&str>) -> Result<Vec<Listening>, ListenError> {
    let config = settings.broker();
    let endpoints = wanted(config, host.unwrap_or(DEFAULT_HOST));
    let inter_broker = inter_broker_name(settings, &endpoints);
    match (config.process_roles.contains(&Role::Broker), &inter_broker) {
        (true, None) => return Err(ListenError::NoneForClients),
        (false, Some(name)) => return Err(ListenError::NotABroker(name.clone())),
        _ => {}
    }
    let place = |bound: Endpoint| {
        let audience = match &bound.name {
            name if config.is_controller_listener(name) => Audience::Quorum,
            name if Some(name) == inter_broker.as_ref() => Audience::ClientsAndNodes,
            _ => Audience::Clients,
        };
        Listening { advertised: advertised(config, &bound, host_name), bound, audience }
    };
    let mut all: Vec<_> = endpoints.into_iter().map(place).collect();
    all.sort_by_key(|listening| !listening.serves_clients());
    Ok(all)
}

fn wanted(config: &BrokerConfig, host: &str) -> Vec<Endpoint> {
    let on_host = |name: &str, port| {
        let host = host.trim_matches(['[', ']']).to_owned();
        Endpoint { name: name.to_owned(), address: Address { host, port } }
    };
    if !config.listeners.is_empty() {
        return config.listeners.clone();
    }
    let advertised = config.advertised_listeners.iter();
    let mut endpoints: Vec<_> = advertised.map(|it| on_host(&it.name, it.address.port)).collect();
    let own_entry = config.controller_quorum_voters.iter().find(|it| it.id == config.node_id);
    let is_unset = endpoints.is_empty();
    if is_unset && config.process_roles.contains(&Role::Broker) {
        endpoints.push(on_host(DEFAULT_NAME, DEFAULT_PORT));
    }
    if let Some(name) = config.controller_listener_names.first()
        && config.process_roles.contains(&Role::Controller)
        && (is_unset || own_entry.is_some())
        && !endpoints.iter().any(|it| config.is_controller_listener(&it.name))
    {
        endpoints.push(on_host(name, own_entry.map_or(DEFAULT_QUORUM_PORT, |it| it.address.port)));
    }
    endpoints
}

fn inter_broker_name(settings: &Settings, endpoints: &[Endpoint]) -> Option<String> {
    let (config, protocol) = (settings.broker(), settings.access().security_inter_broker_protocol);
    let named = config.inter_broker_listener_name.clone().or(protocol.map(|it| it.to_string()));
    let preferred = named.as_deref().unwrap_or(DEFAULT_NAME);
    let for_clients = endpoints.iter().filter(|it| !config.is_controller_listener(&it.name));
    for_clients.min_by_key(|it| !it.name.eq_ignore_ascii_case(preferred)).map(|it| it.name.clone())
}

pub(crate) fn bind(address @ &Address { ref host, port }: &Address) -> io::Result<TcpListener> {
    let socket = if host.is_empty() {
        // An IPv6 socket takes IPv4 connections too, but not every machine has IPv6.
        TcpListener::bind((Ipv6Addr::UNSPECIFIED, port))
            .or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)))?
    } else {
        TcpListener::bind(resolve(address)?)?
    };
    rustix::net::listen(&socket, BACKLOG)?;
    Ok(socket)
}

/// Only one address counts: a busy 127.0.0.1 must not quietly become ::1.
pub(crate) fn resolve(Address { host, port }: &Address) -> io::Result<SocketAddr> {
    let ipv4_first = (host.as_str(), *port).to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6);
    Ok(ipv4_first.ok_or(ErrorKind::AddrNotAvailable)?)
}

fn advertised(config: &BrokerConfig, bound: &Endpoint, host_name: fn() -> String) -> Endpoint {
    let configured = config.advertised_listeners.iter().find(|it| it.name == bound.name);
    let mut endpoint = configured.unwrap_or(bound).clone();
    if is_wildcard(&endpoint.address.host) {
        endpoint.address.host = host_name();
    }
    if endpoint.address.port == 0 {
        endpoint.address.port = bound.address.port;
    }
    endpoint
}

/// For an HTTP service whose listeners are not set.
pub(crate) fn default_endpoint(host: Option<&str>, port: u16) -> Endpoint {
    let host = host.unwrap_or(DEFAULT_HOST).trim_matches(['[', ']']).to_owned();
    Endpoint { name: "HTTP".into(), address: Address { host, port } }
}

/// Whether a host stands for every interface, and so is no address to connect to.
pub(crate) fn is_wildcard(host: &str) -> bool {
    host.is_empty() || host.parse().is_ok_and(|ip: IpAddr| ip.is_unspecified())
}

fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each listener as `bound > advertised`, on a machine named `box` where port 0 becomes 7.
    fn shown(host: &str, listeners: &str, advertised_listeners: &str) -> Vec<String> {
        let values = [("listeners", listeners), ("advertised.listeners", advertised_listeners)];
        let settings = Settings::new(&values.map(|(k, v)| (k.into(), v.into())).into()).unwrap();
        let show = |mut bound: Endpoint| {
            bound.address.port = bound.address.port.max(7);
            let advertised = advertised(settings.broker(), &bound, || "box".to_owned());
            format!("{} > {}", bound.address, advertised.address)
        };
        wanted(settings.broker(), host).into_iter().map(show).collect()
    }

    #[test]
    fn without_listeners_the_host_is_bound() {
        assert_eq!(
            shown(DEFAULT_HOST, "", ""),
            ["127.0.0.1:9092 > 127.0.0.1:9092", "127.0.0.1:9093 > 127.0.0.1:9093"]
        );
        assert_eq!(shown("[::1]", "", "")[0], "[::1]:9092 > [::1]:9092");
        assert_eq!(shown("0.0.0.0", "", "PLAINTEXT://kafka:80"), ["0.0.0.0:80 > kafka:80"]);
    }

    #[test]
    fn every_interface_is_advertised_as_the_host_name() {
        assert_eq!(shown("0.0.0.0", "", "")[0], "0.0.0.0:9092 > box:9092");
        assert_eq!(
            shown("a", "PLAINTEXT://:80,CONTROLLER://:81", ""),
            [":80 > box:80", ":81 > box:81"]
        );
    }

    #[test]
    fn port_zero_is_advertised_as_the_bound_port() {
        assert_eq!(shown("a", "PLAINTEXT://b:0", "PLAINTEXT://c:0"), ["b:7 > c:7"]);
    }
}
