//! The language of the transcripts: a verb, words, and `option=value`s.
//!
//! ```text
//! join CLIENT [instance=] [protocols=A,B] [type=] [topics=A,B] [session=] [rebalance=]
//!             [owns=T-0,T-1] [reason=]
//! sync CLIENT [MEMBER:ASSIGNMENT]... [protocol=] [type=]
//! heartbeat CLIENT           leave CLIENT [MEMBER][@INSTANCE]...         forget CLIENT
//! commit CLIENT TOPIC-PARTITION:OFFSET... [epoch=] [metadata=] [retention=]
//! fetch [TOPIC-PARTITION]... [times=]        delete-offsets TOPIC-PARTITION...
//! describe          list [states=A,B] [types=A,B]          delete
//! create-topic NAME          drop-topic NAME          topics-deleted
//! wait DURATION              failover [delay=] [max-size=] [max-consumers=] [max-batch=]
//!                                     [retention=]
//! ```
//!
//! Requests also take `v=` and `group=`, and `id=` and `generation=` in place of what the client
//! remembers. `x*5` stands for `xxxxx`. An assignment such as `t-0,t-1` is a consumer's; any other
//! is opaque. `consumers` has more commands.

use std::collections::BTreeMap;

use bytes::Bytes;
use moldau_wire::Uuid;
use moldau_wire::consumer_protocol::{self, Assignment, NamedIndexes, Subscription};
use moldau_wire::messages::*;

use super::world::{Session, World};
use crate::Client;

pub(super) struct Command<'a> {
    pub(super) words: Vec<&'a str>,
    options: BTreeMap<&'a str, &'a str>,
}

impl Command<'_> {
    pub(super) fn text(&self, option: &str) -> Option<String> {
        self.options.get(option).map(|value| expand(value))
    }

    pub(super) fn text_or(&self, option: &str, default: &str) -> String {
        self.text(option).unwrap_or_else(|| default.to_owned())
    }

    pub(super) fn list(&self, option: &str, default: &str) -> Vec<String> {
        self.text_or(option, default).split_terminator(',').map(str::to_owned).collect()
    }

    pub(super) fn number<T: TryFrom<i64, Error: std::fmt::Debug>>(
        &self,
        option: &str,
        default: T,
    ) -> T {
        self.options.get(option).map_or(default, |value| quantity(value).try_into().unwrap())
    }

    pub(super) fn group(&self) -> String {
        self.text_or("group", "g")
    }
}

fn expand(text: &str) -> String {
    text.split_once('*')
        .map_or(text.to_owned(), |(text, times)| text.repeat(times.parse().unwrap()))
}

/// A plain number, or a duration in milliseconds.
fn quantity(text: &str) -> i64 {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = match &text[number.len()..] {
        "" | "ms" => 1,
        "s" => 1000,
        "m" => 60_000,
        other => panic!("unknown unit {other}"),
    };
    number.parse::<i64>().unwrap() * unit
}

pub(super) fn topic_partition(word: &str) -> (&str, i32) {
    let (topic, partition) = word.split_once('-').unwrap();
    (topic, partition.parse().unwrap())
}

fn named_partitions(list: &str) -> Vec<NamedIndexes> {
    let each = list.split(',').map(topic_partition);
    each.map(|(name, index)| NamedIndexes { name: name.into(), partitions: vec![index] }).collect()
}

fn assignment_bytes(text: &str) -> Bytes {
    if !text.contains('-') {
        return expand(text).into();
    }
    consumer_protocol::encode(0, &Assignment { topics: named_partitions(text), user_data: None })
}

fn subscription(topics: Vec<String>, owned: Option<String>) -> Bytes {
    if topics == ["garbage"] {
        return Bytes::from_static(b"\0\0\x7f\xff\xff\xff");
    }
    let version = owned.is_some().into();
    let owned = owned.as_deref().map(named_partitions).unwrap_or_default();
    consumer_protocol::encode(version, &Subscription { topics, owned, ..Default::default() })
}

