//! `moldau cluster decommission`: cordons a node, empties it, and unregisters it.

use anyhow::Context;
use moldau_client::admin::Admin;
use serde_json::json;

use super::{Look, quorum};
use crate::moves::{self, Mover, Pace};
use crate::output::TO_EXECUTE;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The node.id of the node
    #[arg(value_parser = clap::value_parser!(i32).range(0..))]
    id: i32,
    /// Carry out the plan
    #[arg(long)]
    execute: bool,
    /// Let the node have new replicas again, after a decommission that was not finished
    #[arg(long, conflicts_with = "execute")]
    cancel: bool,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    look: Look,
}

pub(super) async fn run(Args { id, execute, cancel, pace, look }: Args) -> anyhow::Result<()> {
    let admin = look.admin().await?;
    if cancel {
        admin.uncordon(id).await?;
        return look.output.print(&json!({ "uncordoned": id }), |_| {
            format!("Node {id} takes new replicas again; `moldau cluster rebalance` gives it some.")
        });
    }
    let rows = moves::rows(&admin.plan_moves(Some(id)).await?);
    quorum::check_majority_without(&admin, id).await?;
    look.output.tell(&moves::plan_table(&rows))?;
    if execute {
        admin.cordon(id).await?;
        retire(&admin, id, &pace).await.with_context(|| {
            format!("node {id} stays cordoned until this is run again, to go on or with --cancel")
        })?;
        quorum::until_vote_is(&admin, id, false).await?;
    }
    let report = json!({ "node": id, "executed": execute, "plan": rows });
    look.output.print(&report, |_| match execute {
        true => format!("Node {id} has left the cluster. If it was running, it stops by itself."),
        false => format!("Node {id} would be emptied, and leave the cluster. {TO_EXECUTE}"),
    })
}

async fn retire(admin: &Admin, id: i32, pace: &Pace) -> anyhow::Result<()> {
    let mut mover = Mover::new(admin, pace)?;
    // Planned anew, since until the cordon the node could be given more.
    let plan = admin.plan_moves(Some(id)).await?;
    let mut under_way = admin.reassignments().await?;
    under_way.retain(|_, moving| moving.replicas.contains(&id));
    mover.carry_out(&plan, &under_way).await?;
    mover.elect_preferred_leaders().await?;
    // A voter may have gone down while the replicas moved.
    quorum::check_majority_without(admin, id).await?;
    Ok(admin.unregister_broker(id).await?)
}
