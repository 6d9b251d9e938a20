//! `moldau group reset`: plans new offsets for a group, and sets them.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use moldau_client::admin::{Admin, OffsetAt};
use moldau_client::{ErrorCode, TopicPartition};
use serde_json::{Value, json};

use crate::connect::Connect;
use crate::consume::parse_time;
use crate::output::{Output, TO_EXECUTE, table};

type Offsets = BTreeMap<TopicPartition, i64>;

#[derive(clap::Args)]
pub(super) struct Reset {
    /// The name of the group
    group: String,
    /// A topic, or some of its partitions as in orders:0,2; may be repeated
    /// [default: wherever the group has offsets]
    #[arg(short, long, value_name = "TOPIC[:PARTITIONS]")]
    topic: Vec<String>,
    #[command(flatten)]
    target: Target,
    /// Carry out the plan
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// To the oldest record
    #[arg(long)]
    to_earliest: bool,
    /// To the end, skipping every record
    #[arg(long)]
    to_latest: bool,
    /// To this offset, or the nearest one in the log
    #[arg(long, value_name = "OFFSET", value_parser = clap::value_parser!(i64).range(0..))]
    to_offset: Option<i64>,
    /// To the first record since a time (2026-03-01T12:00:00Z, or milliseconds since 1970), or else
    /// to the end
    #[arg(long, value_name = "TIME", alias = "to-datetime", value_parser = parse_time)]
    to_time: Option<i64>,
    /// Forward by N offsets, or back if N is negative, staying within the log
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    shift_by: Option<i64>,
}

impl Reset {
    pub(super) async fn run(self) -> anyhow::Result<()> {
        let admin = Admin::new(&self.connect.client().await?);
        let group = &self.group;
        let members = match admin.describe_group(group).await {
            Err(error) if error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND) => Vec::new(),
            described => described?.members,
        };
        ensure!(members.is_empty(), "group {group:?} has members; stop them first");
        let current = admin.committed_offsets(group).await?;
        let partitions = self.partitions(&admin, &current).await?;
        let plan = self.target.plan(&admin, &partitions, &current).await?;
        if self.execute {
            admin.set_offsets(group, &plan).await?;
        }
        let rows = plan.iter().map(|(at, new)| {
            let (topic, old) = (&*at.topic, current.get(at));
            json!({ "topic": topic, "partition": at.partition, "old": old, "new": new })
        });
        let report =
            json!({ "group": group, "executed": self.execute, "plan": rows.collect::<Value>() });
        self.output.print(&report, |report| {
            let plan = table(&report["plan"], &["topic", "partition", "old", "new"]);
            if self.execute {
                format!("{plan}\n\nReset group {group:?}.")
            } else {
                format!("{plan}\n\n{TO_EXECUTE}")
            }
        })
    }

    async fn partitions(
        &self,
        admin: &Admin,
        current: &Offsets,
    ) -> anyhow::Result<Vec<TopicPartition>> {
        if self.topic.is_empty() {
            let group = &self.group;
            ensure!(!current.is_empty(), "group {group:?} has no offsets; name a --topic");
            return Ok(current.keys().cloned().collect());
        }
        let mut partitions = Vec::new();
        for choice in &self.topic {
            let Some((topic, indexes)) = choice.split_once(':') else {
                partitions.extend(admin.describe_topic(choice).await?.topic_partitions());
                continue;
            };
            for index in indexes.split(',') {
                let Ok(index) = index.trim().parse() else {
                    bail!("--topic is {choice:?}; expected partition numbers, as in orders:0,2");
                };
                partitions.push(TopicPartition::new(topic, index));
            }
        }
        Ok(partitions)
    }
}

impl Target {
    async fn plan(
        &self,
        admin: &Admin,
        partitions: &[TopicPartition],
        current: &Offsets,
    ) -> anyhow::Result<Offsets> {
        let starts = admin.list_offsets(partitions, OffsetAt::Earliest).await?;
        let ends = admin.list_offsets(partitions, OffsetAt::Latest).await?;
        let by_time = match self.to_time {
            Some(time) => admin.list_offsets(partitions, OffsetAt::Time(time)).await?,
            None => Offsets::new(),
        };
        let mut plan = Offsets::new();
        for at in partitions {
            let bounds = starts.get(at).zip(ends.get(at));
            let (&start, &end) = bounds.with_context(|| format!("{at} reports no offsets"))?;
            let wanted = match *self {
                Self { to_earliest: true, .. } => start,
                Self { to_offset: Some(offset), .. } => offset,
                Self { to_time: Some(_), .. } => by_time.get(at).copied().unwrap_or(end),
                Self { shift_by: Some(distance), .. } => current
                    .get(at)
                    .with_context(|| format!("the group has no offset in {at} to shift"))?
                    .saturating_add(distance),
                _ => end,
            };
            plan.insert(at.clone(), wanted.max(start).min(end));
        }
        Ok(plan)
    }
}
