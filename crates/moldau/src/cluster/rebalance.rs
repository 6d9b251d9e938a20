//! `moldau cluster rebalance`.

use serde_json::json;

use super::Look;
use crate::moves::{self, Mover, Pace};
use crate::output::{TO_EXECUTE, counted};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Carry out the plan, and then give partitions back to their preferred leaders
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    look: Look,
}

pub(super) async fn run(Args { execute, pace, look }: Args) -> anyhow::Result<()> {
    let admin = look.admin().await?;
    let plan = admin.plan_moves(None).await?;
    let under_way = admin.reassignments().await?;
    let rows = moves::rows(&plan);
    look.output.tell(&moves::plan_table(&rows))?;
    let mut elected = 0;
    if execute {
        let mut mover = Mover::new(&admin, &pace)?;
        mover.carry_out(&plan, &under_way).await?;
        elected = mover.elect_preferred_leaders().await?;
    }
    let report = json!({
        "executed": execute,
        "plan": rows,
        "under_way": under_way.len(),
        "elected": elected,
    });
    look.output.print(&report, |_| match (execute, plan.len(), under_way.len()) {
        (true, moved, _) => {
            format!(
                "Moved {}, and elected {}.",
                counted(moved, "partition"),
                counted(elected, "leader")
            )
        }
        (false, 0, 0) => "The replicas are balanced.".into(),
        (false, _, 0) => TO_EXECUTE.into(),
        (false, _, count) => {
            format!("The plan follows {} under way. {TO_EXECUTE}", counted(count, "move"))
        }
    })
}
