//! Processors wired by hand, with stores and timers.

use moldau_streams::processor::{Clock, Context, Processor, Timer};
use moldau_streams::state::{State, Store};
use moldau_streams::{Builder, Record, Result, TestDriver};

use crate::{assert_error, driver, ms, send, taken};

/// Holds records back, and lets them go in the order of their keys.
struct Batcher {
    held: State<String, String>,
    once: Timer,
}

impl Processor<String, String> for Batcher {
    type Key = String;
    type Value = String;

    fn process(
        &mut self,
        record: Record<String, String>,
        cx: &mut Context<String, String>,
    ) -> Result<()> {
        let (topic, offset) = cx.input().unwrap();
        self.held.put(&record.key, &format!("{topic}{offset}"), record.timestamp)
    }

    fn punctuate(
        &mut self,
        timer: Timer,
        now: i64,
        cx: &mut Context<String, String>,
    ) -> Result<()> {
        if timer == self.once {
            cx.cancel(timer);
            return cx.forward_to(
                "alarms",
                Record::new("wall".into(), cx.stream_time().to_string(), now),
            );
        }
        self.held.range(..)?.try_for_each(|row| {
            let (key, it) = row?;
            self.held.delete(&key)?;
            cx.forward_to("batches", Record::new(key, it.value, now))
        })
    }
}

fn batching(is_listed: bool) -> Builder {
    let (builder, store) = (Builder::new(), Store::key_value("held").in_memory());
    let listed = Vec::from_iter(is_listed.then(|| store.id()));
    let batches =
        builder.stream("a").merge(&builder.stream("b")).process("batcher", &listed, move |setup| {
            setup.schedule(ms(10), Clock::Stream);
            Ok(Batcher { held: setup.open(&store)?, once: setup.schedule(ms(1000), Clock::Wall) })
        });
    batches.to("batches");
    batches.to("alarms");
    builder
}

#[test]
fn timers_go_by_their_own_clocks() {
    let mut driver = driver(&batching(true), |_| {});
    send(&mut driver, "a", "z=v@3 y=v@9 x=v@5");
    assert_eq!(taken::<String>(&mut driver, "batches"), "z=a0@3");
    send(&mut driver, "b", "w=v@47 v=v@49");
    assert_eq!(taken::<String>(&mut driver, "batches"), "w=b0@47 x=a2@47 y=a1@47");
    for _ in 0..5 {
        driver.advance_wall_clock(ms(600)).unwrap();
    }
    assert_eq!(taken::<String>(&mut driver, "alarms"), "wall=49@1200");
    assert_eq!(taken::<String>(&mut driver, "batches"), "");
}

#[test]
fn a_store_has_to_be_listed_and_bounds_its_rows() {
    assert_error(TestDriver::new(&batching(false).build().unwrap()).map(drop), "add its `id()`");
    let mut driver = driver(&batching(true), |_| {});
    assert_error(driver.send("a", "k".repeat(65_001), String::new(), 0), "the limit is 65000");
    assert_error(driver.send("c", (), (), 0), "does not read \"c\"");
}
