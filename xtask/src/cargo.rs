//! Runs Cargo on the working tree, from inside `cargo run`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::paths;

pub(crate) fn command() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` describes xtask in these. Build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(paths::root());
    cargo
}

/// Builds the one program that `arguments` select, with Cargo's progress on the terminal.
pub(crate) fn build<'a>(arguments: impl IntoIterator<Item = &'a str>) -> Result<PathBuf> {
    build_and_find(arguments, paths::root())
}

/// The integration tests of the crate in `directory`. Selecting that crate alone would build every library anew.
pub(crate) fn integration_tests(directory: &Path) -> Result<PathBuf> {
    build_and_find(["--quiet", "--workspace", "--test", "main"], directory)
}

fn build_and_find<'a>(
    arguments: impl IntoIterator<Item = &'a str>,
    under: &Path,
) -> Result<PathBuf> {
    let mut cargo = command();
    cargo.args(["build", "--message-format=json-render-diagnostics"]).args(arguments);
    let built = cargo.stderr(Stdio::inherit()).output()?;
    ensure!(built.status.success(), "the working tree does not build");
    String::from_utf8_lossy(&built.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<serde_json::Value>(line).ok())
        .filter(|message| {
            message["manifest_path"].as_str().is_some_and(|it| Path::new(it).starts_with(under))
        })
        .find_map(|message| Some(message["executable"].as_str()?.into()))
        .context("Cargo built no program")
}

/// A debug build. With the whole workspace named, the libraries are those that the tests have built.
pub(crate) fn example(name: &str) -> Result<PathBuf> {
    build(["--quiet", "--workspace", "--example", name])
}
