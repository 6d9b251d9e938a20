//! `kafka-acls.sh`, and `kafka-configs.sh` for users and quotas. Each test has a node of its own.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{refused, run};
use crate::cluster::Cluster;
use crate::interop::check::{eventually, same};

type Test = fn(&mut Cluster) -> Result<()>;

pub(in crate::interop) const TESTS: [(&str, Test); 3] =
    [("acls", acls), ("users", users), ("quotas", quotas)];

pub(in crate::interop) const SETTINGS: &[(&str, &str)] = &[
    ("authorizer.class.name", "org.apache.kafka.metadata.authorizer.StandardAuthorizer"),
    ("super.users", "User:ANONYMOUS"),
];

fn acls(node: &mut Cluster) -> Result<()> {
    let acls = |arguments: &str| run(node, "acls", arguments);
    let listed = |filter: &str| acls(&format!("--list {filter}")).map(|lines| flattened(&lines));
    let on_topic = [
        "TOPIC NAME LITERAL User:alice * DESCRIBE ALLOW",
        "TOPIC NAME LITERAL User:alice * READ ALLOW",
    ];
    let on_group = "GROUP billing LITERAL User:alice * READ ALLOW";
    let on_prefix = "TOPIC ri PREFIXED User:bob 10.0.0.1 WRITE DENY";
    let on_cluster = "CLUSTER kafka-cluster LITERAL User:* * DESCRIBE_CONFIGS ALLOW";

    acls("--add --allow-principal User:alice --consumer --topic NAME --group billing")?;
    acls(
        "--add --deny-principal User:bob --deny-host 10.0.0.1 --operation Write \
         --topic ri --resource-pattern-type prefixed",
    )?;
    acls("--add --allow-principal User:* --operation DescribeConfigs --cluster")?;
    eventually(|| same(listed("")?, [on_cluster, on_group, on_topic[0], on_topic[1], on_prefix]))?;
    same(listed("--topic NAME")?, on_topic)?;
    let applying = listed("--topic NAME --resource-pattern-type match")?;
    same(applying, [on_topic[0], on_topic[1], on_prefix])?;

    acls("--remove --force --allow-principal User:alice --operation Read --group billing")?;
    acls("--remove --force --topic NAME --resource-pattern-type match")?;
    eventually(|| same(listed("")?, [on_cluster]))
}

/// The values of each ACL after those of its resource, in order. The tool prints them in any.
fn flattened(lines: &[String]) -> Vec<String> {
    let (mut resource, mut acls) = (String::new(), Vec::new());
    for line in lines {
        let values = line.split('=').skip(1).filter_map(|rest| rest.split([',', ')']).next());
        let values = Vec::from_iter(values).join(" ");
        if line.starts_with("Current ACLs for resource") {
            resource = values;
        } else {
            acls.push(format!("{resource} {values}"));
        }
    }
    acls.sort();
    acls
}

fn users(node: &mut Cluster) -> Result<()> {
    const HEADING: &str = "SCRAM credential configs for user-principal 'alice' are";
    const SHA_256: &str = "SCRAM-SHA-256=iterations=8192";
    const SHA_512: &str = "SCRAM-SHA-512=iterations=4096";
    let alter = |change| run(node, "configs", &format!("--user alice --alter {change}"));
    let described = |whom| run(node, "configs", &format!("--describe {whom}"));

    let added = alter("--add-config SCRAM-SHA-256=[iterations=8192,password=secret]")?;
    same(added, ["Completed updating config for user alice."])?;
    alter("--add-config SCRAM-SHA-512=[password=secret]")?;
    eventually(|| {
        // Kafka gives the two in either order.
        let line = described("--user alice")?.concat();
        let both = line.strip_prefix(HEADING).unwrap_or_default().split(',').map(str::trim);
        same(BTreeSet::from_iter(both), BTreeSet::from([SHA_256, SHA_512]))
    })?;

    let weak = "--user bob --alter --add-config SCRAM-SHA-256=[iterations=99999,password=secret]";
    refused(node, "configs", weak, "UnacceptableCredentialException")?;
    let absent = "--user bob --alter --delete-config SCRAM-SHA-256";
    refused(node, "configs", absent, "ResourceNotFoundException")?;

    alter("--delete-config SCRAM-SHA-256")?;
    eventually(|| same(described("--entity-type users")?, [format!("{HEADING} {SHA_512}")]))?;
    alter("--delete-config SCRAM-SHA-512")?;
    eventually(|| same(described("--entity-type users")?.len(), 0))
}

fn quotas(node: &mut Cluster) -> Result<()> {
    let configs = |arguments: &str| run(node, "configs", arguments);
    let each = [
        ("--user alice", "user-principal 'alice'", "producer_byte_rate=1048576"),
        ("--user-defaults", "the default user-principal", "consumer_byte_rate=2000000"),
        ("--client reports", "client-id 'reports'", "request_percentage=12.5"),
        ("--client-defaults", "the default client-id", "request_percentage=50.5"),
        (
            "--user alice --client-defaults",
            "user-principal 'alice', the default client-id",
            "producer_byte_rate=1000",
        ),
    ];
    let lines = each.map(|(_, name, quota)| {
        let fraction = if quota.contains('.') { "" } else { ".0" };
        format!("Quota configs for {name} are {quota}{fraction}")
    });
    for (whom, _, quota) in each {
        configs(&format!("{whom} --alter --add-config {quota}"))?;
    }
    for (whom, expected) in [
        ("--entity-type users --entity-type clients", &lines[4..]),
        ("--entity-type users", &lines[..2]),
        ("--entity-type clients", &lines[2..4]),
        ("--user alice", &lines[..1]),
        ("--client-defaults", &lines[3..4]),
    ] {
        eventually(|| same(&sorted(&configs(&format!("--describe {whom}"))?), &sorted(expected)))?;
    }
    let negative = "--user bob --alter --add-config producer_byte_rate=-1";
    refused(node, "configs", negative, "InvalidRequestException")?;

    configs("--user alice --alter --delete-config producer_byte_rate")?;
    eventually(|| same(configs("--describe --entity-type users")?, &lines[1..2]))
}

fn sorted(lines: &[String]) -> Vec<String> {
    let mut lines = lines.to_vec();
    lines.sort();
    lines
}
