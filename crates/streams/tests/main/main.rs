//! The library through its public API: on the test driver, and against a real node.

mod describe;
mod dsl;
mod failures;
mod instances;
mod processors;
mod running;
mod site;
mod windows;

use std::fmt::Debug;
use std::time::Duration;

use moldau_streams::{Builder, Config, Data, Result, TestDriver};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn driver(builder: &Builder, configure: impl FnOnce(&mut Config)) -> TestDriver {
    let mut config = Config::new("test", "");
    configure(&mut config);
    TestDriver::with_config(&builder.build().unwrap(), config).unwrap()
}

/// Each record is `KEY=VALUE@TIME`, with `-` for null.
fn send(driver: &mut TestDriver, topic: &str, records: &str) {
    for record in records.split_whitespace() {
        let [key, value, time] = Vec::from_iter(record.split(['=', '@']))[..] else {
            panic!("{record}")
        };
        let text = |it: &str| (it != "-").then(|| it.to_owned());
        driver.send(topic, text(key), text(value), time.parse().unwrap()).unwrap();
    }
}

fn taken<V: Data + ToString>(driver: &mut TestDriver, topic: &str) -> String {
    let shown = |it: Option<String>| it.unwrap_or("-".into());
    let records = driver.take::<Option<String>, Option<V>>(topic).unwrap().into_iter();
    let each = records.map(|it| {
        format!("{}={}@{}", shown(it.key), shown(it.value.map(|it| it.to_string())), it.timestamp)
    });
    Vec::from_iter(each).join(" ")
}

#[track_caller]
fn assert_error<T: Debug>(outcome: Result<T>, part: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(part), "{part:?} is not in {message:?}");
}
