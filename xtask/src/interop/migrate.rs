//! `moldau migrate` moves a live Apache Kafka, over TLS and SASL, and is killed on the way.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use moldau_client::admin::{Acl, AclFilter, Admin, Operation, ResourcePattern, ResourceType};
use serde_json::json;

use super::check::{PATIENCE, eventually, same, same_items};
use super::client::{Client, Content, Record};
use super::connect::write;
use super::exactly_once::while_feeding;
use super::kcat::{self, Isolation};
use super::live::Live;
use super::logins::venue::{PASSWORD, USER, Venue};
use super::target::{OtherTopic, Target};
use super::tools;
use crate::command::{Process, Run};
use crate::connection::Connection;
use crate::http::{Api, block_on};
use crate::kafka;
use crate::server::{Program, free_address};
use crate::services::Services;
use crate::topic::Topic;

const COMPACTED: [(&str, &str); 3] =
    [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0.01")];
const READ_BEFORE: usize = 40;
const COMMITTED: usize = 65;

pub(super) fn from_kafka(moldau: &Program) -> Result<()> {
    let (kafka, services) =
        (Venue::open(&Program::Kafka)?, Services::in_a_node(moldau, tools::access::SETTINGS)?);
    let [old, new] = [&kafka.server, &services.broker]
        .map(|it| OtherTopic { bootstrap: it.address().to_string(), topic: "ledger" });
    let mut transactor = furnish(moldau, &kafka, &old)?;
    let mut keys = read_in_a_group(&old, READ_BEFORE)?;

    let dir = tempfile::tempdir()?;
    fs::write(dir.path().join("from.properties"), login(&kafka))?;
    let migrate = || {
        let mut command: Command = moldau.command()?;
        command.args([
            "migrate",
            "--from",
            &kafka.address("SASL_SSL"),
            "--from-config",
            "from.properties",
        ]);
        command.args(["-b", &new.bootstrap, "--quiet-for", "2"]).current_dir(&dir);
        anyhow::Ok(command)
    };
    let plan = migrate()?.arg("--dry-run").run(PATIENCE)?;
    ensure!(plan.contains("cleanup.policy=compact") && plan.contains("The users ann"), "{plan}");
    let (mut producer, mut running) = (
        Client::ConfluentKafka.start_producer(&old.aim_at("live"))?,
        Process::spawn(&mut migrate()?)?,
    );
    while_feeding(
        |number| producer.send(&[Content::new(number, "live")]),
        |fed| {
            for _ in 0..3 {
                let wanted = fed.load(Ordering::Relaxed) + 5;
                let copied = eventually(|| {
                    same(
                        kcat::read(&new.aim_at("live"), Isolation::Committed)?.len() >= wanted,
                        true,
                    )
                });
                copied.map_err(|it| running.failure(&format!("does not copy: {it:#}")))?;
                running.kill()?;
                running = Process::spawn(&mut migrate()?)?;
            }
            Ok(())
        },
    )?;
    producer.close()?;
    eventually(|| same(running.stderr().contains("transaction"), true))?;
    ensure!(write(&new, "k|too early").is_err(), "a copy has taken a record");
    transactor.perform("commit")?;
    ensure!(running.finish(PATIENCE)?.contains("safe to switch"), "it does not say when to switch");
    migrate()?.arg("--promote").run(PATIENCE)?;

    are_the_same(&old, &new)?;
    same(&services.registry.get("/subjects/ledger-value/versions/1")?["schema"], "\"string\"")?;
    keys.extend(read_in_a_group(&new, COMMITTED - READ_BEFORE)?);
    keys.sort_unstable();
    same_items(&keys, &Vec::from_iter((0..30).chain(100..130).chain(200..205)))?;
    let mut successor = Client::Java(kafka::VERSION).start_transactor(&new)?;
    successor.send(&[Content::new(300, "after the move")])?;
    successor.perform("commit")?;
    same(read_in_a_group(&new, 1)?, [300])
}

/// Returns a producer whose transaction is open.
fn furnish(moldau: &Program, kafka: &Venue, old: &OtherTopic) -> Result<Live> {
    let everything = [ResourceType::Topic, ResourceType::Group, ResourceType::TransactionalId]
        .map(|it| ResourcePattern::literal(it, "*"));
    let resources = everything
        .into_iter()
        .chain([ResourcePattern::literal(ResourceType::Cluster, "kafka-cluster")]);
    block_on(admin(old)?.create_acls(&Vec::from_iter(
        resources.map(|it| Acl::allow(format!("User:{USER}"), Operation::All, it)),
    )))?;
    old.tool("configs", "--alter --user bob --add-config producer_byte_rate=1024")?
        .run(PATIENCE)?;

    let registry = Api::at(free_address()?)?;
    let _registry = Process::spawn(
        &mut moldau
            .services_for(kafka.server.address(), &[("registry.listeners", &registry.url)])?,
    )?;
    eventually(|| {
        registry.post("/subjects/ledger-value/versions", &json!({"schema": "\"string\""}))
    })?;

    let mut connection = Connection::open(kafka.server.address())?;
    for (name, partitions, settings) in
        [("ledger", 3, &[][..]), ("live", 2, &[]), ("latest", 1, &COMPACTED)]
    {
        Topic::create(&mut connection, name, partitions, settings)?;
    }
    let latest = old.aim_at("latest");
    write(&latest, "first|stays\ngone|1\ngone|\n")?;
    eventually(|| {
        write(&latest, "a|1\nb|2\na|3\n")?;
        let records = kcat::read(&latest, Isolation::Committed)?;
        same(records.windows(2).any(|it| it[1].offset > it[0].offset + 1), true)
    })?;

    let mut transactor = Client::Java(kafka::VERSION).start_transactor(old)?;
    for (keys, steps) in
        [(0..30, "commit"), (50..60, "flush abort"), (100..130, "commit"), (200..205, "flush")]
    {
        transactor.send(&Vec::from_iter(keys.map(|it| Content::new(it, "entry"))))?;
        steps.split(' ').try_for_each(|it| transactor.perform(it))?;
    }
    Ok(transactor)
}

fn login(kafka: &Venue) -> String {
    format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nssl.truststore.type=PEM\nssl.truststore.location={}\n\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username=\"{USER}\" password=\"{PASSWORD}\";\n",
        kafka.authority.truststore()
    )
}

