//! Runs other programs with a time limit, and quotes their output when they fail.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

const QUOTED_LINES: usize = 40;
const QUOTED_COMMAND_CHARS: usize = 300;

/// Runs a [`Command`] to its end. Failure to start, a non-zero exit and overrunning are errors.
pub(crate) trait Run {
    /// Returns what the program wrote to its standard output.
    fn run(&mut self, limit: Duration) -> Result<String> {
        self.run_with_input(b"", limit)
    }

    /// Like [`Run::run`], with `input` as the program's standard input.
    fn run_with_input(&mut self, input: &[u8], limit: Duration) -> Result<String>;
}

impl Run for Command {
    fn run_with_input(&mut self, input: &[u8], limit: Duration) -> Result<String> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        Process::spawn_with_stdin(self, stdin.into())?.finish(limit)
    }
}

/// A program running in the background. Dropping it kills it.
///
/// Its output goes to files, so it never blocks on a pipe that nobody reads.
pub(crate) struct Process {
    child: Child,
    command_line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub(crate) fn spawn(command: &mut Command) -> Result<Self> {
        Self::spawn_with_stdin(command, Stdio::null())
    }

    pub(crate) fn spawn_with_stdin(command: &mut Command, stdin: Stdio) -> Result<Self> {
        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        let append_to = |file: &NamedTempFile| File::options().append(true).open(file);
        command.stdin(stdin).stdout(append_to(&stdout)?).stderr(append_to(&stderr)?);
        let child = command.spawn().with_context(|| {
            format!("cannot start `{}`: is it installed?", command.get_program().display())
        })?;
        Ok(Self { child, command_line: command_line(command), stdout, stderr })
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// What it has written to its standard output so far.
    pub(crate) fn stdout(&self) -> String {
        read_lossy(&self.stdout)
    }

    /// What it has written to its standard error so far.
    pub(crate) fn stderr(&self) -> String {
        read_lossy(&self.stderr)
    }

    /// How it ended, if it has.
    pub(crate) fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// Sends a signal, unless the program has ended and its id may be another's by now.
    pub(crate) fn signal(&mut self, signal: Signal) -> Result<()> {
        if self.exit_status()?.is_none() {
            kill_process(Pid::from_child(&self.child), signal)?;
        }
        Ok(())
    }

    /// `kill -9`. It is an error if the program had ended by itself.
    pub(crate) fn kill(&mut self) -> Result<()> {
        if let Some(status) = self.exit_status()? {
            return Err(self.failure(&format!("ended by itself ({status})")));
        }
        self.child.kill()?;
        Ok(self.child.wait().map(drop)?)
    }

    /// Waits for its end, whatever the exit status.
    pub(crate) fn wait(&mut self, limit: Duration) -> Result<ExitStatus> {
        let deadline = Instant::now() + limit;
        loop {
            if let Some(status) = self.exit_status()? {
                return Ok(status);
            }
            if Instant::now() >= deadline {
                return Err(self.failure(&format!("did not end within {limit:?}")));
            }
            thread::sleep(Duration::from_millis(5));
        }
    }

    /// Waits for it to succeed, and returns its standard output.
    pub(crate) fn finish(mut self, limit: Duration) -> Result<String> {
        let status = self.wait(limit)?;
        if !status.success() {
            return Err(self.failure(&format!("failed ({status})")));
        }
        Ok(self.stdout())
    }

    /// An error that names the program, says what it did wrong and quotes its last output.
    pub(crate) fn failure(&self, what: &str) -> anyhow::Error {
        let mut message = format!("`{}` {what}", self.command_line);
        for (name, text) in [("stdout", self.stdout()), ("stderr", self.stderr())] {
            if !text.trim().is_empty() {
                message += &format!("\n--- end of its {name} ---\n{}", tail(&text));
            }
        }
        anyhow!(message)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if the program is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The last few lines of `text`, for quoting in an error.
pub(crate) fn tail(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(QUOTED_LINES)..].join("\n")
}

fn read_lossy(file: &NamedTempFile) -> String {
    match fs::read(file) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) => format!("(cannot read {}: {error})", file.path().display()),
    }
}

fn command_line(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let mut line = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
    if let Some((cut, _)) = line.char_indices().nth(QUOTED_COMMAND_CHARS) {
        line.replace_range(cut.., "…");
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: Duration = Duration::from_secs(60);

    #[test]
    fn input_reaches_the_program_and_its_output_comes_back() {
        assert_eq!(Command::new("cat").run_with_input(b"a\nb", LIMIT).unwrap(), "a\nb");
    }

    #[test]
    fn a_failure_gives_the_status_and_the_output() {
        let error = Command::new("sh").args(["-c", "echo $((6 * 7)) >&2; exit 3"]).run(LIMIT);
        let message = error.unwrap_err().to_string();
        assert!(message.contains("exit status: 3") && message.ends_with("\n42"), "{message}");
    }

    #[test]
    fn a_program_that_overruns_is_an_error() {
        let error = Command::new("sleep").arg("600").run(Duration::ZERO).unwrap_err();
        assert_eq!(error.to_string(), "`sleep 600` did not end within 0ns");
    }
}
