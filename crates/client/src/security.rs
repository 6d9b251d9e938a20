//! The settings of TLS and SASL, and the [`Dialer`] that follows from them.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use moldau_config::{ConfigMap, SecurityConfig, SecurityProtocol};
use moldau_net::oauth::TokenSupplier;
use moldau_net::{Dialer, jaas};

use crate::config::parse;
use crate::{ClientConfig, Error, ErrorKind, Mechanism, Result, ScramHash};

const JAAS: &str = "sasl.jaas.config";
const USER: &str = "sasl.username";
const PASSWORD: &str = "sasl.password";
const TOKEN: &str = "sasl.oauthbearer.token";
const TOKEN_URL: &str = "sasl.oauthbearer.token.endpoint.url";
const TRUSTSTORE: &str = "ssl.truststore.location";
/// The one key for which an empty value is a choice.
const NAME_CHECK: &str = "ssl.endpoint.identification.algorithm";

#[derive(Clone, Default)]
pub(crate) struct Security {
    protocol: Option<SecurityProtocol>,
    mechanism: Option<Mechanism>,
    /// Under Java's names, and not empty.
    values: ConfigMap,
    /// These two come from the typed methods, and count whatever `protocol` and `values` say.
    insists_on_tls: bool,
    credentials: Option<Credentials>,
}

#[derive(Clone)]
enum Credentials {
    Password { user: String, password: String },
    Tokens(TokenSupplier),
}

/// The usual ways to connect securely. [`set`](Self::set) has the rest.
impl ClientConfig {
    /// Encrypts. Without a truststore, brokers are checked against the system's authorities.
    pub fn with_tls(mut self) -> Self {
        self.security.insists_on_tls = true;
        self
    }

    /// Encrypts, and trusts only the certificates in this PEM file or PKCS#12 store.
    pub fn with_truststore(self, path: impl AsRef<Path>) -> Self {
        self.with_store(TRUSTSTORE, path.as_ref())
    }

    /// Encrypts, and shows the key and certificate in this PEM file or PKCS#12 store.
    pub fn with_keystore(self, path: impl AsRef<Path>) -> Self {
        self.with_store("ssl.keystore.location", path.as_ref())
    }

    /// Logs in as this user, in place of any other credentials: by SCRAM-SHA-512, unless another
    /// mechanism for passwords is chosen.
    pub fn with_password(mut self, user: impl Into<String>, password: impl Into<String>) -> Self {
        let (user, password) = (user.into(), password.into());
        self.security.credentials = Some(Credentials::Password { user, password });
        self
    }

    /// Logs in by OAUTHBEARER, in place of any other credentials, until the token expires.
    pub fn with_token(mut self, token: impl Into<String>) -> Self {
        self.security.credentials = Some(Credentials::token(token.into()));
        self
    }

    /// The same, with a token from `supplier` for each login. Its errors are worth a retry.
    pub fn with_tokens<F>(mut self, supplier: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = io::Result<String>> + Send + 'static,
    {
        let supplier: TokenSupplier = Arc::new(move || Box::pin(supplier()));
        self.security.credentials = Some(Credentials::Tokens(supplier));
        self
    }

    /// `sasl.mechanism`.
    pub fn with_mechanism(mut self, mechanism: Mechanism) -> Self {
        self.security.mechanism = Some(mechanism);
        self
    }

    /// Whether connections are encrypted.
    pub fn has_tls(&self) -> bool {
        self.security.has_tls()
    }

    /// How it logs in, if it does.
    pub fn mechanism(&self) -> Option<Mechanism> {
        self.security.has_login().then(|| self.security.mechanism())
    }

    fn with_store(mut self, key: &str, path: &Path) -> Self {
        self.security.values.insert(key.into(), path.display().to_string());
        self.with_tls()
    }
}

impl Credentials {
    fn token(token: String) -> Self {
        Self::Tokens(Arc::new(move || Box::pin(std::future::ready(Ok(token.clone())))))
    }
}

impl Security {
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let says = |word: &str| value.trim().eq_ignore_ascii_case(word);
        match java_name(key) {
            "security.protocol" => {
                self.protocol =
                    Some(parse(key, value, "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")?);
            }
            "sasl.mechanism" => self.mechanism = Some(value.parse().map_err(invalid)?),
            "sasl.oauthbearer.method" if says("oidc") || says("default") => {}
            "sasl.oauthbearer.method" => {
                return Err(invalid(format!("`{key}` is oidc or default")));
            }
            "enable.ssl.certificate.verification" => {
                if !parse::<bool>(key, value, "true")? {
                    return Err(invalid(format!(
                        "`{key}` cannot be turned off; name the broker's certificate, or its \
                         issuer's, in `ssl.ca.location`"
                    )));
                }
            }
            // librdkafka's word for the system's authorities.
            TRUSTSTORE if says("probe") => _ = self.values.remove(TRUSTSTORE),
            name if value.is_empty() && name != NAME_CHECK => _ = self.values.remove(name),
            name => {
                let entry = ConfigMap::from([(name.to_owned(), value.to_owned())]);
                let checked = SecurityConfig::from_values(&entry).map_err(invalid)?;
                if name == JAAS {
                    jaas(&checked).map_err(invalid)?;
                    // They would override it, and what is set later should count.
                    self.values.retain(|key, _| key != USER && key != PASSWORD);
                }
                self.values.extend(entry);
            }
        }
        Ok(())
    }

