//! `moldau streams`: applications of the streams library.

use std::collections::BTreeMap;

use anyhow::ensure;
use moldau_client::TopicPartition;
use moldau_client::admin::{Admin, OffsetAt};
use moldau_streams::is_internal_topic;
use serde_json::{Value, json};

use crate::connect::Connect;
use crate::consume::parse_time;
use crate::output::{Output, TO_EXECUTE, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show a plan to make a stopped application process its input again, and with --execute carry it out
    Reset(Reset),
}

#[derive(clap::Args)]
struct Reset {
    /// The application's id
    application: String,
    /// Start at the first record since this time (2026-03-01T12:00:00Z, or milliseconds since 1970)
    /// [default: at the oldest]
    #[arg(long, value_name = "TIME", alias = "to-datetime", value_parser = parse_time)]
    to_time: Option<i64>,
    /// Carry out the plan
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(Args { action: Action::Reset(reset) }: Args) -> anyhow::Result<()> {
    let (admin, application) = (Admin::new(&reset.connect.client().await?), &reset.application);
    let groups = Vec::from_iter(admin.list_groups().await?.into_iter().map(|it| it.name));
    if groups.contains(application) {
        let members = admin.describe_group(application).await?.members;
        ensure!(
            members.is_empty(),
            "application {application:?} is running; stop all its instances first"
        );
    }
    // The topics of `shop-tips` look like those of `shop`.
    let others = Vec::from_iter(groups.iter().filter(|it| it.len() > application.len()));
    let is_own = |topic: &str| {
        is_internal_topic(application, topic)
            && !others.iter().any(|it| is_internal_topic(it, topic))
    };
    let topics = Vec::from_iter(admin.list_topics().await?.into_iter().map(|it| it.name));
    let internal = Vec::from_iter(topics.iter().filter(|it| is_own(it)));
    let mut current = admin.committed_offsets(application).await?;
    current.retain(|at, _| !is_own(&at.topic) && topics.iter().any(|it| *it == *at.topic));
    ensure!(
        !current.is_empty() || !internal.is_empty(),
        "there is no application {application:?}; `moldau group list` shows the ids"
    );

    let plan = starts(&admin, &Vec::from_iter(current.keys().cloned()), reset.to_time).await?;
    if reset.execute {
        // The state goes first, so that an interruption cannot leave old state under new offsets.
        for topic in &internal {
            admin.delete_topic(topic).await?;
        }
        if !plan.is_empty() {
            admin.set_offsets(application, &plan).await?;
        }
    }
    let rows = plan.iter().map(|(at, new)| json!({"topic": *at.topic, "partition": at.partition, "old": current[at], "new": new}));
    let report = json!({"application": application, "executed": reset.execute, "offsets": rows.collect::<Value>(), "delete": internal});
    reset.output.print(&report, |report| {
        let offsets = table(&report["offsets"], &["topic", "partition", "old", "new"]);
        let verb = if reset.execute { "Deleted" } else { "To delete:" };
        let deletions = String::from_iter(internal.iter().map(|it| format!("{verb} {it}\n")));
        let end = if reset.execute {
            "Its output topics are as they were. Its local state is rebuilt at its next start."
        } else {
            TO_EXECUTE
        };
        format!("{offsets}\n\n{deletions}{end}")
    })
}

async fn starts(
    admin: &Admin,
    partitions: &[TopicPartition],
    time: Option<i64>,
) -> anyhow::Result<BTreeMap<TopicPartition, i64>> {
    let mut starts = admin
        .list_offsets(
            partitions,
            if time.is_some() { OffsetAt::Latest } else { OffsetAt::Earliest },
        )
        .await?;
    if let Some(time) = time {
        starts.append(&mut admin.list_offsets(partitions, OffsetAt::Time(time)).await?);
    }
    Ok(starts)
}
