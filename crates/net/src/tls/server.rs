use std::io;
use std::sync::Arc;

use moldau_config::{ClientAuth, SecurityConfig};
use rustls::ServerConfig;
use rustls::server::{NoServerSessionStorage, WebPkiClientVerifier};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::error::explain;
use super::material::Material;
use super::reload::Reloading;
use super::{Certificate, SEND_BUFFER_BYTES, TlsError, suites};
use crate::stream::{Stream, Transport};

/// The accepting side of TLS. When its files change, connections from a second later use the new ones.
pub struct TlsServer(Reloading<ServerConfig>);

impl TlsServer {
    pub fn new(config: &SecurityConfig) -> Result<Self, TlsError> {
        Reloading::new(config, build).map(Self)
    }

    /// Has no time limit. The error's kind is `InvalidData` if TLS itself refused.
    pub async fn accept(&self, tcp: TcpStream) -> io::Result<Stream> {
        self.accept_offering(tcp, &[]).await
    }

    /// The same with a choice of application protocols.
    pub async fn accept_offering(&self, tcp: TcpStream, protocols: &[&str]) -> io::Result<Stream> {
        let mut config = self.0.current();
        if !protocols.is_empty() {
            std::sync::Arc::make_mut(&mut config).alpn_protocols =
                protocols.iter().map(|&it| it.into()).collect();
        }
        let accepting = TlsAcceptor::from(config)
            .accept_with(tcp.into(), |it| it.set_buffer_limit(Some(SEND_BUFFER_BYTES)));
        // Boxed, so that the handshake's state does not enlarge the caller for the connection's life.
        let tls = Box::pin(accepting).await.map_err(explain)?;
        Ok(Stream(Transport::Tls(Box::new(tls.into()))))
    }

    /// Those that are in use.
    pub fn certificates(&self) -> Vec<Certificate> {
        self.0.certificates()
    }
}

fn build(config: &SecurityConfig, material: &Material) -> Result<ServerConfig, TlsError> {
    let provider = suites::provider(config);
    let key = suites::own_key(config, material, &provider)?.ok_or_else(|| {
        TlsError("TLS needs a key and a certificate; name them in `ssl.keystore.location`".into())
    })?;
    let verifier = match config.ssl_client_auth {
        ClientAuth::None => WebPkiClientVerifier::no_client_auth(),
        wish => {
            // Never the system's, under which anybody could buy a principal.
            let roots = suites::roots(material.trusted(config)?.unwrap_or_default())?;
            let builder =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
            let builder = if wish == ClientAuth::Requested {
                builder.allow_unauthenticated()
            } else {
                builder
            };
            builder.build().map_err(|error| TlsError(error.to_string()))?
        }
    };
    let mut built = suites::with_versions(ServerConfig::builder_with_provider(provider), config)?
        .with_client_cert_verifier(verifier)
        .with_cert_resolver(key);
    built.ignore_client_order = true;
    // A resumed session would outlive its certificate, and Kafka's connections are long anyway.
    built.session_storage = Arc::new(NoServerSessionStorage {});
    built.send_tls13_tickets = 0;
    Ok(built)
}
