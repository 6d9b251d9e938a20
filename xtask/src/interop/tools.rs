//! Kafka's own command-line tools, judged by what they print.

pub(super) mod access;
mod configs;
mod consumer_groups;
pub(super) mod consumer_protocol;
mod logs;
mod records;
mod topics;
pub(super) mod transactions;

use anyhow::{Context, Result, ensure};

use super::broker::Broker;
use super::check::PATIENCE;
use super::client::{Client, Content};
use super::target::Target;
use crate::command::{Process, Run};

type Test = fn(&mut Broker) -> Result<()>;

pub(super) const TESTS: [(&str, Test); 11] = [
    ("topics", topics::life_of_a_topic),
    ("configs_of_a_topic", configs::of_a_topic),
    ("configs_of_a_broker", configs::of_a_broker),
    ("consumer_groups", consumer_groups::life_of_a_group),
    ("console", records::console),
    ("get_offsets", records::get_offsets),
    ("delete_records", records::delete_records),
    ("log_dirs", logs::log_dirs),
    ("dump_log", logs::dump_log),
    ("dump_compacted_log", logs::dump_compacted_log),
    ("dump_recompressed_log", logs::dump_recompressed_log),
];

/// Runs a tool and returns its [`tidy_lines`].
///
/// `NAME` stands for the name of the test's topic and group, in the arguments and in the result.
fn run(target: &impl Target, tool: &str, arguments: &str) -> Result<Vec<String>> {
    let output = target.tool(tool, &arguments.replace("NAME", target.topic()))?.run(PATIENCE)?;
    Ok(tidy_lines(&output).map(|line| line.replace(target.topic(), "NAME")).collect())
}

/// Like [`run`], for a tool that prints a table: these columns of each row.
pub(super) fn table(
    target: &impl Target,
    tool: &str,
    arguments: &str,
    columns: &[&str],
) -> Result<Vec<String>> {
    let lines = run(target, tool, arguments)?;
    // A coordinator is an address and an id in brackets, under a heading of two words.
    let mut rows = lines
        .iter()
        .map(|line| Vec::from_iter(line.split(' ').filter(|cell| !cell.starts_with('('))));
    let heading = rows.find(|row| columns.iter().all(|column| row.contains(column)));
    let heading = heading.with_context(|| format!("no columns {columns:?} in {lines:?}"))?;
    let select = |row: Vec<&str>| {
        let cell = |column| row.get(heading.iter().position(|name| name == column)?).copied();
        let cells = columns.iter().map(cell).collect::<Option<Vec<_>>>();
        Ok(cells.with_context(|| format!("a row is too short in {lines:?}"))?.join(" "))
    };
    rows.map(select).collect()
}

/// The type of each group that there is.
pub(super) fn group_type(target: &impl Target) -> Result<Vec<String>> {
    table(target, "consumer-groups", "--list --type", &["TYPE"])
}

/// The non-empty lines, with one space between words.
pub(super) fn tidy_lines(output: &str) -> impl Iterator<Item = String> {
    let lines = output.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    lines.filter(|line| !line.is_empty())
}

/// Checks that a tool reports `exception`. Exit codes say little: some tools always succeed.
fn refused(target: &impl Target, tool: &str, arguments: &str, exception: &str) -> Result<()> {
    let arguments = arguments.replace("NAME", target.topic());
    let mut process = Process::spawn(&mut target.tool(tool, &arguments)?)?;
    process.wait(PATIENCE)?;
    let reported = (process.stdout() + &process.stderr()).contains(exception);
    ensure!(reported, process.failure(&format!("did not report {exception}")));
    Ok(())
}

/// Writes one record for each number, with the key `k<n>` and the value `v<n>`.
fn produce(target: &impl Target, codec: &str, numbers: std::ops::Range<u32>) -> Result<()> {
    let records = Vec::from_iter(numbers.map(|n| Content::new(format!("k{n}"), format!("v{n}"))));
    Client::Kcat.produce(target, codec, &records)
}
