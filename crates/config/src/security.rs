//! The keys of TLS and SASL. A node may set each for one listener, and a client takes them too.

use std::fmt;
use std::path::PathBuf;

use crate::key::{Case, declare_keys, key};
use crate::value::{Kind, Value, choice};
use crate::{ConfigError, ConfigMap, Key, Settings};

const PREFIX: &str = "listener.name.";

declare_keys! {
    /// How one listener, or one client, encrypts and logs in.
    #[derive(Debug, Clone, PartialEq)]
    pub struct SecurityConfig {
        /// A PKCS#12 store, or a PEM file, with a private key and its certificate chain.
        ssl_keystore_location: Option<PathBuf> = key("ssl.keystore.location");
        /// The password of that store.
        ssl_keystore_password: Option<Password> = key("ssl.keystore.password");
        /// A PEM file with the certificate chain, where the key is in a file of its own.
        ssl_certificate_location: Option<PathBuf> = key("ssl.certificate.location");
        /// A PEM file with the private key.
        ssl_key_location: Option<PathBuf> = key("ssl.key.location");
        /// The certificate chain itself, as PEM.
        ssl_keystore_certificate_chain: Option<Password> = key("ssl.keystore.certificate.chain");
        /// The private key itself, as PEM.
        ssl_keystore_key: Option<Password> = key("ssl.keystore.key");
        /// The password of an encrypted PEM key.
        ssl_key_password: Option<Password> = key("ssl.key.password");
        /// A PKCS#12 store, or a PEM file, with the certificates that are trusted. When not set, a
        /// server is checked against the system's.
        ssl_truststore_location: Option<PathBuf> = key("ssl.truststore.location");
        /// The password of that store.
        ssl_truststore_password: Option<Password> = key("ssl.truststore.password");
        /// The trusted certificates themselves, as PEM.
        ssl_truststore_certificates: Option<Password> = key("ssl.truststore.certificates");
        /// Whether clients show a certificate. On a SASL_SSL listener the login is still the principal.
        ssl_client_auth: ClientAuth = key("ssl.client.auth").default("none");
        /// Turns a certificate's subject into a user's name, with rules such as
        /// `RULE:^CN=([^,]+).*$/$1/L`. The first that matches counts.
        ssl_principal_mapping_rules: String = key("ssl.principal.mapping.rules").default("DEFAULT");
        /// With `https`, a server's certificate must name the host that was dialled. Empty, or
        /// `none`, checks only who signed it.
        ssl_endpoint_identification_algorithm: String =
            key("ssl.endpoint.identification.algorithm").default("https")
                .only("https, none or nothing", is_identification);
        /// The versions of TLS that are spoken. Older ones than these two never are.
        ssl_enabled_protocols: Vec<String> = key("ssl.enabled.protocols").default("TLSv1.2,TLSv1.3");
        /// The cipher suites that are allowed, by their IANA names. When not set, all of rustls's.
        ssl_cipher_suites: Vec<String> = key("ssl.cipher.suites");

        /// The mechanisms that a SASL listener offers.
        sasl_enabled_mechanisms: Vec<String> =
            key("sasl.enabled.mechanisms").default("SCRAM-SHA-256,SCRAM-SHA-512");
        /// A JAAS line as Kafka takes it: the `username` and `password` to log in with, and for a
        /// PLAIN listener further users as `user_NAME="PASSWORD"`.
        sasl_jaas_config: Option<Password> = key("sasl.jaas.config");
        /// The user to log in as, without a JAAS line. A node also accepts its own login.
        sasl_username: Option<String> = key("sasl.username");
        /// That user's password.
        sasl_password: Option<Password> = key("sasl.password");
        /// How long a login holds before the client must repeat it. With 0 it holds for as long as
        /// the connection.
        connections_max_reauth_ms: i64 = key("connections.max.reauth.ms").default("0").at_least(0);
        /// The most bytes in a request before a login.
        sasl_server_max_receive_size: i32 =
            key("sasl.server.max.receive.size").default("65536").between(1024, 1_048_576);

        /// The keys that sign tokens: a JWKS at an `https://`, `http://` or `file:` URL.
        sasl_oauthbearer_jwks_endpoint_url: Option<String> =
            key("sasl.oauthbearer.jwks.endpoint.url");
        /// How often they are read again. A token with an unknown key id has them read sooner.
        sasl_oauthbearer_jwks_endpoint_refresh_ms: i64 =
            key("sasl.oauthbearer.jwks.endpoint.refresh.ms").default("3600000").at_least(100);
        /// The `iss` that a token must have.
        sasl_oauthbearer_expected_issuer: Option<String> = key("sasl.oauthbearer.expected.issuer");
        /// A token's `aud` must have one of these.
        sasl_oauthbearer_expected_audience: Vec<String> = key("sasl.oauthbearer.expected.audience");
        /// How far the issuer's clock may differ from this one.
        sasl_oauthbearer_clock_skew_seconds: i32 =
            key("sasl.oauthbearer.clock.skew.seconds").default("30").at_least(0);
        /// The claim that is the user's name.
        sasl_oauthbearer_sub_claim_name: String =
            key("sasl.oauthbearer.sub.claim.name").default("sub");
        /// Where to get a token to log in with: an OAuth token endpoint, or a `file:` URL of a file
        /// that holds one.
        sasl_oauthbearer_token_endpoint_url: Option<String> =
            key("sasl.oauthbearer.token.endpoint.url");
        /// The client id for that endpoint.
        sasl_oauthbearer_client_id: Option<String> =
            key("sasl.oauthbearer.client.credentials.client.id");
        /// The client secret for that endpoint.
        sasl_oauthbearer_client_secret: Option<Password> =
            key("sasl.oauthbearer.client.credentials.client.secret");
        /// The scope to ask that endpoint for.
        sasl_oauthbearer_scope: Option<String> = key("sasl.oauthbearer.scope");
    }
    without_effect {
        /// The format is recognised from the content.
        Option<String> = key("ssl.keystore.type");
        /// The format is recognised from the content.
        Option<String> = key("ssl.truststore.type");
        /// `ssl.enabled.protocols` decides.
        Option<String> = key("ssl.protocol").only("TLS, TLSv1.2 or TLSv1.3", is_modern_tls);
        /// Tokens are always validated as Kafka's own class does it.
        Option<String> = key("sasl.server.callback.handler.class")
            .only("Kafka's OAuthBearerValidatorCallbackHandler", is_kafkas_validator);
        /// Tokens are always fetched as Kafka's own class does it.
        Option<String> = key("sasl.login.callback.handler.class")
            .only("Kafka's OAuthBearerLoginCallbackHandler", is_kafkas_fetcher);
    }
}

