//! SQL queries beside the same jobs in Kafka Streams with Jackson, each in a process apart from one Moldau node.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use moldau_client::Client;
use moldau_client::admin::Admin;
use moldau_client::producer::{Producer, Record};
use serde_json::json;

use super::brokers::Brokers;
use super::kernel::{cpu_time, peak_resident_mib};
use super::report::{Figure, TABLE_HEAD, Target, micros, quantile};
use crate::cluster::poll;
use crate::command::Process;
use crate::http::{Api, block_on};
use crate::interop::setup;
use crate::server::{Program, Server, free_address};
use crate::topic::timestamp_now;

const PARTITIONS: i32 = 4;
const RIDES: usize = 8_000_000;
const RIDERS: usize = 10_000;
const PULLS: usize = 5000;
const LIMIT: Duration = Duration::from_secs(600);
const SOURCES: &str = "SET 'commit.interval.ms'='1000';
    CREATE STREAM rides (rider STRING KEY, id BIGINT, city STRING, driver STRING, fare INT, km DOUBLE, paid BOOLEAN, note STRING)
        WITH (KAFKA_TOPIC='rides', VALUE_FORMAT='JSON');
    CREATE TABLE riders (rider STRING PRIMARY KEY, name STRING, level INT) WITH (KAFKA_TOPIC='riders', VALUE_FORMAT='JSON');";

struct Job {
    name: &'static str,
    title: &'static str,
    kind: &'static str,
    query: &'static str,
    /// Where there is one right number.
    outputs: Option<usize>,
}

const JOBS: [Job; 3] = [
    Job {
        name: "filter",
        title: "A filter that passes half",
        kind: "STREAM",
        query: "SELECT rider, city, fare FROM rides WHERE fare >= 50",
        outputs: Some(RIDES / 2),
    },
    Job {
        name: "window",
        title: "A windowed aggregate",
        kind: "TABLE",
        query: "SELECT rider, COUNT(*) rides, SUM(fare) fares FROM rides WINDOW TUMBLING (SIZE 1 MINUTE, GRACE PERIOD 0 SECONDS) GROUP BY rider",
        outputs: None,
    },
    Job {
        name: "join",
        title: "A join with a table",
        kind: "STREAM",
        query: "SELECT r.rider, fare, name FROM rides r JOIN riders t ON r.rider = t.rider",
        outputs: Some(RIDES),
    },
];

pub(super) fn run(moldau: &Program, with_java: bool, rounds: usize) -> Result<()> {
    let server = Server::start_with(moldau, &[("log.flush.policy", "background")])?;
    fill(&server)?;
    println!("{}", TABLE_HEAD.replace("Kafka", "Kafka Streams"));
    for job in &JOBS {
        let mut outcomes = [Vec::new(), Vec::new()];
        for (round, place) in (0..rounds)
            .flat_map(|round| [(round, 0), (round, 1)])
            .filter(|it| with_java || it.1 == 1)
        {
            let (id, directory) = (format!("{}-{round}-{place}", job.name), tempfile::tempdir()?);
            let output = server.new_topic(&format!("{id}-out"), PARTITIONS, &[])?;
            let process = if place == 0 {
                Process::spawn(
                    setup::streams_program("SqlJobs")?
                        .args([job.name, &server.address().to_string(), &id])
                        .arg(directory.path())
                        .env_remove("JDK_JAVA_OPTIONS"),
                )?
            } else {
                serve(
                    moldau,
                    &server,
                    &id,
                    directory.path(),
                    &format!(
                        "CREATE {} o WITH (KAFKA_TOPIC='{id}-out') AS {};",
                        job.kind, job.query
                    ),
                )?
                .0
            };
            outcomes[place]
                .push([follow(&server, &process, &id)?, peak_resident_mib(process.id())?]);
            let count = server.end_offsets(&output)?.iter().sum::<i64>() as usize;
            ensure!(job.outputs.is_none_or(|it| it == count), "{id} has written {count} records");
        }
        let median = |index: usize| {
            outcomes.each_ref().map(|all| {
                (!all.is_empty())
                    .then(|| quantile(&mut Vec::from_iter(all.iter().map(|it| it[index])), 0.5))
            })
        };
        for (index, figure) in [
            Figure::new(job.title, "records a CPU-second", Target::TimesMore(2.0)),
            Figure::new("Its memory", "MiB", Target::None),
        ]
        .iter()
        .enumerate()
        {
            println!("{}", figure.row(median(index)[0], median(index)[1]));
        }
    }
    pull(moldau, &server)
}

