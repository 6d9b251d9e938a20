//! What another client's serializers write, Rust and the REST Proxy read, and the other way round.

use std::process::Command;

use anyhow::{Context, Result};
use moldau_client::consumer::{Consumer, ConsumerConfig, Position};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, TopicPartition};
use moldau_formats::registry::Registry;
use moldau_formats::serializers::{Decoder, Encoder};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::command::Run;
use crate::http::block_on;
use crate::interop::check::{PATIENCE, eventually, same};
use crate::interop::setup;
use crate::server::Program;
use crate::services::{Services, items};

#[derive(Clone, Copy)]
pub(super) struct Driver {
    pub(super) name: &'static str,
    command: fn() -> Result<Command>,
    can_manage: bool,
    /// KafkaJS does not say which message of a Protobuf file it has written.
    frames_protobuf: bool,
}

pub(super) const DRIVERS: [Driver; 3] = [
    Driver {
        name: "confluent-kafka",
        command: || setup::python_driver("python/drive_schemas.py"),
        can_manage: true,
        frames_protobuf: true,
    },
    Driver {
        name: "franz-go",
        command: setup::go_schemas,
        can_manage: true,
        frames_protobuf: true,
    },
    Driver {
        name: "kafkajs",
        command: || setup::node_program("schemas.js"),
        can_manage: false,
        frames_protobuf: false,
    },
];

/// No field has its default, which Protobuf's JSON would leave out.
fn order(id: i32) -> Value {
    let customer = json!({"name": "Žofie 🦆", "regular": true});
    json!({"id": id, "price": 2.5, "items": ["tea", "cake"], "customer": customer})
}

impl Driver {
    pub(super) fn exchanges_records(self, services: &Services) -> Result<()> {
        for (kind, format) in [("AVRO", "avro"), ("PROTOBUF", "protobuf"), ("JSON", "jsonschema")] {
            self.exchange(services, kind, format).context(kind)?;
        }
        if !self.can_manage {
            return Ok(());
        }
        let seen =
            (self.command)()?.args(["manage", &services.registry.url, "counts"]).run(PATIENCE)?;
        let expected = json!({
            "refused": 409, "compatible": [true, false], "latest": true, "found": 1,
            "text": "\"long\"", "listed": true, "used": true, "level": "NONE", "frozen": 42205,
            "versions": [2, 3], "deleted": [2, 3], "gone": 40401,
        });
        same(serde_json::from_str::<Value>(&seen)?, expected)
    }

    fn exchange(self, services: &Services, kind: &str, format: &str) -> Result<()> {
        let topic = format!("orders-{format}");
        let is_strict = self.frames_protobuf || kind != "PROTOBUF";
        create_topic(services, &topic, is_strict && *services.broker.program() != Program::Kafka)?;
        let drive = |command: &str, input: String| {
            let mut driver = (self.command)()?;
            driver.args([command, &services.registry.url, &topic, kind]);
            driver.arg(setup::source("schemas")).run_with_input(input.as_bytes(), PATIENCE)
        };
        let orders = [order(-7), order(300), order(1 << 30)];
        let registry = Registry::new(&services.registry.url)?;
        let client = block_on(Client::connect(&services.broker.address().to_string()))?;

        let theirs = hex::decode(drive("encode", format!("{}\n", orders[0]))?.trim())?;
        let (mut ours, value) = (Vec::new(), moldau_formats::to_value(&orders[1])?);
        Encoder::latest(&registry).encode(&topic, &value, &mut ours)?;
        block_on(write(&client, &topic, [&theirs, &ours]))?;
        let id = &services.registry.get(&format!("/subjects/{topic}-value/versions/latest"))?["id"];
        let body = json!({"value_schema_id": id, "records": [{"value": orders[2]}]});
        services.rest.in_format(format).post(&format!("/topics/{topic}"), &body)?;

        let stored = block_on(read(&client, &topic, orders.len()))?;
        let by_driver = drive("decode", stored.iter().map(|it| hex::encode(it) + "\n").collect())?;
        let by_driver = by_driver.lines().map(serde_json::from_str);
        same(by_driver.collect::<Result<Vec<Value>, _>>()?, &orders)?;
        let decoder = Decoder::new(&registry);
        let by_rust = stored.iter().map(|it| moldau_formats::from_value(&decoder.decode(it)?));
        same(by_rust.collect::<Result<Vec<Value>, _>>()?, &orders)?;
        let ((reader, records), mut by_rest) = (services.reader(&topic, format)?, Vec::new());
        eventually(|| {
            by_rest.extend(items(&reader.get(&records)?).iter().map(|it| it["value"].clone()));
            same(by_rest.len(), orders.len())
        })?;
        same(by_rest, orders)
    }
}

fn create_topic(services: &Services, name: &str, is_validated: bool) -> Result<()> {
    let configs = json!([
        {"name": "confluent.value.schema.validation", "value": "true"},
        {"name": "schema.validation.depth", "value": "payload"},
    ]);
    let topic =
        json!({"topic_name": name, "configs": if is_validated { configs } else { json!([]) }});
    services.rest.post(&format!("{}/topics", services.cluster()?), &topic).map(drop)
}

async fn write(client: &Client, topic: &str, values: [&[u8]; 2]) -> Result<()> {
    let producer = Producer::new(client, ProducerConfig::default())?;
    for value in values {
        producer.send(Record::to(topic).value(value)).await?.await?;
    }
    Ok(producer.close().await?)
}

async fn read(client: &Client, topic: &str, count: usize) -> Result<Vec<Vec<u8>>> {
    let (mut consumer, mut values) =
        (Consumer::new(client, ConsumerConfig::default())?, Vec::new());
    consumer.assign([(TopicPartition::new(topic, 0), Position::Earliest)])?;
    while values.len() < count {
        let records = timeout(PATIENCE, consumer.poll(count)).await??;
        values.extend(records.iter().map(|it| it.value().unwrap_or_default().to_vec()));
    }
    Ok(values)
}
