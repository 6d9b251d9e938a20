use std::io;
use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use moldau_config::SecurityConfig;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Client, Url};
use serde_json::Value;
use tokio::sync::Mutex;

use super::place::{self, Place};
use crate::{DialError, SetupError, jaas};

const KEY: &str = "sasl.oauthbearer.token.endpoint.url";
const MAX_REUSE_SECONDS: u64 = 3600;

/// Is asked for a token at each login. After an error, the login may be tried again.
pub type TokenSupplier =
    Arc<dyn Fn() -> Pin<Box<dyn Future<Output = io::Result<String>> + Send>> + Send + Sync>;

/// Where the token for a login comes from.
pub(crate) enum TokenSource {
    /// Read at each login, so that something else can renew it.
    File(PathBuf),
    Endpoint(Box<Endpoint>),
    Supplied(TokenSupplier),
}

/// Issues tokens for a client's id and secret (RFC 6749, section 4.4).
pub(crate) struct Endpoint {
    client: Client,
    url: Url,
    id: String,
    secret: String,
    scope: Option<String>,
    /// With the time until which it is used again.
    latest: Mutex<Option<(String, Instant)>>,
}

impl TokenSource {
    pub(crate) fn new(config: &SecurityConfig) -> Result<Self, SetupError> {
        let missing = |key: &str| SetupError::Other(format!("OAUTHBEARER needs `{key}`; set it"));
        let url =
            config.sasl_oauthbearer_token_endpoint_url.as_ref().ok_or_else(|| missing(KEY))?;
        let (client, url) = match Place::new(KEY, url, config)? {
            Place::File(path) => return Ok(Self::File(path)),
            Place::Web(client, url) => (client, url),
        };
        let jaas = jaas(config)?;
        let either = |set: Option<&str>, option| set.or(jaas.option(option)).map(str::to_owned);
        let secret = config.sasl_oauthbearer_client_secret.as_ref().map(|it| it.expose());
        Ok(Self::Endpoint(Box::new(Endpoint {
            client,
            url,
            id: either(config.sasl_oauthbearer_client_id.as_deref(), "clientId")
                .ok_or_else(|| missing("sasl.oauthbearer.client.credentials.client.id"))?,
            secret: either(secret, "clientSecret")
                .ok_or_else(|| missing("sasl.oauthbearer.client.credentials.client.secret"))?,
            scope: either(config.sasl_oauthbearer_scope.as_deref(), "scope"),
            latest: Mutex::default(),
        })))
    }

    pub(crate) async fn token(&self) -> Result<String, DialError> {
        let text = self.fetch().await?;
        let token = text.trim_start_matches('\u{feff}').trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            let cause = "the token is empty or more than one word; give the access token alone";
            return Err(DialError::Refused(cause.into()));
        }
        Ok(token.to_owned())
    }

    async fn fetch(&self) -> Result<String, DialError> {
        let token = match self {
            Self::Supplied(supplier) => {
                let lost = |error| io::Error::other(format!("cannot get a token: {error}"));
                return supplier().await.map_err(|error| DialError::Lost(lost(error)));
            }
            Self::File(path) => {
                place::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into())
            }
            Self::Endpoint(endpoint) => endpoint.token().await,
        };
        token.map_err(|error| {
            let message = format!("cannot get a token from `{KEY}`: {error}");
            match error.kind() {
                io::ErrorKind::Other => DialError::Lost(io::Error::other(message)),
                io::ErrorKind::PermissionDenied if matches!(self, Self::Endpoint(_)) => {
                    DialError::Refused(format!("{message}; check the client id, secret and scope"))
                }
                _ => DialError::Refused(message),
            }
        })
    }

    /// Makes the next login ask for a new token.
    pub(crate) async fn forget(&self) {
        if let Self::Endpoint(endpoint) = self {
            endpoint.latest.lock().await.take();
        }
    }
}

impl Endpoint {
    async fn token(&self) -> io::Result<String> {
        let mut latest = self.latest.lock().await;
        if let Some((token, _)) = latest.as_ref().filter(|(_, until)| Instant::now() < *until) {
            return Ok(token.clone());
        }
        // A form is spelt as a query is.
        let mut form = self.url.clone();
        (form.query_pairs_mut().clear().append_pair("grant_type", "client_credentials"))
            .extend_pairs(self.scope.iter().map(|scope| ("scope", scope)));
        let request = (self.client.post(self.url.clone()))
            .basic_auth(&self.id, Some(&self.secret))
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form.query().unwrap_or_default().to_owned());
        let reply: Value =
            serde_json::from_slice(&place::download(request).await?).unwrap_or_default();
        let token = reply["access_token"].as_str();
        let token = token.ok_or_else(|| io::Error::other("its answer has no `access_token`"))?;
        let reuse_seconds = (reply["expires_in"].as_u64().unwrap_or(0) / 2).min(MAX_REUSE_SECONDS);
        *latest = Some((token.to_owned(), Instant::now() + Duration::from_secs(reuse_seconds)));
        Ok(token.to_owned())
    }
}