    fn has_any(&self, prefix: &str) -> bool {
        self.values.keys().any(|key| key.starts_with(prefix))
    }

    fn has_tls(&self) -> bool {
        self.insists_on_tls || self.protocol.map_or(self.has_any("ssl."), SecurityProtocol::has_tls)
    }

    fn has_login(&self) -> bool {
        let is_implied = self.mechanism.is_some() || self.has_any("sasl.");
        self.credentials.is_some() || self.protocol.map_or(is_implied, SecurityProtocol::has_sasl)
    }

    fn mechanism(&self) -> Mechanism {
        let names = |module| self.values.get(JAAS).is_some_and(|line| line.contains(module));
        match (&self.credentials, self.mechanism) {
            (Some(Credentials::Tokens(_)), _) => Mechanism::OAuthBearer,
            (Some(_), Some(Mechanism::OAuthBearer)) => Mechanism::Scram(ScramHash::Sha512),
            (_, Some(chosen)) => chosen,
            (None, None) if self.has_any(TOKEN) => Mechanism::OAuthBearer,
            _ if names("PlainLoginModule") => Mechanism::Plain,
            _ => Mechanism::Scram(ScramHash::Sha512),
        }
    }

    /// Reads the files that the settings name.
    pub(crate) fn dialer(&self) -> Result<Dialer> {
        use SecurityProtocol::{Plaintext, SaslPlaintext, SaslSsl, Ssl};
        let config = SecurityConfig::from_values(&self.values).map_err(invalid)?;
        let (mechanism, has_tls) = (self.mechanism(), self.has_tls());
        let dialer = |protocol| Dialer::new(protocol, mechanism, &config).map_err(invalid);
        let anonymous = || dialer(if has_tls { Ssl } else { Plaintext });
        if !self.has_login() {
            if self.has_any("sasl.") || (!has_tls && self.has_any("ssl.")) {
                tracing::warn!("`security.protocol` leaves the settings of SASL or TLS unused");
            }
            return anonymous();
        }
        let hash = if let Mechanism::Scram(hash) = mechanism { Some(hash) } else { None };
        if hash.is_none() && !has_tls && self.protocol.is_none() {
            return Err(invalid(format!(
                "{mechanism} shows its secret to whoever can read the connection; set \
                 `security.protocol` to SASL_SSL, or to SASL_PLAINTEXT to accept that"
            )));
        }
        match self.credentials(mechanism, &config)? {
            Some(Credentials::Tokens(supplier)) => Ok(anonymous()?.with_tokens(supplier)),
            Some(Credentials::Password { user, password }) => {
                if user.is_empty() || password.is_empty() {
                    return Err(invalid(format!(
                        "{mechanism} needs a user and a password; set `{USER}` and `{PASSWORD}`, \
                         or both in `{JAAS}`"
                    )));
                }
                Ok(anonymous()?.with_password(hash, user, password))
            }
            None => dialer(if has_tls { SaslSsl } else { SaslPlaintext }),
        }
    }

    /// `None` if tokens come from their URL.
    fn credentials(
        &self,
        mechanism: Mechanism,
        config: &SecurityConfig,
    ) -> Result<Option<Credentials>> {
        if self.credentials.is_some() {
            return Ok(self.credentials.clone());
        }
        if mechanism != Mechanism::OAuthBearer {
            let line = jaas(config).map_err(invalid)?;
            let either = |key, option| {
                let set = self.values.get(key).map(String::as_str);
                set.or(line.option(option)).unwrap_or_default().to_owned()
            };
            let (user, password) = (either(USER, "username"), either(PASSWORD, "password"));
            return Ok(Some(Credentials::Password { user, password }));
        }
        match self.values.get(TOKEN) {
            Some(token) => Ok(Some(Credentials::token(token.clone()))),
            None if self.values.contains_key(TOKEN_URL) => Ok(None),
            None => Err(invalid(format!("OAUTHBEARER needs `{TOKEN_URL}` or `{TOKEN}`; set one"))),
        }
    }
}

/// Leaves out every value, since even a URL may hold a secret.
impl fmt::Debug for Security {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Security")
            .field("has_tls", &self.has_tls())
            .field("mechanism", &self.has_login().then(|| self.mechanism()))
            .field("set", &self.values.keys())
            .finish()
    }
}

fn java_name(key: &str) -> &str {
    match key {
        "sasl.mechanisms" => "sasl.mechanism",
        "ssl.ca.location" => TRUSTSTORE,
        "ssl.ca.pem" => "ssl.truststore.certificates",
        "ssl.certificate.pem" => "ssl.keystore.certificate.chain",
        "ssl.key.pem" => "ssl.keystore.key",
        "sasl.oauthbearer.client.id" => "sasl.oauthbearer.client.credentials.client.id",
        "sasl.oauthbearer.client.secret" => "sasl.oauthbearer.client.credentials.client.secret",
        _ => key,
    }
}

fn invalid(problem: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Invalid, problem)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_that_is_kept_is_one_that_the_dialer_reads() {
        let mut config = ClientConfig::new("");
        for key in ClientConfig::KEYS {
            _ = config.set(key, "x");
        }
        assert!(config.security.values.len() > 15);
        for key in config.security.values.keys() {
            assert!(key == TOKEN || SecurityConfig::keys().any(|known| known == key), "{key}");
        }
    }
}
