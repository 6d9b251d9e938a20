//! Moldau at ten times the data, partitions, groups and connections. Its time and memory may grow tenfold, and no more.

use std::time::Instant;

use anyhow::{Result, ensure};
use moldau_client::admin::Admin;
use moldau_client::{Client, TopicPartition};

use super::brokers::Brokers;
use super::kernel::{cpu_during, peak_resident_mib};
use super::load::Load;
use super::produce::pipelined;
use super::records::{BATCH_16_KIB, ONE_RECORD};
use super::report::{Figure, Target, quantile};
use crate::connection::{Connection, PATIENCE, once_ready};
use crate::http::block_on;
use crate::server::{Program, Server};
use crate::topic::{Topic, acknowledged_offset, acknowledged_offsets};

const TIMES: i32 = 10;
const REQUESTS_A_CONNECTION: usize = 100;

/// Each does its work at a size of 1 or [`TIMES`].
type Job = fn(&Server, i32) -> Result<()>;

const JOBS: [(&str, Job); 4] = [
    ("Writing 256 MiB", data),
    ("Creating 5,000 partitions, and a record in each", partitions),
    ("Committing for 1,000 groups", groups),
    ("500 connections, 100 requests on each", connections),
];

pub(super) fn run(moldau: &Program, rounds: usize) -> Result<()> {
    println!("| Work | Once | Ten times | Ratio | Target | Result |\n|---|--:|--:|--:|--:|---|");
    for (work, job) in JOBS {
        let round = |_| Ok([measure(moldau, job, 1)?, measure(moldau, job, TIMES)?]);
        let all = (0..rounds).map(round).collect::<Result<Vec<_>>>()?;
        let figures = [(work, "s CPU"), ("Its peak memory", "MiB"), ("A restart after it", "s")];
        for (index, (work, unit)) in figures.into_iter().enumerate() {
            let median = |size: usize| {
                Some(quantile(&mut Vec::from_iter(all.iter().map(|it| it[size][index])), 0.5))
            };
            let figure = Figure::new(work, unit, Target::AtMostTimes(TIMES.into()));
            println!("{}", figure.row(median(0), median(1)));
        }
    }
    Ok(())
}

fn measure(moldau: &Program, job: Job, size: i32) -> Result<[f64; 3]> {
    let mut server = Server::start_with(moldau, &[])?;
    let probe = server.new_topic("probe", 1, &[])?.produce([0], &ONE_RECORD.build());
    let (cpu, ()) = cpu_during(&server, || job(&server, size)).map_err(|it| server.explain(it))?;
    let memory = peak_resident_mib(server.pid())?;
    server.stop()?;
    let started = Instant::now();
    server.restart()?;
    let mut connection = Connection::open(server.address())?;
    once_ready(|| acknowledged_offset(connection.call(&probe)?))?;
    Ok([cpu.as_secs_f64(), memory, started.elapsed().as_secs_f64()])
}

fn data(server: &Server, size: i32) -> Result<()> {
    let (topic, load) = (server.new_topic("data", 4, &[])?, pipelined(BATCH_16_KIB));
    let load = Load { connections: 4, duration: PATIENCE, ..load };
    (0..size).try_for_each(|_| load.run(server, &topic).map(drop))
}

fn partitions(server: &Server, size: i32) -> Result<()> {
    const EACH: i32 = 5_000;
    let (mut connection, record) = (Connection::open(server.address())?, ONE_RECORD.build());
    for number in 0..size {
        let topic = Topic::create(&mut connection, &format!("many-{number}"), EACH, &[])?;
        let offsets = acknowledged_offsets(connection.call(&topic.produce(0..EACH, &record))?)?;
        ensure!(offsets == [0; EACH as usize], "not every partition has its first record");
    }
    Ok(())
}

fn groups(server: &Server, size: i32) -> Result<()> {
    server.new_topic("read", 4, &[])?;
    let offsets = (0..4).map(|it| (TopicPartition::new("read", it), 0)).collect();
    block_on(async {
        let admin = Admin::new(&Client::connect(&server.address().to_string()).await?);
        for number in 0..1000 * size {
            admin.set_offsets(&format!("group-{number}"), &offsets).await?;
        }
        ensure!(admin.list_groups().await?.len() == 1000 * size as usize, "groups are missing");
        Ok(())
    })
}

fn connections(server: &Server, size: i32) -> Result<()> {
    let topic = server.new_topic("busy", 4, &[])?;
    let request = |it: i32| topic.produce([it % 4], &ONE_RECORD.build());
    let open = |it| Ok((Connection::open(server.address())?, request(it)));
    let mut all = (0..500 * size).map(open).collect::<Result<Vec<_>>>()?;
    for _ in 0..REQUESTS_A_CONNECTION {
        all.iter_mut().try_for_each(|(connection, request)| connection.send(request))?;
        for (connection, request) in &mut all {
            acknowledged_offset(request.decode_reply(&connection.receive()?)?)?;
        }
    }
    Ok(())
}
