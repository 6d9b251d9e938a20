//! `moldau cluster`: looking at the nodes, and operating them. Each action has a file.

mod brokers;
mod decommission;
mod health;
mod local;
mod quorum;
mod rebalance;
mod recover;
mod top;

use moldau_client::admin::Admin;

use crate::connect::Connect;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the cluster's id and its live brokers
    Info(Look),
    /// Name what is wrong or weaker than the defaults, and fail if anything is wrong
    Health(Look),
    /// Show every node, live or not, with its roles and its load
    Brokers(Look),
    /// Show which clients, topics and brokers have been busiest
    Top(top::Args),
    /// Show the voters and how far behind each is, or add or remove one
    Quorum(quorum::Args),
    /// Show a plan to even out replicas and leaders, and with --execute carry it out
    Rebalance(rebalance::Args),
    /// Show a plan to empty a node, live or dead, and with --execute remove it from the cluster
    Decommission(decommission::Args),
    /// Show what is lost by rebuilding the quorum from one stopped node, and with --execute do so
    Recover(recover::Args),
    /// Run a cluster on this machine, until Ctrl-C
    Local(local::Args),
}

#[derive(clap::Args)]
struct Look {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    connect: Connect,
}

impl Look {
    async fn admin(&self) -> anyhow::Result<Admin> {
        Ok(Admin::new(&self.connect.client().await?))
    }
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    match args.action {
        Action::Info(look) => brokers::info(look).await,
        Action::Health(look) => health::run(look).await,
        Action::Brokers(look) => brokers::run(look).await,
        Action::Top(args) => top::run(args).await,
        Action::Quorum(args) => quorum::run(args).await,
        Action::Rebalance(args) => rebalance::run(args).await,
        Action::Decommission(args) => decommission::run(args).await,
        Action::Recover(args) => recover::run(&args),
        Action::Local(args) => local::run(args).await,
    }
}
