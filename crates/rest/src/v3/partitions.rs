//! Partitions, their replicas, and their moves.

use moldau_client::admin::Partition;
use moldau_service::Json;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::Reply;
use super::resource::Cluster;
use crate::Routes;
use crate::refusal::refuse;

/// In place of a topic or a partition.
const EVERY: &str = "-";

pub(super) fn all() -> Routes {
    Routes::default()
        .routes(routes!(list))
        .routes(routes!(get))
        .routes(routes!(replicas))
        .routes(routes!(replica))
        .routes(routes!(reassignment))
}

fn describe(call: &Cluster, topic: &str, partition: &Partition) -> Value {
    let place = call.place().topic(topic).partition(partition.index);
    let leader = partition.leader.map(|id| place.link_to(&format!("replicas/{id}")));
    let (replicas, reassignment) = (place.link_to("replicas"), place.link_to("reassignment"));
    place.resource(
        "KafkaPartition",
        json!({"leader": leader, "replicas": replicas, "reassignment": reassignment}),
    )
}

pub(super) fn describe_replica(
    call: &Cluster,
    topic: &str,
    partition: &Partition,
    broker: i32,
) -> Value {
    call.place()
        .topic(topic)
        .partition(partition.index)
        .child("replicas", "broker_id", broker)
        .resource(
            "KafkaReplica",
            json!({
                "is_leader": partition.leader == Some(broker),
                "is_in_sync": partition.in_sync_replicas.contains(&broker),
                "broker": call.place().broker(broker).link(),
            }),
        )
}

/// A topic's partitions.
#[utoipa::path(get, path = "/topics/{topic}/partitions")]
async fn list(call: Cluster) -> Reply {
    let topic = call.topic().await?;
    let described = topic.partitions.iter().map(|it| describe(&call, &topic.name, it));
    Ok(call.place().topic(&topic.name).list("partitions", "KafkaPartition", described))
}

/// One partition.
#[utoipa::path(get, path = "/topics/{topic}/partitions/{partition}")]
async fn get(call: Cluster) -> Reply {
    let topic = call.topic().await?;
    Ok(Json(describe(&call, &topic.name, call.partition(&topic, 404)?)))
}

/// A partition's replicas.
#[utoipa::path(get, path = "/topics/{topic}/partitions/{partition}/replicas")]
async fn replicas(call: Cluster) -> Reply {
    let topic = call.topic().await?;
    let partition = call.partition(&topic, 404)?;
    let described =
        partition.replicas.iter().map(|&id| describe_replica(&call, &topic.name, partition, id));
    Ok(call.place().topic(&topic.name).partition(partition.index).list(
        "replicas",
        "KafkaReplica",
        described,
    ))
}

/// One replica.
#[utoipa::path(get, path = "/topics/{topic}/partitions/{partition}/replicas/{broker}")]
async fn replica(call: Cluster) -> Reply {
    let (topic, broker) = (call.topic().await?, call.number_in_path("broker")?);
    match call.partition(&topic, 404)? {
        partition if partition.replicas.contains(&broker) => {
            Ok(Json(describe_replica(&call, &topic.name, partition, broker)))
        }
        _ => Err(refuse(404, format!("broker {broker} has no replica of this partition"))),
    }
}

/// A partition's move. With `-` for the partition, or for the topic too, a list of all.
#[utoipa::path(get, path = "/topics/{topic}/partitions/{partition}/reassignment")]
async fn reassignment(call: Cluster) -> Reply {
    let (topic, partition, moves) =
        (call.in_path("topic"), call.in_path("partition"), call.admin().reassignments().await?);
    let chosen = moves.iter().filter(|(id, _)| {
        [EVERY, &id.topic].contains(&topic)
            && [EVERY, &id.partition.to_string()].contains(&partition)
    });
    let mut described = chosen.map(|(id, it)| {
        let place = call.place().topic(&id.topic).partition(id.partition);
        let fields = json!({"adding_replicas": it.adding, "removing_replicas": it.removing, "replicas": place.link_to("replicas")});
        place.part("reassignment").resource("KafkaReassignment", fields)
    });
    match partition {
        EVERY => Ok(call.place().topic(topic).list(
            "partitions/-/reassignment",
            "KafkaReassignment",
            described,
        )),
        _ => described
            .next()
            .map(Json)
            .ok_or_else(|| refuse(404, "this partition is not being moved")),
    }
}
