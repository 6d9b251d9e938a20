//! The settings of a topic, of a broker, and of all brokers.

use axum::http::StatusCode;
use moldau_client::admin::{Config, ConfigChange, ConfigSource, Resource};
use moldau_service::Json;
use serde::Deserialize;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::Reply;
use super::resource::{Cluster, Place};
use crate::Routes;
use crate::refusal::{Result, refuse};

pub(super) fn all() -> Routes {
    let paths = ["/topics/{topic}/configs", "/brokers/{broker}/configs", "/broker-configs"];
    paths.into_iter().fold(Routes::default(), |all, path| {
        let each = Routes::default().routes(routes!(list)).routes(routes!(get, set, reset));
        all.nest(path, each)
            .nest(&format!("{path}:alter"), Routes::default().routes(routes!(alter)))
    })
}

struct Owner<'a> {
    resource: Resource<'a>,
    place: Place,
    collection: &'static str,
    kind: &'static str,
}

impl Cluster {
    async fn owner(&self) -> Result<Owner<'_>> {
        let (resource, place, collection, kind) =
            match (self.in_path("topic"), self.in_path("broker")) {
                ("", "") => {
                    (Resource::Cluster, self.place(), "broker-configs", "KafkaClusterConfig")
                }
                ("", _) => {
                    let id = self.broker().await?.id;
                    (Resource::Broker(id), self.place().broker(id), "configs", "KafkaBrokerConfig")
                }
                (name, _) => {
                    (Resource::Topic(name), self.place().topic(name), "configs", "KafkaTopicConfig")
                }
            };
        Ok(Owner { resource, place, collection, kind })
    }

    async fn change(&self, changes: &[ConfigChange]) -> Result<StatusCode> {
        self.admin().alter_configs(self.owner().await?.resource, changes).await?;
        Ok(StatusCode::NO_CONTENT)
    }
}

impl Owner<'_> {
    fn describe(&self, config: &Config) -> Value {
        let synonyms = config
            .synonyms
            .iter()
            .map(|it| json!({"name": it.key, "value": it.value, "source": source(it.source)}));
        self.place.child(self.collection, "name", &*config.key).resource(
            self.kind,
            json!({
                "value": config.value,
                "is_default": config.source == ConfigSource::Default,
                "is_read_only": config.is_read_only,
                "is_sensitive": config.is_sensitive,
                "source": source(config.source),
                "synonyms": Value::from_iter(synonyms),
            }),
        )
    }
}

fn source(source: ConfigSource) -> &'static str {
    match source {
        ConfigSource::Topic => "DYNAMIC_TOPIC_CONFIG",
        ConfigSource::Broker => "DYNAMIC_BROKER_CONFIG",
        ConfigSource::Cluster => "DYNAMIC_DEFAULT_BROKER_CONFIG",
        ConfigSource::Static => "STATIC_BROKER_CONFIG",
        ConfigSource::Default => "DEFAULT_CONFIG",
        _ => "UNKNOWN",
    }
}

/// A string, though a number or a boolean will do.
#[derive(Default, Deserialize, utoipa::ToSchema)]
pub(super) struct Text(Value);

impl Text {
    pub(super) fn text(&self) -> Result<String> {
        match &self.0 {
            Value::String(text) => Ok(text.clone()),
            Value::Number(_) | Value::Bool(_) => Ok(self.0.to_string()),
            _ => Err(refuse(400, "a setting needs a `value`, which is a string")),
        }
    }
}

#[derive(Deserialize, utoipa::ToSchema)]
pub(super) struct Setting {
    pub(super) name: String,
    #[serde(default)]
    pub(super) value: Text,
    /// In a batch: SET, which is the default, or DELETE.
    operation: Option<String>,
}

/// All settings.
#[utoipa::path(get, path = "")]
async fn list(call: Cluster) -> Reply {
    let owner = call.owner().await?;
    let configs = call.admin().describe_configs(owner.resource).await?;
    Ok(owner.place.list(owner.collection, owner.kind, configs.iter().map(|it| owner.describe(it))))
}

/// One setting.
#[utoipa::path(get, path = "/{name}")]
async fn get(call: Cluster) -> Reply {
    let (owner, name) = (call.owner().await?, call.in_path("name"));
    let configs = call.admin().describe_configs(owner.resource).await?;
    let found = configs.iter().find(|it| it.key == name).map(|it| Json(owner.describe(it)));
    found.ok_or_else(|| refuse(404, format!("{} has no setting {name:?}", owner.resource)))
}

#[derive(Deserialize, utoipa::ToSchema)]
struct NewValue {
    value: Text,
}

/// Sets one.
#[utoipa::path(put, path = "/{name}", request_body = NewValue)]
async fn set(call: Cluster, Json(new): Json<NewValue>) -> Result<StatusCode> {
    call.change(&[ConfigChange::set(call.in_path("name"), &new.value.text()?)]).await
}

/// Takes one back to its default.
#[utoipa::path(delete, path = "/{name}")]
async fn reset(call: Cluster) -> Result<StatusCode> {
    call.change(&[ConfigChange::delete(call.in_path("name"))]).await
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
struct Batch {
    data: Vec<Setting>,
    /// Only false is supported.
    validate_only: Option<bool>,
}

/// Changes several, all or none.
#[utoipa::path(post, path = "", request_body = Batch)]
async fn alter(call: Cluster, Json(batch): Json<Batch>) -> Result<StatusCode> {
    if batch.validate_only == Some(true) {
        return Err(refuse(400, "`validate_only` is not supported for settings; leave it out"));
    }
    let changes = batch.data.iter().map(|it| {
        match it.operation.as_deref().map(str::to_uppercase).as_deref() {
            None | Some("SET") => Ok(ConfigChange::set(&it.name, &it.value.text()?)),
            Some("DELETE") => Ok(ConfigChange::delete(&it.name)),
            Some(_) => Err(refuse(400, "`operation` must be SET or DELETE")),
        }
    });
    call.change(&changes.collect::<Result<Vec<_>>>()?).await
}