fn admin(target: &OtherTopic) -> Result<Admin> {
    Ok(Admin::new(&block_on(moldau_client::Client::connect(&target.bootstrap))?))
}

fn are_the_same(old: &OtherTopic, new: &OtherTopic) -> Result<()> {
    let read = |cluster: &OtherTopic, topic, isolation| {
        let records = kcat::read(&cluster.aim_at(topic), isolation)?.into_iter();
        anyhow::Ok(BTreeMap::from_iter(
            records.map(|Record { partition, offset, content }| ((partition, offset), content)),
        ))
    };
    for isolation in [Isolation::Committed, Isolation::Uncommitted] {
        ["ledger", "live"]
            .into_iter()
            .try_for_each(|it| same(read(new, it, isolation)?, read(old, it, isolation)?))?;
    }
    // Each cluster compacts in its own time.
    let newest = |cluster| {
        anyhow::Ok(BTreeMap::from_iter(
            read(cluster, "latest", Isolation::Committed)?
                .into_iter()
                .map(|(at, it)| (it.key, (at, it.value))),
        ))
    };
    same(newest(new)?, newest(old)?)?;
    let access = |cluster| {
        let admin = admin(cluster)?;
        let mut acls = Vec::from_iter(
            block_on(admin.list_acls(&AclFilter::all()))?.iter().map(|it| format!("{it:?}")),
        );
        acls.sort();
        anyhow::Ok((acls, block_on(admin.list_quotas())?))
    };
    same(access(new)?, access(old)?)
}

/// The keys of the next records that a Java `read_committed` group gets.
fn read_in_a_group(target: &OtherTopic, count: usize) -> Result<Vec<usize>> {
    let flags = format!(
        "--group readers --topic ledger --from-beginning --isolation-level read_committed --max-messages {count} \
         --formatter-property print.key=true --formatter-property print.value=false"
    );
    target
        .tool("console-consumer", &flags)?
        .run(PATIENCE)?
        .lines()
        .map(|it| Ok(it.parse()?))
        .collect()
}
