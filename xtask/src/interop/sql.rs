//! SQL: outside cases, a real client, a terminal, and a node that is killed.

mod corpus;
mod kills;

use std::path::Path;

use anyhow::Result;

use super::check::PATIENCE;
use super::cluster::NEARLY_DEFAULT;
use super::{Suite, setup, walk_through};
use crate::command::Run;
use crate::http::Api;
use crate::server::{Program, Server, free_address};

pub(super) fn add(suite: &mut Suite, moldau: &Program, corpus: Option<&Path>, is_quick: bool) {
    let mut add = |name: &str, test: fn(&Program, &Path) -> Result<()>| {
        let (program, corpus) =
            (moldau.clone(), corpus.map(|it| it.join("sql")).unwrap_or_default());
        suite.add_standalone(name, move || test(&program, &corpus));
    };
    add("docs::sql", |moldau, _| walk_through::run(moldau, "docs/sql.md"));
    add("sql::client", |moldau, _| drive(moldau, setup::node_program("sql.js")?));
    add("sql::terminal", |moldau, _| {
        let mut script = setup::bare_python("python/drive_shell.py")?;
        script.arg(moldau.command()?.get_program());
        drive(moldau, script)
    });
    if corpus.is_some() {
        add("sql::queries", corpus::queries);
    }
    if !is_quick {
        add("sql::kills", |moldau, _| kills::leave_exact_counts(moldau));
    }
    if !is_quick && corpus.is_some() {
        add("sql::rest", corpus::over_http);
    }
}

/// With the SQL service and the registry.
fn start(moldau: &Program) -> Result<(Server, Api, Api)> {
    let (sql, registry) = (Api::at(free_address()?)?, Api::at(free_address()?)?);
    let own = [
        ("sql.listeners", &*sql.url),
        ("registry.listeners", &registry.url),
        ("log.flush.policy", "background"),
    ];
    Ok((Server::start(moldau, &[NEARLY_DEFAULT, &own].concat())?, sql, registry))
}

/// The program checks what it is told itself.
fn drive(moldau: &Program, mut program: std::process::Command) -> Result<()> {
    let (node, sql, _) = start(moldau)?;
    program.arg(&sql.url).run(PATIENCE).map(drop).map_err(|it| node.add_log_to(it))
}
