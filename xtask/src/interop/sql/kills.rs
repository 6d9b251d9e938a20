//! Three nodes count in windows exactly once, while each is killed in turn.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use moldau_client::Client;
use moldau_client::producer::{Producer, Record};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::http::{Api, block_on};
use crate::interop::check::{eventually, same};
use crate::interop::cluster::NEARLY_DEFAULT;
use crate::interop::exactly_once::while_feeding;
use crate::server::{Program, free_address};
use crate::topic::timestamp_now;

const KEYS: usize = 13;
const RECORDS_A_ROUND: usize = 20;
const SCRIPT: &str = "SET 'processing.guarantee'='exactly_once_v2'; SET 'cache.max.bytes.buffering'='0';
    CREATE STREAM clicks (page INT) WITH (KAFKA_TOPIC='clicks', VALUE_FORMAT='JSON', PARTITIONS=6, REPLICAS=3);
    CREATE TABLE counts AS SELECT page, COUNT(*) n FROM clicks WINDOW TUMBLING (SIZE 1 SECOND) GROUP BY page;
    CREATE STREAM updates (page INT KEY, n BIGINT) WITH (KAFKA_TOPIC='COUNTS', VALUE_FORMAT='JSON', WINDOW_TYPE='TUMBLING', WINDOW_SIZE='1 SECOND');";

fn rows(node: &Api, query: &str) -> Result<Vec<Value>> {
    let reply = node.post("/query", &json!({"ksql": query}))?;
    ensure!(!reply.to_string().contains("errorMessage"), "{reply}");
    Ok(reply
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| it.pointer("/row/columns").cloned())
        .collect())
}

pub(super) fn leave_exact_counts(moldau: &Program) -> Result<()> {
    let port = free_address()?.port();
    let listener = format!("http://127.0.0.{{id}}:{port}");
    let settings = [
        ("--services", "broker,sql"),
        ("sql.listeners", &listener),
        // Every update is looked for in the table's topic, which is compacted.
        ("log.cleaner.min.compaction.lag.ms", "3600000"),
    ];
    let mut cluster = Cluster::start(moldau, 3, &[NEARLY_DEFAULT, &settings].concat())?;
    let nodes =
        (1..=3).map(|id| Api::at(([127, 0, 0, id], port).into())).collect::<Result<Vec<_>>>()?;
    run(&mut cluster, &nodes).map_err(|it| cluster.add_logs_to(it))
}

fn run(cluster: &mut Cluster, nodes: &[Api]) -> Result<()> {
    nodes[0].post("/ksql", &json!({"ksql": SCRIPT}))?;
    let producer = block_on(async {
        Producer::new(&Client::connect(&cluster.bootstrap()).await?, Default::default())
    })?;
    let first = timestamp_now() / 1000 * 1000;
    let click = |number: usize| (number % KEYS, first + 7 * number as i64);
    let feed = |round: usize| {
        block_on(async {
            for (page, time) in (round * RECORDS_A_ROUND..).take(RECORDS_A_ROUND).map(click) {
                producer
                    .send(
                        Record::to("clicks")
                            .value(&json!({"page": page}).to_string())
                            .timestamp(time),
                    )
                    .await?;
            }
            Ok(producer.flush().await?)
        })
    };
    let reach = |node: &Api, wanted: usize| {
        eventually(|| {
            let total = rows(node, "SELECT n FROM counts;")?
                .iter()
                .filter_map(|it| it[0].as_u64())
                .sum::<u64>();
            ensure!(total >= wanted as u64, "{total} of {wanted} are counted");
            Ok(())
        })
    };
    let rounds = while_feeding(feed, |fed| {
        let catch_up = |node| reach(node, (fed.load(Ordering::Relaxed) + 2) * RECORDS_A_ROUND);
        for id in cluster.ids() {
            catch_up(&nodes[id as usize - 1]).context("before a kill")?;
            cluster.node_mut(id).kill()?;
            catch_up(&nodes[id as usize % 3]).context("without one node")?;
            cluster.node_mut(id).restart()?;
            cluster.wait_until_in_sync()?;
        }
        Ok(())
    })?;
    let mut counts = BTreeMap::<_, usize>::new();
    (0..rounds * RECORDS_A_ROUND)
        .map(click)
        .for_each(|(page, time)| *counts.entry((page, time / 1000 * 1000)).or_default() += 1);
    let table =
        Vec::from_iter(counts.iter().map(|((page, start), count)| json!([page, start, count])));
    nodes.iter().try_for_each(|it| {
        eventually(|| {
            same(rows(it, "SELECT page, WINDOWSTART, n FROM counts ORDER BY 1, 2;")?, &*table)
        })
    })?;
    // The topic has each count from 1 to the last, once.
    let updates = Vec::from_iter(
        counts
            .iter()
            .map(|((page, start), count)| json!([page, start, count, count * (count + 1) / 2])),
    );
    print!("{} records; ", rounds * RECORDS_A_ROUND);
    eventually(|| {
        same(
            rows(
                &nodes[0],
                "SELECT page, WINDOWSTART, COUNT(*), SUM(n) FROM updates GROUP BY page, WINDOWSTART ORDER BY 1, 2;",
            )?,
            &*updates,
        )
    })
}
