//! `moldau connector`: Connect's REST API from a shell. It works against Kafka's worker too.

mod settings;

use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use reqwest::Method;
use serde_json::{Map, Value, json};

use self::settings::Settings;
use crate::connect::{Api, Connect};
use crate::output::{Output, TO_EXECUTE, printable, table};

const USUAL_PORT: u16 = 8083;
/// A group's first round takes three seconds by default.
const TIME_TO_START: Duration = Duration::from_secs(15);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the connectors with their states
    List(Common),
    /// Create a connector, or replace its settings, and wait until it runs
    #[command(alias = "apply")]
    Create(Definition),
    /// Say what is wrong with some settings, and store nothing
    Validate(Definition),
    /// Change some settings; KEY= removes one
    Set {
        /// The connector's name
        name: String,
        #[command(flatten)]
        definition: Definition,
    },
    /// Show a connector's tasks, their failures, and its settings
    #[command(alias = "status")]
    Describe(Named),
    /// Halt its tasks
    Pause(Named),
    /// Run a paused or stopped connector again
    Resume(Named),
    /// End its tasks, so that its offsets can be changed
    Stop(Named),
    /// Restart its tasks at once
    Restart(Named),
    /// Delete a connector; its offsets stay
    Delete(Named),
    /// Show how far a connector has come, or change that while it is stopped
    Offsets {
        #[command(flatten)]
        named: Named,
        /// Start from the beginning
        #[arg(long)]
        reset: bool,
        /// Set one: {"partition": {...}, "offset": {...}}; may be repeated
        #[arg(long, value_name = "JSON", conflicts_with = "reset", value_parser = |it: &str| it.parse::<Value>())]
        set: Vec<Value>,
        /// Carry out the plan
        #[arg(long)]
        execute: bool,
    },
    /// List the connectors, converters and transforms that there are, or the settings of one
    Plugins {
        /// The one whose settings to list
        class: Option<String>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
struct Common {
    /// A Connect worker [default: port 8083 of the first broker's host]
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
struct Named {
    /// The connector's name
    name: String,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Definition {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    common: Common,
}

impl Common {
    async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &str,
        body: Option<&Value>,
    ) -> anyhow::Result<Value> {
        let response = self
            .connect
            .api(self.url.as_deref(), USUAL_PORT)?
            .call(method, path, query, body)
            .await?;
        if let Some(keys) = response.headers().get("moldau-ignored-keys") {
            tracing::warn!(
                "these keys have no effect: {}",
                printable(&String::from_utf8_lossy(keys.as_bytes()))
            );
        }
        Api::json(response).await
    }

    async fn get(&self, path: &[&str], query: &str) -> anyhow::Result<Value> {
        self.call(Method::GET, path, query, None).await
    }
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::List(common) => list(&common).await,
        Action::Create(Definition { settings, common }) => {
            let values = settings.read()?;
            store(&common, Method::PUT, &required(&values, "name")?, values).await
        }
        Action::Set { name, definition } => {
            store(&definition.common, Method::PATCH, &name, definition.settings.read()?).await
        }
        Action::Validate(Definition { settings, common }) => {
            validate(&common, settings.read()?).await
        }
        Action::Describe(named) => describe(&named).await,
        Action::Pause(named) => steer(&named, Method::PUT, &["pause"], "Pausing").await,
        Action::Resume(named) => steer(&named, Method::PUT, &["resume"], "Resuming").await,
        Action::Stop(named) => steer(&named, Method::PUT, &["stop"], "Stopping").await,
        Action::Restart(named) => steer(&named, Method::POST, &["restart"], "Restarting").await,
        Action::Delete(named) => steer(&named, Method::DELETE, &[], "Deleted").await,
        Action::Offsets { named, reset, set, execute } => {
            offsets(&named, reset, set, execute).await
        }
        Action::Plugins { class: None, common } => {
            let all = common.get(&["connector-plugins"], "connectorsOnly=false").await?;
            common.output.print(&all, |it| table(it, &["type", "class"]))
        }
        Action::Plugins { class: Some(class), common } => {
            let all = common.get(&["connector-plugins", &class, "config"], "").await?;
            common.output.print(&all, |it| table(it, &["name", "default_value", "documentation"]))
        }
    }
}

fn required(values: &Map<String, Value>, key: &str) -> anyhow::Result<String> {
    values
        .get(key)
        .and_then(Value::as_str)
        .map(Into::into)
        .with_context(|| format!("the settings have no `{key}`; add {key}=..."))
}

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

async fn list(common: &Common) -> anyhow::Result<()> {
    let all = common.get(&["connectors"], "expand=status").await?;
    let rows = all.as_object().into_iter().flatten().map(|(name, it)| {
        let (status, count) = (&it["status"], |state: &str| items(&it["status"]["tasks"]).filter(|it| it["state"] == state).count());
        json!({"name": name, "type": status["type"], "state": status["connector"]["state"], "tasks": items(&status["tasks"]).count(), "running": count("RUNNING"), "failed": count("FAILED")})
    });
    common.output.print(&rows.collect(), |it| {
        table(it, &["name", "type", "state", "tasks", "running", "failed"])
    })
}

async fn store(
    common: &Common,
    method: Method,
    name: &str,
    values: Map<String, Value>,
) -> anyhow::Result<()> {
    common.call(method, &["connectors", name, "config"], "", Some(&values.into())).await?;
    let began = Instant::now();
    let status = loop {
        tokio::time::sleep(Duration::from_millis(300)).await;
        let status = common.get(&["connectors", name, "status"], "").await;
        let is_starting =
            |task: &Value| task["state"] == "UNASSIGNED" || task["state"] == "RESTARTING";
        if status.as_ref().is_ok_and(|it| !items(&it["tasks"]).any(is_starting))
            || began.elapsed() > TIME_TO_START
        {
            break status?;
        }
    };
    common.output.print(&status, summary)?;
    ensure!(
        items(&status["tasks"]).all(|it| it["state"] != "FAILED"),
        "{name:?} is stored, but a task has failed; it will try again"
    );
    Ok(())
}

fn summary(status: &Value) -> String {
    let text = |it: &Value| printable(it.as_str().unwrap_or_default());
    let traces = items(&status["tasks"])
        .filter(|it| it["trace"].is_string())
        .map(|it| format!("\n\nTask {}: {}", it["id"], text(&it["trace"])));
    let (name, kind, state) =
        (text(&status["name"]), text(&status["type"]), text(&status["connector"]["state"]));
    format!(
        "The {kind} {name} is {state}.\n\n{}{}",
        table(&status["tasks"], &["id", "state", "worker_id"]),
        String::from_iter(traces)
    )
}

async fn describe(Named { name, common }: &Named) -> anyhow::Result<()> {
    let mut report = common.get(&["connectors", name, "status"], "").await?;
    ensure!(report.is_object(), "the reply is not a status; check --url");
    report["config"] = common.get(&["connectors", name, "config"], "").await?;
    report["topics"] =
        common.get(&["connectors", name, "topics"], "").await?[name]["topics"].clone();
    common.output.print(&report, |report| {
        let settings = report["config"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| json!({"key": key, "value": value}));
        format!("{}\n\n{}", summary(report), table(&settings.collect(), &["key", "value"]))
    })
}

async fn validate(common: &Common, values: Map<String, Value>) -> anyhow::Result<()> {
    let class = required(&values, "connector.class")?;
    let verdict = common
        .call(
            Method::PUT,
            &["connector-plugins", &class, "config", "validate"],
            "",
            Some(&values.into()),
        )
        .await?;
    let each = items(&verdict["configs"]).flat_map(|it| {
        items(&it["value"]["errors"])
            .map(|error| json!({"key": it["value"]["name"], "problem": error}))
    });
    let problems = Vec::from_iter(each);
    common.output.print(&json!(problems), |it| {
        if problems.is_empty() { "They are valid.".into() } else { table(it, &["key", "problem"]) }
    })?;
    ensure!(problems.is_empty(), "the settings are invalid");
    Ok(())
}

async fn steer(
    Named { name, common }: &Named,
    method: Method,
    action: &[&str],
    verb: &str,
) -> anyhow::Result<()> {
    let query = if method == Method::POST { "includeTasks=true" } else { "" };
    common.call(method, &[&["connectors", name], action].concat(), query, None).await?;
    common.output.print(&json!({"name": name}), |_| format!("{verb} {name:?}."))
}

async fn offsets(
    Named { name, common }: &Named,
    reset: bool,
    set: Vec<Value>,
    execute: bool,
) -> anyhow::Result<()> {
    let (path, is_change) = (["connectors", name, "offsets"], reset || !set.is_empty());
    match (execute, reset) {
        (true, true) => _ = common.call(Method::DELETE, &path, "", None).await?,
        (true, false) if is_change => {
            _ = common.call(Method::PATCH, &path, "", Some(&json!({"offsets": set}))).await?
        }
        (true, false) => bail!("--execute needs --reset or --set"),
        (false, _) => {}
    }
    common.output.print(&common.get(&path, "").await?, |report| {
        let rows = items(&report["offsets"]).map(|it| json!({"partition": it["partition"].to_string(), "offset": it["offset"].to_string()}));
        let rest = if is_change && !execute { format!("\n\n{TO_EXECUTE}") } else { String::new() };
        table(&rows.collect(), &["partition", "offset"]) + &rest
    })
}
