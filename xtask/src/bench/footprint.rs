//! What a broker costs apart from its traffic: starting, idling, and holding many partitions.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::kernel::{cpu_during, resident_mib};
use super::load::Load;
use super::produce::pipelined;
use super::records::{BATCH_16_KIB, ONE_RECORD};
use super::report::{Figure, Target};
use super::{Benchmark, Start};
use crate::connection::{Connection, PATIENCE, once_ready};
use crate::server::Server;
use crate::topic::{Topic, acknowledged_offset, acknowledged_offsets};

/// Time for the work of starting, or of creating partitions, to die down.
const SETTLE: Duration = Duration::from_secs(3);
/// Long enough to take in Kafka's periodic tasks, which mostly run every five seconds.
const IDLE_WINDOW: Duration = Duration::from_secs(10);
const MANY: i32 = 5_000;

pub(super) const RESTART: Benchmark = Benchmark {
    name: "restart",
    figures: &[Figure::new(
        "Restart to the first acknowledged record",
        "s",
        Target::TimesLess(30.0),
    )],
    start: Start::Fresh,
    rounds: 3,
    measure: restart,
};

pub(super) const MEMORY: Benchmark = Benchmark {
    name: "memory",
    figures: &[Figure::new("Memory when idle", "MiB", Target::TimesLess(10.0))],
    start: Start::Fresh,
    rounds: 1,
    measure: |server| {
        thread::sleep(SETTLE);
        Ok(vec![resident_mib(server)?])
    },
};

pub(super) const PARTITIONS: Benchmark = Benchmark {
    name: "partitions",
    figures: &[
        Figure::new("5,000 partitions: until each answers ListOffsets", "s", Target::None),
        Figure::new("5,000 partitions: until each has a record", "s", Target::TimesLess(5.0)),
        Figure::new("5,000 partitions: memory", "MiB", Target::TimesLess(10.0)),
        Figure::new("5,000 partitions: idle CPU", "% of a core", Target::Less),
    ],
    start: Start::Fresh,
    rounds: 1,
    measure: partitions,
};

fn restart(server: &mut Server) -> Result<Vec<f64>> {
    let mut connection = Connection::open(server.address())?;
    let topic = Topic::create(&mut connection, "restart", 4, &[])?;
    Load { connections: 4, duration: PATIENCE, ..pipelined(BATCH_16_KIB) }.run(server, &topic)?;
    let end = topic.end_offsets(&mut connection)?[0];
    let produce = topic.produce([0], &ONE_RECORD.build());
    drop(connection);
    server.stop()?;

    let started = Instant::now();
    server.restart()?;
    let mut connection = Connection::open(server.address())?;
    let offset = once_ready(|| acknowledged_offset(connection.call(&produce)?))?;
    let elapsed = started.elapsed();

    ensure!(offset == end, "the log ended at offset {end} before the restart, and {offset} after");
    Ok(vec![elapsed.as_secs_f64()])
}

/// Moldau makes a partition's files at its first write, so the clock runs until each has had one.
fn partitions(server: &mut Server) -> Result<Vec<f64>> {
    let mut connection = Connection::open(server.address())?;
    let record = ONE_RECORD.build();

    let started = Instant::now();
    let topic = Topic::create(&mut connection, "many", MANY, &[])?;
    let listed = started.elapsed();
    let offsets = acknowledged_offsets(connection.call(&topic.produce(0..MANY, &record))?)?;
    let written = started.elapsed();
    ensure!(offsets == [0; MANY as usize], "not every partition acknowledged its first record");

    thread::sleep(SETTLE);
    let (idle_cpu, ()) = cpu_during(server, || {
        thread::sleep(IDLE_WINDOW);
        Ok(())
    })?;
    Ok(vec![
        listed.as_secs_f64(),
        written.as_secs_f64(),
        resident_mib(server)?,
        100.0 * idle_cpu.div_duration_f64(IDLE_WINDOW),
    ])
}
