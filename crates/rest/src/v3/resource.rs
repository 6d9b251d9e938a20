//! What all resources share: a kind, a URL, a name, their parents' ids, and links.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use moldau_service::Json;
use serde_json::{Map, Value, json};

use crate::Proxy;
use crate::call::{Call, segment};
use crate::refusal::{Refusal, Result, refuse};

/// A call about the cluster that is there.
#[derive(Clone)]
pub(super) struct Cluster {
    call: Call,
    pub(super) id: String,
}

impl FromRequestParts<Arc<Proxy>> for Cluster {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, proxy: &Arc<Proxy>) -> Result<Self> {
        let call = Call::from_request_parts(request, proxy).await?;
        let id = match proxy.cluster_id.get() {
            Some(id) => id.clone(),
            None => {
                let id = call.admin().describe_cluster().await?.id.unwrap_or_default();
                proxy.cluster_id.get_or_init(|| id).clone()
            }
        };
        match call.in_path("cluster") {
            named if named.is_empty() || named == id => Ok(Self { call, id }),
            other => Err(refuse(404, format!("there is no cluster {other:?}; this one is {id:?}"))),
        }
    }
}

impl Deref for Cluster {
    type Target = Call;

    fn deref(&self) -> &Call {
        &self.call
    }
}

impl Cluster {
    pub(super) fn place(&self) -> Place {
        Place {
            url: format!("{}/v3/clusters/{}", self.origin, segment(&self.id)),
            name: format!("crn:///kafka={}", self.id),
            ids: Map::from_iter([("cluster_id".into(), self.id.as_str().into())]),
        }
    }
}

#[derive(Clone)]
pub(super) struct Place {
    pub(super) url: String,
    name: String,
    ids: Map<String, Value>,
}

impl Place {
    /// The member `id` of `collection`, whose field in its own JSON and its children's is `field`.
    pub(super) fn child(
        &self,
        collection: &str,
        field: &str,
        id: impl Into<Value> + Display,
    ) -> Self {
        let (text, mut ids) = (id.to_string(), self.ids.clone());
        ids.insert(field.into(), id.into());
        let singular = collection.strip_suffix('s').unwrap_or(collection);
        let url = format!("{}/{collection}/{}", self.url, segment(&text));
        Self { url, name: format!("{}/{singular}={text}", self.name), ids }
    }

    /// A part of which there is one.
    pub(super) fn part(&self, name: &str) -> Self {
        Self {
            url: format!("{}/{name}", self.url),
            name: format!("{}/{name}", self.name),
            ids: self.ids.clone(),
        }
    }

    pub(super) fn broker(&self, id: i32) -> Self {
        self.child("brokers", "broker_id", id)
    }

    pub(super) fn topic(&self, name: &str) -> Self {
        self.child("topics", "topic_name", name)
    }

    pub(super) fn partition(&self, index: i32) -> Self {
        self.child("partitions", "partition_id", index)
    }

    pub(super) fn link(&self) -> Value {
        json!({"related": self.url})
    }

    pub(super) fn link_to(&self, path: &str) -> Value {
        self.part(path).link()
    }

    pub(super) fn resource(&self, kind: &str, fields: Value) -> Value {
        let mut all = Map::from_iter([
            ("kind".into(), kind.into()),
            ("metadata".into(), json!({"self": self.url, "resource_name": self.name})),
        ]);
        all.extend(self.ids.clone());
        if let Value::Object(fields) = fields {
            all.extend(fields);
        }
        all.into()
    }

    pub(super) fn list(
        &self,
        path: &str,
        kind: &str,
        items: impl IntoIterator<Item = Value>,
    ) -> Json<Value> {
        list_at(&self.part(path).url, kind, items)
    }
}

pub(super) fn list_at(
    url: &str,
    kind: &str,
    items: impl IntoIterator<Item = Value>,
) -> Json<Value> {
    let data = Value::from_iter(items);
    Json(
        json!({"kind": format!("{kind}List"), "metadata": {"self": url, "next": null}, "data": data}),
    )
}

/// `DescribeConfigs` as `DESCRIBE_CONFIGS`.
pub(super) fn constant(name: impl Display) -> String {
    let mut words = String::new();
    for letter in name.to_string().chars() {
        words.extend((letter.is_uppercase() && !words.is_empty()).then_some('_'));
        words.push(letter.to_ascii_uppercase());
    }
    words
}