choice! {
    /// Whether a TLS listener asks clients for a certificate.
    pub enum ClientAuth {
        None = "none",
        Requested = "requested",
        Required = "required",
    }
}

/// A value that is never shown: not by `Debug`, in an error or by DescribeConfigs.
#[derive(Clone, PartialEq, Eq)]
pub struct Password(String);

impl Password {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[hidden]")
    }
}

impl Value for Password {
    const KIND: Kind = Kind::Password;

    fn parse(text: &str) -> Option<Self> {
        Some(Self(text.to_owned()))
    }
}

impl SecurityConfig {
    /// The names of all these keys.
    pub fn keys() -> impl Iterator<Item = &'static str> {
        KEYS.iter().map(Key::name)
    }

    /// A client's settings. Entries with other keys are passed over.
    pub fn from_values(values: &ConfigMap) -> Result<Self, ConfigError> {
        let mut checked = ConfigMap::new();
        for (key, value) in KEYS.iter().filter_map(|key| Some((key, values.get(key.name)?))) {
            checked.insert(key.name.to_owned(), key.canonical(value, Case::Any)?);
        }
        Ok(Self::read(|key| checked.get(key.name).cloned()))
    }
}

impl Settings {
    /// The settings of one listener: `listener.name.LISTENER.MECHANISM.KEY`, else
    /// `listener.name.LISTENER.KEY`, else `KEY`.
    pub fn security(&self, listener: &str, mechanism: Option<&str>) -> SecurityConfig {
        SecurityConfig::read(|key| self.security_value(listener, mechanism, key.name).cloned())
    }

    /// One of those as text, if it is set.
    pub fn security_value(
        &self,
        listener: &str,
        mechanism: Option<&str>,
        key: &str,
    ) -> Option<&String> {
        let values = self.static_values();
        let within = |wanted: &str| {
            values.iter().find_map(|(name, value)| {
                let (scope, scoped) = split_scope(name)?;
                (scoped.name == key && is_same_scope(scope, wanted)).then_some(value)
            })
        };
        let for_mechanism =
            mechanism.and_then(|mechanism| within(&format!("{listener}.{mechanism}")));
        for_mechanism.or_else(|| within(listener)).or_else(|| values.get(key))
    }
}

/// Splits `listener.name.SCOPE.KEY`.
pub(crate) fn split_scope(name: &str) -> Option<(&str, &'static Key)> {
    let rest = name.strip_prefix(PREFIX)?;
    KEYS.iter().find_map(|key| Some((rest.strip_suffix(key.name)?.strip_suffix('.')?, key)))
}

/// An environment variable spells every separator as a dot.
pub(crate) fn is_same_scope(one: &str, other: &str) -> bool {
    let plain = |scope: &str| scope.to_ascii_lowercase().replace(['_', '-'], ".");
    plain(one) == plain(other)
}

fn is_identification(text: &str) -> bool {
    ["", "https", "none"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn is_modern_tls(text: &str) -> bool {
    ["TLS", "TLSv1.2", "TLSv1.3"].iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn is_kafkas_validator(class: &str) -> bool {
    class.starts_with("org.apache.kafka.")
        && class.ends_with(".OAuthBearerValidatorCallbackHandler")
}

fn is_kafkas_fetcher(class: &str) -> bool {
    class.starts_with("org.apache.kafka.") && class.ends_with(".OAuthBearerLoginCallbackHandler")
}
