//! A file to a topic to a file, by Moldau's Connect worker and by Kafka's, on one Moldau node.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use super::kernel::{cpu_time, peak_resident_mib};
use super::report::{Figure, TABLE_HEAD, Target, quantile};
use crate::server::{Program, Server};
use crate::worker::Worker;

/// The first third only warms the worker up.
const LINES: usize = 4_500_000;
const LINE_BYTES: usize = 100;
const LIMIT: Duration = Duration::from_secs(600);

const FIGURES: [Figure; 3] = [
    Figure::new("A file to a topic to a file", "records a CPU-second", Target::TimesMore(3.0)),
    Figure::new("Its rate", "records/s", Target::None),
    Figure::new("Its memory", "MiB", Target::TimesLess(10.0)),
];

pub(super) fn run(moldau: &Program, with_kafka: bool, rounds: usize) -> Result<()> {
    let (workers, mut outcomes) =
        ([with_kafka.then_some(&Program::Kafka), Some(moldau)], [Vec::new(), Vec::new()]);
    for place in (0..rounds).flat_map(|_| [0, 1]) {
        let Some(worker) = workers[place] else { continue };
        let values = measure(moldau, worker)?;
        eprintln!(
            "{}: {}",
            worker.name(),
            Vec::from_iter(FIGURES.iter().zip(values).map(|(figure, it)| figure.show(it)))
                .join("; ")
        );
        outcomes[place].push(values);
    }
    println!("{TABLE_HEAD}");
    for (index, figure) in FIGURES.iter().enumerate() {
        let [theirs, ours] = outcomes.each_ref().map(|all| {
            (!all.is_empty())
                .then(|| quantile(&mut Vec::from_iter(all.iter().map(|it| it[index])), 0.5))
        });
        println!("{}", figure.row(theirs, ours));
    }
    Ok(())
}

fn measure(broker: &Program, worker: &Program) -> Result<[f64; 3]> {
    let (broker, dir) =
        (Server::start(broker, &[("log.flush.policy", "background")])?, tempfile::tempdir()?);
    let worker = Worker::start(worker, &broker.address().to_string(), dir.path(), "")?;
    let [input, output] = ["in", "out"].map(|it| dir.path().join(it));
    let mut file = BufWriter::with_capacity(1 << 20, File::create(&input)?);
    worker.put(
        "source",
        &json!({"connector.class": "FileStreamSource", "file": input, "topic": "lines"}),
    )?;
    worker.put(
        "sink",
        &json!({"connector.class": "FileStreamSink", "file": output, "topics": "lines"}),
    )?;
    let mut copy = |numbers: std::ops::Range<usize>| {
        let (started, cpu, count) =
            (Instant::now(), cpu_time(worker.process.id())?, numbers.len() as f64);
        numbers
            .clone()
            .try_for_each(|it| writeln!(file, "{it:0width$}", width = LINE_BYTES - 1))?;
        file.flush()?;
        while fs::metadata(&output).map_or(0, |it| it.len()) < (numbers.end * LINE_BYTES) as u64 {
            ensure!(started.elapsed() < LIMIT, "the copy has stalled");
            thread::sleep(Duration::from_millis(10));
        }
        Ok([cpu_time(worker.process.id())? - cpu, started.elapsed()]
            .map(|it| count / it.as_secs_f64()))
    };
    let [by_cpu, by_clock] =
        worker.explain(copy(0..LINES / 3).and_then(|_| copy(LINES / 3..LINES)))?;
    ensure!(fs::read(input)? == fs::read(output)?, "the copy differs");
    Ok([by_cpu, by_clock, peak_resident_mib(worker.process.id())?])
}
