//! `kafka-consumer-groups.sh`.

use anyhow::{Result, ensure};

use super::{produce, refused, run};
use crate::interop::broker::Broker;
use crate::interop::check::same;
use crate::interop::client::Client;
use crate::interop::target::Target;

const TOOL: &str = "consumer-groups";
const CLIENT: Client = Client::ConfluentKafka;

pub(super) fn life_of_a_group(broker: &mut Broker) -> Result<()> {
    broker.create_topic(1, &[])?;
    produce(broker, "none", 0..6)?;
    with_a_member(broker)?;
    produce(broker, "none", 6..10)?;
    same(rows(broker, "--describe --group NAME")?, ["NAME NAME 0 6 10 4 - - -"])?;

    let reset = rows(broker, "--reset-offsets --group NAME --topic NAME --shift-by -2 --execute")?;
    same(reset, ["NAME NAME 0 4"])?;
    let offsets = Vec::from_iter(CLIENT.consume(broker, 6)?.iter().map(|record| record.offset));
    same(offsets, [4, 5, 6, 7, 8, 9])?;

    same(rows(broker, "--delete-offsets --group NAME --topic NAME")?, ["NAME 0 Successful"])?;
    // With no offset left, the group starts over.
    same(CLIENT.consume(broker, 10)?[0].offset, 0)?;

    let deleted = run(broker, TOOL, "--delete --group NAME")?;
    same(deleted, ["Deletion of requested consumer groups ('NAME') was successful."])?;
    same(rows(broker, "--list")?, [""; 0])?;
    refused(broker, TOOL, "--describe --group NAME", "GroupIdNotFoundException")
}

/// Leaves the group empty, with everything so far committed.
fn with_a_member(broker: &Broker) -> Result<()> {
    let mut member = CLIENT.start_member(broker, None)?;
    member.wait_for("the records", |seen| seen.records.len() == 6)?;

    same(rows(broker, "--list --state")?, ["NAME Stable"])?;
    let state = format!("NAME {} (1) cooperative-sticky Stable 1", broker.bootstrap());
    same(rows(broker, "--describe --group NAME --state")?, [state])?;
    let members = rows(broker, "--describe --group NAME --members")?;
    let described =
        |row: &str| row.starts_with("NAME rdkafka-") && row.ends_with(" /127.0.0.1 rdkafka 1");
    ensure!(matches!(&members[..], [row] if described(row)), "the members are {members:?}");
    refused(broker, TOOL, "--delete --group NAME", "GroupNotEmptyException")?;

    member.close().map(drop)
}

/// The rows about the test's group or topic.
fn rows(broker: &Broker, arguments: &str) -> Result<Vec<String>> {
    let mut lines = run(broker, TOOL, arguments)?;
    lines.retain(|line| line.split(' ').next() == Some("NAME"));
    Ok(lines)
}
