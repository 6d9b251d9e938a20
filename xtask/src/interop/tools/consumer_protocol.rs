//! `kafka-consumer-groups.sh` and `kafka-configs.sh`, on a group with `group.protocol=consumer`.

use anyhow::{Result, ensure};

use super::{group_type, produce, refused, run, table};
use crate::cluster::Cluster;
use crate::interop::check::{eventually, same};
use crate::interop::client::{Client, Protocol};
use crate::interop::cluster::TOPIC;

const TOOL: &str = "consumer-groups";
const CLIENT: Client = Client::ConfluentKafka;

pub(in crate::interop) fn life_of_a_group(cluster: &mut Cluster) -> Result<()> {
    cluster.create_topic(TOPIC, 1, &[])?;
    let cluster = &*cluster;
    let describe = |view: &str, columns: &[&str]| {
        table(cluster, TOOL, &format!("--describe --group NAME {view}"), columns)
    };
    produce(cluster, "none", 0..6)?;
    let mut member = CLIENT.start_member_of(Protocol::Consumer, cluster, None)?;
    member.wait_for("the records", |seen| seen.records.len() == 6)?;

    same(group_type(cluster)?, ["Consumer"])?;
    same(table(cluster, TOOL, "--list --type classic", &["GROUP"])?, [""; 0])?;
    let state = describe("--state", &["ASSIGNMENT-STRATEGY", "STATE", "#MEMBERS"])?;
    same(state, ["uniform Stable 1"])?;
    let members = |columns| describe("--members --verbose", columns);
    let columns = ["CLIENT-ID", "#PARTITIONS", "CURRENT-ASSIGNMENT", "TARGET-ASSIGNMENT"];
    same(members(&columns)?, ["rdkafka 1 NAME:0 NAME:0"])?;
    same(members(&["CURRENT-EPOCH"])?, describe("--state --verbose", &["GROUP-EPOCH"])?)?;
    refused(cluster, TOOL, "--delete --group NAME", "GroupNotEmptyException")?;
    let delete_offsets = "--delete-offsets --group NAME --topic NAME";
    refused(cluster, TOOL, delete_offsets, "actively subscribed")?;

    member.close()?;
    produce(cluster, "none", 6..10)?;
    same(describe("", &["CURRENT-OFFSET", "LOG-END-OFFSET", "LAG"])?, ["6 10 4"])?;
    run(cluster, TOOL, "--reset-offsets --group NAME --topic NAME --shift-by -2 --execute")?;
    let mut member = CLIENT.start_member_of(Protocol::Consumer, cluster, None)?;
    same(member.wait_for("a record", |seen| !seen.records.is_empty())?.records[0].offset, 4)?;
    member.close()?;

    let deleted = run(cluster, TOOL, "--delete --group NAME")?;
    same(deleted, ["Deletion of requested consumer groups ('NAME') was successful."])?;
    same(group_type(cluster)?, [""; 0])
}

pub(in crate::interop) fn configs_of_a_group(cluster: &mut Cluster) -> Result<()> {
    const HEADING: &str = "Dynamic configs for group NAME are:";
    const TIMEOUT: &str = "consumer.session.timeout.ms=50000 sensitive=false synonyms={\
        DYNAMIC_GROUP_CONFIG:consumer.session.timeout.ms=50000, \
        DEFAULT_CONFIG:group.consumer.session.timeout.ms=45000}";
    cluster.create_topic(TOPIC, 1, &[])?;
    let mut member = CLIENT.start_member_of(Protocol::Consumer, cluster, None)?;
    member.wait_for("the partition", |seen| !seen.owned.is_empty())?;
    let configs = |arguments: &str| run(cluster, "configs", &format!("--group NAME {arguments}"));

    let added = configs("--alter --add-config consumer.session.timeout.ms=50000")?;
    same(added, ["Completed updating config for group NAME."])?;
    eventually(|| same(configs("--describe")?, [HEADING, TIMEOUT]))?;
    same(run(cluster, "configs", "--entity-type groups --describe")?, [HEADING, TIMEOUT])?;
    let all = configs("--describe --all")?;
    let inherited = |line: &String| line.starts_with("consumer.heartbeat.interval.ms=5000 ");
    ensure!(all.iter().any(inherited), "the heartbeat interval is not in {all:?}");

    let too_short = "--group NAME --alter --add-config consumer.session.timeout.ms=1";
    refused(cluster, "configs", too_short, "InvalidConfigurationException")?;
    configs("--alter --delete-config consumer.session.timeout.ms")?;
    eventually(|| same(configs("--describe")?, [HEADING]))?;
    member.close().map(drop)
}
