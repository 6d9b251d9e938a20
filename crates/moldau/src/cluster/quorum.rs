//! `moldau cluster quorum`: the copies of the metadata log, and who votes.

use std::time::Duration;

use anyhow::{Context, ensure};
use moldau_client::admin::{Admin, NodeStatus, Quorum, QuorumMember};
use serde_json::{Value, json};

use super::Look;
use crate::output::{fields, table};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(super) struct Args {
    /// Give this node a vote; it needs `controller` in its process.roles
    #[arg(long, value_name = "ID", conflicts_with = "remove_voter")]
    add_voter: Option<i32>,
    /// Take this node's vote; it stays in the cluster
    #[arg(long, value_name = "ID")]
    remove_voter: Option<i32>,
    #[command(flatten)]
    look: Look,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let admin = args.look.admin().await?;
    let quorum = if let Some(id) = args.add_voter {
        admin.add_voter(id).await?;
        until_vote_is(&admin, id, true).await?
    } else if let Some(id) = args.remove_voter {
        check_majority_without(&admin, id).await?;
        admin.remove_voter(id).await?;
        until_vote_is(&admin, id, false).await?
    } else {
        admin.describe_quorum().await?
    };
    let now = jiff::Timestamp::now().as_millisecond();
    let row = |member: &QuorumMember, role| {
        json!({
            "id": member.id,
            "role": role,
            "end": member.end_offset,
            "lag": member.end_offset.map(|end| (quorum.high_watermark - end).max(0)),
            "silent_ms": member.heard_at.map(|at| (now - at).max(0)),
        })
    };
    let voters = quorum.voters.iter();
    let voters = voters.map(|it| row(it, if it.id == quorum.leader { "leader" } else { "voter" }));
    let observers = quorum.observers.iter().map(|it| row(it, "observer"));
    let report = json!({
        "leader": quorum.leader,
        "epoch": quorum.epoch,
        "high_watermark": quorum.high_watermark,
        "members": voters.chain(observers).collect::<Value>(),
    });
    args.look.output.print(&report, |report| {
        let members = table(&report["members"], &["id", "role", "end", "lag", "silent_ms"]);
        [fields(report, &["leader", "epoch", "high_watermark"]), members].join("\n\n")
    })
}

/// Refuses to take a live vote that the quorum cannot do without.
pub(super) async fn check_majority_without(admin: &Admin, id: i32) -> anyhow::Result<()> {
    let nodes = admin.health().await?.nodes;
    let others = nodes.iter().filter(|node| node.is_voter && node.id != id);
    let (live, down): (Vec<_>, Vec<_>) = others.partition(|it| it.status == NodeStatus::Active);
    let is_live_voter =
        nodes.iter().any(|it| it.id == id && it.is_voter && it.status == NodeStatus::Active);
    let down: Vec<_> = down.iter().map(|node| node.id).collect();
    ensure!(
        !is_live_voter || down.is_empty() || live.len() > down.len(),
        "without node {id} the quorum would have no majority, since the voters {down:?} are down; \
         start or decommission them first"
    );
    Ok(())
}

/// The controller notes the wish at once, and the quorum follows when it safely can.
pub(super) async fn until_vote_is(admin: &Admin, id: i32, votes: bool) -> anyhow::Result<Quorum> {
    let changed = async {
        loop {
            let quorum = admin.describe_quorum().await?;
            if quorum.voters.iter().any(|voter| voter.id == id) == votes {
                return Ok(quorum);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    tokio::time::timeout(PATIENCE, changed).await.ok().with_context(|| {
        format!(
            "the change to the vote of node {id} is noted, but takes effect only when the voters \
             are running and have caught up; see `moldau cluster quorum`"
        )
    })?
}
