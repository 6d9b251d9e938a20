//! The registry's addresses, and one call to it.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_config::SecurityConfig;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::{Error, ErrorKind, Result};

const MAX_REPLY_BYTES: usize = 64 << 20;

/// Connections belong to the runtime that made them. With one of their own, a serializer can wait
/// for a reply on any thread, even one that runs another.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).thread_name("registry-client").enable_all().build().expect("a thread")
});

/// Blocks this thread.
#[doc(hidden)]
pub fn block_on<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let (sender, outcome) = std::sync::mpsc::channel();
    RUNTIME.spawn(async move { _ = sender.send(work.await) });
    outcome.recv().unwrap_or_else(|_| Err(Error::schema("compiling the schema has met a bug")))
}

/// How to reach a registry, and whom to log in as. `Debug` shows no secret.
#[derive(Clone)]
pub struct RegistryConfig {
    urls: String,
    authorization: Option<String>,
    truststore: Option<(PathBuf, Option<String>)>,
    timeout: Duration,
}

impl RegistryConfig {
    /// `urls` are separated by commas, and tried in turn. One may hold `USER:PASSWORD@`.
    pub fn new(urls: impl Into<String>) -> Self {
        Self {
            urls: urls.into(),
            authorization: None,
            truststore: None,
            timeout: Duration::from_secs(35),
        }
    }

    /// Logs in by HTTP's Basic scheme.
    #[must_use]
    pub fn with_password(self, user: &str, password: &str) -> Self {
        let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
        Self { authorization: Some(format!("Basic {encoded}")), ..self }
    }

    /// Logs in with a bearer token.
    #[must_use]
    pub fn with_token(self, token: &str) -> Self {
        Self { authorization: Some(format!("Bearer {token}")), ..self }
    }

    /// Trusts the authorities in a PEM file or a PKCS#12 store, besides the system's.
    #[must_use]
    pub fn with_truststore(self, path: impl AsRef<Path>, password: Option<&str>) -> Self {
        Self { truststore: Some((path.as_ref().into(), password.map(Into::into))), ..self }
    }

    /// How long one address has to answer. The default is 35 seconds.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }
}

impl std::fmt::Debug for RegistryConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("RegistryConfig").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

#[derive(Clone)]
pub(super) struct Http {
    client: Client,
    urls: Arc<[Url]>,
    /// The one that answered last.
    usual: Arc<AtomicUsize>,
    authorization: Option<HeaderValue>,
}

type Query<'a> = &'a [(&'a str, &'a str)];

impl Http {
    pub(super) fn new(config: &RegistryConfig) -> Result<Self> {
        let urls = config.urls.split(',').map(str::trim).map(|text| {
            let url = if text.contains("://") {
                Url::parse(text)
            } else {
                Url::parse(&format!("http://{text}"))
            };
            url.ok().filter(|it| ["http", "https"].contains(&it.scheme())).ok_or_else(|| {
                Error::schema(
                    "the registry's address must be like http://HOST:8081 or https://HOST:8081",
                )
            })
        });
        let urls: Arc<[Url]> = urls.collect::<Result<_>>()?;
        let mut values = moldau_config::ConfigMap::new();
        if let Some((path, password)) = config.truststore.clone() {
            values.insert("ssl.truststore.location".into(), path.display().to_string());
            values.extend(password.map(|it| ("ssl.truststore.password".into(), it)));
        }
        let security = SecurityConfig::from_values(&values).map_err(Error::schema)?;
        let has_tls = urls.iter().any(|it| it.scheme() == "https");
        let builder =
            moldau_net::web_client(has_tls.then_some(&security)).map_err(Error::schema)?;
        // Ours closes a connection that has been idle for ten seconds.
        let builder =
            builder.no_proxy().timeout(config.timeout).pool_idle_timeout(Duration::from_secs(5));
        let client = builder.build().map_err(Error::schema)?;
        let http = Self { client, urls, usual: Arc::default(), authorization: None };
        Ok(config.authorization.as_ref().map_or(http.clone(), |it| http.with_authorization(it)))
    }

    pub(super) fn with_authorization(&self, header: &str) -> Self {
        let mut authorization = HeaderValue::from_str(header).ok();
        authorization.iter_mut().for_each(|it| it.set_sensitive(true));
        Self { authorization, ..self.clone() }
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Query<'_>,
    ) -> Result<T> {
        self.call(Method::GET, path, query, Vec::new()).await
    }

    pub(super) async fn delete<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: Query<'_>,
    ) -> Result<T> {
        self.call(Method::DELETE, path, query, Vec::new()).await
    }

    pub(super) async fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: Query<'_>,
        body: &impl Serialize,
    ) -> Result<T> {
        self.call(method, path, query, serde_json::to_vec(body).map_err(Error::schema)?).await
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &[&str],
        query: Query<'_>,
        body: Vec<u8>,
    ) -> Result<T> {
        let (usual, mut failure) = (self.usual.load(Ordering::Relaxed), String::new());
        for index in (0..self.urls.len()).map(|turn| (usual + turn) % self.urls.len()) {
            let mut url = self.urls[index].clone();
            let origin = url.origin().ascii_serialization();
            moldau_net::extend_path(&mut url, path)
                .map_err(|rule| Error::schema(rule.to_string()))?;
            query
                .iter()
                .for_each(|(name, value)| _ = url.query_pairs_mut().append_pair(name, value));
            let mut request = self.client.request(method.clone(), url);
            if !body.is_empty() {
                request = request
                    .header(CONTENT_TYPE, "application/vnd.schemaregistry.v1+json")
                    .body(body.clone());
            }
            if let Some(header) = self.authorization.clone() {
                // In place of the one that a login in the URL has made.
                request = request.headers([(AUTHORIZATION, header)].into_iter().collect());
            }
            let outcome =
                RUNTIME.spawn(exchange(request)).await.unwrap_or_else(|it| Err(it.to_string()));
            match outcome.map(|(status, bytes)| interpret(status, &bytes)) {
                Ok(Ok(answer)) => {
                    self.usual.store(index, Ordering::Relaxed);
                    return answer;
                }
                Ok(Err(cause)) | Err(cause) => {
                    failure = format!("cannot use the Schema Registry at {origin}: {cause}")
                }
            }
        }
        Err(Error::new(ErrorKind::Unavailable, failure))
    }
}

async fn exchange(request: RequestBuilder) -> Result<(u16, Vec<u8>), String> {
    let explain = |error| moldau_net::web_failure(error).to_string();
    let mut response = request.send().await.map_err(explain)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(explain)? {
        bytes.extend(chunk);
        if bytes.len() > MAX_REPLY_BYTES {
            return Err(format!("its reply has more than {MAX_REPLY_BYTES} bytes"));
        }
    }
    Ok((response.status().as_u16(), bytes))
}

/// The outer error is one that another address may not have.
fn interpret<T: DeserializeOwned>(status: u16, bytes: &[u8]) -> Result<Result<T>, String> {
    #[derive(Deserialize)]
    struct Refusal {
        error_code: u32,
        message: String,
    }
    let foreign =
        |_| format!("its reply, with the status {status}, is not a registry's; check the address");
    if status == 200 {
        return serde_json::from_slice(bytes).map(Ok).map_err(foreign);
    }
    let Refusal { error_code, message } = serde_json::from_slice(bytes).map_err(foreign)?;
    if status >= 500 {
        Err(message)
    } else {
        Ok(Err(Error::new(ErrorKind::Refused(error_code), message)))
    }
}
