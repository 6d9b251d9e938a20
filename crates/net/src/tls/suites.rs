//! The versions, ciphers and keys that both sides are set up with.

use std::sync::Arc;

use moldau_config::SecurityConfig;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ConfigBuilder, ConfigSide, RootCertStore, WantsVerifier, WantsVersions};
use rustls::{Error, InconsistentKeys, SupportedCipherSuite};

use super::TlsError;
use super::material::{Chain, Material};

pub(super) fn provider(config: &SecurityConfig) -> Arc<CryptoProvider> {
    let mut provider = aws_lc_rs::default_provider();
    let allowed = &config.ssl_cipher_suites;
    if allowed.is_empty() {
        // Ten rounds instead of fourteen, for every byte that is fetched.
        provider.cipher_suites.sort_by_key(|suite| !iana_name(suite).contains("AES_128"));
    } else {
        let rank =
            |suite: &_| allowed.iter().position(|it| it.eq_ignore_ascii_case(&iana_name(suite)));
        provider.cipher_suites.retain(|suite| rank(suite).is_some());
        provider.cipher_suites.sort_by_key(rank);
    }
    Arc::new(provider)
}

fn iana_name(suite: &SupportedCipherSuite) -> String {
    suite.suite().as_str().unwrap_or_default().replace("TLS13_", "TLS_")
}

pub(super) fn with_versions<Side: ConfigSide>(
    builder: ConfigBuilder<Side, WantsVersions>,
    config: &SecurityConfig,
) -> Result<ConfigBuilder<Side, WantsVerifier>, TlsError> {
    let is_enabled =
        |name: &str| config.ssl_enabled_protocols.iter().any(|it| it.eq_ignore_ascii_case(name));
    let known = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)];
    let versions: Vec<_> = known.iter().filter(|it| is_enabled(it.0)).map(|it| it.1).collect();
    builder.with_protocol_versions(&versions).map_err(|_| {
        let suites: Vec<_> = aws_lc_rs::DEFAULT_CIPHER_SUITES.iter().map(iana_name).collect();
        TlsError(format!(
            "`ssl.enabled.protocols` and `ssl.cipher.suites` leave nothing to speak; allow TLSv1.2 \
             or TLSv1.3, with some of {}",
            suites.join(", ")
        ))
    })
}

pub(super) fn own_key(
    config: &SecurityConfig,
    material: &Material,
    provider: &CryptoProvider,
) -> Result<Option<Arc<SingleCertAndKey>>, TlsError> {
    let Some((key, chain)) = material.identity(config)? else { return Ok(None) };
    let key = provider.key_provider.load_private_key(key).map_err(|_| {
        TlsError("the private key cannot sign; use RSA from 2048 bits, ECDSA or Ed25519".into())
    })?;
    let certified = CertifiedKey::new(chain, key);
    // Any other complaint is about the certificate's form, which is for the peer to judge.
    if certified.keys_match() == Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) {
        let cause = "the private key does not belong to the first certificate; \
                     put this side's own before those of its issuers";
        return Err(TlsError(cause.into()));
    }
    Ok(Some(Arc::new(certified.into())))
}

pub(super) fn roots(trusted: Chain) -> Result<RootCertStore, TlsError> {
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(trusted) {
        (0, _) => Err(TlsError(
            "no certificate is trusted; name the CA's in `ssl.truststore.location`".into(),
        )),
        _ => Ok(roots),
    }
}
