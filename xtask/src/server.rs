//! One broker, Moldau or Kafka, in a temporary directory: alone, or as a node of a cluster.

mod program;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;
use std::{fs, io};

use anyhow::{Context, Result, anyhow};
use moldau_wire::messages::ApiVersionsRequest;
use rustix::process::Signal;
use tempfile::TempDir;

pub(crate) use self::program::{Profile, Program};
use crate::command::{Process, tail};
use crate::connection::{Connection, Frame, PATIENCE, pause_since};

/// Where a node runs.
#[derive(Clone)]
pub(crate) struct Seat {
    pub id: i32,
    /// Where clients and followers connect.
    pub address: SocketAddr,
    /// Where the metadata quorum connects.
    pub quorum_address: SocketAddr,
    /// The network namespace that has these addresses, unless it is ours.
    pub namespace: Option<String>,
}

impl Seat {
    pub(crate) fn on_loopback(id: i32) -> Result<Self> {
        Ok(Self { id, address: free_address()?, quorum_address: free_address()?, namespace: None })
    }

    /// The command that runs `program` here. `ip` replaces itself with it, so signals reach it.
    fn command(&self, program: &Path) -> Command {
        let Some(namespace) = &self.namespace else { return Command::new(program) };
        let mut ip = Command::new("ip");
        ip.args(["netns", "exec", namespace]).arg(program);
        ip
    }
}

/// A broker's process and data. Dropping it kills the one and deletes the other.
pub(crate) struct Server {
    // Declared before `dir`, so that the broker is dead when its files go.
    process: Process,
    command: Command,
    program: Program,
    address: SocketAddr,
    earlier_logs: String,
    dir: TempDir,
}

impl Server {
    /// Starts a broker with these extra settings, and waits until it answers.
    pub(crate) fn start(program: &Program, settings: &[(&str, &str)]) -> Result<Self> {
        let seat = Seat::on_loopback(1)?;
        let mut server = Self::launch(program, &seat, std::slice::from_ref(&seat), settings)?;
        server.wait_until_ready()?;
        Ok(server)
    }

    /// Starts one of `voters` without waiting: it cannot answer until enough others are up.
    pub(crate) fn launch(
        program: &Program,
        seat: &Seat,
        voters: &[Seat],
        settings: &[(&str, &str)],
    ) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("moldau-xtask-").tempdir()?;
        let mut command = program.prepare(&dir.path().join("data"), seat, voters, settings)?;
        let process = Process::spawn(command.current_dir(&dir))?;
        let (program, address) = (program.clone(), seat.address);
        Ok(Self { process, command, program, address, earlier_logs: String::new(), dir })
    }

    /// Where clients connect. It stays the same across restarts.
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    pub(crate) fn program(&self) -> &Program {
        &self.program
    }

    pub(crate) fn pid(&self) -> u32 {
        self.process.id()
    }

    pub(crate) fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// Every file in the data directory.
    pub(crate) fn files(&self) -> Result<Vec<PathBuf>> {
        Ok(files_under(&self.data_dir())?)
    }

    /// A topic's `.log` files, from the directories named `TOPIC-PARTITION`.
    pub(crate) fn segments(&self, topic: &str) -> Result<Vec<PathBuf>> {
        let topic_of = |file: &Path| {
            let dir = file.parent()?.file_name()?.to_str()?;
            Some(dir.rsplit_once('-')?.0.to_owned())
        };
        let mut files = self.files()?;
        files.retain(|file| {
            file.extension().is_some_and(|extension| extension == "log")
                && topic_of(file).is_some_and(|name| name == topic)
        });
        Ok(files)
    }

    /// All that the broker has printed, across restarts.
    pub(crate) fn log(&self) -> String {
        format!("{}{}{}", self.earlier_logs, self.process.stdout(), self.process.stderr())
    }

    /// Quotes the end of the broker's log after an error that it may explain.
    pub(crate) fn add_log_to(&self, error: anyhow::Error) -> anyhow::Error {
        anyhow!("{error:#}\n--- end of the broker's log ---\n{}", tail(&self.log()))
    }

    /// Sends SIGTERM and waits for a clean exit.
    pub(crate) fn stop(&mut self) -> Result<()> {
        self.ensure_running()?;
        self.process.signal(Signal::TERM)?;
        let status = self.process.wait(PATIENCE)?;
        if status.code() != Some(self.program.exit_code_after_sigterm()) {
            return Err(self.process.failure(&format!("did not stop cleanly ({status})")));
        }
        Ok(())
    }

    /// `kill -9`. It is an error if the broker had died by itself.
    pub(crate) fn kill(&mut self) -> Result<()> {
        self.process.kill()
    }

    /// Starts the broker again on the same port and data, first stopping it if it still runs.
    pub(crate) fn restart(&mut self) -> Result<()> {
        self.relaunch()?;
        self.wait_until_ready()
    }

    /// Like [`Server::restart`], without waiting for it to answer.
    pub(crate) fn relaunch(&mut self) -> Result<()> {
        if self.is_running()? {
            self.stop()?;
        }
        self.earlier_logs = self.log();
        self.process = Process::spawn(&mut self.command)?;
        Ok(())
    }

    pub(crate) fn is_running(&mut self) -> Result<bool> {
        Ok(self.process.exit_status()?.is_none())
    }

    pub(crate) fn signal(&mut self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        self.process.signal(signal)
    }

    pub(crate) fn ensure_running(&mut self) -> Result<()> {
        match self.process.exit_status()? {
            None => Ok(()),
            Some(status) => Err(self.process.failure(&format!("ended by itself ({status})"))),
        }
    }

    pub(crate) fn wait_until_ready(&mut self) -> Result<()> {
        let started = Instant::now();
        while answers(self.address).is_err() {
            self.ensure_running()?;
            if started.elapsed() > PATIENCE {
                return Err(self.process.failure(&format!("did not answer in {PATIENCE:?}")));
            }
            pause_since(started);
        }
        Ok(())
    }
}

fn answers(address: SocketAddr) -> Result<()> {
    Connection::open(address)?.call(&Frame::new(&ApiVersionsRequest::default(), 0)).map(drop)
}

/// Every file under `dir`, less those that are deleted meanwhile.
fn files_under(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let entries = match fs::read_dir(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(files),
        entries => entries?,
    };
    for entry in entries {
        let path = entry?.path();
        if path.is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    Ok(files)
}

/// A loopback address that nothing listens on.
///
/// The ports lie below those that the kernel hands out, because an outgoing connection could take
/// one of those while its broker restarts. No two calls in one process try the same port.
pub(crate) fn free_address() -> Result<SocketAddr> {
    const FIRST_PORT: u32 = 20_000;
    const PORTS: u32 = 12_000;
    static TRIED: AtomicU32 = AtomicU32::new(0);

    let start = std::process::id().wrapping_mul(101) % PORTS;
    (0..PORTS)
        .map(|_| FIRST_PORT + (start + TRIED.fetch_add(1, Ordering::Relaxed)) % PORTS)
        .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port as u16)))
        .find(|address| TcpListener::bind(address).is_ok())
        .context("no loopback port is free")
}
