//! Where an HTTP service is, and the login for it, from the settings that reach the brokers.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_client::ClientConfig;
use moldau_config::{ConfigMap, SecurityConfig};
use moldau_formats::registry::{Registry, RegistryConfig};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Method, Response, Url};
use serde_json::Value;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const URL: &str = "schema.registry.url";
const USER_INFO: &str = "basic.auth.user.info";
/// As Confluent's tools spell them. The last only says to use the one before.
pub(super) const KEYS: &[&str] = &[URL, USER_INFO, "basic.auth.credentials.source"];

/// How to reach any of the services.
pub(super) struct Access {
    pub(super) brokers: ClientConfig,
    /// All that were given.
    pub(super) settings: ConfigMap,
    /// That of `--login`.
    pub(super) login: Option<(String, String)>,
}

/// A service that speaks JSON, and refuses with a `message`.
pub(crate) struct Api {
    client: Client,
    url: Url,
    authorization: Option<HeaderValue>,
}

impl Access {
    fn setting(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str)
    }

    fn password(&self) -> anyhow::Result<Option<(String, String)>> {
        let mut sasl = self.settings.clone();
        sasl.retain(|key, _| {
            ["sasl.username", "sasl.password", "sasl.jaas.config"].contains(&key.as_str())
        });
        let for_brokers =
            moldau_net::own_login(&SecurityConfig::from_values(&sasl)?).ok().flatten();
        Ok(self.login.clone().or(for_brokers))
    }

    fn truststore(&self) -> Option<(&str, Option<&str>)> {
        let path = self
            .setting("ssl.truststore.location")
            .or(self.setting("ssl.ca.location").filter(|&it| it != "probe"));
        path.map(|it| (it, self.setting("ssl.truststore.password")))
    }

    pub(super) fn registry(&self, url: Option<&str>) -> anyhow::Result<Registry> {
        let mut config = RegistryConfig::new(
            url.or(self.setting(URL)).map_or_else(|| beside(&self.brokers, 8081), Into::into),
        );
        let own = self
            .setting(USER_INFO)
            .and_then(|it| it.split_once(':'))
            .map(|(user, password)| (user.into(), password.into()));
        config = match (own.or(self.password()?), self.setting("sasl.oauthbearer.token")) {
            (Some((user, password)), _) => config.with_password(&user, &password),
            (None, Some(token)) => config.with_token(token),
            (None, None) => config,
        };
        if let Some((path, password)) = self.truststore() {
            config = config.with_truststore(path, password);
        }
        Ok(Registry::with_config(&config)?)
    }

    pub(super) fn api(&self, url: Option<&str>, usual_port: u16) -> anyhow::Result<Api> {
        let text = url.map_or_else(|| beside(&self.brokers, usual_port), Into::into);
        let url = Url::parse(&if text.contains("://") { text } else { format!("http://{text}") });
        let url = url
            .ok()
            .filter(|it| it.scheme().starts_with("http"))
            .with_context(|| format!("--url has to be like http://HOST:{usual_port}"))?;
        let mut trust = ConfigMap::new();
        if let Some((path, password)) = self.truststore() {
            trust.insert("ssl.truststore.location".into(), path.into());
            trust.extend(password.map(|it| ("ssl.truststore.password".into(), it.into())));
        }
        let security = SecurityConfig::from_values(&trust)?;
        let client = moldau_net::web_client((url.scheme() == "https").then_some(&security))?
            .no_proxy()
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        let basic = self.password()?.map(|(user, password)| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
        });
        let header =
            basic.or(self.setting("sasl.oauthbearer.token").map(|it| format!("Bearer {it}")));
        Ok(Api { client, url, authorization: header.and_then(|it| it.parse().ok()) })
    }
}

impl Api {
    /// Any status but a success is an error.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Response> {
        let (mut url, origin) = (self.url.clone(), self.url.origin().ascii_serialization());
        moldau_net::extend_path(&mut url, path)?;
        url.set_query(Some(query).filter(|it| !it.is_empty()));
        let request = self.client.request(method, url).header(CONTENT_TYPE, "application/json");
        let request = self
            .authorization
            .iter()
            .fold(request, |request, it| request.header(AUTHORIZATION, it));
        let response = request
            .body(body.map(Value::to_string).unwrap_or_default())
            .send()
            .await
            .map_err(moldau_net::web_failure);
        let response = response.with_context(|| {
            format!("cannot reach {origin}; start `moldau serve`, or name another with --url")
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, reply) = (response.status(), Self::json(response).await.unwrap_or_default());
        bail!(
            reply["message"].as_str().map_or_else(
                || format!("{origin} has answered {status}; check --url"),
                String::from
            )
        )
    }

    /// Null for an empty reply.
    pub(crate) async fn json(response: Response) -> anyhow::Result<Value> {
        let bytes = response.bytes().await.map_err(moldau_net::web_failure)?;
        if bytes.is_empty() {
            Ok(Value::Null)
        } else {
            serde_json::from_slice(&bytes).context("the reply is not JSON; check --url")
        }
    }
}

/// On the first broker's host. A password that the brokers never see in the clear is not sent so here.
fn beside(brokers: &ClientConfig, port: u16) -> String {
    let first = brokers.bootstrap_servers.split(',').next().unwrap_or_default().trim();
    let first = first.split_once("://").map_or(first, |it| it.1);
    let host =
        first.rsplit_once(':').filter(|it| it.1.parse::<u16>().is_ok()).map_or(first, |it| it.0);
    let is_local = host == "localhost"
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    let has_secrets = brokers.has_tls() || brokers.mechanism().is_some();
    format!("http{}://{host}:{port}", if has_secrets && !is_local { "s" } else { "" })
}
