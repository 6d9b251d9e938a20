//! `moldau quota`: the rates that users and clients are held to.

use anyhow::{Context, ensure};
use clap::ArgGroup;
use clap::builder::NonEmptyStringValueParser;
use moldau_client::admin::{Admin, QuotaEntity, QuotaKind, QuotaName, Quotas};
use serde_json::{Value, json};

use crate::connect::Connect;
use crate::output::{Output, counted, table};
use crate::{rate, user};

const COLUMNS: [&str; 5] = ["user", "client_id", "produce", "fetch", "request"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set quotas, which hold on each broker apart
    Set(Set),
    /// List quotas, or those set for a user or a client id
    List(List),
    /// Remove the quotas of a user or a client id, or some of them
    #[command(alias = "delete")]
    Remove(Remove),
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::Set(set) => set.run().await,
        Action::List(list) => list.run().await,
        Action::Remove(remove) => remove.run().await,
    }
}

#[derive(clap::Args)]
#[group(id = "whom")]
struct Whom {
    /// This user
    #[arg(short, long, value_name = "NAME", value_parser = user::parse_name)]
    user: Option<String>,
    /// Each user that has no quota of its own
    #[arg(long, conflicts_with = "user", alias = "user-defaults")]
    default_user: bool,
    /// The clients with this client.id; with a user, only that user's
    #[arg(short, long, value_name = "ID", alias = "client")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    client_id: Option<String>,
    /// Each client id that has no quota of its own
    #[arg(long, conflicts_with = "client_id", alias = "client-defaults")]
    default_client_id: bool,
}

impl Whom {
    /// The user and the client id.
    fn parts(&self) -> (Option<QuotaName>, Option<QuotaName>) {
        let part = |name: &Option<String>, is_default: bool| {
            name.clone().map(QuotaName::Named).or(is_default.then_some(QuotaName::Default))
        };
        (part(&self.user, self.default_user), part(&self.client_id, self.default_client_id))
    }

    fn entity(&self) -> QuotaEntity {
        match self.parts() {
            (Some(user), Some(id)) => QuotaEntity::user_and_client_id(user, id),
            (Some(user), None) => QuotaEntity::user(user),
            (None, id) => QuotaEntity::client_id(id.expect("clap requires one of the two")),
        }
    }

    fn includes(&self, entity: &QuotaEntity) -> bool {
        let (user, id) = self.parts();
        (user.is_none() || user == entity.user) && (id.is_none() || id == entity.client_id)
    }
}

