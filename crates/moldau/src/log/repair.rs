//! `moldau log repair`: works on a partition's files, and reaches no broker.

use std::path::PathBuf;

use anyhow::ensure;
use moldau_server::Repair;
use serde_json::{Value, json};

use crate::output::{Output, TO_EXECUTE, fields, printable, table};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The partition's directory, such as /var/lib/moldau/orders-0
    #[arg(value_name = "DIR")]
    path: PathBuf,
    /// Give up the damaged records, and bring the partition back
    #[arg(long)]
    execute: bool,
    /// Give them up although other brokers had them, since those will not return
    #[arg(long)]
    no_replica: bool,
    #[command(flatten)]
    output: Output,
}

pub(super) fn run(args: &Args) -> anyhow::Result<()> {
    let repair = Repair::plan(&args.path)?;
    let is_running = repair.is_node_running();
    let holders = repair.other_holders.clone();
    ensure!(
        !(args.no_replica && is_running && !holders.is_empty()),
        "the node could begin to copy the partition at any moment; stop it before --no-replica"
    );
    let is_sound = repair.losses().is_empty() && repair.has_checkpoint() && !repair.is_marked;
    let is_copied = !holders.is_empty() && !args.no_replica;
    let mut report = describe(&repair);
    report["action"] = json!(if is_sound {
        "none"
    } else if is_copied {
        "copy"
    } else {
        "repair"
    });
    report["executed"] = json!(args.execute && !is_sound);
    args.output.tell(&findings(&report))?;

    let start = if is_running { "" } else { " Start the node." };
    let outcome = match (is_sound, is_copied, args.execute) {
        (true, ..) => "The partition is sound, and needs no repair.".into(),
        (_, true, _) => {
            let next = match (args.execute, repair.is_marked) {
                (false, false) => format!("\n{TO_EXECUTE}"),
                _ => start.into(),
            };
            if args.execute {
                repair.leave_to_replicas()?;
            }
            format!(
                "Nothing need be lost: brokers {holders:?} had every committed record, and the node \
                 copies the partition once one of them leads it.{next}\n\
                 If none of them will return, stop the node and add --no-replica."
            )
        }
        (_, _, false) => TO_EXECUTE.into(),
        (_, _, true) => {
            let kept: Vec<_> =
                repair.carry_out()?.iter().map(|it| it.display().to_string()).collect();
            report["set_aside"] = json!(kept);
            let kept =
                kept.iter().map(|path| format!("The damaged file is now {}.\n", printable(path)));
            let next = if is_running { " The node brings it back within seconds." } else { start };
            format!("{}The partition is repaired.{next}", kept.collect::<String>())
        }
    };
    args.output.print(&report, |_| outcome)
}

fn describe(repair: &Repair) -> Value {
    let losses = repair.losses().iter().map(|loss| {
        let known = Some(&loss.offsets).filter(|offsets| !offsets.is_empty());
        json!({
            "file": loss.file.file_name().unwrap_or_default().to_string_lossy(),
            "first_lost": known.map(|offsets| offsets.start),
            "last_lost": known.map(|offsets| offsets.end - 1),
            "bytes": loss.bytes,
        })
    });
    let lost: i64 = repair.losses().iter().map(|loss| loss.offsets.end - loss.offsets.start).sum();
    json!({
        "start_offset": repair.offsets().start,
        "end_offset": repair.offsets().end,
        "lost_offsets": lost,
        "losses": losses.collect::<Value>(),
        "has_checkpoint": repair.has_checkpoint(),
        "other_holders": repair.other_holders,
        "set_aside": [],
    })
}

fn findings(report: &Value) -> String {
    let mut paragraphs = vec![fields(report, &["start_offset", "end_offset", "lost_offsets"])];
    let losses = report["losses"].as_array().map_or(&[][..], Vec::as_slice);
    if !losses.is_empty() {
        paragraphs.push(table(&report["losses"], &["file", "first_lost", "last_lost", "bytes"]));
    }
    if losses.iter().any(|loss| loss["first_lost"].is_null()) {
        let note = "Where no offsets are shown, none are known for the bytes. If they end the log \
                    and held records, those offsets will be used again.";
        paragraphs.push(note.into());
    }
    if report["has_checkpoint"] == false {
        let note = "There is no sound checkpoint, so the log is pieced together from its segments. \
                    Deleted records may come back, and a missing first or last segment does not show.";
        paragraphs.push(note.into());
    }
    paragraphs.join("\n\n")
}
