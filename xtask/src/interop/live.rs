//! A driver that keeps running while a test talks to it.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, TryRecvError};
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail};
use tempfile::NamedTempFile;

use super::check::PATIENCE;
use super::client::{Content, Record};
use crate::command::tail;

/// Dropping it kills the driver.
pub(super) struct Live {
    child: Child,
    lines: Receiver<String>,
    stderr: NamedTempFile,
    seen: Seen,
}

/// What a member has reported so far.
#[derive(Default)]
pub(super) struct Seen {
    pub(super) records: Vec<Record>,
    pub(super) owned: BTreeSet<u32>,
    /// Every partition that it has had to give up, revoked or lost.
    pub(super) taken_away: Vec<u32>,
    /// How many rebalances it has completed.
    pub(super) rebalances: usize,
    /// Whether a member has lost partitions, or a producer its transactional id.
    pub(super) fenced: bool,
    steps_done: usize,
}

impl Live {
    pub(super) fn start(driver: &mut Command) -> Result<Self> {
        let stderr = NamedTempFile::new()?;
        driver.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr.reopen()?);
        let mut child = driver.spawn().with_context(|| format!("cannot start {driver:?}"))?;
        let stdout = BufReader::new(child.stdout.take().context("no pipe from the driver")?);
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        Ok(Self { child, lines, stderr, seen: Seen::default() })
    }

    /// Hands records to a producer.
    pub(super) fn send(&mut self, records: &[Content]) -> Result<()> {
        records.iter().try_for_each(|record| self.write_line(&record.input_line()))
    }

    /// Has a transactional producer take a step, and waits until it has.
    pub(super) fn perform(&mut self, step: &str) -> Result<()> {
        self.write_line(step)?;
        let before = self.seen.steps_done;
        self.wait_for(&format!("`{step}`"), |seen| seen.steps_done > before).map(drop)
    }

    fn write_line(&self, line: &str) -> Result<()> {
        let mut input = self.child.stdin.as_ref().context("no pipe to the driver")?;
        writeln!(input, "{line}").map_err(|e| self.failure(&format!("takes no more input ({e})")))
    }

    /// Reads the reports that have arrived, and waits for none.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        loop {
            match self.lines.try_recv() {
                Ok(line) => self.seen.note(&line)?,
                Err(TryRecvError::Empty) => return Ok(()),
                Err(TryRecvError::Disconnected) => return Err(self.failure("ended by itself")),
            }
        }
    }

    /// What it had reported when the last wait ended.
    pub(super) fn seen(&self) -> &Seen {
        &self.seen
    }

    /// Reads a member's reports until they show `what`.
    pub(super) fn wait_for(&mut self, what: &str, done: impl Fn(&Seen) -> bool) -> Result<&Seen> {
        let deadline = Instant::now() + PATIENCE;
        while !done(&self.seen) {
            if !self.read_line(deadline, what)? {
                return Err(self.failure(&format!("ended before {what}")));
            }
        }
        Ok(&self.seen)
    }

    /// Ends the driver's input, waits for it to succeed, and returns all that it reported.
    pub(super) fn close(mut self) -> Result<Seen> {
        drop(self.child.stdin.take());
        let deadline = Instant::now() + PATIENCE;
        while self.read_line(deadline, "its exit")? {}
        match self.child.wait()? {
            status if status.success() => Ok(std::mem::take(&mut self.seen)),
            status => Err(self.failure(&format!("failed ({status})"))),
        }
    }

    /// Returns false at the end of the output.
    fn read_line(&mut self, deadline: Instant, awaited: &str) -> Result<bool> {
        match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => self.seen.note(&line).map(|()| true),
            Err(RecvTimeoutError::Disconnected) => Ok(false),
            Err(RecvTimeoutError::Timeout) => {
                Err(self.failure(&format!("kept us waiting {PATIENCE:?} for {awaited}")))
            }
        }
    }

    fn failure(&self, what: &str) -> anyhow::Error {
        let Seen { records, owned, rebalances, .. } = &self.seen;
        anyhow!(
            "a driver {what}; it had read {} records, and owned {owned:?} after {rebalances} \
             rebalances\n--- end of its stderr ---\n{}",
            records.len(),
            self.end_of_stderr(),
        )
    }

    pub(super) fn end_of_stderr(&self) -> String {
        tail(&fs::read_to_string(&self.stderr).unwrap_or_default())
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        // Both fail only if the driver is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Seen {
    fn note(&mut self, line: &str) -> Result<()> {
        let mut fields = line.split('\t');
        let event = fields.next();
        let partitions = || fields.map(str::parse).collect::<Result<Vec<u32>, _>>();
        match event {
            Some("record") => self.records.push(Record::parse(line)?),
            Some("assigned") => {
                self.owned.extend(partitions()?);
                self.rebalances += 1;
            }
            Some("revoked" | "lost") => {
                let partitions = partitions()?;
                self.owned.retain(|partition| !partitions.contains(partition));
                self.fenced |= event == Some("lost") && !partitions.is_empty();
                self.taken_away.extend(partitions);
            }
            Some("done") => self.steps_done += 1,
            Some("fenced") => self.fenced = true,
            _ => bail!("a driver printed {line:?}, which is not in the contract"),
        }
        Ok(())
    }
}
