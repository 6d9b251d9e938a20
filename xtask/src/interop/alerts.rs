//! The alert rules, the dashboard and the metrics, as Prometheus's own tool sees them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use moldau_client::admin::Admin;
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, TopicPartition};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::Suite;
use super::check::{PATIENCE, eventually};
use crate::cluster::Cluster;
use crate::command::Run;
use crate::paths;
use crate::server::{Program, Seat, Server, free_address};

/// All that a label's value needs escaped, and some that it does not.
const AWKWARD_GROUP: &str = "a\"} 1\n\\ \r\t\0 ř";

pub(super) fn add(suite: &mut Suite, program: &Program) {
    suite.add_standalone("alerts::rules", rules_pass_their_tests);
    suite.add_standalone("alerts::no_traffic_on_kafka", kafka_has_no_traffic_to_describe);
    if !matches!(program, Program::Kafka) {
        let program = program.clone();
        suite.add_standalone("alerts::metrics", move || rules_use_real_metrics(&program));
    }
}

fn directory() -> PathBuf {
    paths::root().join("deploy/prometheus")
}

fn promtool(arguments: &[&str], input: &str) -> Result<String> {
    let mut command = Command::new("promtool");
    let outcome =
        command.args(arguments).current_dir(directory()).run_with_input(input.as_bytes(), PATIENCE);
    outcome.context("promtool, from Debian's package prometheus")
}

fn rules_pass_their_tests() -> Result<()> {
    promtool(&["check", "config", "--lint-fatal", "prometheus.yml"], "")?;
    promtool(&["test", "rules", "alerts.test.yml"], "")?;
    let rules = dashboard_queries()?.into_iter().enumerate();
    let rules = rules.map(|(index, it)| json!({"record": format!("query{index}"), "expr": it}));
    let file = tempfile::NamedTempFile::new()?;
    fs::write(
        &file,
        json!({"groups": [{"name": "all", "rules": Vec::from_iter(rules)}]}).to_string(),
    )?;
    promtool(&["check", "rules", &file.path().to_string_lossy()], "").map(drop)
}

/// Without Grafana's variables.
fn dashboard_queries() -> Result<Vec<String>> {
    let dashboard: Value =
        serde_json::from_slice(&fs::read(paths::root().join("deploy/grafana/moldau.json"))?)?;
    let panels = dashboard["panels"].as_array().into_iter().flatten();
    let targets = panels.filter_map(|it| it["targets"].as_array()).flatten();
    let plain = |query: &str| {
        let query = query.replace(r#"{job="$job"}"#, "").replace(r#",job="$job""#, "");
        query.replace("$__rate_interval", "1m")
    };
    let queries = Vec::from_iter(targets.filter_map(|it| it["expr"].as_str()).map(plain));
    ensure!(queries.len() > 10, "found only {queries:?} in the dashboard");
    Ok(queries)
}

fn kafka_has_no_traffic_to_describe() -> Result<()> {
    let kafka = Server::start(&Program::Kafka, &[])?;
    Runtime::new()?.block_on(async {
        let admin = Admin::new(&Client::connect(&kafka.address().to_string()).await?);
        let traffic = admin.traffic(Duration::from_secs(60), None).await?;
        ensure!(traffic.is_none(), "Kafka described {traffic:?}");
        Ok(())
    })
}

/// Between them, a busy cluster and a node with TLS have a sample of all that the rules and the dashboard use.
fn rules_use_real_metrics(program: &Program) -> Result<()> {
    let mut cluster = Cluster::start(program, 2, &[("offsets.topic.num.partitions", "2")])?;
    cluster.create_topic("orders", 2, &[])?;
    Runtime::new()?.block_on(write_and_commit(&cluster.bootstrap()))?;

    let keystore = tempfile::NamedTempFile::new()?;
    let secured = start_with_tls(program, keystore.path())?;

    let mut samples = String::new();
    for node in [cluster.node(1), cluster.node(2), &secured] {
        let page = eventually(|| scrape(node)).map_err(|error| node.add_log_to(error))?;
        promtool(&["check", "metrics"], &page)?;
        samples += &page;
    }
    let rules =
        fs::read_to_string(directory().join("alerts.yml"))? + &dashboard_queries()?.join("\n");
    let selectors = selectors(&rules);
    ensure!(selectors.len() > 10, "found only {selectors:?} in the rules");
    for (name, label) in selectors {
        let is_it =
            |line: &str| line.split([' ', '{']).next() == Some(name) && line.contains(label);
        ensure!(
            samples.lines().any(is_it),
            "a rule or the dashboard uses {name} {label}, which no node has"
        );
    }
    Ok(())
}

fn start_with_tls(program: &Program, keystore: &Path) -> Result<Server> {
    let own = rcgen::generate_simple_self_signed(["localhost".into()])?;
    fs::write(keystore, own.signing_key.serialize_pem() + &own.cert.pem())?;
    let (seat, keystore) = (Seat::on_loopback(1)?, keystore.display().to_string());
    let (plain, quorum, secured) = (seat.address, seat.quorum_address, free_address()?);
    let listeners = format!("PLAINTEXT://{plain},CONTROLLER://{quorum},SSL://{secured}");
    let settings = [
        ("listeners", &*listeners),
        ("listener.security.protocol.map", "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL"),
        ("ssl.keystore.location", &keystore),
        ("ssl.truststore.location", &keystore),
    ];
    let mut node = Server::launch(program, &seat, std::slice::from_ref(&seat), &settings)?;
    node.wait_until_ready().map(|()| node)
}

async fn write_and_commit(servers: &str) -> Result<()> {
    let client = Client::connect(servers).await?;
    let producer = Producer::new(&client, ProducerConfig::default())?;
    producer.send(Record::to("orders").partition(0).value("a")).await?;
    producer.close().await?;
    let offsets = BTreeMap::from([(TopicPartition::new("orders", 0), 0)]);
    Ok(Admin::new(&client).set_offsets(AWKWARD_GROUP, &offsets).await?)
}

fn scrape(node: &Server) -> Result<String> {
    let log = node.log();
    let announced = log.split_once("metrics are at http://").and_then(|it| it.1.split_once('/'));
    let (address, _) = announced.context("the node has not named its admin port")?;
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    write!(stream, "GET /metrics HTTP/1.0\r\nHost: {address}\r\n\r\n")?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    let (head, page) = reply.split_once("\r\n\r\n").context("no HTTP reply")?;
    ensure!(head.contains(" 200 ") && head.contains("text/plain; version=0.0.4"), "{head}");
    Ok(page.to_owned())
}

/// Each metric that the rules name, with the label that it must have, as in `role="own"`.
fn selectors(rules: &str) -> BTreeSet<(&str, &str)> {
    let starts = rules.match_indices("moldau_").chain(rules.match_indices("process_"));
    let each = starts.map(|(start, _)| {
        let rest = &rules[start..];
        let length = rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let (name, rest) = rest.split_at(length.unwrap_or(rest.len()));
        let label = rest.strip_prefix('{').and_then(|it| it.split_once('}')).map(|it| it.0);
        (name, label.filter(|label| !label.contains("!=")).unwrap_or_default())
    });
    each.collect()
}
