//! Runs the programs in `interop/chaos`, and hands their journal to the [`Audit`] as it grows.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::audit::Audit;
use super::ledger::Ledger;
use super::{Figures, interrupt};
use crate::cluster::Cluster;
use crate::command::Process;
use crate::connection::PATIENCE;
use crate::interop::setup;
use crate::kafka;

const TOPICS: [(&str, &[(&str, &str)]); 2] =
    [("auto", &[]), ("always", &[("flush.policy", "always")])];
const PARTITIONS: i32 = 4;
const TRANSACTIONS_TOPIC: &str = "transactions";
/// All append to it, a line at a time, so its order is that of time.
const JOURNAL: &str = "journal";
/// The workload winds up when this file appears.
const STOP: &str = "stop";

/// A process of `Transactions.java`. The client's release decides the version of the protocol.
struct Transactor {
    release: &'static str,
    request_timeout_ms: &'static str,
    writers: &'static [&'static str],
}

const TRANSACTORS: [Transactor; 2] = [
    // It sends a request again while the first may yet succeed.
    Transactor { release: kafka::VERSION, request_timeout_ms: "5000", writers: &["v2-a", "v2-b"] },
    // It does not, because under version 1 a delayed EndTxn can end the next transaction.
    Transactor { release: "3.9.1", request_timeout_ms: "60000", writers: &["v1"] },
];

/// The compiled programs, without their arguments.
pub(super) struct Programs {
    plain: Command,
    transactors: Vec<Command>,
}

pub(super) struct Workload {
    processes: Vec<Process>,
    journal: BufReader<File>,
    /// The journal's last line, until it is whole.
    line: String,
    audit: Audit,
    dir: TempDir,
}

impl Workload {
    pub(super) fn build() -> Result<Programs> {
        setup::require_java_and_maven()?;
        let transactor = |it: &Transactor| setup::java_program("chaos", "Transactions", it.release);
        Ok(Programs {
            plain: setup::java_program("chaos", "Workload", kafka::VERSION)?,
            transactors: TRANSACTORS.iter().map(transactor).collect::<Result<_>>()?,
        })
    }

    pub(super) fn start(
        mut programs: Programs,
        cluster: &mut Cluster,
        client_settings: &str,
    ) -> Result<Self> {
        let mut partitions = Vec::new();
        for (topic, configs) in TOPICS {
            cluster.create_topic(topic, PARTITIONS, configs)?;
            partitions.extend((0..PARTITIONS).map(|index| format!("{topic}-{index}")));
        }
        cluster.create_topic(TRANSACTIONS_TOPIC, PARTITIONS, &[])?;
        let dir = tempfile::tempdir()?;
        let journal = dir.path().join(JOURNAL);
        File::create(&journal)?;

        let spawn = |java: &mut Command, arguments: &[&str]| {
            java.env("CLIENT_SETTINGS", client_settings);
            java.arg(cluster.bootstrap()).arg(&journal).arg(dir.path().join(STOP));
            Process::spawn(java.arg(PARTITIONS.to_string()).args(arguments))
        };
        let mut processes = vec![spawn(&mut programs.plain, &TOPICS.map(|(name, _)| name))?];
        for (java, it) in programs.transactors.iter_mut().zip(&TRANSACTORS) {
            let arguments = [&[TRANSACTIONS_TOPIC, it.request_timeout_ms], it.writers].concat();
            processes.push(spawn(java, &arguments)?);
        }
        let writers = TRANSACTORS.iter().flat_map(|it| it.writers.iter().copied());
        let ledger = Ledger::new(writers, PARTITIONS as usize).on_nodes(cluster.ids().count());
        let audit = Audit::new(partitions, ledger);
        let journal = BufReader::new(File::open(journal)?);
        Ok(Self { processes, journal, line: String::new(), audit, dir })
    }

    pub(super) fn audit_so_far(&mut self) -> Result<()> {
        self.read_journal()?;
        self.processes.iter_mut().try_for_each(|process| match process.exit_status()? {
            None => Ok(()),
            Some(status) => Err(process.failure(&format!("gave up ({status})"))),
        })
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
    pub(super) fn finish(&mut self) -> Result<Figures> {
        File::create(self.dir.path().join(STOP))?;
        let ended = self.processes.iter_mut().try_for_each(|process| {
            ensure!(process.wait(2 * PATIENCE)?.success(), process.failure("could not wind up"));
            Ok(())
        });
        // The journal may explain a failure better.
        self.read_journal()?;
        ended.and_then(|()| self.audit.conclude())
    }

    pub(super) fn copy_evidence_to(&self, dir: &Path) -> Result<()> {
        fs::copy(self.dir.path().join(JOURNAL), dir.join(JOURNAL))?;
        for (number, process) in (1..).zip(&self.processes) {
            fs::write(dir.join(format!("clients-{number}.log")), process.stderr())?;
        }
        Ok(())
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
