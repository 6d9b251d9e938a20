//! Statements about connectors, which are calls of Connect's API with the caller's login.

use reqwest::{Method, StatusCode};
use serde_json::{Map, Value, json};

use super::Call;
use crate::catalog::Catalog;
use crate::error::{Kind, Result, invalid, refuse};
use crate::syntax::ConnectorStatement;

impl Call {
    /// `None` if there is no such connector.
    async fn connect(
        &self,
        method: Method,
        path: &[&str],
        body: Option<Value>,
    ) -> Result<Option<Value>> {
        let Some(url) = &self.node.options.connect_url else {
            refuse!(
                "this node knows no Connect worker; set `sql.connect.url`, or add connect to --services"
            )
        };
        let unreachable = |error| {
            Kind::Unavailable
                .error(format_args!("cannot reach Connect: {}", moldau_net::web_failure(error)))
        };
        let response = self
            .request(method, url, path)?
            .body(body.map(|it| it.to_string()).unwrap_or_default())
            .send()
            .await
            .map_err(unreachable)?;
        let (status, reply) = (
            response.status(),
            serde_json::from_slice::<Value>(&response.bytes().await.map_err(unreachable)?)
                .unwrap_or_default(),
        );
        let message = || {
            reply["message"]
                .as_str()
                .map_or_else(|| format!("Connect has answered {status}"), String::from)
        };
        match status {
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Kind::Denied.error(message())),
            _ if status.is_server_error() => Err(Kind::Unavailable.error(message())),
            _ if status.is_success() => Ok(Some(reply)),
            _ => Err(invalid(message())),
        }
    }

    async fn ask_connect(&self, path: &[&str]) -> Result<Value> {
        self.connect(Method::GET, path, None)
            .await?
            .ok_or_else(|| invalid("there is no such connector; SHOW CONNECTORS lists them"))
    }

    pub(super) async fn about_connectors(
        &self,
        statement: ConnectorStatement,
        catalog: &Catalog,
    ) -> Result<Value> {
        let skipped = |message: String| json!({"@type": "warning_entity", "message": message});
        Ok(match statement {
            ConnectorStatement::Create { name, if_absent: true, .. }
                if self.connect(Method::GET, &["connectors", &name], None).await?.is_some() =>
            {
                skipped(format!("The connector {name} is there already."))
            }
            ConnectorStatement::Create { kind, name, with, .. } => {
                let config =
                    Map::from_iter(with.into_iter().map(|(key, value)| (key.text, value.into())));
                let plugins = self.ask_connect(&["connector-plugins"]).await?;
                let plugin = plugins
                    .as_array()
                    .into_iter()
                    .flatten()
                    .find(|it| Some(&it["class"]) == config.get("connector.class"));
                if let Some(actual) =
                    plugin.and_then(|it| it["type"].as_str()).filter(|it| *it != kind)
                {
                    refuse!(
                        "that class is a {actual}; write CREATE {} CONNECTOR",
                        actual.to_uppercase()
                    );
                }
                json!({"@type": "connector_info", "info": self.connect(Method::POST, &["connectors"], Some(json!({"name": name, "config": config}))).await?})
            }
            ConnectorStatement::Drop { name, if_exists } => {
                match self.connect(Method::DELETE, &["connectors", &name], None).await? {
                    Some(_) => json!({"@type": "drop_connector", "connectorName": name}),
                    None if if_exists => skipped(format!("There is no connector {name}.")),
                    None => refuse!("there is no connector {name}; SHOW CONNECTORS lists them"),
                }
            }
            ConnectorStatement::List(kind) => {
                let mut all = Vec::new();
                for name in self
                    .ask_connect(&["connectors"])
                    .await?
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_str)
                {
                    let (info, status) = (
                        self.ask_connect(&["connectors", name]).await?,
                        self.ask_connect(&["connectors", name, "status"]).await?,
                    );
                    let tasks = status["tasks"].as_array().map_or(&[][..], |it| it);
                    let running = tasks.iter().filter(|it| it["state"] == "RUNNING").count();
                    let state = format!(
                        "{} ({running}/{} tasks RUNNING)",
                        status["connector"]["state"].as_str().unwrap_or_default(),
                        tasks.len()
                    );
                    all.push(json!({"name": name, "type": info["type"], "className": info["config"]["connector.class"], "state": state}));
                }
                all.retain(|it| kind.is_none_or(|kind| it["type"] == kind));
                json!({"@type": "connector_list", "connectors": all})
            }
            ConnectorStatement::Plugins => {
                let all = self.ask_connect(&["connector-plugins"]).await?;
                let each = all.as_array().into_iter().flatten().map(|it| json!({"className": it["class"], "type": it["type"], "version": it["version"]}));
                json!({"@type": "connector_plugins_list", "connectorsPlugins": Vec::from_iter(each)})
            }
            ConnectorStatement::Describe(name) => {
                let (info, status) = (
                    self.ask_connect(&["connectors", &name]).await?,
                    self.ask_connect(&["connectors", &name, "status"]).await?,
                );
                let topics =
                    self.ask_connect(&["connectors", &name, "topics"]).await?[&name]["topics"]
                        .take();
                let sources = catalog.sources.values().filter(|source| {
                    topics.as_array().is_some_and(|all| all.iter().any(|it| *it == *source.topic))
                });
                let sources = Vec::from_iter(
                    sources.map(|it| json!({"name": it.name, "type": it.kind, "topic": it.topic})),
                );
                json!({"@type": "connector_description", "connectorClass": info["config"]["connector.class"], "status": status, "sources": sources, "topics": topics})
            }
        })
    }
}
