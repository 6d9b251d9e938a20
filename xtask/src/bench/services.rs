//! The Schema Registry and the REST Proxy, in a node. Confluent's are not on Maven Central, so these
//! figures stand alone.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::kernel::cpu_during;
use super::report::{quantile, three_digits};
use crate::http::{Api, block_on};
use crate::server::Program;
use crate::services::Services;

const CALLERS: usize = 16;
const LAP: Duration = Duration::from_secs(2);
const RECORDS_A_REQUEST: usize = 100;
const VERSIONS: [usize; 2] = [100, 1000];
const ORDER: &str = r#"{"type":"record","name":"Order","fields":[{"name":"id","type":"long"},
    {"name":"item","type":"string"},{"name":"price","type":"double"}]}"#;

struct Table<'a> {
    services: &'a Services,
    rounds: usize,
}

pub(super) fn run(moldau: &Program, rounds: usize) -> Result<()> {
    let settings = [
        ("log.flush.policy", "background"),
        ("group.initial.rebalance.delay.ms", "0"),
        ("registry.compatibility.level", "NONE"),
    ];
    Services::in_a_node(moldau, &settings)?.explaining(|services| {
        println!("| Work | A second | A CPU-second of the node |\n|---|--:|--:|");
        let table = Table { services, rounds };
        VERSIONS.into_iter().try_for_each(|count| table.look_ups(count))?;
        ["json", "avro"].into_iter().try_for_each(|format| table.records(format))?;
        table.streamed_records()
    })
}

fn order(id: usize) -> Value {
    json!({"id": id, "item": "x".repeat(64), "price": 2.5})
}

impl Table<'_> {
    fn look_ups(&self, versions: usize) -> Result<()> {
        let (registry, subject) = (&self.services.registry, format!("/subjects/of-{versions}"));
        let version =
            |number: usize| json!({"schema": ORDER.replace("item", &format!("item{number}"))});
        let mut last = Value::Null;
        for number in 0..versions {
            last = registry.post(&format!("{subject}/versions"), &version(number))?;
        }
        for (name, method, path, body) in [
            ("by id", Method::GET, format!("/schemas/ids/{}", last["id"]), String::new()),
            ("of the latest", Method::GET, format!("{subject}/versions/latest"), String::new()),
            ("by text", Method::POST, subject, version(versions / 2).to_string()),
        ] {
            let work = || repeat(registry, &method, &path, body.clone());
            self.row(&format!("Look-ups {name}, {versions} versions"), work)?;
        }
        Ok(())
    }

    fn records(&self, format: &str) -> Result<()> {
        let (api, path) = (self.services.rest.in_format(format), format!("/topics/{format}"));
        let records = Vec::from_iter((0..RECORDS_A_REQUEST).map(|id| json!({"value": order(id)})));
        let mut body = json!({"records": records});
        if format == "avro" {
            body["value_schema"] = ORDER.into();
        }
        let mut written = 0;
        self.row(&format!("v2 records written, {format}"), || {
            let count = repeat(&api, &Method::POST, &path, body.to_string())? * RECORDS_A_REQUEST;
            written += count;
            Ok(count)
        })?;
        let end = self.services.rest.get(&format!("{path}/partitions/0/offsets"))?;
        ensure!(end["end_offset"] == written, "{written} records were sent, but the log has {end}");

        let (reader, path) = self.services.reader(format, format)?;
        let path = format!("{path}?max_bytes=1000000");
        // Each round takes its share, less what the last reply may have over.
        let share = written / (self.rounds + 1);
        self.row(&format!("v2 records read, {format}"), || {
            let mut count = 0;
            while count < share {
                count +=
                    occurrences(&block_on(reader.call(Method::GET, &path, ""))?, "\"offset\":");
            }
            Ok(count)
        })
    }

    fn streamed_records(&self) -> Result<()> {
        const COUNT: usize = 20_000;
        let path = format!("{}/topics/json/records", self.services.cluster()?);
        let line = |id| format!("{}\n", json!({"value": {"type": "JSON", "data": order(id)}}));
        let body = Bytes::from(String::from_iter((0..COUNT).map(line)));
        self.row("v3 records written, streams of 20,000", || {
            let (started, mut count) = (Instant::now(), 0);
            while started.elapsed() < LAP {
                let reply = block_on(self.services.rest.call(Method::POST, &path, body.clone()))?;
                ensure!(occurrences(&reply, "\"error_code\":200") == COUNT, "records were refused");
                count += COUNT;
            }
            Ok(count)
        })
    }

    /// `work` returns how much it has done.
    fn row(&self, name: &str, mut work: impl FnMut() -> Result<usize>) -> Result<()> {
        let (mut by_clock, mut by_cpu) = (Vec::new(), Vec::new());
        for _ in 0..self.rounds {
            let started = Instant::now();
            let (cpu, count) = cpu_during(&self.services.broker, &mut work)?;
            by_clock.push(count as f64 / started.elapsed().as_secs_f64());
            by_cpu.push(count as f64 / cpu.as_secs_f64());
        }
        let [by_clock, by_cpu] =
            [by_clock, by_cpu].map(|mut it| three_digits(quantile(&mut it, 0.5)));
        println!("| {name} | {by_clock} | {by_cpu} |");
        Ok(())
    }
}

/// Makes one call from all callers for a lap, and returns how often.
fn repeat(api: &Api, method: &Method, path: &str, body: String) -> Result<usize> {
    let (started, body) = (Instant::now(), Bytes::from(body));
    let caller = |_| {
        let (api, method, path, body) =
            (api.clone(), method.clone(), path.to_owned(), body.clone());
        async move {
            let mut count = 0;
            while started.elapsed() < LAP {
                api.call(method.clone(), &path, body.clone()).await?;
                count += 1;
            }
            anyhow::Ok(count)
        }
    };
    block_on(async {
        JoinSet::from_iter((0..CALLERS).map(caller)).join_all().await.into_iter().sum()
    })
}

fn occurrences(reply: &[u8], text: &str) -> usize {
    String::from_utf8_lossy(reply).matches(text).count()
}
