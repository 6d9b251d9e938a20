//! Where a new password comes from. Never from an argument, which others on the machine can see.

use std::env;
use std::io::{self, IsTerminal, Read};

use anyhow::{Context, anyhow, ensure};

const MAX_BYTES: usize = 1024;

#[derive(Clone, clap::Args)]
#[group(multiple = false)]
pub(super) struct Source {
    /// Read the password from standard input, as one line
    #[arg(long)]
    password_stdin: bool,
    /// Take the password from the environment variable with this name
    #[arg(long, value_name = "VARIABLE")]
    password_env: Option<String>,
}

impl Source {
    pub(super) async fn read(&self, user: &str) -> anyhow::Result<String> {
        let (source, user) = (self.clone(), user.to_owned());
        // On another thread, so that the client's connections are looked after meanwhile.
        let password = tokio::task::spawn_blocking(move || source.wait_for(&user)).await??;
        check(&password)?;
        Ok(password)
    }

    fn wait_for(&self, user: &str) -> anyhow::Result<String> {
        if let Some(variable) = &self.password_env {
            return from_environment(variable);
        }
        if io::stdin().is_terminal() {
            return ask_twice(user);
        }
        ensure!(
            self.password_stdin,
            "there is no terminal to ask for the password; pass --password-stdin or --password-env"
        );
        only_line(io::stdin())
    }
}

/// Its errors leave out `variable`, in case the shell has put the password in its place.
fn from_environment(variable: &str) -> anyhow::Result<String> {
    let value = env::var_os(variable).context(
        "the variable that --password-env names is not set; export it, and give its name without `$`",
    )?;
    value.into_string().map_err(|_| anyhow!("the password in the variable is not UTF-8"))
}

fn ask_twice(user: &str) -> anyhow::Result<String> {
    let ask = |prompt| rpassword::prompt_password(prompt).context("cannot ask for the password");
    let password = ask(format!("New password for {user:?}: "))?;
    check(&password)?;
    ensure!(
        ask("Once more: ".into())? == password,
        "the two passwords differ; nothing has changed"
    );
    Ok(password)
}

fn only_line(input: impl Read) -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    let limit = 2 * MAX_BYTES;
    input.take(limit as u64).read_to_end(&mut bytes).context("cannot read the password")?;
    ensure!(bytes.len() < limit, too_long());
    let text = str::from_utf8(&bytes).ok().context("the password is not UTF-8; save it as that")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
}

fn check(password: &str) -> anyhow::Result<()> {
    ensure!(!password.is_empty(), "the password is empty; give one");
    ensure!(password.len() <= MAX_BYTES, too_long());
    ensure!(
        !password.contains(char::is_control),
        "the password holds a line break or another control character; give one line of UTF-8"
    );
    Ok(())
}

fn too_long() -> String {
    format!("the password is longer than {MAX_BYTES} bytes; choose a shorter one")
}
