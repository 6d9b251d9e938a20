//! Runs the `console` blocks of a page of the manual in one shell, against a new node.
//!
//! A line that begins with `$ ` is a command, and goes on while lines end in `\` or `|`, or a
//! quotation is open. The lines up to the next are its output: spacing is free, and `…` stands for
//! any text. A command that ends in `# after a moment` is repeated until its output fits. The node has
//! a loopback address to itself, which takes the place of `localhost`, and debug builds stand in for
//! release builds.

use std::fs;
use std::io::{self, PipeWriter, Write};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::check::{PATIENCE, eventually};
use crate::command::{Process, tail};
use crate::server::Program;
use crate::{cargo, paths};

const BETWEEN: &str = "--- next command ---";
const PRELUDE: &str = r#"exec 2>&1
trap 'kill $(jobs -p) 2>/dev/null' EXIT
moldau() { "$BINARY" "$@" -b "$BROKER"; }
target/release/moldau() { moldau "$@"; }
cargo() { local program="EXAMPLE_${!#}"; exec "${!program}" -b "$BROKER"; }"#;

#[derive(Debug, Default, PartialEq)]
struct Step {
    command: String,
    output: String,
}

/// `page` is a path in the repository.
pub(super) fn run(moldau: &Program, page: &str) -> Result<()> {
    let host = format!("127.{}.{}.1", fastrand::u8(1..), fastrand::u8(..));
    let steps = steps(&fs::read_to_string(paths::root().join(page))?.replace("localhost", &host));
    ensure!(steps.len() > 2, "{page} has only {} commands", steps.len());

    let (directory, mut serve) = (tempfile::tempdir()?, moldau.command()?);
    let node = Process::spawn(serve.args(["serve", "--host", &host]).current_dir(&directory))?;
    eventually(|| node.stdout().contains("Ctrl-C").then_some(()).context("the node is not ready"))?;
    let mut bash = Command::new("bash");
    bash.env("BINARY", serve.get_program()).env("BROKER", format!("{host}:9092"));
    let after_flag = steps.iter().filter_map(|it| it.command.split_once("--example "));
    for name in after_flag.filter_map(|it| it.1.split(' ').next()) {
        bash.env(format!("EXAMPLE_{name}"), cargo::example(name)?);
    }
    let mut shell = Shell::start(bash.env("no_proxy", "*").current_dir(&directory))?;
    for Step { command, output } in &steps {
        let mut attempt = || {
            let (found, log) = (shell.enter(command)?, tail(&node.stderr()));
            ensure!(fits(output, &found), "{command}\nprinted:{found}\nexpected:\n{output}\n{log}");
            Ok(())
        };
        if command.ends_with("# after a moment") { eventually(attempt) } else { attempt() }?;
    }
    Ok(())
}

struct Shell {
    process: Process,
    keyboard: PipeWriter,
    entered: usize,
}

impl Shell {
    fn start(bash: &mut Command) -> Result<Self> {
        let (input, mut keyboard) = io::pipe()?;
        writeln!(keyboard, "{PRELUDE}")?;
        Ok(Self { process: Process::spawn_with_stdin(bash, input.into())?, keyboard, entered: 0 })
    }

    fn enter(&mut self, command: &str) -> Result<String> {
        writeln!(self.keyboard, "{{ {command}\n}} </dev/null; echo '{BETWEEN}'")?;
        self.entered += 1;
        eventually(|| {
            let all = self.process.stdout();
            let outputs = Vec::from_iter(all.split(BETWEEN));
            ensure!(
                outputs.len() > self.entered,
                self.process.failure(&format!("hangs in {command}"))
            );
            Ok(outputs[self.entered - 1].into())
        })
    }
}

impl Drop for Shell {
    /// Not by force, so that it ends its jobs.
    fn drop(&mut self) {
        _ = writeln!(self.keyboard, "exit");
        _ = self.process.wait(PATIENCE);
    }
}

fn steps(page: &str) -> Vec<Step> {
    let blocks = page.split("```console\n").skip(1).filter_map(|it| it.split("```").next());
    let mut steps = Vec::<Step>::new();
    for line in blocks.flat_map(str::lines) {
        let is_open = |it: &Step| {
            it.command.ends_with(['\\', '|']) || it.command.matches('\'').count() % 2 == 1
        };
        match (steps.last_mut(), line.strip_prefix("$ ")) {
            (Some(step), _) if is_open(step) => step.command += &format!("\n{line}"),
            (_, Some(command)) => steps.push(Step { command: command.into(), ..Step::default() }),
            (Some(step), None) => step.output += &format!("{line}\n"),
            (None, None) => {}
        }
    }
    steps
}

fn fits(pattern: &str, found: &str) -> bool {
    let dense = |text: &str| format!("^{}$", String::from_iter(text.split_whitespace()));
    let (pattern, found) = (dense(pattern), dense(found));
    let mut pieces = pattern.split('…');
    let after_first = pieces.next().and_then(|first| found.strip_prefix(first));
    let skip = |rest: &'_ str, piece: &str| Some(rest.split_once(piece)?.1.to_owned());
    after_first
        .and_then(|rest| pieces.try_fold(rest.to_owned(), |it, piece| skip(&it, piece)))
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_goes_on_through_quotes_and_backslashes() {
        let page = "```sh\n$ not run\n```\n```console\n$ a \\\n  'b\n$ c'\nout\n$ d\n```";
        let step =
            |command: &str, output: &str| Step { command: command.into(), output: output.into() };
        assert_eq!(steps(page), [step("a \\\n  'b\n$ c'", "out\n"), step("d", "")]);
    }

    #[test]
    fn only_an_ellipsis_leaves_text_out() {
        assert!(fits("{a,\n b…d}", "{a,b,c,d}") && fits("", "\n"));
        assert!(
            !fits("{a,b}", "{a,b}c") && !fits("b…", "ab") && !fits("", "a") && !fits("a…b", "abc")
        );
    }
}