#[derive(clap::Args)]
#[command(mut_group("whom", |group| group.required(true)))]
#[command(group = ArgGroup::new("limit").required(true).multiple(true))]
struct Set {
    #[command(flatten)]
    whom: Whom,
    /// Bytes a second that may be written, such as 10MiB
    #[arg(long, group = "limit", value_name = "RATE", value_parser = rate::parse)]
    produce: Option<i64>,
    /// Bytes a second that may be read
    #[arg(long, group = "limit", value_name = "RATE", value_parser = rate::parse)]
    fetch: Option<i64>,
    /// Time that requests may take, in percent of one thread
    #[arg(long, group = "limit", value_name = "PERCENT", value_parser = parse_percent)]
    request: Option<f64>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl Set {
    async fn run(self) -> anyhow::Result<()> {
        let entity = self.whom.entity();
        ensure!(
            ![&entity.user, &entity.client_id].contains(&&Some("*".into())),
            "quotas know no wildcard; for everybody, pass --default-user or --default-client-id"
        );
        let given = [
            (QuotaKind::Produce, self.produce.map(|rate| rate as f64)),
            (QuotaKind::Fetch, self.fetch.map(|rate| rate as f64)),
            (QuotaKind::Request, self.request),
        ];
        let limits = Vec::from_iter(given.into_iter().filter_map(|(kind, it)| Some((kind, it?))));
        Admin::new(&self.connect.client().await?).set_quotas(&entity, &limits).await?;
        self.output.print(&json!({ "set": row(&entity, &limits) }), |_| {
            format!("Set {} for {entity}.", counted(limits.len(), "quota"))
        })
    }
}

#[derive(clap::Args)]
struct List {
    #[command(flatten)]
    whom: Whom,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl List {
    async fn run(self) -> anyhow::Result<()> {
        let all = Admin::new(&self.connect.client().await?).list_quotas().await?;
        let shown = all.into_iter().filter(|it| self.whom.includes(&it.entity));
        let rows = shown.map(|Quotas { entity, limits, .. }| row(&entity, &Vec::from_iter(limits)));
        self.output.print(&rows.collect(), |report| {
            let rows = report.as_array().into_iter().flatten();
            table(&rows.map(for_people).collect(), &COLUMNS)
        })
    }
}

#[derive(clap::Args)]
#[command(mut_group("whom", |group| group.required(true)))]
struct Remove {
    #[command(flatten)]
    whom: Whom,
    /// The quota on writing [default: all three]
    #[arg(long)]
    produce: bool,
    /// The quota on reading
    #[arg(long)]
    fetch: bool,
    /// The quota on the time that requests take
    #[arg(long)]
    request: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl Remove {
    async fn run(self) -> anyhow::Result<()> {
        let (admin, entity) = (Admin::new(&self.connect.client().await?), self.whom.entity());
        let found = admin.list_quotas().await?.into_iter().filter(|it| it.entity == entity);
        let chosen = found.flat_map(|it| it.limits).filter(|&(kind, _)| self.takes(kind));
        let limits = Vec::from_iter(chosen);
        ensure!(!limits.is_empty(), "{entity} has no such quota; see `moldau quota list`");
        admin.delete_quotas(&entity, &Vec::from_iter(limits.iter().map(|&(kind, _)| kind))).await?;
        self.output.print(&json!({ "removed": row(&entity, &limits) }), |_| {
            format!("Removed {} of {entity}.", counted(limits.len(), "quota"))
        })
    }

    fn takes(&self, kind: QuotaKind) -> bool {
        let flags = [
            (QuotaKind::Produce, self.produce),
            (QuotaKind::Fetch, self.fetch),
            (QuotaKind::Request, self.request),
        ];
        flags.contains(&(kind, true)) || flags.iter().all(|(_, is_given)| !is_given)
    }
}

fn parse_percent(text: &str) -> anyhow::Result<f64> {
    let percent = text.trim_end_matches('%').trim().parse::<f64>().ok();
    let percent = percent.filter(|it| it.is_finite() && *it > 0.0);
    percent.context("write a percentage above 0, such as 25, or 200% for two threads")
}

/// A default gets another shape than a name, since any text can be a name.
fn row(entity: &QuotaEntity, limits: &[(QuotaKind, f64)]) -> Value {
    let name = |name: &Option<QuotaName>| match name {
        None => Value::Null,
        Some(QuotaName::Default) => json!({ "default": true }),
        Some(QuotaName::Named(name)) => json!(name),
    };
    let limit = |kind| limits.iter().find(|it| it.0 == kind).map(|&(_, limit)| limit);
    json!({
        "user": name(&entity.user),
        "client_id": name(&entity.client_id),
        "produce": limit(QuotaKind::Produce).map(|rate| rate as i64),
        "fetch": limit(QuotaKind::Fetch).map(|rate| rate as i64),
        "request": limit(QuotaKind::Request),
    })
}

fn for_people(row: &Value) -> Value {
    let name = |key| if row[key].is_object() { json!("<default>") } else { row[key].clone() };
    json!({
        "user": name("user"),
        "client_id": name("client_id"),
        "produce": row["produce"].as_i64().map(rate::show),
        "fetch": row["fetch"].as_i64().map(rate::show),
        "request": row["request"].as_f64().map(|percent| format!("{percent}%")),
    })
}
