//! The commands of the transcripts for the consumer protocol, and how their replies are shown.
//!
//! ```text
//! beat CLIENT [topics=A,B] [pattern=] [assignor=] [instance=] [rebalance=] [epoch=] [owns=T-0,T-1]
//!             [user=] [host=]
//! allow USER PREFIX [host=]          disallow USER PREFIX [host=]
//! consumers          history          grow-topic NAME PARTITIONS
//! ```
//!
//! The first `allow` switches ACLs on, and lets the user describe topics. `disallow` deletes its ACL.
//!
//! A client's id and user are its name. Its first `beat` joins and subscribes to `t`. Later ones say that it
//! owns what it was last assigned, or with `owns=?` say nothing of that.

use moldau_auth::acl::{Acl, Operation, PatternType, Permission, ResourceType};
use moldau_wire::messages::*;
use moldau_wire::{ErrorCode, Uuid};

use super::commands::{Command, topic_partition};
use super::show::{self, list};
use super::world::World;
use crate::{Client, Reply};

impl World {
    pub(super) fn beat(&mut self, command: &Command<'_>) {
        let client = command.words[0];
        let session = self.sessions.entry(client.to_owned()).or_default().clone();
        let epoch = command.number("epoch", session.generation.max(0));
        let has = |option| command.text(option).is_some();
        let owned = |word: &String| {
            let (name, index) = topic_partition(word);
            TopicIdIndexes { topic_id: self.topics[name].id, partitions: vec![index] }
        };
        let request = ConsumerGroupHeartbeatRequest {
            group_id: command.group(),
            member_id: command.text_or("id", client),
            member_epoch: epoch,
            instance_id: command.text("instance"),
            rebalance_timeout_ms: command.number("rebalance", if epoch == 0 { 60_000 } else { -1 }),
            subscribed_topics: (epoch == 0 || has("topics")).then(|| command.list("topics", "t")),
            subscribed_regex: command.text("pattern"),
            assignor: command.text("assignor"),
            owned: match command.text("owns").as_deref() {
                Some("?") => None,
                Some(_) => Some(command.list("owns", "").iter().map(owned).collect()),
                None if epoch == 0 => Some(Vec::new()),
                None => Some(session.assigned),
            },
            ..Default::default()
        };
        let (waiter, version) = (self.waiter(client), command.number("v", 1));
        let (user, host) = (command.text_or("user", client), command.text_or("host", "/127.0.0.1"));
        let client = Client { id: client, host: &host, user: &user };
        let effects = self.shard.consumer_heartbeat(self.now, waiter, version, client, &request);
        self.carry_out(effects);
    }

    pub(super) fn change_acl(&mut self, is_new: bool, command: &Command<'_>) {
        let acl = Acl {
            resource_type: ResourceType::Topic,
            pattern_type: PatternType::Prefixed,
            name: command.words[1].into(),
            principal: format!("User:{}", command.words[0]),
            host: command.text_or("host", "*"),
            operation: Operation::Describe,
            permission: Permission::Allow,
        };
        self.policy.get_or_insert_default();
        if is_new {
            self.acls.insert(acl)
        } else {
            self.acls.remove(&acl)
        }
        self.shard.set_catalog(&self.catalog());
    }

    /// `None` for the replies of the classic protocol.
    pub(super) fn show_consumer_reply(&self, reply: &Reply) -> Option<String> {
        Some(match reply {
            Reply::ConsumerHeartbeat(beat) if beat.error_code != ErrorCode::NONE => {
                format!("{}: {}", beat.error_code, beat.error_message.as_ref().unwrap())
            }
            Reply::ConsumerHeartbeat(beat) => {
                let topics = beat.assignment.as_ref().map(|it| it.topics.iter());
                let assigned = topics.map(|it| self.named(it.map(|t| (t.topic_id, &t.partitions))));
                let assigned = assigned.map_or(String::new(), |it| format!(", has {it}"));
                let pause = beat.heartbeat_interval_ms;
                format!("epoch {}{assigned}, next in {pause} ms", beat.member_epoch)
            }
            Reply::DescribeConsumerGroup(group) => self.show_group(group),
            Reply::DescribeRebalances(history) if history.error_code != ErrorCode::NONE => {
                history.error_code.to_string()
            }
            Reply::DescribeRebalances(history) => {
                let lines = history.rebalances.iter().map(|it| {
                    let (at, who) = (show::time(it.started_at_ms), &it.client_id);
                    let end = match it.duration_ms {
                        -1 => "goes on".to_owned(),
                        ms => format!("{ms} ms to epoch {} of {}", it.epoch, it.members),
                    };
                    format!("\n      {at} {} '{who}', {end}: {}", it.cause, it.detail)
                });
                format!("history{}", lines.collect::<String>())
            }
            _ => return None,
        })
    }

    fn show_group(&self, group: &DescribedConsumerGroup) -> String {
        if let Some(message) = &group.error_message {
            return format!("{}: {message}", group.error_code);
        }
        let named = |it: &DescribedAssignment| {
            self.named(it.topics.iter().map(|topic| (topic.topic_id, &topic.partitions)))
        };
        let members = group.members.iter().map(|it| {
            let kind = if it.member_type == 0 { " (classic)" } else { "" };
            let (has, target) = (named(&it.assignment), named(&it.target_assignment));
            format!("{}{kind} at {} has {has} of {target}", it.client_id, it.member_epoch)
        });
        let DescribedConsumerGroup { group_state, group_epoch, assignment_epoch, assignor, .. } =
            group;
        format!("{group_state} {group_epoch}/{assignment_epoch} {assignor} {}", list(members))
    }

    fn named<'a>(&self, topics: impl Iterator<Item = (Uuid, &'a Vec<i32>)>) -> String {
        list(topics.flat_map(|(id, indexes)| {
            let name = self.topics.iter().find(|(_, it)| it.id == id).map_or("?", |(name, _)| name);
            indexes.iter().map(move |index| format!("{name}-{index}"))
        }))
    }
}
