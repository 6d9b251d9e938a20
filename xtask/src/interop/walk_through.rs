//! Runs the `console` blocks of a page of the manual in one shell, against a new node.
//!
//! A line that begins with `$ ` is a command, and goes on while lines end in `\` or `|`, or a
//! quotation is open. The lines up to the next are its output: spacing is free, and `…` stands for
//! any text. The node has a loopback address to itself, which takes the place of `localhost`.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::check::{PATIENCE, eventually};
use crate::command::{Process, Run, tail};
use crate::paths;
use crate::server::Program;

const BETWEEN: &str = "--- next command ---";

#[derive(Debug, Default, PartialEq)]
struct Step {
    command: String,
    output: String,
}

pub(super) fn run(moldau: &Program, page: &str) -> Result<()> {
    let host = format!("127.{}.{}.1", fastrand::u8(1..), fastrand::u8(..));
    let text = fs::read_to_string(paths::root().join(format!("docs/{page}.md")))?;
    let steps = steps(&text.replace("localhost", &host));
    ensure!(steps.len() > 5, "docs/{page}.md has only {} commands", steps.len());

    let (directory, mut serve) = (tempfile::tempdir()?, moldau.command()?);
    let node = Process::spawn(serve.args(["serve", "--host", &host]).current_dir(&directory))?;
    eventually(|| node.stdout().contains("Ctrl-C").then_some(()).context("the node is not ready"))?;
    let mut script = format!("exec 2>&1; moldau() {{ \"$BINARY\" \"$@\" -b {host}:9092; }}\n");
    script.extend(steps.iter().map(|it| format!("{}\necho '{BETWEEN}'\n", it.command)));
    let mut shell = Command::new("bash");
    shell.args(["-c", &script]).env("BINARY", serve.get_program()).env("no_proxy", "*");
    let outputs = shell.current_dir(&directory).run(PATIENCE)?;
    for (Step { command, output }, found) in steps.iter().zip(outputs.split(BETWEEN)) {
        let log = tail(&node.stderr());
        ensure!(fits(output, found), "{command}\nprinted:{found}\nexpected:\n{output}\n{log}");
    }
    Ok(())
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
