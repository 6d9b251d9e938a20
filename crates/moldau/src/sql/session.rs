//! Sends statements one at a time, and remembers what SET and DEFINE have said.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, ensure};
use moldau_sql::{Effect, effect_of, split_statements};
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::{entities, rows};
use crate::connect::Api;
use crate::output;

const MAX_SCRIPT_DEPTH: usize = 8;

pub(super) struct Session {
    api: Api,
    wants_json: bool,
    properties: Map<String, Value>,
    variables: Map<String, Value>,
    /// Of RUN SCRIPT.
    depth: usize,
}

pub(super) fn read_script(path: &Path) -> anyhow::Result<String> {
    std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

impl Session {
    pub(super) fn new(api: Api, wants_json: bool) -> Self {
        Self { api, wants_json, properties: Map::new(), variables: Map::new(), depth: 0 }
    }

    pub(super) fn define(&mut self, name: &str, value: &str) {
        self.variables.insert(name.to_uppercase(), value.into());
    }

    pub(super) async fn run(&mut self, script: &str) -> anyhow::Result<()> {
        let script = script.trim_start_matches('\u{feff}');
        // The service says what is wrong with a script that cannot be split.
        let statements = split_statements(script)
            .map_or(vec![script.into()], |(whole, rest)| whole.into_iter().chain(rest).collect());
        let mut searched = 0;
        for statement in statements {
            // With blanks for all before it, so that an error's line and column are the script's.
            let start = script[searched..].find(&statement).map_or(searched, |it| searched + it);
            let (lines, column) = (
                script[..start].matches('\n').count(),
                script[..start].rsplit('\n').next().map_or(0, |it| it.chars().count()),
            );
            searched = start + statement.len();
            self.run_one(&format!("{}{}{statement}", "\n".repeat(lines), " ".repeat(column)))
                .await?;
        }
        Ok(())
    }

    async fn run_one(&mut self, statement: &str) -> anyhow::Result<()> {
        let variables = self
            .variables
            .iter()
            .map(|(name, value)| (name.clone(), value.as_str().unwrap_or_default().into()))
            .collect();
        match effect_of(statement, &variables) {
            Effect::Rows => {
                return rows::show(self.post("query", statement).await?, self.wants_json).await;
            }
            Effect::Script(path) => {
                ensure!(
                    self.depth < MAX_SCRIPT_DEPTH,
                    "scripts run each other more than {MAX_SCRIPT_DEPTH} deep"
                );
                self.depth += 1;
                let outcome =
                    async { Box::pin(self.run(&read_script(Path::new(&path))?)).await }.await;
                self.depth -= 1;
                return outcome.with_context(|| path);
            }
            effect => {
                for entity in self.ask(statement).await? {
                    writeln!(
                        io::stdout(),
                        "{}",
                        if self.wants_json {
                            output::json(&entity)
                        } else {
                            entities::text(&entity)
                        }
                    )?;
                }
                let (all, name, value) = match effect {
                    Effect::Property(name, value) => (&mut self.properties, name, value),
                    Effect::Variable(name, value) => (&mut self.variables, name, value),
                    _ => return Ok(()),
                };
                _ = match value {
                    Some(value) => all.insert(name, value.into()),
                    None => all.remove(&name),
                };
            }
        }
        Ok(())
    }

    pub(super) async fn ask(&self, statement: &str) -> anyhow::Result<Vec<Value>> {
        serde_json::from_value(Api::json(self.post("ksql", statement).await?).await?)
            .context("the reply is no list; check --url")
    }

    async fn post(&self, route: &str, statement: &str) -> anyhow::Result<reqwest::Response> {
        let body = json!({"ksql": statement, "streamsProperties": self.properties, "sessionVariables": self.variables});
        self.api.call(Method::POST, &[route], "", Some(&body)).await
    }
}
