//! `moldau schema`: the subjects of the Schema Registry, and their settings.

pub(crate) mod source;

use std::path::PathBuf;

use anyhow::{bail, ensure};
use moldau_formats::SchemaType;
use moldau_formats::registry::{Registry, SubjectVersion};
use serde_json::{Value, json};

use self::source::Source;
use crate::connect::Connect;
use crate::output::{Output, printable, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the subjects, or one subject's versions
    List {
        /// The subject whose versions to list
        subject: Option<String>,
        /// Also what is soft-deleted
        #[arg(long)]
        deleted: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Print a schema
    Get {
        /// For a topic's values, TOPIC-value
        #[arg(required_unless_present = "id")]
        subject: Option<String>,
        /// This version [default: the latest]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
        version: Option<i32>,
        /// The schema with this id, in whichever subject
        #[arg(long, conflicts_with_all = ["subject", "version"])]
        id: Option<i32>,
        #[command(flatten)]
        common: Common,
    },
    /// Register a schema as a subject's next version
    Register {
        #[command(flatten)]
        new: NewSchema,
        /// Put it into a canonical order first
        #[arg(long)]
        normalize: bool,
    },
    /// Say whether a subject would take a schema, and if not, why
    Check(NewSchema),
    /// Soft-delete a subject or one version; records that name it stay readable
    Delete {
        /// For a topic's values, TOPIC-value
        subject: String,
        /// Only this version [default: all]
        #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(1..))]
        version: Option<i32>,
        /// Delete for good what is soft-deleted; records that name it become unreadable
        #[arg(long)]
        permanent: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Show or set the level: NONE, BACKWARD, FORWARD or FULL, the last three also with _TRANSITIVE
    Compatibility(Setting),
    /// Show or set the mode: READWRITE, READONLY or IMPORT
    Mode {
        #[command(flatten)]
        setting: Setting,
        /// Enter IMPORT although there are schemas
        #[arg(long, requires = "set")]
        force: bool,
    },
}

#[derive(clap::Args)]
struct Common {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
struct NewSchema {
    /// For a topic's values, TOPIC-value
    subject: String,
    /// A .avsc, .proto or .json file, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
struct Setting {
    /// Only for this subject [default: the whole registry]
    subject: Option<String>,
    /// The new value
    #[arg(long, value_name = "VALUE")]
    set: Option<String>,
    /// Go back to the default
    #[arg(long, conflicts_with = "set")]
    reset: bool,
    #[command(flatten)]
    common: Common,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::List { subject, deleted, common } => list(subject, deleted, &common).await,
        Action::Get { subject, version, id, common } => {
            get(subject.as_deref(), version, id, &common).await
        }
        Action::Register { new, normalize } => register(&new, normalize).await,
        Action::Check(new) => check(&new).await,
        Action::Delete { subject, version, permanent, common } => {
            let versions = common.connect.registry()?.delete(&subject, version, permanent).await?;
            let (verb, listed) = (
                if permanent { "Deleted" } else { "Soft-deleted" },
                Vec::from_iter(versions.iter().map(i32::to_string)),
            );
            let report = json!({"subject": subject, "versions": versions, "permanent": permanent});
            common
                .output
                .print(&report, |_| format!("{verb} version {} of {subject:?}.", listed.join(", ")))
        }
        Action::Compatibility(Setting { subject, set, reset, common }) => {
            let (registry, subject) = (common.connect.registry()?, subject.as_deref());
            if reset || set.is_some() {
                registry
                    .set_compatibility(subject, set.map(|it| it.replace('-', "_")).as_deref())
                    .await?;
            }
            let level = registry.compatibility(subject).await?;
            common.output.print(&json!({"compatibility": level}), |_| printable(&level))
        }
        Action::Mode { setting: Setting { subject, set, reset, common }, force } => {
            let (registry, subject) = (common.connect.registry()?, subject.as_deref());
            if reset || set.is_some() {
                registry.set_mode(subject, set.as_deref(), force).await?;
            }
            let mode = registry.mode(subject).await?;
            common.output.print(&json!({"mode": mode}), |_| printable(&mode))
        }
    }
}

async fn list(subject: Option<String>, deleted: bool, common: &Common) -> anyhow::Result<()> {
    let (registry, mut rows) = (common.connect.registry()?, Vec::new());
    let subjects = match &subject {
        Some(only) => vec![only.clone()],
        None => registry.subjects(deleted).await?,
    };
    for name in subjects {
        let versions = registry.versions(&name, deleted).await?;
        let skipped = if subject.is_some() { 0 } else { versions.len().saturating_sub(1) };
        for &number in &versions[skipped..] {
            let SubjectVersion { id, definition, .. } =
                registry.version(&name, Some(number)).await?;
            rows.push(
                json!({"subject": name, "version": number, "id": id, "type": definition.kind}),
            );
        }
    }
    common.output.print(&rows.into(), |rows| table(rows, &["subject", "version", "id", "type"]))
}

async fn get(
    subject: Option<&str>,
    version: Option<i32>,
    id: Option<i32>,
    common: &Common,
) -> anyhow::Result<()> {
    let registry: Registry = common.connect.registry()?;
    let (definition, report) = match (id, subject) {
        (Some(id), _) => registry.definition(id).await.map(|it| (it.clone(), json!(it)))?,
        (_, Some(subject)) => {
            registry.version(subject, version).await.map(|it| (it.definition.clone(), json!(it)))?
        }
        _ => bail!("name a subject, or an --id"),
    };
    let pretty = serde_json::from_str::<Value>(&definition.text)
        .ok()
        .filter(|_| definition.kind != SchemaType::Protobuf);
    let text = pretty.map_or(definition.text, |it| format!("{it:#}"));
    common.output.print(&report, |_| Vec::from_iter(text.lines().map(printable)).join("\n"))
}

async fn register(new: &NewSchema, normalize: bool) -> anyhow::Result<()> {
    let (definition, registry, subject) =
        (new.source.read(&new.file)?, new.common.connect.registry()?, &new.subject);
    let id = registry.register(subject, &definition, normalize).await?;
    let version = registry.look_up(subject, &definition, normalize).await?.version;
    let report = json!({"subject": subject, "version": version, "id": id});
    new.common
        .output
        .print(&report, |_| format!("Version {version} of {subject:?} has the id {id}."))
}

async fn check(new: &NewSchema) -> anyhow::Result<()> {
    let (definition, subject) = (new.source.read(&new.file)?, &new.subject);
    let objections = new.common.connect.registry()?.objections(subject, &definition).await?;
    let report =
        json!({"subject": subject, "is_compatible": objections.is_empty(), "messages": objections});
    new.common.output.print(&report, |_| match &*objections {
        [] => format!("{subject:?} would take it."),
        _ => Vec::from_iter(objections.iter().map(|it| printable(it))).join("\n"),
    })?;
    ensure!(objections.is_empty(), "{subject:?} would refuse it");
    Ok(())
}
