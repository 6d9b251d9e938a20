//! The programs in `examples/streams` do what they say.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use rustix::process::Signal;
use serde_json::json;
use tempfile::TempDir;

use crate::cargo;
use crate::command::{Process, Run};
use crate::connection::Connection;
use crate::http::Api;
use crate::interop::broker::Broker;
use crate::interop::check::{PATIENCE, eventually, same, same_items};
use crate::interop::setup;
use crate::interop::target::Target;
use crate::server::free_address;
use crate::topic::Topic;

const PLAY: &str =
    "FAUST:\nWie spät ist es?\n\nDER BOTE (leise):\nZu spät: geh.\nFAUST (allein):\n";

struct Stage {
    bootstrap: String,
    directory: TempDir,
}

impl Stage {
    fn new(broker: &Broker) -> Result<Self> {
        Ok(Self { bootstrap: broker.bootstrap(), directory: tempfile::tempdir()? })
    }

    fn start(&self, example: &str, flags: &[&str]) -> Result<Process> {
        let mut program = Command::new(cargo::example(example)?);
        Process::spawn(
            program.args(["-b", &self.bootstrap]).args(flags).current_dir(&self.directory),
        )
    }

    fn kcat(&self, flags: &[&str], input: &str) -> Result<String> {
        setup::kcat()?
            .args(["-b", &self.bootstrap])
            .args(flags)
            .run_with_input(input.as_bytes(), PATIENCE)
    }

    /// Each line is a key, a bar and a value. kcat would leave an empty line out.
    fn write(&self, topic: &str, lines: &str) -> Result<()> {
        self.kcat(&["-P", "-t", topic, "-K", "|", "-X", "partitioner=murmur2_random"], lines)
            .map(drop)
    }

    fn read(&self, topic: &str, count: usize) -> Result<Vec<String>> {
        eventually(|| {
            let lines = Vec::from_iter(
                self.kcat(&["-C", "-e", "-q", "-t", topic], "")?.lines().map(String::from),
            );
            ensure!(lines.len() >= count, "{topic} has {} of {count} records", lines.len());
            Ok(lines)
        })
    }
}

fn stop(mut program: Process) -> Result<()> {
    program.signal(Signal::INT)?;
    program.finish(PATIENCE).map(drop)
}

/// They start before their input exists.
pub(super) fn shout_and_speakers(broker: &mut Broker, faust: Option<&Path>) -> Result<()> {
    let (stage, text) = (Stage::new(broker)?, faust.map_or(Ok(PLAY.into()), fs::read_to_string)?);
    let programs = [stage.start("shout", &[])?, stage.start("speakers", &[])?];
    stage.write("faust", &String::from_iter(text.lines().map(|it| format!("k|{it}\n"))))?;
    let shouted = Vec::from_iter(text.lines().map(str::to_uppercase));
    same_items(&stage.read("faust-shout", shouted.len())?, &shouted)?;
    let (count, totals) = match faust {
        Some(_) => (907, ["MEPHISTOPHELES: 252", "FAUST: 220"]),
        None => (3, ["DER BOTE: 1", "FAUST: 2"]),
    };
    stage.read("faust-count", count)?;
    programs.into_iter().try_for_each(stop)?;
    let updates = stage.read("faust-count", count)?;
    let last = |total: &str| {
        updates.iter().rfind(|it| it.split(':').next() == total.split(':').next()).cloned()
    };
    same((updates.len(), totals.map(last)), (count, totals.map(|it| Some(it.to_owned()))))
}

pub(super) fn sensors(broker: &mut Broker) -> Result<()> {
    let stage = Stage::new(broker)?;
    let reading =
        |(at, celsius)| format!("|{}\n", json!({"sensor": "attic", "at": at, "celsius": celsius}));
    let readings =
        [(60_000, 20), (122_000, 30), (119_000, 23), (178_000, 10), (118_000, 99), (179_999, 20)];
    stage.write("readings", &(String::from_iter(readings.map(reading)) + "|hot\n"))?;
    let program = stage.start("sensors", &[])?;
    let average = |minute, celsius| {
        json!({"sensor": "attic", "minute": minute, "celsius": celsius}).to_string()
    };
    same(stage.read("averages", 2)?, [average(60_000, 21.5), average(120_000, 20.0)])?;
    same(stage.read("bad-readings", 1)?, ["hot"])?;
    stop(program)
}

pub(super) fn orders(broker: &mut Broker) -> Result<()> {
    let (stage, mut connection) =
        (Stage::new(broker)?, Connection::open(broker.bootstrap().parse()?)?);
    for (topic, partitions) in [("orders", 4), ("shipments", 4), ("customers", 3)] {
        Topic::create(&mut connection, topic, partitions, &[])?;
    }
    let addresses = [free_address()?, free_address()?];
    let start = |place: usize| stage.start("orders", &["--listen", &addresses[place].to_string()]);
    let (first, second) = (start(0)?, start(1)?);
    let all_say = |addresses: &[_], name: &str| {
        let mut each = addresses.iter().flat_map(|&at| (0..12).map(move |id| (at, id)));
        each.try_for_each(|(at, id)| {
            let carrier = (id == 5).then_some("DHL");
            let expected = json!({"customer": format!("c{}", id % 2), "item": "tea", "name": (id % 2 == 1).then_some(name), "carrier": carrier});
            eventually(|| same(Api::at(at)?.get(&format!("/orders/{id}"))?, expected.clone()))
        })
    };
    let order =
        |id: i32| format!("{id}|{}\n", json!({"customer": format!("c{}", id % 2), "item": "tea"}));
    stage.write("orders", &String::from_iter((0..12).map(order)))?;
    stage.write("shipments", r#"5|{"carrier": "DHL"}"#)?;
    stage.write("customers", r#"c1|{"name": "Ann"}"#)?;
    all_say(&addresses, "Ann")?;
    stop(first)?;
    stage.write("customers", r#"c1|{"name": "Anna"}"#)?;
    all_say(&addresses[1..], "Anna")?;
    stop(second)
}
