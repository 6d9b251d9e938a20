//! `moldau cluster info` and `brokers`. Only the first works on Apache Kafka.

use moldau_client::admin::Node;
use serde_json::{Value, json};

use super::Look;
use crate::output::{fields, table};

pub(super) async fn info(look: Look) -> anyhow::Result<()> {
    let cluster = look.admin().await?.describe_cluster().await?;
    let brokers = cluster.brokers.iter().map(|broker| {
        json!({ "id": broker.id, "host": broker.host, "port": broker.port, "rack": broker.rack })
    });
    let report = json!({
        "cluster_id": cluster.id,
        "controller": cluster.controller,
        "brokers": brokers.collect::<Vec<_>>(),
    });
    look.output.print(&report, |report| {
        let brokers = table(&report["brokers"], &["id", "host", "port", "rack"]);
        [fields(report, &["cluster_id", "controller"]), brokers].join("\n\n")
    })
}

pub(super) async fn run(look: Look) -> anyhow::Result<()> {
    const COLUMNS: &[&str] = &[
        "id",
        "status",
        "roles",
        "cordoned",
        "rack",
        "replicas",
        "leaders",
        "release",
        "listeners",
    ];
    let health = look.admin().await?.health().await?;
    look.output.print(&health.nodes.iter().map(row).collect(), |rows| table(rows, COLUMNS))
}

fn row(node: &Node) -> Value {
    let roles = [node.is_broker.then_some("broker"), node.is_voter.then_some("voter")];
    json!({
        "id": node.id,
        "status": node.status.to_string(),
        "roles": roles.into_iter().flatten().collect::<Value>(),
        "cordoned": node.is_cordoned,
        "rack": node.rack,
        "replicas": node.replicas,
        "leaders": node.leaders,
        "release": node.release,
        "max_feature_level": node.max_feature_level,
        "listeners": node.listeners,
    })
}
