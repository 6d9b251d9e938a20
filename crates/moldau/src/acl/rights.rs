//! The flags that say which operations an ACL is for: by name, or by a role.

use std::fmt::Display;

use anyhow::{Context, ensure};
use moldau_client::admin::Operation::{self, *};
use moldau_client::admin::ResourceType::{self, Group, Topic, TransactionalId};
use moldau_client::admin::{Acl, Permission, ResourcePattern};

const HEADING: &str = "Operations";

/// The roles are those of `kafka-acls.sh`, so that either tool removes what the other has added.
const PRODUCER: &[(ResourceType, Operation)] = &[
    (Topic, Write),
    (Topic, Create),
    (Topic, Describe),
    (TransactionalId, Write),
    (TransactionalId, Describe),
];
const CONSUMER: &[(ResourceType, Operation)] = &[(Topic, Read), (Topic, Describe), (Group, Read)];

#[derive(clap::Args)]
#[group(id = "rights")]
pub(super) struct Rights {
    /// Such as read, write, describe-configs or all; several with commas between
    #[arg(short, long, value_delimiter = ',', value_parser = parse_operation)]
    #[arg(help_heading = HEADING, conflicts_with_all = ["producer", "consumer"])]
    operation: Vec<Operation>,
    /// Write, create and describe the topics; write and describe the transactional ids
    #[arg(long, help_heading = HEADING)]
    producer: bool,
    /// Read and describe the topics; read the groups
    #[arg(long, help_heading = HEADING)]
    consumer: bool,
}

impl Rights {
    /// What to allow or deny on each of `patterns`. It is an error if one gets nothing of use.
    pub(super) fn on(
        &self,
        patterns: &[ResourcePattern],
        permission: Permission,
    ) -> anyhow::Result<Vec<(ResourcePattern, Operation)>> {
        if permission == Permission::Allow {
            self.check_roles_are_whole(patterns)?;
        }
        let mut rights = Vec::new();
        for pattern in patterns {
            let operations = self.operations(pattern.kind, permission);
            ensure!(
                !operations.is_empty(),
                "this role gives no right on a {}; leave that out, or name an --operation for it \
                 in another command",
                word(pattern.kind)
            );
            for operation in operations {
                check_fit(pattern.kind, operation)?;
                rights.push((pattern.clone(), operation));
            }
        }
        Ok(rights)
    }

    /// Without any of these flags, every ACL is included.
    pub(super) fn include(&self, acl: &Acl) -> bool {
        let is_narrowed = self.producer || self.consumer || !self.operation.is_empty();
        // As if it allowed, because Kafka's tool denies a role's `Describe` too.
        let operations = self.operations(acl.resource.kind, Permission::Allow);
        !is_narrowed || operations.contains(&acl.operation)
    }

    /// Denying a role leaves `Describe` alone, which the other role needs.
    fn operations(&self, kind: ResourceType, permission: Permission) -> Vec<Operation> {
        let roles = [self.producer.then_some(PRODUCER), self.consumer.then_some(CONSUMER)];
        let of_roles = roles.into_iter().flatten().flatten().filter_map(|&(on, operation)| {
            let is_spared = permission == Permission::Deny && operation == Describe;
            (on == kind && !is_spared).then_some(operation)
        });
        of_roles.chain(self.operation.iter().copied()).collect()
    }

    fn check_roles_are_whole(&self, patterns: &[ResourcePattern]) -> anyhow::Result<()> {
        let has = |kind| patterns.iter().any(|it| it.kind == kind);
        ensure!(
            has(Topic) || !(self.producer || self.consumer),
            "a producer or a consumer needs a --topic or a --topic-prefix"
        );
        ensure!(
            has(Group) || !self.consumer,
            "a consumer needs a --group or a --group-prefix; for one without a group, pass \
             --operation read"
        );
        Ok(())
    }
}

/// As flags and output spell an ACL's words: `DescribeConfigs` is `describe-configs`.
pub(super) fn word(name: impl Display) -> String {
    let mut word = String::new();
    for letter in name.to_string().chars() {
        if letter.is_ascii_uppercase() && !word.is_empty() {
            word.push('-');
        }
        word.push(letter.to_ascii_lowercase());
    }
    word
}

/// Takes Kafka's spellings too: `DescribeConfigs` and `DESCRIBE_CONFIGS`.
fn parse_operation(text: &str) -> anyhow::Result<Operation> {
    let letters = text.trim().replace(['-', '_'], "");
    let found = Operation::VALUES.iter().find(|it| it.to_string().eq_ignore_ascii_case(&letters));
    found.copied().with_context(|| format!("the operations are {}", words(Operation::VALUES)))
}

fn check_fit(kind: ResourceType, operation: Operation) -> anyhow::Result<()> {
    let fitting: &[Operation] = match kind {
        Topic => &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs],
        Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
        TransactionalId => &[Write, Describe, TwoPhaseCommit],
        _ => &[
            Create,
            Alter,
            Describe,
            ClusterAction,
            DescribeConfigs,
            AlterConfigs,
            IdempotentWrite,
        ],
    };
    ensure!(
        operation == All || fitting.contains(&operation),
        "no request needs {} on a {}; its operations are all, {}",
        word(operation),
        word(kind),
        words(fitting)
    );
    Ok(())
}

fn words(operations: &[Operation]) -> String {
    Vec::from_iter(operations.iter().map(word)).join(", ")
}
