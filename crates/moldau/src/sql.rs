//! `moldau sql`: a shell for streaming SQL, a runner of scripts, and a runner of test cases.

mod cases;
mod editor;
mod entities;
mod rows;
mod session;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Context;

use self::session::Session;
use crate::connect::Connect;

const USUAL_PORT: u16 = 8088;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Run these statements, and stop at the first that fails
    #[arg(short, long, value_name = "SQL", conflicts_with = "file")]
    execute: Option<String>,
    /// The same for those in a file, or - for standard input
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Set a variable, for ${NAME}; may be repeated
    #[arg(short, long, value_name = "NAME=VALUE")]
    define: Vec<String>,
    /// Print each row and each answer as a line of JSON
    #[arg(long)]
    json: bool,
    /// A SQL service [default: port 8088 of the first broker's host]
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Run cases of SQL with their inputs and expected outputs, without a broker
    Test {
        /// Files of cases, or directories with such files
        #[arg(required = true)]
        paths: Vec<PathBuf>,
    },
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    if let Some(Action::Test { paths }) = &args.action {
        return cases::run(paths);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut session = Session::new(args.connect.api(args.url.as_deref(), USUAL_PORT)?, args.json);
    for pair in &args.define {
        let (name, value) = pair
            .split_once('=')
            .with_context(|| format!("--define takes NAME=VALUE, and {pair:?} has no `=`"))?;
        session.define(name, value);
    }
    let script = match (args.execute, args.file) {
        (Some(script), _) => script,
        (_, Some(path)) if path.as_os_str() != "-" => session::read_script(&path)?,
        (_, None) if io::stdin().is_terminal() => return editor::run(&mut session, &runtime),
        _ => io::read_to_string(io::stdin()).context("cannot read standard input")?,
    };
    runtime.block_on(session.run(&script))
}
