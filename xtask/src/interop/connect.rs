//! Connect, with each connector's real server. Start at [`Stage::ordeal`].

mod calls;
mod databases;
mod files;
mod lakes;
mod mirror;
mod search;
mod servers;

use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;

use self::servers::Outside;
use super::check::{PATIENCE, eventually};
use super::cluster::NEARLY_DEFAULT;
use super::exactly_once::while_feeding;
use super::target::Target;
use super::{Suite, setup, walk_through};
use crate::command::Run;
use crate::connection::Connection;
use crate::server::{Program, Server};
use crate::topic::Topic;
use crate::worker::Worker;

const WORKER_KILLS: usize = 3;

type Test = fn(&mut Stage) -> Result<()>;

/// These need a server that takes long to fetch or start.
const SLOW: [(&str, Test); 6] = [
    ("postgresql", databases::postgresql),
    ("mariadb", databases::mariadb),
    ("opensearch", search::run),
    ("s3", lakes::s3),
    ("hdfs", lakes::hdfs),
    ("mirror", mirror::run),
];

pub(super) fn add(suite: &mut Suite, moldau: &Program, corpus: Option<&Path>, is_quick: bool) {
    let program = moldau.clone();
    suite.add_standalone("connect::calls", move || calls::get_the_same_replies(&program));
    let program = moldau.clone();
    suite.add_standalone("docs::connect", move || walk_through::run(&program, "docs/connect.md"));
    let (program, faust) = (moldau.clone(), corpus.map(|it| it.join("faust.txt")));
    suite.add_standalone("connect::faust", move || files::faust(&program, faust.as_deref()));
    suite.add_standalone("connect::example", files::own_connector);

    let mut add = |name: &str, broker: &Program, test: Test| {
        let (broker, worker) = (broker.clone(), moldau.clone());
        suite.add_standalone(&format!("connect::{name}"), move || {
            let mut stage = Stage::new(&broker, &worker)?;
            let outcome = test(&mut stage);
            let statuses = stage.worker.api.get("/connectors?expand=status").unwrap_or_default();
            stage.worker.explain(outcome.with_context(|| statuses.to_string()))
        });
    };
    add("files", moldau, files::through_kills);
    if !is_quick {
        add("files_on_kafka", &Program::Kafka, files::through_kills);
        SLOW.into_iter().for_each(|(name, test)| add(name, moldau, test));
    }
}

/// A broker and a worker.
struct Stage {
    worker: Worker,
    broker: Server,
    dir: TempDir,
}

/// What a test can kill and bring back.
trait Mortal {
    fn kill(&mut self) -> Result<()>;
    fn revive(&mut self) -> Result<()>;
}

impl Stage {
    fn new(broker: &Program, worker: &Program) -> Result<Self> {
        let (broker, dir) = (Server::start(broker, NEARLY_DEFAULT)?, tempfile::tempdir()?);
        let worker = Worker::start(worker, &broker.address().to_string(), dir.path(), "")?;
        Ok(Self { worker, broker, dir })
    }

    fn create_topic(&self, name: &str, partitions: i32) -> Result<()> {
        Topic::create(&mut Connection::open(self.broker.address())?, name, partitions, &[])
            .map(drop)
    }

    /// A connector with the settings of both objects.
    fn put(&self, name: &str, common: &Value, own: Value) -> Result<()> {
        let settings = [common, &own].into_iter().filter_map(Value::as_object).flatten();
        self.worker.put(name, &Value::from_iter(settings.map(|it| (it.0, it.1.clone()))))
    }

    /// While `feed` is called with 0, 1, 2 and so on, kills the worker several times, and then the
    /// server until a task has failed. After each, `arrived` has to reach the number of calls. Returns
    /// that number.
    fn ordeal(
        &mut self,
        server: &mut Outside,
        feed: impl FnMut(usize) -> Result<()> + Send,
        arrived: impl Fn() -> Result<usize>,
    ) -> Result<usize> {
        ordeal(&mut self.worker, server, feed, arrived, |worker| {
            let statuses = worker.api.get("/connectors?expand=status")?.to_string();
            ensure!(statuses.contains("FAILED"), "no task has noticed the outage");
            Ok(())
        })
    }
}

fn ordeal(
    worker: &mut Worker,
    server: &mut impl Mortal,
    feed: impl FnMut(usize) -> Result<()> + Send,
    arrived: impl Fn() -> Result<usize>,
    has_noticed: impl Fn(&Worker) -> Result<()>,
) -> Result<usize> {
    let reach = |wanted: usize| {
        eventually(|| {
            let count = arrived()?;
            ensure!(count >= wanted, "{count} of {wanted} have arrived");
            Ok(())
        })
    };
    let total = while_feeding(feed, |fed| {
        let catch_up = || reach(fed.load(Ordering::Relaxed) + 10);
        catch_up().context("at the start")?;
        for _ in 0..WORKER_KILLS {
            worker.crash()?;
            catch_up().context("after a kill of the worker")?;
        }
        server.kill()?;
        eventually(|| has_noticed(worker))?;
        server.revive()?;
        catch_up().context("after the outage")
    })?;
    print!("{total} rounds; ");
    reach(total).map(|()| total)
}

impl Target for Stage {
    fn bootstrap(&self) -> String {
        self.broker.address().to_string()
    }

    fn topic(&self) -> &str {
        "in"
    }
}

impl Mortal for Server {
    fn kill(&mut self) -> Result<()> {
        Server::kill(self)
    }

    fn revive(&mut self) -> Result<()> {
        self.restart()
    }
}

/// Each line is a key, a bar and a value. An empty value is null.
pub(super) fn write(target: &impl Target, lines: &str) -> Result<()> {
    let mut kcat = setup::kcat()?;
    kcat.args(["-P", "-Z", "-K", "|", "-b", &target.bootstrap(), "-t", target.topic()]);
    kcat.run_with_input(lines.as_bytes(), PATIENCE).map(drop)
}
