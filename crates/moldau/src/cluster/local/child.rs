//! One `moldau serve` of a local cluster.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};

use anyhow::Context;
use moldau_server::ServiceKind;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

pub(super) enum Event {
    Ready,
    Ended,
}

/// Where a node listens.
#[derive(Clone)]
pub(super) struct Addresses {
    pub(super) kafka: String,
    pub(super) admin: String,
}

/// A process that is killed when dropped.
pub(super) struct Child {
    id: usize,
    address: String,
    admin_url: String,
    log: PathBuf,
    command: Command,
    process: process::Child,
}

pub(super) fn data_dir(home: &Path, index: usize) -> PathBuf {
    home.join(format!("node-{}", index + 1))
}

impl Child {
    /// Starts the node at `addresses[index]`, whose events come with that index.
    pub(super) fn spawn(
        index: usize,
        addresses: &[Addresses],
        home: &Path,
        settings: &[String],
        tell: UnboundedSender<(usize, Event)>,
    ) -> anyhow::Result<Self> {
        let (id, data_dir) = (index + 1, data_dir(home, index));
        let Addresses { kafka: address, admin } = addresses[index].clone();
        let admin_url = format!("http://{admin}");
        let voters = (1..).zip(addresses).map(|(id, at)| format!("{id}@{}", at.kafka));
        let voters = Vec::from_iter(voters);
        let own = [
            format!("node.id={id}"),
            format!("listeners=PLAINTEXT://{address}"),
            format!("admin.listeners={admin_url}"),
            format!("controller.quorum.voters={}", voters.join(",")),
        ];
        let log = data_dir.with_extension("log");
        let file = File::options().create(true).append(true).open(&log);
        let file = file.with_context(|| format!("cannot write {}", log.display()))?;

        let mut command = Command::new(std::env::current_exe()?);
        command.args(["serve", "--json", "--data-dir"]).arg(data_dir);
        // The first node has the services' usual ports.
        for kind in ServiceKind::ALL.iter().filter(|_| index > 0) {
            command.arg("--set").arg(format!("{kind}.listeners=http://127.0.0.1:0"));
        }
        command.args(settings.iter().chain(&own).flat_map(|setting| ["--set", setting]));
        // Or a terminal's Ctrl-C and our own signal would count as two, which ends a node at once.
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(file);
        let process = command.spawn().with_context(|| format!("cannot start node {id}"))?;
        let mut child = Self { id, address, admin_url, log, command, process };

        let output = BufReader::new(child.process.stdout.take().expect("it is piped"));
        std::thread::Builder::new().spawn(move || {
            let greetings = output.split(b'\n').map_while(Result::ok).map(|_| Event::Ready);
            greetings.chain([Event::Ended]).try_for_each(|event| tell.send((index, event)))
        })?;
        Ok(child)
    }

    pub(super) fn address(&self) -> &str {
        &self.address
    }

    pub(super) fn describe(&self) -> Value {
        let log = self.log.to_string_lossy();
        json!({
            "id": self.id,
            "address": self.address,
            "admin": self.admin_url,
            "pid": self.process.id(),
            "log": log,
        })
    }

    /// For a shell.
    pub(super) fn command_line(&self) -> String {
        let words = [self.command.get_program()].into_iter().chain(self.command.get_args());
        let words = words.filter(|&word| word != "--json");
        Vec::from_iter(words.map(|word| quoted(&word.to_string_lossy()))).join(" ")
    }

    pub(super) fn last_words(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let last = log.lines().last().unwrap_or("its log is empty");
        last.trim_start_matches("error: ").into()
    }

    pub(super) fn wait(&mut self) -> io::Result<ExitStatus> {
        self.process.wait()
    }

    pub(super) fn ask_to_stop(&mut self) {
        // The id of one that has been waited for may be another process's by now.
        if let Ok(None) = self.process.try_wait() {
            _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn quoted(word: &str) -> String {
    let is_plain = word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./:=@,".contains(it));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
