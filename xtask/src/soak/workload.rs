//! What the soak asks of every service. Calls may fail while a node is away, but no ride may go uncounted.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use moldau_client::Client;
use moldau_client::consumer::{Consumer, ConsumerConfig};
use moldau_client::producer::{Producer, Record};
use reqwest::Method;
use serde_json::{Value, json};

use crate::cluster::{Cluster, poll};
use crate::http::{Api, block_on};

pub(super) const SERVICES: [&str; 5] = ["registry", "rest", "connect", "sql", "console"];
const RIDES_A_STEP: u64 = 200;
const STEP: Duration = Duration::from_millis(100);
const RIDERS: u64 = 1000;
/// The input outlasts any rebalance. What is derived from it has the brokers' short retention.
const PIPELINE: &str = "SET 'processing.guarantee'='exactly_once_v2';
    CREATE STREAM rides (rider STRING KEY, fare INT, note STRING)
        WITH (KAFKA_TOPIC='rides', VALUE_FORMAT='JSON', PARTITIONS=6, RETENTION_MS=180000);
    CREATE TABLE totals WITH (VALUE_FORMAT='AVRO') AS SELECT rider, COUNT(*) rides FROM rides GROUP BY rider;
    CREATE TABLE recent AS SELECT rider, SUM(fare) fares FROM rides
        WINDOW TUMBLING (SIZE 10 SECONDS, RETENTION 1 MINUTE, GRACE PERIOD 10 SECONDS) GROUP BY rider;
    CREATE SINK CONNECTOR copy WITH ('connector.class'='FileStreamSink', 'topics'='rides', 'file'='${file}');";
const PAGES: [&str; 4] = ["/", "/flow", "/groups", "/messages/search?name=TOTALS"];

pub(super) struct Workload {
    producer: Producer,
    bootstrap: String,
    /// Those of node 1, in the order of [`SERVICES`].
    apis: Vec<Api>,
    sink: PathBuf,
    rides: u64,
    copied_bytes: u64,
    /// Those that succeeded and those that failed.
    visits: [usize; 2],
}

impl Workload {
    pub(super) fn start(cluster: &Cluster, ports: &[u16], directory: &Path) -> Result<Self> {
        let api = |&port: &u16| Api::at(([127, 0, 0, 1], port).into());
        let (apis, sink) =
            (ports.iter().map(api).collect::<Result<Vec<_>>>()?, directory.join("rides"));
        poll(|| apis[3].get("/info"))?;
        apis[3].post("/ksql", &json!({"ksql": PIPELINE, "sessionVariables": {"file": sink}}))?;
        let bootstrap = cluster.bootstrap();
        let producer = block_on(async {
            anyhow::Ok(Producer::new(&Client::connect(&bootstrap).await?, Default::default())?)
        })?;
        Ok(Self { producer, bootstrap, apis, sink, rides: 0, copied_bytes: 0, visits: [0; 2] })
    }

    pub(super) fn run_for(&mut self, span: Duration) -> Result<()> {
        let (began, value) =
            (Instant::now(), json!({"fare": 7, "note": "x".repeat(60)}).to_string());
        let failed =
            self.visit().inspect_err(|it| eprintln!("a visit has failed: {it:#}")).is_err();
        self.visits[usize::from(failed)] += 1;
        for step in 1..=span.div_duration_f64(STEP) as u32 {
            block_on(async {
                let mut deliveries = Vec::new();
                for number in self.rides..self.rides + RIDES_A_STEP {
                    let key = format!("rider-{}", number % RIDERS);
                    deliveries.push(
                        self.producer.send(Record::to("rides").key(&key).value(&value)).await?,
                    );
                }
                for delivery in deliveries {
                    delivery.await?;
                }
                anyhow::Ok(())
            })?;
            self.rides += RIDES_A_STEP;
            thread::sleep((STEP * step).saturating_sub(began.elapsed()));
        }
        // The sink only appends, so its file can be emptied under it.
        if let Ok(file) = File::options().write(true).open(&self.sink) {
            self.copied_bytes += file.metadata()?.len();
            file.set_len(0)?;
        }
        Ok(())
    }

    /// A call of each service, and a new client that joins a group, reads and leaves.
    fn visit(&self) -> Result<()> {
        let api = |index: usize| self.apis[index].with_patience(Duration::from_secs(2));
        api(0).get("/subjects/TOTALS-value/versions/latest")?;
        let tip = json!({"value_schema": "\"int\"", "records": [{"value": 1}]});
        api(1).in_format("avro").post("/topics/tips", &tip)?;
        api(2).get("/connectors/COPY/status")?;
        api(3).post("/query", &json!({"ksql": "SELECT * FROM totals WHERE rider = 'rider-7';"}))?;
        block_on(async {
            api(4).call(Method::GET, PAGES[self.visits[0] % PAGES.len()], "").await?;
            let mut config = ConsumerConfig::default();
            config.group_id = Some("visitors".into());
            let mut consumer = Consumer::new(&Client::connect(&self.bootstrap).await?, config)?;
            consumer.subscribe(&["tips"])?;
            _ = tokio::time::timeout(STEP, consumer.poll(100)).await;
            Ok(tokio::time::timeout(Duration::from_secs(2), consumer.close()).await??)
        })
    }

    /// Says what was done.
    pub(super) fn finish(self) -> Result<String> {
        poll(|| {
            let rows =
                self.apis[3].post("/query", &json!({"ksql": "SELECT rides FROM totals;"}))?;
            let count = |row: &Value| row.pointer("/row/columns/0")?.as_u64();
            let counted: u64 = rows.as_array().into_iter().flatten().filter_map(count).sum();
            ensure!(counted == self.rides, "SQL has counted {counted} of {} rides", self.rides);
            Ok(())
        })?;
        let (rides, [good, failed], mib) = (self.rides, self.visits, self.copied_bytes >> 20);
        ensure!(
            good > failed && self.copied_bytes > 0,
            "{failed} visits failed, and {mib} MiB were copied"
        );
        Ok(format!(
            "{rides} rides, counted exactly; {mib} MiB through the sink; {good} visits of all services, and {failed} that failed"
        ))
    }
}
