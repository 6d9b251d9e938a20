//! Runs `interop/chaos/Workload.java`, and hands its journal to the [`Audit`] as it grows.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::audit::Audit;
use super::interrupt;
use crate::cluster::Cluster;
use crate::command::Process;
use crate::connection::PATIENCE;
use crate::interop::setup;
use crate::kafka;

const TOPICS: [(&str, &[(&str, &str)]); 2] =
    [("auto", &[]), ("always", &[("flush.policy", "always")])];
const PARTITIONS: i32 = 4;
const JOURNAL: &str = "journal";
/// The workload winds up when this file appears.
const STOP: &str = "stop";

pub(super) struct Workload {
    process: Process,
    journal: BufReader<File>,
    /// The journal's last line, until it is whole.
    line: String,
    audit: Audit,
    dir: TempDir,
}

impl Workload {
    pub(super) fn build() -> Result<Command> {
        setup::require_java_and_maven()?;
        setup::java_program("chaos", "Workload", kafka::VERSION)
    }

    pub(super) fn start(mut java: Command, cluster: &mut Cluster) -> Result<Self> {
        let mut partitions = Vec::new();
        for (topic, configs) in TOPICS {
            cluster.create_topic(topic, PARTITIONS, configs)?;
            partitions.extend((0..PARTITIONS).map(|index| format!("{topic}-{index}")));
        }
        let dir = tempfile::tempdir()?;
        let journal = dir.path().join(JOURNAL);
        File::create(&journal)?;
        java.arg(cluster.bootstrap()).arg(&journal).arg(dir.path().join(STOP));
        java.arg(PARTITIONS.to_string()).args(TOPICS.map(|(name, _)| name));
        let (process, journal) = (Process::spawn(&mut java)?, BufReader::new(File::open(journal)?));
        Ok(Self { process, journal, line: String::new(), audit: Audit::new(partitions), dir })
    }

    pub(super) fn audit_so_far(&mut self) -> Result<()> {
        self.read_journal()?;
        match self.process.exit_status()? {
            None => Ok(()),
            Some(status) => Err(self.process.failure(&format!("gave up ({status})"))),
        }
    }

    /// Waits until records from now on have been written, read and committed in every partition.
    pub(super) fn wait_for_progress(
        &mut self,
        mut guard: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        self.audit_so_far()?;
        let (mark, started) = (self.audit.mark(), Instant::now());
        while let Some(stalled) = self.audit.stalled_since(&mark) {
            ensure!(started.elapsed() < PATIENCE, "no recovery in {PATIENCE:?}: {stalled}");
            interrupt::sleep(Duration::from_millis(100))?;
            guard()?;
            self.audit_so_far()?;
        }
        Ok(())
    }

    /// Lets it wind up and read everything back, and returns what the audit counted.
    pub(super) fn finish(&mut self) -> Result<Vec<(&'static str, usize)>> {
        File::create(self.dir.path().join(STOP))?;
        let status = self.process.wait(2 * PATIENCE);
        self.read_journal()?;
        ensure!(status?.success(), self.process.failure("could not wind up"));
        self.audit.conclude()
    }

    pub(super) fn copy_evidence_to(&self, dir: &Path) -> Result<()> {
        fs::copy(self.dir.path().join(JOURNAL), dir.join(JOURNAL))?;
        Ok(fs::write(dir.join("clients.log"), self.process.stderr())?)
    }

    fn read_journal(&mut self) -> Result<()> {
        while self.journal.read_line(&mut self.line)? > 0 {
            if let Some(line) = self.line.strip_suffix('\n') {
                self.audit.note(line).with_context(|| format!("at `{line}` in the journal"))?;
                self.line.clear();
            }
        }
        Ok(())
    }
}
