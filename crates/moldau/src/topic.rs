//! `moldau topic`: creating, inspecting, changing and deleting topics.

use anyhow::Context;
use clap::{ArgGroup, value_parser};
use moldau_client::admin::{
    Admin, ConfigChange, ConfigSource, NewTopic, OffsetAt, Resource, Topic,
};
use serde_json::{Value, json};

use crate::connect::Connect;
use crate::moves::{Mover, Pace, factor};
use crate::output::{Output, counted, fields, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Create a topic
    Create(Create),
    /// List topics
    List(List),
    /// Show a topic's partitions, offsets and settings
    Describe(Describe),
    /// Change a topic's settings or replication factor, or add partitions
    Alter(Alter),
    /// Delete a topic and its records
    Delete(Delete),
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::Create(create) => create.run().await,
        Action::List(list) => list.run().await,
        Action::Describe(describe) => describe.run().await,
        Action::Alter(alter) => alter.run().await,
        Action::Delete(delete) => delete.run().await,
    }
}

#[derive(clap::Args)]
struct Create {
    /// The name of the topic
    topic: String,
    /// How many partitions [default: the broker's num.partitions]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(i32).range(1..))]
    partitions: Option<i32>,
    /// How many copies of each [default: the broker's default.replication.factor]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(i16).range(1..))]
    replication_factor: Option<i16>,
    /// A topic setting, such as retention.ms=86400000; may be repeated
    #[arg(short, long, value_name = "KEY=VALUE", value_parser = setting)]
    config: Vec<(String, String)>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl Create {
    async fn run(self) -> anyhow::Result<()> {
        let mut new = NewTopic::new(self.topic);
        if let Some(count) = self.partitions {
            new = new.partitions(count);
        }
        if let Some(factor) = self.replication_factor {
            new = new.replication_factor(factor);
        }
        for (key, value) in self.config {
            new = new.config(key, value);
        }
        let topic = Admin::new(&self.connect.client().await?).create_topic(new).await?;
        self.output.print(&summary(&topic), |_| {
            let partitions = counted(topic.partitions.len(), "partition");
            format!("Created topic {:?} with {partitions}.", topic.name)
        })
    }
}

#[derive(clap::Args)]
struct List {
    /// Include the topics that the brokers keep for themselves
    #[arg(short, long)]
    internal: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl List {
    async fn run(self) -> anyhow::Result<()> {
        let topics = Admin::new(&self.connect.client().await?).list_topics().await?;
        let shown = topics.iter().filter(|topic| self.internal || !topic.is_internal);
        self.output.print(&shown.map(summary).collect(), |report| {
            table(report, &["name", "partitions", "replication_factor"])
        })
    }
}

#[derive(clap::Args)]
struct Describe {
    /// The name of the topic
    topic: String,
    /// Show inherited settings too, and not only the topic's own
    #[arg(short, long)]
    all_configs: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl Describe {
    async fn run(self) -> anyhow::Result<()> {
        let admin = Admin::new(&self.connect.client().await?);
        let topic = admin.describe_topic(&self.topic).await?;
        let configs = admin.describe_configs(Resource::Topic(&self.topic)).await?;
        let configs = configs
            .iter()
            .filter(|config| self.all_configs || config.source == ConfigSource::Topic)
            .map(|c| json!({ "key": c.key, "value": c.value, "source": c.source.to_string() }));
        let mut report = summary(&topic);
        report["partitions"] = describe_partitions(&admin, &topic).await?;
        report["configs"] = configs.collect();
        self.output.print(&report, |report| {
            let columns = ["partition", "leader", "replicas", "in_sync", "start", "end"];
            let mut sections = vec![
                fields(report, &["name", "id", "replication_factor"]),
                table(&report["partitions"], &columns),
            ];
            if report["configs"] != json!([]) {
                sections.push(table(&report["configs"], &["key", "value", "source"]));
            }
            sections.join("\n\n")
        })
    }
}

async fn describe_partitions(admin: &Admin, topic: &Topic) -> anyhow::Result<Value> {
    let partitions: Vec<_> = topic.partitions.iter().zip(topic.topic_partitions()).collect();
    // A partition without a leader must show as such, and not hold up the rest.
    let led = partitions.iter().filter(|(partition, _)| partition.leader.is_some());
    let led: Vec<_> = led.map(|(_, at)| at.clone()).collect();
    let starts = admin.list_offsets(&led, OffsetAt::Earliest).await?;
    let ends = admin.list_offsets(&led, OffsetAt::Latest).await?;
    let rows = partitions.iter().map(|(partition, at)| {
        json!({
            "partition": partition.index,
            "leader": partition.leader,
            "replicas": partition.replicas,
            "in_sync": partition.in_sync_replicas,
            "start": starts.get(at),
            "end": ends.get(at),
        })
    });
    Ok(rows.collect())
}

#[derive(clap::Args)]
#[command(group = ArgGroup::new("change").required(true).multiple(true))]
struct Alter {
    /// The name of the topic
    topic: String,
    /// Add partitions until there are N, which changes the partition of most keys
    #[arg(short, long, group = "change", value_name = "N")]
    partitions: Option<i32>,
    /// Add or drop replicas until each partition has N, and wait until they are in sync
    #[arg(short, long, group = "change", value_name = "N", value_parser = value_parser!(u16).range(1..))]
    replication_factor: Option<u16>,
    /// Set a topic setting; may be repeated
    #[arg(short, long, group = "change", value_name = "KEY=VALUE", value_parser = setting)]
    config: Vec<(String, String)>,
    /// Return a setting to its inherited value; may be repeated
    #[arg(long, group = "change", value_name = "KEY")]
    delete_config: Vec<String>,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl Alter {
    async fn run(self) -> anyhow::Result<()> {
        let admin = Admin::new(&self.connect.client().await?);
        let sets = self.config.iter().map(|(key, value)| ConfigChange::set(key, value));
        let deletes = self.delete_config.iter().map(|key| ConfigChange::delete(key));
        let changes: Vec<_> = sets.chain(deletes).collect();
        // Settings first, since only they can be undone.
        if !changes.is_empty() {
            admin.alter_configs(Resource::Topic(&self.topic), &changes).await?;
        }
        let mut topic = match self.partitions {
            None => admin.describe_topic(&self.topic).await?,
            Some(total) if changes.is_empty() => admin.grow_topic(&self.topic, total).await?,
            Some(total) => {
                let grown = admin.grow_topic(&self.topic, total).await;
                grown.context("the settings were changed, but not the partitions")?
            }
        };
        if let Some(factor) = self.replication_factor {
            let replicated = self.replicate(&admin, &topic, factor.into()).await;
            topic = match changes.is_empty() && self.partitions.is_none() {
                true => replicated?,
                false => replicated.context("all was changed but the replication factor")?,
            };
        }
        self.output.print(&summary(&topic), |_| format!("Altered topic {:?}.", topic.name))
    }

    async fn replicate(
        &self,
        admin: &Admin,
        topic: &Topic,
        factor: usize,
    ) -> anyhow::Result<Topic> {
        let mut under_way = admin.reassignments().await?;
        under_way.retain(|at, _| *at.topic == topic.name);
        let plan = factor::plan(admin, topic, factor, &under_way).await?;
        Mover::new(admin, &self.pace)?.carry_out(&plan, &under_way).await?;
        Ok(admin.describe_topic(&topic.name).await?)
    }
}

#[derive(clap::Args)]
struct Delete {
    /// The name of the topic
    topic: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl Delete {
    async fn run(self) -> anyhow::Result<()> {
        Admin::new(&self.connect.client().await?).delete_topic(&self.topic).await?;
        let report = json!({ "deleted": self.topic });
        self.output.print(&report, |_| format!("Deleted topic {:?}.", self.topic))
    }
}

fn summary(topic: &Topic) -> Value {
    json!({
        "name": topic.name,
        "id": topic.id,
        "internal": topic.is_internal,
        "partitions": topic.partitions.len(),
        "replication_factor": topic.replication_factor(),
    })
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}
