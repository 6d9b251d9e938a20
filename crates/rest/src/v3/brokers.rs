//! The cluster and its brokers.

use moldau_client::admin::Broker;
use moldau_service::Json;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::resource::{Cluster, list_at};
use super::{Reply, partitions};
use crate::Routes;
use crate::refusal::{Result, refuse};

pub(super) fn clusters() -> Routes {
    Routes::default().routes(routes!(list_clusters))
}

pub(super) fn all() -> Routes {
    Routes::default()
        .routes(routes!(cluster))
        .routes(routes!(brokers))
        .routes(routes!(broker))
        .routes(routes!(replicas))
}

/// The one cluster, with its id.
#[utoipa::path(get, path = "/clusters")]
async fn list_clusters(call: Cluster) -> Reply {
    let url = format!("{}/v3/clusters", call.origin);
    cluster(call).await.map(|Json(only)| list_at(&url, "KafkaCluster", [only]))
}

/// The cluster, with links to all else.
#[utoipa::path(get, path = "")]
async fn cluster(call: Cluster) -> Reply {
    let (place, controller) = (call.place(), call.admin().describe_cluster().await?.controller);
    Ok(Json(place.resource(
        "KafkaCluster",
        json!({
            "controller": controller.map(|id| place.broker(id).link()),
            "acls": place.link_to("acls"),
            "brokers": place.link_to("brokers"),
            "broker_configs": place.link_to("broker-configs"),
            "consumer_groups": place.link_to("consumer-groups"),
            "topics": place.link_to("topics"),
            "partition_reassignments": place.link_to("topics/-/partitions/-/reassignment"),
        }),
    )))
}

fn describe(call: &Cluster, broker: &Broker) -> Value {
    let place = call.place().broker(broker.id);
    let (configs, replicas) = (place.link_to("configs"), place.link_to("partition-replicas"));
    let Broker { host, port, rack, .. } = broker;
    place.resource("KafkaBroker", json!({"host": host, "port": port, "rack": rack, "configs": configs, "partition_replicas": replicas}))
}

impl Cluster {
    pub(super) async fn broker(&self) -> Result<Broker> {
        let (id, brokers) =
            (self.number_in_path("broker")?, self.admin().describe_cluster().await?.brokers);
        brokers
            .into_iter()
            .find(|it| it.id == id)
            .ok_or_else(|| refuse(404, format!("no broker {id} is running")))
    }
}

/// The brokers that are running.
#[utoipa::path(get, path = "/brokers")]
async fn brokers(call: Cluster) -> Reply {
    let brokers = call.admin().describe_cluster().await?.brokers;
    Ok(call.place().list("brokers", "KafkaBroker", brokers.iter().map(|it| describe(&call, it))))
}

/// One broker.
#[utoipa::path(get, path = "/brokers/{broker}")]
async fn broker(call: Cluster) -> Reply {
    Ok(Json(describe(&call, &call.broker().await?)))
}

/// The replicas that a broker holds.
#[utoipa::path(get, path = "/brokers/{broker}/partition-replicas")]
async fn replicas(call: Cluster) -> Reply {
    let (id, topics) = (call.broker().await?.id, call.admin().list_topics().await?);
    let all = topics.iter().flat_map(|topic| topic.partitions.iter().map(move |it| (topic, it)));
    let held = all
        .filter(|it| it.1.replicas.contains(&id))
        .map(|it| partitions::describe_replica(&call, &it.0.name, it.1, id));
    Ok(call.place().broker(id).list("partition-replicas", "KafkaReplica", held))
}
