//! `moldau cluster recover`: works on a stopped node's files, and reaches no broker.

use std::path::PathBuf;

use moldau_server::Recovery;
use serde_json::{Value, json};

use super::health::{finding, findings_table};
use crate::output::{Output, TO_EXECUTE, fields};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The data directory of the survivor; of several, take the one with the highest LAST-INDEX
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// Make the survivor the only voter
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let recovery = Recovery::plan(&args.data_dir)?;
    let id = recovery.node_id();
    let findings = recovery.findings.iter();
    let findings = findings.map(|it| finding(it.is_fault, &it.kind, &it.subject, &it.message));
    let report = json!({
        "executed": args.execute,
        "survivor": id,
        "last_index": recovery.last_index,
        "voters": recovery.voters,
        "topics": recovery.topics,
        "findings": findings.collect::<Value>(),
    });
    let known = fields(&report, &["survivor", "last_index", "voters", "topics"]);
    args.output.tell(&[known, findings_table(&report["findings"])].join("\n\n"))?;
    if args.execute {
        recovery.carry_out()?;
    }
    args.output.print(&report, |_| match args.execute {
        true => format!(
            "Node {id} is now the only voter. Next:
  1. Stop every other node. Old voters that are started as they are would form a second cluster.
  2. Start node {id}.
  3. On each other node, remove the `metadata` directory from its data directory, and start it.
  4. Run `moldau cluster decommission ID --execute` for each node that is gone for good.
  5. Run `moldau cluster health`."
        ),
        false => format!(
            "If a majority of the voters can still be started, do that instead: it loses nothing.\n\
             Otherwise stop every node first. {TO_EXECUTE}"
        ),
    })
}
