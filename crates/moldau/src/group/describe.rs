//! `moldau group describe`: members, lag, what holds readers back, and past rebalances.

use std::collections::BTreeMap;

use jiff::Timestamp;
use moldau_client::admin::{Admin, Group, OffsetAt, Rebalance};
use moldau_client::{ErrorKind, TopicPartition};
use serde_json::{Value, json};

use super::OneGroup;
use crate::output::{fields, table};

/// How many rebalances the table shows. The JSON has all.
const REBALANCES_SHOWN: usize = 10;

pub(super) async fn run(OneGroup { group, output, connect }: OneGroup) -> anyhow::Result<()> {
    let admin = Admin::new(&connect.client().await?);
    let mut committed = admin.committed_offsets(&group).await?;
    let group = admin.describe_group(&group).await?;
    let mut owners: BTreeMap<_, _> = committed.keys().map(|at| (at.clone(), None)).collect();
    for member in &group.members {
        owners.extend(member.partitions.iter().map(|at| (at.clone(), Some(&member.id))));
    }
    let mut reachable = with_leaders(&admin).await?;
    reachable.retain(|at| owners.contains_key(at));
    reachable.sort();
    let ends = admin.list_offsets(&reachable, OffsetAt::Latest).await?;
    let unreachable: BTreeMap<_, _> =
        committed.extract_if(.., |at, _| !ends.contains_key(at)).collect();
    let backlogs = admin.backlogs(&committed).await?;

    let age = |at: &TopicPartition| match backlogs.get(at)? {
        backlog if backlog.records == 0 => Some(0),
        backlog => backlog.oldest_timestamp.map(seconds_since),
    };
    let partitions = owners.iter().map(|(at, owner)| {
        let backlog = backlogs.get(at);
        json!({
            "topic": *at.topic,
            "partition": at.partition,
            "committed": committed.get(at).or(unreachable.get(at)),
            "end": backlog.map(|it| it.end).or(ends.get(at).copied()),
            "lag": backlog.map(|it| it.records),
            "lag_is_exact": backlog.map(|it| it.is_exact),
            "lag_seconds": age(at),
            "member": owner,
        })
    });
    let report = json!({
        "name": group.name,
        "state": group.state,
        "protocol": group.protocol,
        "assignor": group.assignor,
        "total_lag": backlogs.values().map(|it| it.records).fold(0, i64::saturating_add),
        "lag_seconds": backlogs.keys().filter_map(age).max(),
        "partitions": partitions.collect::<Value>(),
        "members": members(&group),
        "open_transactions": open_transactions(&admin, &reachable).await?,
        "rebalances": match admin.rebalances(&group.name).await {
            Err(error) if error.kind() == ErrorKind::Protocol => Value::Null,
            rebalances => rebalances?.iter().map(rebalance).collect(),
        },
    });
    output.print(&report, for_people)
}

fn seconds_since(millis: i64) -> i64 {
    Timestamp::now().as_millisecond().saturating_sub(millis).max(0) / 1000
}

async fn with_leaders(admin: &Admin) -> anyhow::Result<Vec<TopicPartition>> {
    let topics = admin.list_topics().await?;
    let each = topics.iter().flat_map(|topic| {
        let led = topic.partitions.iter().filter(|partition| partition.leader.is_some());
        led.map(|partition| TopicPartition::new(&*topic.name, partition.index))
    });
    Ok(each.collect())
}

fn members(group: &Group) -> Value {
    let members = group.members.iter().map(|member| {
        json!({
            "member": member.id,
            "instance_id": member.instance_id,
            "client_id": member.client_id,
            "host": member.host,
        })
    });
    members.collect()
}

async fn open_transactions(admin: &Admin, partitions: &[TopicPartition]) -> anyhow::Result<Value> {
    let rows = admin.blockers(partitions).await?.into_iter().map(|(at, blocker)| {
        let transaction = blocker.transaction.as_ref();
        json!({
            "topic": *at.topic,
            "partition": at.partition,
            "offset": blocker.offset,
            "transactional_id": transaction.map(|it| &it.id),
            "producer_id": blocker.producer_id,
            "state": transaction.map_or("Hanging", |it| &it.state),
            "open_seconds": transaction.and_then(|it| it.started_at).map(seconds_since),
        })
    });
    Ok(rows.collect())
}

fn rebalance(rebalance: &Rebalance) -> Value {
    let started = Timestamp::from_second(rebalance.started_at / 1000).ok();
    json!({
        "started": started.map(|time| time.to_string()),
        "took_ms": rebalance.duration.map(|it| it.as_millis() as u64),
        "epoch": rebalance.epoch,
        "members": rebalance.members,
        "member": rebalance.member,
        "client_id": rebalance.client_id,
        "cause": rebalance.cause,
        "detail": rebalance.detail,
    })
}

fn for_people(report: &Value) -> String {
    let rows = |key: &str| report[key].as_array().cloned().unwrap_or_default();
    let mut partitions = rows("partitions");
    for row in partitions.iter_mut().filter(|row| row["lag_is_exact"] == false) {
        row["lag"] = format!("~{}", row["lag"]).into();
    }
    let mut rebalances = rows("rebalances");
    rebalances.drain(..rebalances.len().saturating_sub(REBALANCES_SHOWN));

    let summary = ["name", "state", "protocol", "assignor", "total_lag", "lag_seconds"];
    let columns = ["topic", "partition", "committed", "end", "lag", "lag_seconds", "member"];
    let mut sections = vec![fields(report, &summary), table(&partitions.into(), &columns)];
    let mut add = |title: &str, rows: Vec<Value>, columns: &[&str]| {
        if !rows.is_empty() {
            sections.push(format!("{title}{}", table(&rows.into(), columns)));
        }
    };
    add("", rows("members"), &["member", "instance_id", "client_id", "host"]);
    add(
        "Open transactions, at which read_committed consumers stop:\n",
        rows("open_transactions"),
        &[
            "topic",
            "partition",
            "offset",
            "transactional_id",
            "producer_id",
            "state",
            "open_seconds",
        ],
    );
    add(
        "Rebalances:\n",
        rebalances,
        &["started", "took_ms", "members", "member", "cause", "detail"],
    );
    sections.join("\n\n")
}
