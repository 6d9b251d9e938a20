//! Runs `moldau serve` as a child process, on a free port and in a directory of its own.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

/// Only a test that fails waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// A process that is killed when dropped.
pub(crate) struct Node {
    child: Child,
    command: Command,
    /// Its working and temporary directory, which also holds what it has printed.
    home: TempDir,
}

/// `moldau serve ARGS` on free ports, with an empty environment.
pub(crate) fn serve(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
    command.args(["serve", "--set", "listeners=PLAINTEXT://127.0.0.1:0"]);
    for service in ["admin", "registry", "rest", "connect", "sql", "console"] {
        command.arg("--set").arg(format!("{service}.listeners=http://127.0.0.1:0"));
    }
    command.args(args).env_clear();
    command
}

/// The one line with which `moldau serve ARGS` fails to start.
#[track_caller]
pub(crate) fn refusal(args: &[&str]) -> String {
    let mut node = Node::spawn(serve(args));
    assert_eq!(node.wait_for_exit().code(), Some(1), "{}", node.log());
    assert_eq!(node.output(), "");
    let log = node.log();
    let log: String = log.split_inclusive('\n').filter(|it| !it.contains("port is open")).collect();
    assert!(log.starts_with("error: ") && log.lines().count() == 1, "not one line: {log}");
    log
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

impl Node {
    /// Runs `moldau serve ARGS`, and waits until it serves.
    pub(crate) fn start(args: &[&str]) -> Self {
        let mut node = Self::spawn(serve(args));
        node.wait_until_ready();
        node
    }

    /// The same, with no listener set.
    pub(crate) fn start_bare(args: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
        command.arg("serve").args(args).env_clear();
        let mut node = Self::spawn(command);
        node.wait_until_ready();
        node
    }

    pub(crate) fn home(&self) -> &Path {
        self.home.path()
    }

    pub(crate) fn spawn(mut command: Command) -> Self {
        let home = tempfile::tempdir().unwrap();
        Self { child: spawn_in(home.path(), &mut command), command, home }
    }

    /// Kills the node if it still runs, and starts it again on the same data and a new port.
    pub(crate) fn restart(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.child = spawn_in(self.home.path(), &mut self.command);
        self.wait_until_ready();
    }

    /// Sends SIGTERM, and requires a clean exit.
    pub(crate) fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.wait_for_exit().success(), "{}", self.log());
    }

    pub(crate) fn pid(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Sets its soft limit, and returns the earlier one.
    #[cfg(target_os = "linux")]
    pub(crate) fn limit_open_files(&self, current: Option<u64>) -> Option<u64> {
        use rustix::process::{Resource, Rlimit, getrlimit, prlimit};
        let limit = Rlimit { current, ..getrlimit(Resource::Nofile) };
        prlimit(Some(Pid::from_child(&self.child)), Resource::Nofile, limit).unwrap().current
    }

    /// Where its first listener is bound.
    pub(crate) fn address(&self) -> SocketAddr {
        self.printed_after("listening on ", [' ', '\n']).parse().unwrap()
    }

    /// Such as `http://127.0.0.1:40000`.
    pub(crate) fn admin_url(&self) -> String {
        self.printed_after("metrics are at ", [' ', '\n']).trim_end_matches("/metrics").into()
    }

    /// Of `Schema Registry` or `REST Proxy`.
    pub(crate) fn service_url(&self, title: &str) -> String {
        self.printed_after(&format!("{title} is at "), [' ', '\n'])
    }

    pub(crate) fn data_dir(&self) -> PathBuf {
        self.printed_after("data is in ", [',', '\n']).into()
    }

    /// Its standard output since the last start.
    pub(crate) fn output(&self) -> String {
        fs::read_to_string(self.home.path().join("stdout")).unwrap()
    }

    /// Its standard error since the last start.
    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("stderr")).unwrap()
    }

    pub(crate) fn wait_until_ready(&mut self) {
        self.wait_for("it to be ready", |node| {
            assert!(node.child.try_wait().unwrap().is_none(), "it has exited: {}", node.log());
            node.output().contains("Ctrl-C stops it").then_some(())
        });
    }

    pub(crate) fn wait_for_log(&mut self, text: &str) {
        self.wait_for(text, |node| node.log().contains(text).then_some(()));
    }

    pub(crate) fn wait_for_exit(&mut self) -> ExitStatus {
        self.wait_for("it to exit", |node| node.child.try_wait().unwrap())
    }

    pub(crate) fn wait_for<T>(
        &mut self,
        what: &str,
        mut check: impl FnMut(&mut Self) -> Option<T>,
    ) -> T {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some(outcome) = check(self) {
                return outcome;
            }
            assert!(Instant::now() < deadline, "gave up waiting for {what}; log: {}", self.log());
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn printed_after(&self, label: &str, ends: [char; 2]) -> String {
        let output = self.output();
        let (_, rest) = output.split_once(label).unwrap();
        rest.split_once(ends).unwrap().0.to_owned()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn spawn_in(home: &Path, command: &mut Command) -> Child {
    let file = |name| File::create(home.join(name)).unwrap();
    command.current_dir(home).env("TMPDIR", home);
    command.stdin(Stdio::null()).stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap()
}