/// A ride for each millisecond, up to now, after all riders.
fn fill(server: &Server) -> Result<()> {
    ["rides", "riders"]
        .into_iter()
        .try_for_each(|it| server.new_topic(it, PARTITIONS, &[]).map(drop))?;
    let first = timestamp_now() - RIDES as i64;
    block_on(async {
        let producer = Producer::new(
            &Client::connect(&server.address().to_string()).await?,
            Default::default(),
        )?;
        for number in 0..RIDERS {
            let value = format!(r#"{{"name":"Rider number {number}","level":{}}}"#, number % 5);
            producer
                .send(
                    Record::to("riders")
                        .key(&format!("rider-{number}"))
                        .value(&value)
                        .timestamp(first - 1),
                )
                .await?;
        }
        for number in 0..RIDES {
            let (city, driver, fare) = (number % 97, number % 1013, number % 100);
            let value = format!(
                r#"{{"id":{number},"city":"City {city}","driver":"driver-{driver}","fare":{fare},"km":{city}.25,"paid":true,"note":"the quick brown fox"}}"#
            );
            producer
                .send(
                    Record::to("rides")
                        .key(&format!("rider-{}", number * 7919 % RIDERS))
                        .value(&value)
                        .timestamp(first + number as i64),
                )
                .await?;
        }
        Ok(producer.close().await?)
    })
}

fn serve(
    moldau: &Program,
    server: &Server,
    id: &str,
    directory: &Path,
    statement: &str,
) -> Result<(Process, Api)> {
    let (api, mut command) = (Api::at(free_address()?)?, moldau.command()?);
    command.args([
        "serve",
        "--services=sql",
        "--set=admin.listeners=",
        "--bootstrap-server",
        &server.address().to_string(),
    ]);
    let process = Process::spawn(
        command
            .args([
                format!("--set=sql.listeners={}", api.url),
                format!("--set=sql.service.id={id}"),
            ])
            .current_dir(directory),
    )?;
    poll(|| api.get("/info"))?;
    api.post("/ksql", &json!({"ksql": format!("{SOURCES} {statement}")}))?;
    Ok((process, api))
}

/// Records a CPU-second, from the first commit past a quarter of the input to the last.
fn follow(server: &Server, process: &Process, id: &str) -> Result<f64> {
    let (admin, began, mut first) = (
        Admin::new(&block_on(Client::connect(&server.address().to_string()))?),
        Instant::now(),
        None::<(usize, Duration)>,
    );
    let group = poll(|| {
        block_on(admin.list_groups())?
            .into_iter()
            .find(|it| it.name.contains(id))
            .ok_or_else(|| process.failure("has no group"))
    })?;
    loop {
        let done = block_on(admin.committed_offsets(&group.name))?
            .iter()
            .filter(|it| &*it.0.topic == "rides")
            .map(|it| *it.1 as usize)
            .sum::<usize>();
        let now = (done, cpu_time(process.id())?);
        match first {
            Some((before, then)) if done == RIDES => {
                return Ok((done - before) as f64 / (now.1 - then).as_secs_f64());
            }
            None if done >= RIDES / 4 => first = Some(now).filter(|_| done < RIDES),
            _ => {}
        }
        ensure!(
            began.elapsed() < LIMIT && (first.is_some() || done < RIDES),
            process.failure("is too slow or too quick to be measured")
        );
        thread::sleep(Duration::from_millis(20));
    }
}

fn pull(moldau: &Program, server: &Server) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let (_process, api) = serve(
        moldau,
        server,
        "pull",
        directory.path(),
        "CREATE TABLE ready AS SELECT * FROM riders;",
    )?;
    let ask = |number: usize| {
        let (query, began) = (
            format!("SELECT name FROM ready WHERE rider = 'rider-{}';", number * 7919 % RIDERS),
            Instant::now(),
        );
        let reply = api.post("/query", &json!({"ksql": query}))?;
        ensure!(reply[1]["row"].is_object(), "{reply}");
        Ok(micros(began.elapsed()))
    };
    poll(|| (0..RIDERS).try_for_each(|it| ask(it).map(drop)))?;
    let mut times = (0..PULLS).map(ask).collect::<Result<Vec<_>>>()?;
    for (work, fraction) in
        [("A pull query by key, median", 0.5), ("The same, 99th percentile", 0.99)]
    {
        println!(
            "{}",
            Figure::new(work, "µs", Target::None).row(None, Some(quantile(&mut times, fraction)))
        );
    }
    Ok(())
}
