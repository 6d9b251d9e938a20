//! Kills a broker again and again under idempotent load, then audits its log. Start at [`run`].
//!
//! `kill -9` leaves the page cache intact, so this tests recovery and deduplication. What a loss of
//! power does is for the model test on the failing file layer.

mod audit;
mod producer;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

use self::producer::Producer;
use crate::connection::Connection;
use crate::server::{Program, Server};
use crate::topic::Topic;

const SEED: u64 = 9;
const PRODUCERS: usize = 4;
const PARTITIONS: i32 = 3;
/// A kill comes after so many acknowledgements, and then up to so long a delay. Counting them,
/// and not time, keeps the log the same size on any machine.
const MAX_ACKS_BEFORE_KILL: u32 = 600;
const MAX_KILL_DELAY_MICROS: u64 = 2_000;
const SMALLEST_SEGMENT: (&str, &str) = ("segment.bytes", "1048576");

/// What the producers and the killer share between one start and the next kill.
#[derive(Default)]
struct Round {
    acks: AtomicU32,
    killing: AtomicBool,
}

/// Fails unless, after `kills` kills, each acknowledged record is in the log exactly once, in
/// order, at the offset acknowledged. Fails too if the kills proved nothing.
pub(crate) fn run(program: &Program, kills: u32) -> Result<()> {
    let settings: &[_] = match program {
        Program::Moldau(_) => &[],
        // A restarted Kafka waits for the session of its earlier self to end.
        Program::Kafka => {
            &[("broker.session.timeout.ms", "3000"), ("broker.heartbeat.interval.ms", "500")]
        }
    };
    let mut server = Server::start(program, settings)?;
    kill_and_audit(&mut server, kills).map_err(|error| server.add_log_to(error))
}

fn kill_and_audit(server: &mut Server, kills: u32) -> Result<()> {
    // After a roll, Kafka's snapshot keeps only one of a producer's last five batches, so it may
    // refuse a resend. Moldau has to remember all five.
    let rolls = *server.program() != Program::Kafka;
    let configs: &[_] = if rolls { &[SMALLEST_SEGMENT] } else { &[] };
    let mut connection = Connection::open(server.address())?;
    let topic = Topic::create(&mut connection, "kill-loop", PARTITIONS, configs)?;
    let mut rng = Rng::with_seed(SEED);
    let mut producers = (0..PRODUCERS)
        .map(|_| Producer::register(&mut connection, &topic, rng.fork()))
        .collect::<Result<Vec<_>>>()?;

    for kill in 1..=kills {
        let survived = produce_and_kill(server, &mut producers, &mut rng).and_then(|()| {
            server.restart()?;
            connection = Connection::open(server.address())?;
            topic.end_offsets(&mut connection)
        });
        let ends = survived.with_context(|| format!("at kill {kill}"))?;
        producers.iter_mut().for_each(|producer| producer.note_restart(&ends));
    }
    for producer in &mut producers {
        producer.drain(server.address())?;
    }

    let acks: Vec<_> = producers.iter().flat_map(|producer| &producer.acks).copied().collect();
    let records = audit::read_back(&mut connection, &topic, &acks)?;
    let resent = producers.iter().map(|producer| producer.resent).sum();
    let deduplicated = producers.iter().map(|producer| producer.deduplicated).sum();
    let mut counts = vec![
        (kills as usize, "kills"),
        (records, "acknowledged records read back"),
        (resent, "batches resent"),
        (deduplicated, "resent batches that were already in the log"),
    ];
    if rolls {
        let segments = server.segments(&topic.name)?.len();
        counts.push((segments.saturating_sub(PARTITIONS as usize), "segments rolled"));
    }
    let summary: Vec<_> = counts.iter().map(|(count, what)| format!("{count} {what}")).collect();
    let summary = summary.join(", ");
    ensure!(counts.iter().all(|&(count, _)| count > 0), "too little was tested: {summary}");
    println!("{summary}");
    Ok(())
}

fn produce_and_kill(server: &mut Server, producers: &mut [Producer], rng: &mut Rng) -> Result<()> {
    let (address, round) = (server.address(), &Round::default());
    let acks_before_kill = rng.u32(1..=MAX_ACKS_BEFORE_KILL);
    let delay = Duration::from_micros(rng.u64(..MAX_KILL_DELAY_MICROS));
    thread::scope(|scope| {
        let threads: Vec<_> = producers
            .iter_mut()
            .map(|producer| scope.spawn(move || producer.produce_until_killed(address, round)))
            .collect();
        while round.acks.load(Ordering::SeqCst) < acks_before_kill
            && !threads.iter().any(|thread| thread.is_finished())
        {
            thread::sleep(Duration::from_micros(200));
        }
        thread::sleep(delay);
        round.killing.store(true, Ordering::SeqCst);
        server.kill()?;
        threads.into_iter().try_for_each(|thread| thread.join().expect("a producer panicked"))
    })
}
