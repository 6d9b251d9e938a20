//! The mirror copies from Apache Kafka.

use anyhow::{Result, ensure};
use serde_json::json;

use super::{Stage, ordeal};
use crate::command::Run;
use crate::connection::Connection;
use crate::interop::check::{PATIENCE, eventually, same, same_items};
use crate::interop::client::{Client, Content};
use crate::interop::cluster::NEARLY_DEFAULT;
use crate::interop::kcat::{self, Isolation};
use crate::interop::target::{OtherTopic, Target};
use crate::server::{Program, Server};
use crate::topic::Topic;

pub(super) fn run(stage: &mut Stage) -> Result<()> {
    let mut kafka = Server::start(&Program::Kafka, NEARLY_DEFAULT)?;
    Topic::create(
        &mut Connection::open(kafka.address())?,
        "rides",
        3,
        &[("retention.ms", "86400000")],
    )?;
    let (original, copy) = (
        OtherTopic { bootstrap: kafka.address().to_string(), topic: "rides" },
        stage.aim_at("edge.rides"),
    );
    stage.worker.put("mirror", &json!({"connector.class": "org.apache.kafka.connect.mirror.MirrorSourceConnector", "tasks.max": 2,
        "source.cluster.alias": "edge", "source.cluster.bootstrap.servers": original.bootstrap, "exactly.once.support": "required",
        "sync.group.offsets.interval.seconds": 1}))?;
    let read = |topic: &OtherTopic| {
        let mut records = kcat::read(topic, Isolation::Committed)?;
        records.sort_by_key(|it| (it.partition, it.offset));
        anyhow::Ok(Vec::from_iter(records.into_iter().map(|it| (it.partition, it.content))))
    };
    let mut producer = Client::ConfluentKafka.start_producer(&original)?;
    let feed = |number| producer.send(&[Content::new(number, "ride")]);
    let total = ordeal(&mut stage.worker, &mut kafka, feed, || Ok(read(&copy)?.len()), |_| Ok(()))?;
    producer.close()?;
    same_items(&read(&copy)?, &read(&original)?)?;
    let settings = copy.tool("configs", "--describe --topic edge.rides")?.run(PATIENCE)?;
    ensure!(settings.contains("retention.ms=86400000"), "{settings}");

    // A group that has read half there reads the other half here.
    let mut keys = Vec::from_iter(
        Client::Java(crate::kafka::VERSION)
            .consume(&original, total / 2)?
            .into_iter()
            .map(|it| it.content.key),
    );
    let consumer = "--group rides --topic edge.rides --from-beginning --isolation-level read_committed --timeout-ms 8000 --formatter-property print.key=true";
    eventually(|| {
        same(copy.tool("consumer-groups", "--list")?.run(PATIENCE)?.contains("rides"), true)
    })?;
    let rest = copy.tool("console-consumer", consumer)?.run(PATIENCE)?;
    keys.extend(rest.lines().filter_map(|it| Some(it.split_once('\t')?.0.to_owned())));
    keys.sort_by_key(|it| it.parse::<usize>().ok());
    same_items(&keys, &Vec::from_iter((0..total).map(|it| it.to_string())))
}
