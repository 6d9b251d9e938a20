//! A Connect worker with a source of its own, which counts: `ticker HOSTS [KEY=VALUE]...`

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use moldau_config::Sources;
use moldau_connect::{
    Batch, Config, Connector, Context, Datum, Plugin, Record, Result, Setting, Source,
};
use moldau_formats::Kind;
use moldau_server::{Alone, Options, ServiceKind};
use serde_json::{Value, json};

struct Ticker {
    topic: Arc<str>,
    interval: Duration,
    count: i64,
}

/// A source divides its input into partitions as it likes. This one has only one.
fn partition() -> Value {
    json!({"clock": "main"})
}

impl Connector for Ticker {
    const CLASSES: &[&str] = &["example.TickerConnector"];

    fn settings() -> Vec<Setting> {
        vec![
            Setting::text("topic", "Where the ticks go.").required(),
            Setting::number("interval.ms", 1, "The time between two.").default("1000"),
        ]
    }

    fn most_tasks(_: &Config) -> usize {
        1
    }
}

impl Source for Ticker {
    fn topics(config: &Config) -> Option<Vec<String>> {
        Some(vec![config.text("topic").into()])
    }

    async fn start(cx: Context) -> Result<Self> {
        let count = cx.offset(&partition()).and_then(|it| it["count"].as_i64()).unwrap_or(0);
        Ok(Self {
            topic: cx.config.text("topic").into(),
            interval: cx.config.millis("interval.ms"),
            count,
        })
    }

    async fn poll(&mut self, batch: &mut Batch) -> Result<Duration> {
        self.count += 1;
        batch.push(Record::new(&self.topic, Datum::new(self.count, Kind::Int64.required())));
        batch.reach(&partition(), json!({"count": self.count}));
        Ok(self.interval)
    }
}

fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let brokers = arguments.next().context("name the brokers, such as localhost:9092")?;
    let mut options = Options::default();
    options.settings = Sources { set: arguments.collect(), ..Sources::default() }.load()?.settings;
    options.services = Some(vec![ServiceKind::Connect]);
    options.connectors = vec![Plugin::source::<Ticker>()];
    let worker = Alone::start(&options, &brokers, None)?;
    println!("Connect is at {}", worker.service_urls()[0].1);
    loop {
        std::thread::park();
    }
}
