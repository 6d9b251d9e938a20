//! The servers that connectors talk to, each on loopback and in a directory of its own.

use std::fs::{self, Permissions};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::Signal;
use tempfile::TempDir;

use super::Mortal;
use crate::command::{Process, Run};
use crate::interop::check::{PATIENCE, eventually};
use crate::interop::setup;
use crate::server::free_address;

pub(super) const PASSWORD: &str = "open, sesame=1";
const NOBODY: u32 = 65534;

pub(super) struct Outside {
    pub(super) address: SocketAddr,
    process: Process,
    command: Command,
    /// Ends it at once.
    fatal: Signal,
    _home: TempDir,
}

impl Outside {
    fn start(fatal: Signal, prepare: impl FnOnce(&Path, u16) -> Result<Command>) -> Result<Self> {
        let (home, address) = (tempfile::tempdir()?, free_address()?);
        let mut command = prepare(home.path(), address.port())?;
        let process = Process::spawn(command.current_dir(&home))?;
        let mut server = Self { address, process, command, fatal, _home: home };
        server.wait_for_its_port().map(|()| server)
    }

    fn wait_for_its_port(&mut self) -> Result<()> {
        let ended = eventually(|| match self.process.exit_status()? {
            None => Ok(TcpStream::connect(self.address).map(|_| None)?),
            ended => Ok(ended),
        });
        ended?.map_or(Ok(()), |status| Err(self.process.failure(&format!("has ended ({status})"))))
    }

    /// With the user `postgres`.
    pub(super) fn postgresql() -> Result<Self> {
        // After a `kill -9`, its children and its shared memory would stay behind.
        Self::start(Signal::QUIT, |home, port| {
            fs::set_permissions(home, Permissions::from_mode(0o777))?;
            fs::write(home.join("password"), PASSWORD)?;
            let flags = "-D data -U postgres -A scram-sha-256 --pwfile=password -E UTF8 --no-locale --no-sync";
            postgres_program("initdb")?.args(flags.split(' ')).current_dir(home).run(PATIENCE)?;
            let mut server = postgres_program("postgres")?;
            server.args(["-D", "data", "-h", "127.0.0.1", "-k", "", "-p", &port.to_string()]);
            Ok(server)
        })
    }

    /// With the user `ann` and the database `shop`.
    pub(super) fn mariadb() -> Result<Self> {
        const PACKAGE: &str = "MariaDB (Debian: apt-get install mariadb-server)";
        Self::start(Signal::KILL, |home, port| {
            let program = |name| {
                let mut program =
                    Command::new(setup::locate(name, &["/usr/sbin".into()], PACKAGE)?);
                program.arg("--no-defaults").arg(format!("--datadir={}/data", home.display()));
                program.args(rustix::process::geteuid().is_root().then_some("--user=root"));
                anyhow::Ok(program)
            };
            program("mariadb-install-db")?.arg("--skip-test-db").run(PATIENCE)?;
            let grants = format!(
                "CREATE DATABASE IF NOT EXISTS shop CHARACTER SET utf8mb4;\n\
                 GRANT ALL ON shop.* TO ann@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';\n"
            );
            fs::write(home.join("init.sql"), grants)?;
            let mut server = program("mariadbd")?;
            server.args([
                "--bind-address=127.0.0.1",
                "--skip-name-resolve",
                &format!("--port={port}"),
            ]);
            server.args(
                ["socket=socket", "init-file=init.sql"]
                    .map(|it| format!("--{}", it.replace('=', &format!("={}/", home.display())))),
            );
            Ok(server)
        })
    }

    pub(super) fn opensearch() -> Result<Self> {
        Self::start(Signal::KILL, |home, port| {
            let mut server = setup::opensearch()?;
            server.arg(format!("path.home={}", home.display())).arg(format!("http.port={port}"));
            server.arg(format!("transport.port={}", free_address()?.port()));
            server.args(["network.host=127.0.0.1", "discovery.type=single-node"]);
            server.arg("cluster.routing.allocation.disk.threshold_enabled=false");
            Ok(server)
        })
    }

    /// WebHDFS is at `web`.
    pub(super) fn hdfs(web: SocketAddr) -> Result<Self> {
        Self::start(Signal::KILL, |home, port| {
            let mut server = setup::hdfs()?;
            server.arg(home.join("data")).args([port, web.port()].map(|it| it.to_string()));
            Ok(server)
        })
    }

    /// An S3 that takes the key `ann`. Its files can also be read at `filer`.
    pub(super) fn seaweedfs(filer: SocketAddr) -> Result<Self> {
        Self::start(Signal::KILL, |home, port| {
            let mut server = setup::seaweedfs()?;
            server.args(
                "server -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -s3".split(' '),
            );
            server.args(["-volume.max=0", "-master.volumeSizeLimitMB=64", "-s3.port.iceberg=0"]);
            server.arg(format!("-dir={}", home.display()));
            server.args([format!("-s3.port={port}"), format!("-filer.port={}", filer.port())]);
            for name in "master.port volume.port master.port.grpc volume.port.grpc filer.port.grpc s3.port.grpc".split(' ') {
                server.arg(format!("-{name}={}", free_address()?.port()));
            }
            server.env("AWS_ACCESS_KEY_ID", "ann").env("AWS_SECRET_ACCESS_KEY", PASSWORD);
            Ok(server)
        })
    }
}

impl Mortal for Outside {
    fn kill(&mut self) -> Result<()> {
        self.process.signal(self.fatal)?;
        self.process.wait(PATIENCE).map(drop)
    }

    fn revive(&mut self) -> Result<()> {
        self.process = Process::spawn(&mut self.command)?;
        self.wait_for_its_port()
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        _ = self.kill();
    }
}

/// Debian keeps them off the `PATH`, and they refuse to run as root.
pub(super) fn postgres_program(name: &str) -> Result<Command> {
    let releases = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let places: Vec<PathBuf> = releases.map(|it| it.path().join("bin")).collect();
    let found = setup::locate(name, &places, "PostgreSQL (Debian: apt-get install postgresql)");
    let mut program = Command::new(found.context("the test needs a database")?);
    if rustix::process::geteuid().is_root() {
        program.uid(NOBODY).gid(NOBODY).current_dir("/");
    }
    Ok(program)
}
