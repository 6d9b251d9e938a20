use std::io;
use std::sync::Arc;

use moldau_config::SecurityConfig;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::certificate::is_valid_at;
use super::error::explain;
use super::material::{Chain, Material};
use super::reload::Reloading;
use super::{Certificate, SEND_BUFFER_BYTES, TlsError, suites};
use crate::stream::{Stream, Transport};

/// The connecting side of TLS. It follows its files as [`TlsServer`](super::TlsServer) does.
pub struct TlsClient(Reloading<ClientConfig>);

impl TlsClient {
    pub fn new(config: &SecurityConfig) -> Result<Self, TlsError> {
        Reloading::new(config, build).map(Self)
    }

    /// Has no time limit. The error's kind is `InvalidData` if TLS itself refused. Under TLS 1.3, a
    /// server refuses this side's certificate only at the first read.
    pub async fn connect(&self, tcp: TcpStream, host: &str) -> io::Result<Stream> {
        let name =
            ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(|_| {
                io::Error::new(io::ErrorKind::InvalidData, format!("{host:?} is no name for TLS"))
            })?;
        let connecting = TlsConnector::from(self.config())
            .connect_with(name, tcp.into(), |it| it.set_buffer_limit(Some(SEND_BUFFER_BYTES)));
        let tls = Box::pin(connecting).await.map_err(explain)?;
        Ok(Stream(Transport::Tls(Box::new(tls.into()))))
    }

    /// For an HTTP client that is to trust the same.
    pub fn config(&self) -> Arc<ClientConfig> {
        self.0.current()
    }

    /// Those that are in use.
    pub fn certificates(&self) -> Vec<Certificate> {
        self.0.certificates()
    }
}

/// The system's authorities and those of the truststore.
pub(crate) fn widely_trusted(config: &SecurityConfig) -> Result<Chain, TlsError> {
    let mut all = Material::read(config)?.trusted(config)?.unwrap_or_default();
    all.extend(rustls_native_certs::load_native_certs().certs);
    let mut usable = RootCertStore::empty();
    all.retain(|root| usable.add(root.clone()).is_ok());
    Ok(all)
}

fn build(config: &SecurityConfig, material: &Material) -> Result<ClientConfig, TlsError> {
    let provider = suites::provider(config);
    let named = material.trusted(config)?;
    let of_system = || rustls_native_certs::load_native_certs().certs;
    let verifier = Verifier {
        roots: suites::roots(named.clone().unwrap_or_else(of_system))?,
        pinned: named.unwrap_or_default(),
        checks_name: config.ssl_endpoint_identification_algorithm.eq_ignore_ascii_case("https"),
        algorithms: provider.signature_verification_algorithms,
    };
    let key = suites::own_key(config, material, &provider)?;
    let builder = suites::with_versions(ClientConfig::builder_with_provider(provider), config)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match key {
        Some(key) => builder.with_client_cert_resolver(key),
        None => builder.with_no_client_auth(),
    })
}

/// rustls's own checks, with two habits of Kafka's users: the host's name may go unchecked, and a
/// truststore may hold the server's very certificate.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    pinned: Chain,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        if !self.pinned.contains(own) {
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &self.roots,
                issuers,
                now,
                algorithms,
            )?;
        } else if !is_valid_at(own, now.as_secs() as i64) {
            return Err(CertificateError::Expired.into());
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
