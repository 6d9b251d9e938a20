//! Calls of Connect and of the SQL service.

use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use reqwest::{Method, Response};
use serde_json::{Value, json};

use crate::Site;
use crate::format::items;
use crate::problem::{Problem, Result, bad, down};

#[derive(Clone, Copy)]
pub(crate) struct Neighbours<'a> {
    pub(crate) site: &'a Site,
    pub(crate) authorization: Option<&'a str>,
    /// The login is the node's own, which never goes to a URL that a setting names.
    pub(crate) is_node: bool,
}

impl Neighbours<'_> {
    /// `name` is the service's, as in `--services`. Any status but a success is a problem.
    async fn call(
        &self,
        (name, base): (&str, &Option<String>),
        method: Method,
        path: &[&str],
        query: &str,
        body: &Value,
    ) -> Result<Response> {
        let title = if name == "sql" { "the SQL service" } else { "Connect" };
        let base = base.as_ref().ok_or_else(|| {
            down(format!(
                "{title} does not run here; add {name} to --services, or set console.{name}.url"
            ))
        })?;
        let mut request = self
            .site
            .web
            .request(method, base, path, query)
            .map_err(bad)?
            .header("content-type", "application/json");
        let config = self.site.options.settings.console();
        let is_named = if name == "sql" { &config.sql_url } else { &config.connect_url }.is_some();
        if let Some(login) = self.authorization.filter(|_| !(self.is_node && is_named)) {
            // In place of any that the URL has, which is for the webhook.
            let login = login.parse().map_err(|_| bad("this login cannot be sent over HTTP"))?;
            request = request.headers(HeaderMap::from_iter([(AUTHORIZATION, login)]));
        }
        let sent = request
            .body(if body.is_null() { String::new() } else { body.to_string() })
            .send()
            .await;
        let response =
            sent.map_err(|it| down(format!("{title} is down: {}", moldau_net::web_failure(it))))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, reply) = (response.status(), json_of(response).await.unwrap_or_default());
        let message = reply["message"]
            .as_str()
            .map_or_else(|| format!("{title} has answered {status}"), String::from);
        Err(Problem::Refused(
            if status == StatusCode::UNAUTHORIZED { StatusCode::FORBIDDEN } else { status },
            message,
        ))
    }

    pub(crate) async fn connect(
        &self,
        method: Method,
        path: &[&str],
        query: &str,
        body: &Value,
    ) -> Result<Value> {
        json_of(
            self.call(("connect", &self.site.options.connect_url), method, path, query, body)
                .await?,
        )
        .await
    }

    pub(crate) async fn ask_connect(&self, path: &[&str]) -> Result<Value> {
        self.connect(Method::GET, path, "", &Value::Null).await
    }

    /// Each with its `status` and its `info`, by name.
    pub(crate) async fn connectors(&self) -> Result<Vec<(String, Value)>> {
        let all = self
            .connect(Method::GET, &["connectors"], "expand=status&expand=info", &Value::Null)
            .await?;
        Ok(all.as_object().cloned().into_iter().flatten().collect())
    }

    pub(crate) async fn post_sql(&self, route: &str, body: &Value) -> Result<Response> {
        self.call(("sql", &self.site.options.sql_url), Method::POST, &[route], "", body).await
    }

    /// An entity for each statement.
    pub(crate) async fn sql(&self, script: &str) -> Result<Value> {
        json_of(self.post_sql("ksql", &json!({"ksql": script})).await?).await
    }
}

pub(crate) async fn json_of(response: Response) -> Result<Value> {
    Ok(serde_json::from_slice(
        &response.bytes().await.map_err(|it| down(moldau_net::web_failure(it)))?,
    )
    .unwrap_or_default())
}

/// FAILED if any of its tasks is.
pub(crate) fn state_of_connector(status: &Value) -> &str {
    let has_failed = items(&status["tasks"]).iter().any(|it| it["state"] == "FAILED");
    if has_failed { "FAILED" } else { status["connector"]["state"].as_str().unwrap_or_default() }
}