impl World {
    /// Runs one command, and returns its effects as lines.
    pub(super) fn run(&mut self, line: &str) -> Vec<String> {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let command = Command {
            words: rest.split_whitespace().filter(|word| !word.contains('=')).collect(),
            options: rest.split_whitespace().filter_map(|word| word.split_once('=')).collect(),
        };
        match verb {
            "join" | "sync" | "heartbeat" | "leave" | "commit" => {
                self.member_request(verb, &command)
            }
            "fetch" | "delete-offsets" | "describe" | "list" | "delete" | "consumers"
            | "history" => self.admin_request(verb, &command),
            "beat" => self.beat(&command),
            "allow" | "disallow" => self.change_acl(verb == "allow", &command),
            "forget" => drop(self.sessions.remove(command.words[0])),
            "create-topic" => self.create_topic(command.words[0]),
            "drop-topic" | "grow-topic" => {
                match command.words[..] {
                    [name, size] => {
                        self.topics.get_mut(name).unwrap().partitions = size.parse().unwrap()
                    }
                    _ => drop(self.topics.remove(command.words[0])),
                }
                self.shard.set_catalog(&self.catalog());
            }
            "topics-deleted" => {
                let effects = self.shard.topics_deleted(|name| self.topics.get(name).copied());
                self.carry_out(effects);
            }
            "wait" => self.wait(quantity(command.words[0])),
            "failover" => {
                let config = &mut self.config;
                config.initial_rebalance_delay_ms =
                    command.number("delay", config.initial_rebalance_delay_ms);
                config.max_group_size = command.number("max-size", config.max_group_size);
                config.max_consumer_group_size =
                    command.number("max-consumers", config.max_consumer_group_size);
                config.max_batch_bytes = command.number("max-batch", config.max_batch_bytes);
                config.offsets_retention_ms =
                    command.number("retention", config.offsets_retention_ms);
                self.fail_over();
            }
            _ => panic!("unknown command: {line}"),
        }
        std::mem::take(&mut self.output)
    }

    fn member_request(&mut self, verb: &str, command: &Command<'_>) {
        let client = command.words[0];
        let remembered = self.sessions.entry(client.to_owned()).or_default();
        remembered.instance_id = command.text("instance").or(remembered.instance_id.take());
        let session = Session {
            member_id: command.text_or("id", &remembered.member_id),
            generation: command.number("generation", remembered.generation),
            ..remembered.clone()
        };
        let (now, waiter) = (self.now, self.waiter(client));
        let effects = match verb {
            "join" => {
                // The default version spares dynamic members the round trip for an id.
                let version =
                    command.number("v", if session.instance_id.is_some() { 9 } else { 3 });
                let client = Client { id: client, host: "/127.0.0.1", user: "ANONYMOUS" };
                self.shard.join_group(now, waiter, version, client, &join(command, session))
            }
            "sync" => self.shard.sync_group(
                now,
                waiter,
                command.number("v", 5),
                &self.sync(command, session),
            ),
            "heartbeat" => {
                let request = HeartbeatRequest {
                    group_id: command.group(),
                    generation_id: session.generation,
                    member_id: session.member_id,
                    group_instance_id: session.instance_id,
                };
                self.shard.heartbeat(now, waiter, &request)
            }
            "leave" => {
                let version = command.number("v", if command.words.len() > 1 { 5 } else { 2 });
                self.shard.leave_group(now, waiter, version, &self.leave(command, session))
            }
            _ => {
                let (version, request) = (command.number("v", 9), self.commit(command, session));
                self.shard.commit_offsets(now, waiter, version, &request, |name| {
                    self.topics.get(name).copied()
                })
            }
        };
        self.carry_out(effects);
    }

