//! The interactive shell: history, completion, and statements of several lines.

use std::collections::BTreeSet;
use std::io::Write;

use moldau_sql::split_statements;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Editor};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::session::Session;
use crate::output::printable;

const GREETING: &str = "End a statement with a semicolon. Tab completes, Ctrl-C ends a query, and Ctrl-D or `exit` the shell.
To begin: SHOW TOPICS; SHOW STREAMS; SHOW FUNCTIONS; DESCRIBE FUNCTION name;";
const KEYWORDS: &str = "ADVANCE ALTER AND ARRAY ASSERT BEGINNING BETWEEN BIGINT BOOLEAN BY BYTES CASE CAST CHANGES CONNECTOR CONNECTORS CREATE DATE DECIMAL DEFINE \
    DELETE DESCRIBE DOUBLE DROP ELSE EMIT EXISTS EXPLAIN EXTENDED FINAL FROM FULL FUNCTION FUNCTIONS GRACE GROUP HAVING HOPPING HOURS INSERT INTEGER INTO JOIN \
    KAFKA_TOPIC KEY KEY_FORMAT LEFT LIKE LIMIT MAP MINUTES NOT NULL ORDER PARTITION PARTITIONS PAUSE PERIOD PRIMARY PRINT PROPERTIES QUERIES REPLACE RESUME \
    RETENTION RIGHT ROWTIME SECONDS SELECT SESSION SET SHOW SINK SIZE SOURCE STREAM STREAMS STRING STRUCT TABLE TABLES TERMINATE THEN TIME TIMESTAMP TOPIC \
    TOPICS TUMBLING TYPE TYPES VALUES VALUE_FORMAT VARIABLES WHEN WHERE WINDOW WINDOWEND WINDOWSTART WITH WITHIN";
const LAST_WORDS: [&str; 2] = ["exit", "quit"];

/// What Tab knows.
#[derive(Default)]
struct Words(BTreeSet<String>);

impl rustyline::Helper for Words {}
impl rustyline::highlight::Highlighter for Words {}
impl rustyline::hint::Hinter for Words {
    type Hint = String;
}

impl Completer for Words {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start = line[..at].trim_end_matches(|it: char| it.is_alphanumeric() || it == '_').len();
        let typed = line[start..at].to_uppercase();
        Ok((
            start,
            self.0
                .iter()
                .filter(|it| !typed.is_empty() && it.starts_with(&typed))
                .cloned()
                .collect(),
        ))
    }
}

fn is_one_of(line: &str, words: &[&str]) -> bool {
    words.iter().any(|it| line.trim().trim_end_matches(';').eq_ignore_ascii_case(it))
}

impl Validator for Words {
    fn validate(&self, cx: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let text = cx.input();
        let is_whole = split_statements(text).map_or(text.ends_with(";\n"), |it| it.1.is_none())
            || is_one_of(text, &LAST_WORDS)
            || is_one_of(text, &["help"]);
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Words {
    /// The names of sources, columns, functions and queries.
    fn learn(&mut self, reply: &Value) {
        match reply {
            Value::Array(items) => items.iter().for_each(|it| self.learn(it)),
            Value::Object(members) => {
                self.0.extend(
                    ["name", "id"]
                        .iter()
                        .filter_map(|it| members.get(*it)?.as_str())
                        .map(printable),
                );
                members.values().for_each(|it| self.learn(it));
            }
            _ => {}
        }
    }
}

pub(super) fn run(session: &mut Session, runtime: &Runtime) -> anyhow::Result<()> {
    let mut editor = Editor::<Words, FileHistory>::with_config(
        Config::builder().completion_type(CompletionType::List).max_history_size(1000)?.build(),
    )?;
    let mut words = Words(KEYWORDS.split_whitespace().map(String::from).collect());
    words.learn(&runtime.block_on(session.ask("SHOW FUNCTIONS;"))?.into());
    editor.set_helper(Some(words));
    let history = std::env::home_dir().map(|it| it.join(".moldau_sql_history"));
    history.iter().for_each(|it| _ = editor.load_history(it));
    println!("{GREETING}");
    loop {
        let known = runtime
            .block_on(session.ask("DESCRIBE STREAMS; DESCRIBE TABLES;"))
            .unwrap_or_default()
            .into();
        editor.helper_mut().into_iter().for_each(|it| it.learn(&known));
        let text = match editor.readline("sql> ") {
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            text => text?,
        };
        if is_one_of(&text, &LAST_WORDS) {
            return Ok(());
        } else if is_one_of(&text, &["help"]) {
            println!("{GREETING}");
            continue;
        }
        editor.add_history_entry(&text)?;
        // A connector's settings may have a password, which stays out of the file.
        if let Some(path) = history.as_ref().filter(|_| {
            editor.history().iter().all(|it| !it.to_uppercase().contains(" CONNECTOR "))
        }) {
            _ = editor.append_history(path);
        }
        let outcome = runtime.block_on(async {
            tokio::select! {
                outcome = session.run(&text) => outcome,
                _ = tokio::signal::ctrl_c() => writeln!(std::io::stdout(), "\nQuery ended.").map_err(Into::into),
            }
        });
        outcome.unwrap_or_else(|it| eprintln!("error: {}", printable(&crate::one_line(&it))));
    }
}
