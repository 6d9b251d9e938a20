//! `cargo xtask dist`: the archive of a release, tried out as a user would.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::json;

use crate::cluster::poll;
use crate::command::{Process, Run};
use crate::connection::PATIENCE;
use crate::http::Api;
use crate::paths;
use crate::server::Program;

const BESIDE_THE_BINARY: [&str; 4] = ["LICENSE", "README.md", "deploy", "docs"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Pack this binary instead of making a release build
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let moldau = Program::release(args.binary.as_deref())?;
    let name = format!("moldau-{}-{ARCH}-{OS}", env!("CARGO_PKG_VERSION"));
    let (staging, output) = (tempfile::tempdir()?, paths::root().join("target/dist"));
    let (content, archive) = (staging.path().join(&name), output.join(format!("{name}.tar.gz")));
    [&content, &output].into_iter().try_for_each(fs::create_dir_all)?;
    let mut copy = Command::new("cp");
    copy.arg("-R")
        .args(BESIDE_THE_BINARY)
        .arg(&content)
        .current_dir(paths::root())
        .run(PATIENCE)?;
    let mut strip = Command::new("strip");
    strip
        .arg("-o")
        .arg(content.join("moldau"))
        .arg(moldau.command()?.get_program())
        .run(PATIENCE)?;
    Command::new("tar").arg("-czf").arg(&archive).arg(&name).current_dir(&staging).run(PATIENCE)?;

    let elsewhere = tempfile::tempdir()?;
    Command::new("tar").arg("-xzf").arg(&archive).current_dir(&elsewhere).run(PATIENCE)?;
    let unpacked = Program::moldau_at(&elsewhere.path().join(name).join("moldau"))?;
    let mut demo = Demo::start(&unpacked, elsewhere.path())?;
    demo.process.signal(Signal::INT)?;
    demo.process.finish(PATIENCE)?;
    println!("{}", archive.display());
    Ok(())
}

/// `moldau demo`, on a loopback address of its own.
pub(crate) struct Demo {
    pub(crate) process: Process,
    pub(crate) console: Api,
}

impl Demo {
    /// Returns once its pipeline has results.
    pub(crate) fn start(moldau: &Program, directory: &Path) -> Result<Self> {
        let host = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), 1);
        let (console, sql) = (Api::at((host, 9021).into())?, Api::at((host, 8088).into())?);
        let mut command = moldau.command()?;
        let process = Process::spawn(
            command.args(["demo", "--host", &host.to_string()]).current_dir(directory),
        )?;
        poll(|| {
            let invitation = format!("Open {}/flow", console.url);
            ensure!(process.stdout().contains(&invitation), "it is not ready");
            let rooms = sql.post("/query", &json!({"ksql": "SELECT * FROM rooms;"}))?;
            rooms.get(4).context("not all rooms have rows").map(drop)
        })
        .map_err(|it| process.failure(&format!("is no living demo: {it:#}")))?;
        Ok(Self { process, console })
    }
}