    fn admin_request(&mut self, verb: &str, command: &Command<'_>) {
        let (waiter, group_id) = (self.waiter("admin"), command.group());
        let lookup = |name: &str| self.topics.get(name).copied();
        let partitions = command.words.iter().map(|word| topic_partition(word));
        let effects = match verb {
            "fetch" => {
                let topics = partitions.map(|(name, index)| OffsetFetchTopic {
                    name: name.to_owned(),
                    topic_id: self.topic_id(command, name),
                    partitions: vec![index; command.number("times", 1)],
                });
                let topics = (!command.words.is_empty()).then(|| topics.collect());
                let request = OffsetFetchGroup { group_id, topics, ..Default::default() };
                self.shard.fetch_offsets(waiter, command.number("v", 9), &request, false, lookup)
            }
            "delete-offsets" => {
                let topics = partitions.map(|(name, index)| OffsetDeleteTopic {
                    name: name.to_owned(),
                    partitions: vec![OffsetDeletePartition { index }],
                });
                let request = OffsetDeleteRequest { group_id, topics: topics.collect() };
                self.shard.delete_offsets(waiter, &request, lookup)
            }
            "describe" => self.shard.describe_group(waiter, command.number("v", 6), &group_id),
            "consumers" => self.shard.describe_consumer_group(waiter, &group_id),
            "history" => self.shard.describe_rebalances(waiter, &group_id),
            "list" => {
                let request = ListGroupsRequest {
                    states_filter: command.list("states", ""),
                    types_filter: command.list("types", ""),
                };
                self.shard.list_groups(waiter, &request)
            }
            _ => self.shard.delete_group(waiter, &group_id),
        };
        self.carry_out(effects);
    }

    fn member_id(&self, client: &str) -> String {
        self.sessions.get(client).map_or(client, |session| &session.member_id).to_owned()
    }

    /// What a request of the command's version says the topic's id is.
    fn topic_id(&self, command: &Command<'_>, name: &str) -> Uuid {
        match command.number("v", 9) {
            ..10 => Uuid::ZERO,
            _ => self.topics.get(name).map_or(Uuid::from_u128(u128::MAX), |topic| topic.id),
        }
    }

    fn sync(&self, command: &Command<'_>, session: Session) -> SyncGroupRequest {
        let assignments = command.words[1..].iter().map(|word| {
            let (client, assignment) = word.split_once(':').unwrap();
            MemberAssignment {
                member_id: self.member_id(client),
                assignment: assignment_bytes(assignment),
            }
        });
        SyncGroupRequest {
            group_id: command.group(),
            generation_id: session.generation,
            member_id: session.member_id,
            group_instance_id: session.instance_id,
            protocol_type: Some(command.text_or("type", "consumer"))
                .filter(|name| !name.is_empty()),
            protocol_name: command.text("protocol").or(session.protocol),
            assignments: assignments.collect(),
        }
    }

    fn leave(&self, command: &Command<'_>, session: Session) -> LeaveGroupRequest {
        let members = command.words[1..].iter().map(|word| {
            let mut parts = word.split('@');
            LeavingMember {
                member_id: self.member_id(parts.next().unwrap()),
                group_instance_id: parts.next().map(str::to_owned),
                reason: command.text("reason"),
            }
        });
        LeaveGroupRequest {
            group_id: command.group(),
            member_id: session.member_id,
            members: members.collect(),
        }
    }

    fn commit(&self, command: &Command<'_>, session: Session) -> OffsetCommitRequest {
        let topics = command.words[1..].iter().map(|word| {
            let (place, offset) = word.split_once(':').unwrap();
            let (name, index) = topic_partition(place);
            let partition = OffsetCommitPartition {
                index,
                offset: offset.parse().unwrap(),
                leader_epoch: command.number("epoch", -1),
                metadata: command.text("metadata"),
            };
            OffsetCommitTopic {
                name: name.to_owned(),
                topic_id: self.topic_id(command, name),
                partitions: vec![partition],
            }
        });
        OffsetCommitRequest {
            group_id: command.group(),
            generation_id: session.generation,
            member_id: session.member_id,
            group_instance_id: session.instance_id,
            retention_time_ms: command.number("retention", -1),
            topics: topics.collect(),
        }
    }
}

fn join(command: &Command<'_>, session: Session) -> JoinGroupRequest {
    let metadata = subscription(command.list("topics", "t"), command.text("owns"));
    let protocols = command.list("protocols", "range").into_iter();
    JoinGroupRequest {
        group_id: command.group(),
        session_timeout_ms: command.number("session", 10_000),
        rebalance_timeout_ms: command.number("rebalance", 60_000),
        member_id: session.member_id,
        group_instance_id: session.instance_id,
        protocol_type: command.text_or("type", "consumer"),
        protocols: protocols
            .map(|name| JoinGroupProtocol { name, metadata: metadata.clone() })
            .collect(),
        reason: command.text("reason"),
    }
}
