//! The console's pages on a large cluster, and its search in a long topic. It runs apart, so that its memory is its own.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use moldau_client::admin::{Admin, NewTopic};
use moldau_client::producer::{Producer, Record};
use moldau_client::{Client, TopicPartition};
use reqwest::Method;

use super::brokers::Brokers;
use super::kernel::peak_resident_mib;
use super::report::{quantile, three_digits};
use crate::cluster::poll;
use crate::command::Process;
use crate::http::{Api, block_on};
use crate::server::{Program, Server, free_address};

const TOPICS: usize = 2000;
const GROUPS: usize = 500;
const RECORDS: usize = 10_000_000;

/// Each with how often it is asked for, and a part of its reply.
const PAGES: [(&str, &str, usize, &str); 10] = [
    ("The overview", "/", 30, "2,001"),
    ("Topics", "/topics", 30, "of 2,001"),
    ("A topic", "/topic?name=long", 30, "10,000,000"),
    ("Groups", "/groups?order=lag", 30, "of 500"),
    ("A group", "/group?name=group-0", 30, "long"),
    ("The flow", "/flow", 30, "These are 80"),
    ("The newest records", "/messages/search?name=long", 30, "50 records shown"),
    (
        "Records from an offset",
        "/messages/search?name=long&from=offset&at=1200000",
        30,
        "50 records shown",
    ),
    (
        "A filter over all records",
        "/messages/search?name=long&from=oldest&filter=id%3D9999999",
        1,
        "1 record shown",
    ),
    (
        "A download of a fourth",
        "/messages/download?name=long&partition=0&filter=fare%3D0",
        1,
        "fox",
    ),
];

pub(super) fn run(moldau: &Program) -> Result<()> {
    let (server, api) = (
        Server::start_with(moldau, &[("log.flush.policy", "background")])?,
        Api::at(free_address()?)?,
    );
    block_on(fill(&server))?;
    let console = Process::spawn(
        &mut moldau.services_for(server.address(), &[("console.listeners", &api.url)])?,
    )?;
    poll(|| api.get("/openapi.json"))?;
    let api = api.with_patience(Duration::from_secs(600));
    println!(
        "| Page | Median, ms | Slowest, ms | The console's peak memory so far, MiB |\n|---|--:|--:|--:|"
    );
    for (title, path, count, part) in PAGES {
        let once = |_| {
            let (began, page) = (Instant::now(), block_on(api.call(Method::GET, path, ""))?);
            let (took, page) = (began.elapsed(), String::from_utf8_lossy(&page));
            ensure!(page.contains(part), "{path} lacks {part:?}: {page:.3000}");
            Ok(took.as_secs_f64() * 1e3)
        };
        let mut times = (0..count).map(once).collect::<Result<Vec<_>>>()?;
        let figures = [
            quantile(&mut times, 0.5),
            quantile(&mut times, 1.0),
            peak_resident_mib(console.id())?,
        ];
        println!("| {title} | {} |", figures.map(three_digits).join(" | "));
    }
    Ok(())
}

async fn fill(server: &Server) -> Result<()> {
    let client = Client::connect(&server.address().to_string()).await?;
    let (admin, producer) = (Admin::new(&client), Producer::new(&client, Default::default())?);
    admin.create_topic(NewTopic::new("long").partitions(4)).await?;
    for number in 0..RECORDS {
        let value = format!(
            r#"{{"id":{number},"city":"City {}","fare":{},"note":"the quick brown fox"}}"#,
            number % 97,
            number % 100
        );
        producer.send(Record::to("long").partition(number as i32 % 4).value(&value)).await?;
    }
    for name in (0..TOPICS).map(|it| format!("topic-{it}")) {
        admin.create_topic(NewTopic::new(&name)).await?;
        producer.send(Record::to(&name).value("one")).await?;
    }
    producer.close().await?;
    for number in 0..GROUPS {
        let own =
            (0..4).map(|it| (TopicPartition::new(format!("topic-{}", 4 * number + it), 0), 0));
        let long = (0..4)
            .filter(|_| number % 10 == 0)
            .map(|it| (TopicPartition::new("long", it), number as i64));
        admin.set_offsets(&format!("group-{number}"), &own.chain(long).collect()).await?;
    }
    Ok(())
}
