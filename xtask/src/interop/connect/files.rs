//! The file connectors, and the example of a connector of one's own.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::json;

use super::{Stage, ordeal};
use crate::cargo;
use crate::command::{Process, Run};
use crate::http::Api;
use crate::interop::check::{PATIENCE, eventually, same, same_items};
use crate::interop::cluster::NEARLY_DEFAULT;
use crate::interop::kcat::{self, Isolation};
use crate::interop::target::{OtherTopic, Target};
use crate::server::{Program, Server, free_address};

const PLAY: &str = "FAUST:\n\n  Wie spät ist es?\n\n\nZu spät.\n";
const SOURCE: &str = r#"{"name":"faust-quelle","config":{"connector.class":"org.apache.kafka.connect.file.FileStreamSourceConnector","tasks.max":"1","topic":"faust","file":"faust.txt"}}"#;

/// A text goes to a topic and back, and through `shout`.
pub(super) fn faust(moldau: &Program, file: Option<&Path>) -> Result<()> {
    let (api, text) =
        (Api::at(free_address()?)?, file.map_or(Ok(PLAY.into()), fs::read_to_string)?);
    let node = Server::start(moldau, &[("connect.listeners", &api.url)])?;
    let home = node.data_dir().with_file_name("");
    fs::write(home.join("faust.txt"), &text)?;
    eventually(|| api.get("/"))?;
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--noproxy", "*", "-X", "POST", "-H", "Content-Type: application/json"]);
    curl.args(["--data", SOURCE, &format!("{}/connectors", api.url)]).run(PATIENCE)?;
    eventually(|| {
        same(&api.get("/connectors/faust-quelle/status")?["tasks"][0]["state"], "RUNNING")
    })?;
    let _shout = Process::spawn(
        Command::new(cargo::example("shout")?)
            .args(["-b", &node.address().to_string()])
            .current_dir(&home),
    )?;
    for (topic, expected) in [("faust", text.clone()), ("faust-shout", text.to_uppercase())] {
        let config = json!({"connector.class": "FileStreamSink", "topics": topic, "file": format!("{topic}.out")});
        api.post("/connectors", &json!({"name": topic, "config": config}))?;
        let copy = || fs::read(home.join(format!("{topic}.out")));
        eventually(|| same_items(&copy()?, expected.as_bytes()))
            .map_err(|it| node.add_log_to(it))?;
    }
    Ok(())
}

/// The topic gets each line once, and the sink's file at least once. The server that fails is the broker.
pub(super) fn through_kills(stage: &mut Stage) -> Result<()> {
    let (mut input, topic) =
        (File::create(stage.dir.path().join("in.txt"))?, stage.aim_at("lines"));
    let source = json!({"connector.class": "FileStreamSource", "file": "in.txt", "topic": "lines", "exactly.once.support": "required"});
    stage.worker.put("source", &source)?;
    stage.worker.put(
        "sink",
        &json!({"connector.class": "FileStreamSink", "file": "out.txt", "topics": "lines"}),
    )?;
    let output = stage.dir.path().join("out.txt");
    let firsts = || {
        let (text, mut seen) = (fs::read_to_string(&output)?, HashSet::new());
        anyhow::Ok(Vec::from_iter(text.lines().filter(|line| seen.insert(*line)).map(String::from)))
    };
    let feed = |number| Ok(input.write_all(format!("line {number}\n").as_bytes())?);
    let total =
        ordeal(&mut stage.worker, &mut stage.broker, feed, || Ok(firsts()?.len()), |_| Ok(()))?;
    let lines = Vec::from_iter((0..total).map(|it| format!("line {it}")));
    same_items(&firsts()?, &lines)?;
    same_items(&values(&topic)?, &lines)
}

/// `examples/connect` counts, and goes on where it was after a kill.
pub(super) fn own_connector() -> Result<()> {
    let (broker, api) =
        (Server::start(&Program::Kafka, NEARLY_DEFAULT)?, Api::at(free_address()?)?);
    let topic = OtherTopic { bootstrap: broker.address().to_string(), topic: "ticks" };
    let mut program = Command::new(cargo::example("ticker")?);
    program.args([&topic.bootstrap, &format!("connect.listeners={}", api.url), "admin.listeners="]);
    let worker = Process::spawn(&mut program)?;
    let config = json!({"connector.class": "Ticker", "topic": "ticks", "interval.ms": 20, "exactly.once.support": "required"});
    eventually(|| api.post("/connectors", &json!({"name": "clock", "config": config})))
        .map_err(|it| worker.failure(&format!("{it:#}")))?;
    let more_than = |count| {
        eventually(|| Some(values(&topic)?).filter(|it| it.len() > count).context("too few ticks"))
    };
    let before = more_than(5)?.len();
    drop(worker);
    let _worker = Process::spawn(&mut program)?;
    let ticks = more_than(before + 200)?;
    same_items(&ticks, &Vec::from_iter((1..=ticks.len()).map(|it| it.to_string())))
}

pub(super) fn values(topic: &impl Target) -> Result<Vec<String>> {
    Ok(kcat::read(topic, Isolation::Committed)?.into_iter().map(|it| it.content.value).collect())
}
