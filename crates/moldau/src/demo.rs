//! `moldau demo`: a node that keeps nothing, with a pipeline that runs on invented readings.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use moldau_client::consumer::{Consumer, ConsumerConfig};
use moldau_client::producer::{Producer, Record};
use moldau_client::{Client, ClientConfig};
use moldau_formats::registry::Registry;
use moldau_formats::{Value, frame};
use moldau_server::ServiceKind;
use reqwest::Method;
use serde_json::json;
use tokio::time::sleep;

use crate::connect::Connect;
use crate::serve;

const ROOMS: [&str; 4] = ["attic", "cellar", "kitchen", "workshop"];
const SENSORS_A_ROOM: usize = 3;
const BETWEEN_READINGS: Duration = Duration::from_millis(250);
const PIPELINE: &str = "
CREATE STREAM readings (sensor STRING KEY, room STRING, celsius DOUBLE, humidity INT)
  WITH (KAFKA_TOPIC='readings', VALUE_FORMAT='AVRO', PARTITIONS=3, RETENTION_MS=3600000);
CREATE TABLE rooms WITH (KAFKA_TOPIC='rooms', VALUE_FORMAT='JSON') AS
  SELECT room, ROUND(AVG(celsius), 1) celsius, MAX(humidity) humidity, COUNT(*) readings
  FROM readings WINDOW TUMBLING (SIZE 1 MINUTE) GROUP BY room;
CREATE STREAM too_warm WITH (KAFKA_TOPIC='too-warm', VALUE_FORMAT='JSON') AS
  SELECT sensor, room, celsius FROM readings WHERE celsius > 26;
CREATE SINK CONNECTOR `warm-log` WITH ('connector.class'='FileStreamSink', 'topics'='too-warm', 'file'='${log}');";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1")]
    host: String,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let directory = tempfile::Builder::new()
        .prefix("moldau-demo-")
        .tempdir()
        .context("cannot make a temporary directory")?;
    let (log, roots) = (
        directory.path().join("too-warm.jsonl"),
        format!("connect.file.roots={}", directory.path().display()),
    );
    serve::run_with(
        serve::Args::for_demo(args.host, vec![roots, "group.initial.rebalance.delay.ms=0".into()]),
        |node, _| {
            let url_of = |kind| {
                node.service_urls()
                    .iter()
                    .find(|it| it.0 == kind)
                    .map(|it| it.1.clone())
                    .unwrap_or_default()
            };
            let [registry, sql, console] =
                [ServiceKind::Registry, ServiceKind::Sql, ServiceKind::Console].map(url_of);
            let broker = node.listening()[0].advertised.address.to_string();
            std::thread::spawn(move || {
                let outcome = crate::block_on(pipeline(&broker, &registry, &sql, &console, &log));
                outcome
                    .unwrap_or_else(|it| tracing::debug!("the demo's pipeline has ended: {it:#}"));
            });
            String::new()
        },
    )
}

async fn pipeline(
    broker: &str,
    registry: &str,
    sql: &str,
    console: &str,
    log: &Path,
) -> anyhow::Result<()> {
    let client = async |id: &str| {
        let mut config = ClientConfig::new(broker);
        config.client_id = id.into();
        Client::connect_with(config).await
    };
    let prepare = async {
        let (sensors, script) =
            (client("sensors").await?, json!({"ksql": PIPELINE, "sessionVariables": {"log": log}}));
        Connect::other(broker, None)
            .api(Some(sql), 0)?
            .call(Method::POST, &["ksql"], "", Some(&script))
            .await?;
        anyhow::Ok((sensors, client("dashboard").await?))
    };
    let (sensors, dashboard) =
        prepare.await.inspect_err(|it| tracing::error!("the demo has no pipeline: {it:#}"))?;
    let log = log.display();
    write!(
        io::stdout(),
        "Sensors write Avro to the topic `readings`, SQL averages each room by the minute, a connector\n\
         writes the warm readings to {log},\n\
         and the group `dashboard` is always a little behind.\n\n\
         Open {console}/flow, or try:\n  \
         moldau sql -b {broker} -e \"SELECT * FROM rooms;\"\n  \
         moldau consume readings --decode -b {broker}\n\n\
         Ctrl-C stops it, and nothing is kept.\n"
    )?;
    tokio::try_join!(measure(&sensors, registry), dawdle(&dashboard)).map(drop)
}

/// Each room warms and cools in a wave of its own.
async fn measure(client: &Client, registry: &str) -> anyhow::Result<()> {
    let (registry, producer) =
        (Registry::new(registry)?, Producer::new(client, Default::default())?);
    let id = registry.version("readings-value", None).await?.id;
    let schema = registry.schema(id).await?;
    for round in 0_u32.. {
        for (index, number) in (0..ROOMS.len())
            .flat_map(|room| (1..=SENSORS_A_ROOM).map(move |it| (room, it)))
            .filter(|_| fastrand::u8(..10) > 1)
        {
            let celsius = 23.0
                + 5.0 * (f64::from(round) / 150.0 + 1.6 * index as f64).sin()
                + fastrand::f64();
            let fields = [
                ("ROOM", ROOMS[index].into()),
                ("CELSIUS", Value::Double((celsius * 10.0).round() / 10.0)),
                ("HUMIDITY", fastrand::i32(35..60).into()),
            ];
            let mut value = Vec::new();
            frame::begin(id, &schema, &mut value);
            schema.encode(
                &Value::Map(fields.map(|(name, it)| (name.into(), it)).into()),
                &mut value,
            )?;
            producer
                .send(
                    Record::to("readings").key(&format!("{}-{number}", ROOMS[index])).value(&value),
                )
                .await?;
        }
        sleep(BETWEEN_READINGS).await;
    }
    Ok(())
}

/// It catches up only now and then.
async fn dawdle(client: &Client) -> anyhow::Result<()> {
    let mut config = ConsumerConfig::default();
    config.group_id = Some("dashboard".into());
    let mut consumer = Consumer::new(client, config)?;
    consumer.subscribe(&["readings"])?;
    for round in 0_u32.. {
        consumer.poll(if round % 120 < 90 { 6 } else { 60 }).await?;
        sleep(BETWEEN_READINGS).await;
    }
    Ok(())
}
