//! Where the Schema Registry is, and the login for it, from the settings that reach the brokers.

use std::net::IpAddr;

use moldau_client::ClientConfig;
use moldau_config::{ConfigMap, SecurityConfig};
use moldau_formats::registry::{Registry, RegistryConfig};

const URL: &str = "schema.registry.url";
const USER_INFO: &str = "basic.auth.user.info";
/// As Confluent's tools spell them. The last only says to use the one before.
pub(super) const KEYS: &[&str] = &[URL, USER_INFO, "basic.auth.credentials.source"];

/// `settings` are all that were given, and `login` is that of `--login`.
pub(super) fn registry(
    url: Option<&str>,
    brokers: &ClientConfig,
    settings: &ConfigMap,
    login: Option<(String, String)>,
) -> anyhow::Result<Registry> {
    let setting = |key: &str| settings.get(key).map(String::as_str);
    let mut config =
        RegistryConfig::new(url.or(setting(URL)).map_or_else(|| beside(brokers), Into::into));
    let mut sasl = settings.clone();
    sasl.retain(|key, _| {
        ["sasl.username", "sasl.password", "sasl.jaas.config"].contains(&key.as_str())
    });
    let for_brokers = moldau_net::own_login(&SecurityConfig::from_values(&sasl)?).ok().flatten();
    let own = setting(USER_INFO)
        .and_then(|it| it.split_once(':'))
        .map(|(user, password)| (user.into(), password.into()));
    config = match (own.or(login).or(for_brokers), setting("sasl.oauthbearer.token")) {
        (Some((user, password)), _) => config.with_password(&user, &password),
        (None, Some(token)) => config.with_token(token),
        (None, None) => config,
    };
    if let Some(path) = setting("ssl.truststore.location")
        .or(setting("ssl.ca.location").filter(|&it| it != "probe"))
    {
        config = config.with_truststore(path, setting("ssl.truststore.password"));
    }
    Ok(Registry::with_config(&config)?)
}

/// On the first broker's host. A password that the brokers never see in the clear is not sent so here.
fn beside(brokers: &ClientConfig) -> String {
    let first = brokers.bootstrap_servers.split(',').next().unwrap_or_default().trim();
    let first = first.split_once("://").map_or(first, |it| it.1);
    let host =
        first.rsplit_once(':').filter(|it| it.1.parse::<u16>().is_ok()).map_or(first, |it| it.0);
    let is_local = host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let has_secrets = brokers.has_tls() || brokers.mechanism().is_some();
    format!("http{}://{host}:8081", if has_secrets && !is_local { "s" } else { "" })
}
