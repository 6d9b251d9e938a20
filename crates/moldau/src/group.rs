//! `moldau group`: consumer groups, their lag and their offsets.

mod describe;
mod reset;

use moldau_client::admin::Admin;
use serde_json::json;

use self::reset::Reset;
use crate::connect::Connect;
use crate::output::{Output, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List groups
    List {
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        connect: Connect,
    },
    /// Show a group's members, how far behind it is, and why it rebalanced
    Describe(OneGroup),
    /// Show a plan to move a group's offsets, and with --execute carry it out
    Reset(Reset),
    /// Delete a group that has no members, and its offsets
    Delete(OneGroup),
}

#[derive(clap::Args)]
struct OneGroup {
    /// The name of the group
    group: String,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::List { output, connect } => list(output, connect).await,
        Action::Describe(group) => describe::run(group).await,
        Action::Reset(reset) => reset.run().await,
        Action::Delete(OneGroup { group, output, connect }) => {
            Admin::new(&connect.client().await?).delete_group(&group).await?;
            output.print(&json!({ "deleted": group }), |_| format!("Deleted group {group:?}."))
        }
    }
}

async fn list(output: Output, connect: Connect) -> anyhow::Result<()> {
    let groups = Admin::new(&connect.client().await?).list_groups().await?;
    let rows = groups.iter().map(|group| {
        json!({
            "name": group.name,
            "state": group.state,
            "protocol": group.protocol,
            "protocol_type": group.protocol_type,
        })
    });
    output.print(&rows.collect(), |report| {
        table(report, &["name", "state", "protocol", "protocol_type"])
    })
}
