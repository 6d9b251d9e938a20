//! The console producer and consumer, `kafka-get-offsets.sh` and `kafka-delete-records.sh`.

use std::fs;

use anyhow::Result;
use serde_json::json;

use super::{produce, run};
use crate::command::Run;
use crate::interop::broker::Broker;
use crate::interop::check::{PATIENCE, same};
use crate::interop::kcat;
use crate::interop::target::Target;

pub(super) fn console(broker: &mut Broker) -> Result<()> {
    broker.create_topic(1, &[])?;
    let mut producer = broker.tool("console-producer", &format!("--topic {}", broker.topic))?;
    for property in ["parse.key=true", "parse.headers=true", "null.marker=-"] {
        producer.args(["--reader-property", property]);
    }
    producer.run_with_input(b"h:1,g:2\ta\tone\nh:-\t-\ttwo\nh:3\ta\t-\n", PATIENCE)?;

    let consume = |arguments: &str| {
        let fields = ["offset", "headers", "key"];
        let format =
            fields.map(|field| format!("--formatter-property print.{field}=true")).join(" ");
        run(broker, "console-consumer", &format!("--topic NAME {format} {arguments}"))
    };
    let lines = ["Offset:0 h:1,g:2 a one", "Offset:1 h:null null two", "Offset:2 h:3 a null"];
    same(consume("--group NAME --from-beginning --max-messages 2")?, &lines[..2])?;
    same(consume("--group NAME --max-messages 1")?, &lines[2..])?;
    same(consume("--partition 0 --offset 1 --max-messages 2")?, &lines[1..])
}

pub(super) fn get_offsets(broker: &mut Broker) -> Result<()> {
    broker.create_topic(1, &[])?;
    produce(broker, "none", 0..4)?;
    produce(broker, "none", 4..5)?;
    let at = |time: &str| run(broker, "get-offsets", &format!("--topic NAME --time {time}"));

    same(at("earliest")?, ["NAME:0:0"])?;
    same(at("latest")?, ["NAME:0:5"])?;
    same(at("max-timestamp")?, ["NAME:0:4"])?;
    same(at(&kcat::timestamp_at(broker, 4)?)?, ["NAME:0:4"])
}

pub(super) fn delete_records(broker: &mut Broker) -> Result<()> {
    broker.create_topic(1, &[])?;
    produce(broker, "none", 0..10)?;
    let plan = tempfile::NamedTempFile::new()?;
    let partition = json!({"topic": broker.topic, "partition": 0, "offset": 7});
    fs::write(&plan, json!({"version": 1, "partitions": [partition]}).to_string())?;

    let arguments = format!("--offset-json-file {}", plan.path().display());
    let report = run(broker, "delete-records", &arguments)?;
    same(report.last().map(String::as_str), Some("partition: NAME-0 low_watermark: 7"))?;

    let offsets = |broker: &Broker| {
        Ok::<_, anyhow::Error>(Vec::from_iter(kcat::read_all(broker)?.iter().map(|r| r.offset)))
    };
    same(offsets(broker)?, [7, 8, 9])?;
    broker.server.restart()?;
    same(offsets(broker)?, [7, 8, 9])
}
