//! An `http://` or `https://` address that is bound.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, ToSocketAddrs};

use moldau_config::{Address, ClientAuth, Endpoint, SecurityConfig};
use moldau_net::{TlsError, TlsServer};

/// Connections wait in it until a [`Service`](crate::Service) starts.
pub struct Listener {
    pub(crate) socket: TcpListener,
    pub(crate) tls: Option<TlsServer>,
    /// With the real port, where port 0 was asked for.
    pub(crate) address: Address,
    pub(crate) is_loopback: bool,
    pub(crate) needs_certificate: bool,
}

/// Why a listener could not be opened. The caller knows which setting to name.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ListenError {
    /// The endpoint is not for HTTP.
    #[error("{0} starts with neither http:// nor https://")]
    Scheme(Endpoint),
    /// The system refused the address.
    #[error("cannot listen on {0}: {1}")]
    Bind(Address, io::Error),
    /// The key or the certificates cannot be used.
    #[error("cannot serve https://{0}: {1}")]
    Tls(Address, TlsError),
}

impl Listener {
    /// `security` counts only for `https://`.
    pub fn bind(endpoint: &Endpoint, security: &SecurityConfig) -> Result<Self, ListenError> {
        let mut address = endpoint.address.clone();
        let tls = match endpoint.name.as_str() {
            "HTTP" => None,
            "HTTPS" => Some(TlsServer::new(security)),
            _ => return Err(ListenError::Scheme(endpoint.clone())),
        };
        let tls = tls.transpose().map_err(|cause| ListenError::Tls(address.clone(), cause))?;
        let failed = |cause| ListenError::Bind(endpoint.address.clone(), cause);
        let socket = open(&address).map_err(failed)?;
        socket.set_nonblocking(true).map_err(failed)?;
        let bound = socket.local_addr().map_err(failed)?;
        address.port = bound.port();
        if address.host.is_empty() {
            address.host = bound.ip().to_string();
        }
        Ok(Self {
            needs_certificate: tls.is_some() && security.ssl_client_auth == ClientAuth::Required,
            is_loopback: bound.ip().to_canonical().is_loopback(),
            socket,
            tls,
            address,
        })
    }

    /// Whether only this machine can reach it.
    pub fn is_loopback(&self) -> bool {
        self.is_loopback
    }

    /// Such as `http://127.0.0.1:9644`, with the real port.
    pub fn url(&self) -> String {
        format!("http{}://{}", if self.tls.is_some() { "s" } else { "" }, self.address)
    }
}

fn open(&Address { ref host, port }: &Address) -> io::Result<TcpListener> {
    if host.is_empty() {
        return TcpListener::bind((Ipv6Addr::UNSPECIFIED, port))
            .or_else(|_| TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)));
    }
    // Only one address is tried: a busy 127.0.0.1 must not quietly become ::1.
    let ipv4_first = (host.as_str(), port).to_socket_addrs()?.min_by_key(|it| it.is_ipv6());
    TcpListener::bind(ipv4_first.ok_or(ErrorKind::AddrNotAvailable)?)
}
