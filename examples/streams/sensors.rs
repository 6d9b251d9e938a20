//! Averages each sensor's readings by the minute in which they were taken.
//!
//! It reads `{"sensor": "attic", "at": 1767225600000, "celsius": 21.5}` from the topic `readings`, and
//! writes one result for each sensor and minute to `averages`. A reading may be five seconds late.

use std::time::Duration;

use moldau_streams::{Builder, OnError, Source, Windows, json_data};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Reading {
    sensor: String,
    at: i64,
    celsius: f64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Sum {
    total: f64,
    count: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Average {
    sensor: String,
    minute: i64,
    celsius: f64,
}

json_data!(Reading, Sum, Average);

fn main() -> anyhow::Result<()> {
    let minutes = Windows::tumbling(Duration::from_secs(60)).grace(Duration::from_secs(5));
    let builder = Builder::new();
    builder
        .stream_from(Source::<(), Reading>::from("readings").timestamps(|it| Ok(it.value.at)))
        .named("minutes")
        .group_by(|_, reading| reading.sensor.clone())
        .windowed_by(minutes.final_results())
        .aggregate(Sum::default(), |_, reading, sum| {
            (sum.total, sum.count) = (sum.total + reading.celsius, sum.count + 1)
        })
        .updates()
        .map(|at, sum| {
            let celsius = sum.total / f64::from(sum.count);
            (at.key.clone(), Average { sensor: at.key, minute: at.window.start, celsius })
        })
        .to("averages");

    let mut config = stream_examples::config("sensors");
    config.on_unreadable = OnError::DeadLetter("bad-readings".into());
    // Or the last minute would wait for a later reading.
    config.close_when_idle = Some(Duration::from_secs(5));
    Ok(builder.build()?.run(config)?)
}
