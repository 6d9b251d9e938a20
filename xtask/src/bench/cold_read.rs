//! How much a producer suffers while another client reads from the disk.

use std::fs::File;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::fetch::FullLog;
use super::kernel::{bytes_read_from_disk, evict};
use super::records::ONE_RECORD;
use super::report::{Figure, Target, micros, quantile};
use super::scratch::with_topic;
use super::{Benchmark, Start};
use crate::connection::Connection;
use crate::server::Server;
use crate::topic::{Topic, acknowledged_offset};

const PASSES: usize = 3;
/// Keeps the producer from using up a core, and so competing with the reader.
const PRODUCER_PAUSE: Duration = Duration::from_micros(200);

pub(super) const PRODUCER_LATENCY: Benchmark = Benchmark {
    name: "cold-read",
    figures: &[
        Figure::new("A producer's p99 while another client reads from disk", "µs", Target::None),
        Figure::new("That reader's speed", "MB/s", Target::None),
    ],
    start: Start::Warm { practice_rounds: 0 },
    rounds: 3,
    measure: |server| {
        with_topic(server, 1, &[], |cold| {
            let log = FullLog::write(server, cold)?;
            with_topic(server, 1, &[], |busy| produce_beside_reader(server, busy, log))
        })
    },
};

fn produce_beside_reader(server: &Server, busy: &Topic, mut log: FullLog) -> Result<Vec<f64>> {
    let mut producer = Connection::open(server.address())?;
    let produce = busy.produce([0], &ONE_RECORD.build());
    let read_before = bytes_read_from_disk(server)?;
    let (mut latencies, mut reading) = (Vec::new(), Duration::ZERO);

    for _ in 0..PASSES {
        for segment in server.segments(&log.topic.name)? {
            evict(&File::open(segment)?)?;
        }
        let started = Instant::now();
        thread::scope(|scope| {
            let reader = scope.spawn(|| log.read());
            while !reader.is_finished() {
                let sent = Instant::now();
                producer.send(&produce)?;
                let reply = producer.receive()?;
                latencies.push(micros(sent.elapsed()));
                acknowledged_offset(produce.decode_reply(&reply)?)?;
                thread::sleep(PRODUCER_PAUSE);
            }
            reader.join().expect("the reader panicked")
        })?;
        reading += started.elapsed();
    }

    let fetched = (PASSES * log.bytes) as f64;
    let from_disk = (bytes_read_from_disk(server)? - read_before) as f64;
    ensure!(
        from_disk > 0.9 * fetched,
        "only {from_disk} of {fetched} bytes came from a disk: is TMPDIR on one?"
    );
    Ok(vec![quantile(&mut latencies, 0.99), fetched / 1e6 / reading.as_secs_f64()])
}
