//! Kafka's tools for replicas, leaders and the quorum, judged by what they print and what they do.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::{TOPIC, first_partition};
use crate::cluster::{self, Cluster};
use crate::command::Run;
use crate::interop::check::{PATIENCE, eventually, same};
use crate::interop::client::{Client, Content, same_per_key};
use crate::interop::target::Target;
use crate::interop::tools::tidy_lines;

pub(super) fn reassign_partitions(cluster: &mut Cluster) -> Result<()> {
    let file = NamedTempFile::new()?;
    let path = file.path().display();
    let tool = |arguments: &str| run(cluster, "reassign-partitions", arguments);
    let with_plan = |action: &str| tool(&format!("--reassignment-json-file {path} {action}"));
    let placed_on = |id: i32| {
        eventually(|| {
            let partition = first_partition(cluster)?;
            same((partition.leader_id, partition.replicas, partition.isr), (id, vec![id], vec![id]))
        })
    };
    let throttles = || {
        let topic = run(cluster, "configs", &format!("--describe --topic {TOPIC}"))?;
        let broker = run(cluster, "configs", "--describe --broker 2")?;
        let count = |lines: Vec<String>| lines.iter().filter(|it| it.contains("throttled")).count();
        anyhow::Ok([count(topic), count(broker)])
    };

    run(cluster, "topics", &format!("--create --topic {TOPIC} --replica-assignment 1"))?;
    placed_on(1)?;
    // Several fetches' worth, since a throttle lets the first one pass.
    let sent = Vec::from_iter((0..800).map(|n| Content::new(n, "v".repeat(10_000))));
    Client::Kcat.produce(cluster, "none", &sent)?;

    fs::write(&file, json!({"version": 1, "topics": [{"topic": TOPIC}]}).to_string())?;
    let generated = tool(&format!("--generate --topics-to-move-json-file {path} --broker-list 2"))?;
    let plan = generated.last().context("no plan")?;
    same(&serde_json::from_str::<Value>(plan)?["partitions"][0]["replicas"], &json!([2]))?;
    fs::write(&file, plan)?;

    let started = "Successfully started partition reassignment for rides-0";
    says(with_plan("--execute --throttle 1000")?, started)?;
    eventually(|| same(throttles()?, [2, 2]))?;
    says(tool("--list")?, "rides-0: replicas: 2,1. adding: 2. removing: 1.")?;
    says(with_plan("--verify")?, "Reassignment of partition rides-0 is still in progress.")?;
    says(with_plan("--cancel")?, "Successfully cancelled partition reassignment for: rides-0")?;
    same(tool("--list")?, ["No partition reassignments found."])?;
    placed_on(1)?;

    says(with_plan("--execute --throttle 100000000")?, started)?;
    placed_on(2)?;
    says(with_plan("--verify")?, "Reassignment of partition rides-0 is completed.")?;
    eventually(|| same(throttles()?, [0, 0]))?;
    same_per_key(&Client::Kcat.consume(cluster, sent.len())?, &sent)
}

pub(super) fn leader_election(cluster: &mut Cluster) -> Result<()> {
    cluster.create_topic(TOPIC, 1, &[])?;
    let preferred = first_partition(cluster)?.replicas[0];
    cluster.node_mut(preferred).restart()?;
    cluster.wait_until_in_sync()?;
    ensure!(first_partition(cluster)?.leader_id != preferred, "node {preferred} leads already");

    let elect = |kind: &str| {
        let arguments = format!("--election-type {kind} --topic {TOPIC} --partition 0");
        run(cluster, "leader-election", &arguments)
    };
    let elected = "Successfully completed leader election (PREFERRED) for partitions rides-0";
    same(elect("preferred")?, [elected])?;
    eventually(|| same(first_partition(cluster)?.leader_id, preferred))?;
    for kind in ["preferred", "unclean"] {
        same(elect(kind)?, ["Valid replica already elected for partitions rides-0"])?;
    }
    Ok(())
}

pub(super) fn metadata_quorum(cluster: &mut Cluster) -> Result<()> {
    cluster.wait_until_all_vote()?;
    let controller = cluster.controller()?;
    let cluster_id = cluster::metadata(cluster.node(1).address())?.cluster_id.unwrap_or_default();

    let status = run(cluster, "metadata-quorum", "describe --status")?;
    let field = |name: &str| {
        let value = status.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.with_context(|| format!("no {name} in {status:#?}"))
    };
    same(field("ClusterId")?, &cluster_id[..])?;
    same(field("LeaderId")?.parse::<i32>()?, controller)?;
    ensure!(field("HighWatermark")?.parse::<i64>()? > 0, "nothing is committed in {status:#?}");
    same(field("CurrentObservers")?, "[]")?;
    let voters: Vec<Value> = serde_json::from_str(field("CurrentVoters")?)?;
    let mut ids = Vec::from_iter(voters.iter().map(|voter| voter["id"].as_i64()));
    ids.sort();
    same(ids, [1, 2, 3].map(Some))?;
    for voter in voters {
        let endpoint = voter["endpoints"][0].as_str().unwrap_or_default();
        ensure!(endpoint.starts_with("CONTROLLER://127.0.0.1:"), "no endpoint in {voter}");
    }

    eventually(|| {
        let table = run(cluster, "metadata-quorum", "describe --replication")?;
        let mut rows = Vec::new();
        for row in table.iter().skip(1) {
            let [id, _, _, lag, _, _, role] = row.split(' ').collect::<Vec<_>>()[..] else {
                anyhow::bail!("`{row}` does not have seven columns");
            };
            rows.push(format!("{id} {role}, lag {lag}"));
        }
        rows.sort();
        let role = |id| if id == controller { "Leader" } else { "Follower" };
        same(rows, [1, 2, 3].map(|id| format!("{id} {}, lag 0", role(id))))
    })
}

fn run(cluster: &Cluster, tool: &str, arguments: &str) -> Result<Vec<String>> {
    Ok(tidy_lines(&cluster.tool(tool, arguments)?.run(PATIENCE)?).collect())
}

fn says(lines: Vec<String>, expected: &str) -> Result<()> {
    ensure!(lines.iter().any(|line| line == expected), "`{expected}` is not in {lines:#?}");
    Ok(())
}
