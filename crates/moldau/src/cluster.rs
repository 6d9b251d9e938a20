//! `moldau cluster`: the brokers.

use moldau_client::admin::Admin;
use serde_json::json;

use crate::connect::Connect;
use crate::output::{Output, fields, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the cluster's id and its live brokers
    Info {
        #[command(flatten)]
        output: Output,
        #[command(flatten)]
        connect: Connect,
    },
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let Action::Info { output, connect } = args.action;
    let cluster = Admin::new(&connect.client().await?).describe_cluster().await?;
    let brokers = cluster.brokers.iter().map(|broker| {
        json!({ "id": broker.id, "host": broker.host, "port": broker.port, "rack": broker.rack })
    });
    let report = json!({
        "cluster_id": cluster.id,
        "controller": cluster.controller,
        "brokers": brokers.collect::<Vec<_>>(),
    });
    output.print(&report, |report| {
        let brokers = table(&report["brokers"], &["id", "host", "port", "rack"]);
        [fields(report, &["cluster_id", "controller"]), brokers].join("\n\n")
    })
}
