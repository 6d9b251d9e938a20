//! Kafka's own exactly-once programs, while they and the nodes are killed.

pub(super) mod connect;
pub(super) mod copier;
pub(super) mod streams;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use super::check::eventually;
use super::kcat::{self, Isolation};
use super::target::Target;
use crate::command::Process;

const PAUSE: Duration = Duration::from_millis(50);

/// Runs `test` while another thread calls `feed` with 0, 1, 2 and so on, and returns how often it
/// did. The test is told the count so far.
pub(super) fn while_feeding(
    mut feed: impl FnMut(usize) -> Result<()> + Send,
    test: impl FnOnce(&AtomicUsize) -> Result<()>,
) -> Result<usize> {
    let (fed, over) = (AtomicUsize::new(0), AtomicBool::new(false));
    thread::scope(|scope| {
        let feeder = scope.spawn(|| {
            while !over.load(Ordering::Relaxed) {
                feed(fed.load(Ordering::Relaxed))?;
                fed.fetch_add(1, Ordering::Relaxed);
                thread::sleep(PAUSE);
            }
            anyhow::Ok(())
        });
        let outcome = test(&fed);
        over.store(true, Ordering::Relaxed);
        feeder.join().map_err(|_| anyhow!("the feeder panicked"))?.and(outcome)
    })?;
    Ok(fed.into_inner())
}

/// Waits until `programs` have committed `count` records to the topic. None of them may end.
pub(super) fn await_committed(
    output: &impl Target,
    count: usize,
    programs: &mut [Process],
) -> Result<()> {
    let outcome = eventually(|| {
        for program in programs.iter_mut() {
            if let Some(status) = program.exit_status()? {
                return Ok(Err(anyhow!("a program ended by itself ({status})")));
            }
        }
        let committed = kcat::read(output, Isolation::Committed)?.len();
        ensure!(committed >= count, "`{}` has {committed} of {count} records", output.topic());
        Ok(Ok(()))
    });
    outcome.flatten().map_err(|error| {
        let outputs = programs.iter().map(|program| format!("\n{}", program.failure("printed:")));
        anyhow!("{error:#}{}", String::from_iter(outputs))
    })
}

/// Whether the topic has aborted records among its committed ones.
pub(super) fn has_aborted_records(topic: &impl Target) -> Result<bool> {
    let all = kcat::read(topic, Isolation::Uncommitted)?;
    let committed = kcat::read(topic, Isolation::Committed)?;
    // A record past the last committed one may belong to a transaction that is still open.
    Ok(all.iter().any(|record| {
        let partition = committed.iter().filter(|other| other.partition == record.partition);
        let next = partition.map(|other| other.offset).find(|&offset| offset >= record.offset);
        next.is_some_and(|offset| offset > record.offset)
    }))
}
