//! `moldau doctor`: what is wrong with a node, whether it runs or not.

use anyhow::ensure;
use moldau_server::doctor::{Area, Finding, Level, Report};
use serde_json::{Value, json};

use crate::logging;
use crate::output::{Output, counted, table};
use crate::serve::NodeArgs;

#[derive(clap::Args)]
#[command(after_help = "Run it as the node's user, with the arguments and the environment of \
    `moldau serve`.\nIt changes nothing, and exits with 1 if it finds a fault.")]
pub(crate) struct Args {
    #[command(flatten)]
    node: NodeArgs,

    /// Exit with 1 for a warning too
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    output: Output,
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let report = examine(args.node).await;
    let (faults, warnings) = (report.count(Level::Fault), report.count(Level::Warning));
    let verdict = format!("{} and {}", counted(faults, "fault"), counted(warnings, "warning"));
    let row = |Finding { area, level, message, .. }: &Finding| json!({ "level": level.to_string(), "area": area.to_string(), "message": message });
    let values = json!({
        "running": report.is_running,
        "faults": faults,
        "warnings": warnings,
        "findings": report.findings.iter().map(row).collect::<Value>(),
    });
    let passes = faults == 0 && (warnings == 0 || !args.strict);
    let printed = args.output.print(&values, |values| {
        let findings = table(&values["findings"], &["level", "area", "message"]);
        if passes { format!("{findings}\n\nThe node has {verdict}.") } else { findings }
    });
    // First, since a closed pipe counts as success.
    ensure!(passes, "the node has {verdict}");
    printed
}

async fn examine(node: NodeArgs) -> Report {
    let mut report = Report::default();
    let mut notes = report.about(Area::Settings);
    match node.load() {
        Ok((options, loaded)) => {
            loaded.warnings.iter().for_each(|warning| notes.warn(warning));
            if let Err(error) = logging::check(options.settings.admin()) {
                notes.fault(format!("{error:#}"));
            }
            report.examine(&options).await;
        }
        Err(error) => notes.fault(error),
    }
    report
}
