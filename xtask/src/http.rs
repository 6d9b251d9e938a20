//! Calls to an HTTP service, from threads that may block.

use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Method, StatusCode};
use serde_json::Value;
use tokio::runtime::Runtime;

use crate::connection::PATIENCE;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().expect("threads to spare"));

pub(crate) fn block_on<T>(work: impl Future<Output = T>) -> T {
    RUNTIME.block_on(work)
}

/// Clones share their connections.
#[derive(Clone)]
pub(crate) struct Api {
    pub(crate) url: String,
    client: Client,
    media_type: String,
    patience: Duration,
}

impl Api {
    pub(crate) fn at(address: SocketAddr) -> Result<Self> {
        let client = Client::builder().no_proxy().tls_certs_only([]).build()?;
        let (url, media_type) = (format!("http://{address}"), "application/json".into());
        Ok(Self { url, client, media_type, patience: PATIENCE })
    }

    /// For the REST Proxy's `binary`, `json`, `avro`, `protobuf` or `jsonschema`.
    pub(crate) fn in_format(&self, format: &str) -> Self {
        Self { media_type: format!("application/vnd.kafka.{format}.v2+json"), ..self.clone() }
    }

    pub(crate) fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    pub(crate) fn get(&self, path: &str) -> Result<Value> {
        self.json(Method::GET, path, String::new())
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.json(Method::POST, path, body.to_string())
    }

    pub(crate) fn json(&self, method: Method, path: &str, body: String) -> Result<Value> {
        let reply = block_on(self.call(method, path, body))?;
        Ok(if reply.is_empty() { Value::Null } else { serde_json::from_slice(&reply)? })
    }

    /// Any status but a success is an error.
    pub(crate) async fn call(
        &self,
        method: Method,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> Result<bytes::Bytes> {
        let (status, reply) = self.exchange(method.clone(), path, body).await?;
        ensure!(
            status.is_success(),
            "{method} {path}: {status} {}",
            String::from_utf8_lossy(&reply)
        );
        Ok(reply)
    }

    pub(crate) async fn exchange(
        &self,
        method: Method,
        path: &str,
        body: impl Into<reqwest::Body>,
    ) -> Result<(StatusCode, bytes::Bytes)> {
        let request = self.client.request(method.clone(), format!("{}{path}", self.url));
        let request =
            request.header("content-type", &self.media_type).header("accept", &self.media_type);
        let response = request.body(body).timeout(self.patience).send().await;
        let response = response.with_context(|| format!("{method} {path}"))?;
        Ok((response.status(), response.bytes().await?))
    }
}
