//! Records and replies as lines of a transcript.

use std::collections::BTreeMap;

use moldau_wire::ErrorCode;
use moldau_wire::consumer_protocol::{self, Assignment};
use moldau_wire::messages::{DescribedGroup, GroupOffsets, JoinGroupResponse, TopicOutcome};

use crate::records::Change;
use crate::{Record, Reply};

/// Client names by member id.
type Names = BTreeMap<String, String>;

/// A member that has not been told its id yet goes by the id's prefix.
fn name<'a>(names: &'a Names, member_id: &'a str) -> &'a str {
    names.get(member_id).map_or_else(|| member_id.split('-').next().unwrap(), String::as_str)
}

pub(super) fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn outcome(error: ErrorCode) -> String {
    if error == ErrorCode::NONE { "ok".to_owned() } else { error.to_string() }
}

fn text(bytes: &[u8]) -> String {
    let Ok((_, Assignment { topics, .. })) = consumer_protocol::decode(bytes) else {
        return format!("'{}'", bytes.escape_ascii());
    };
    list(topics.iter().flat_map(|it| it.partitions.iter().map(|p| format!("{}-{p}", it.name))))
}

pub(super) fn time(ms: i64) -> String {
    if ms % 60_000 == 0 { format!("{}m", ms / 60_000) } else { format!("{}s", ms as f64 / 1000.0) }
}

/// `None` for those that `consumers` and `history` show better.
pub(super) fn record(names: &Names, record: &Record) -> Option<String> {
    Some(match Change::decode(&record.key, record.value.as_deref()).unwrap() {
        Change::Offset(key, value) => {
            let offset = value.map_or("deleted".to_owned(), |value| value.offset.to_string());
            format!("write '{}' {}-{} {offset}", key.group, key.topic, key.partition)
        }
        Change::Group(key, None) => format!("write '{}' deleted", key.group),
        Change::Group(key, Some(value)) => {
            let members = value
                .members
                .iter()
                .map(|m| format!("{} {}", name(names, &m.member_id), text(&m.assignment)));
            format!("write '{}' generation {} {}", key.group, value.generation, list(members))
        }
        Change::Consumers(..) | Change::Rebalance(..) => return None,
    })
}

pub(super) fn reply(names: &Names, reply: &Reply) -> String {
    match reply {
        Reply::JoinGroup(joined) => join(names, joined),
        Reply::SyncGroup(synced) if synced.error_code == ErrorCode::NONE => {
            let protocol =
                (synced.protocol_type.as_ref().unwrap(), synced.protocol_name.as_ref().unwrap());
            format!("assigned {} under {}/{}", text(&synced.assignment), protocol.0, protocol.1)
        }
        Reply::SyncGroup(refused) => format!("sync {}", refused.error_code),
        Reply::Heartbeat(beat) => outcome(beat.error_code),
        Reply::LeaveGroup(left) if left.members.is_empty() => outcome(left.error_code),
        Reply::LeaveGroup(left) => list(left.members.iter().map(|member| {
            let instance =
                member.group_instance_id.as_ref().map_or(String::new(), |id| format!("@{id}"));
            format!("{}{instance} {}", name(names, &member.member_id), outcome(member.error_code))
        })),
        Reply::OffsetCommit(committed) => partitions(&committed.topics),
        Reply::OffsetFetch(fetched) => offsets(fetched),
        Reply::OffsetDelete(deleted) if deleted.error_code == ErrorCode::NONE => {
            partitions(&deleted.topics)
        }
        Reply::OffsetDelete(refused) => outcome(refused.error_code),
        Reply::DescribeGroup(described) => description(names, described),
        Reply::ListGroups(listed) => list(listed.groups.iter().map(|group| {
            format!(
                "'{}' {} {} '{}'",
                group.group_id, group.group_type, group.group_state, group.protocol_type
            )
        })),
        Reply::DeleteGroup(deleted) => outcome(deleted.error_code),
        other => panic!("no way to show {other:?}"),
    }
}

fn join(names: &Names, joined: &JoinGroupResponse) -> String {
    if joined.error_code != ErrorCode::NONE {
        return format!("join {} as '{}'", joined.error_code, name(names, &joined.member_id));
    }
    let protocol = joined.protocol_name.as_ref().unwrap();
    let leader = name(names, &joined.leader);
    let mut line = format!("generation {}, {protocol}, leader {leader}", joined.generation_id);
    if !joined.members.is_empty() {
        let members = joined.members.iter().map(|member| name(names, &member.member_id).to_owned());
        line += &format!(", members {}", list(members));
    }
    if joined.skip_assignment {
        line += ", skip assignment";
    }
    line
}

fn partitions(topics: &[TopicOutcome]) -> String {
    list(topics.iter().flat_map(|topic| {
        topic
            .partitions
            .iter()
            .map(|p| format!("{}-{} {}", topic.name, p.index, outcome(p.error_code)))
    }))
}

fn offsets(fetched: &GroupOffsets) -> String {
    if fetched.error_code != ErrorCode::NONE {
        return outcome(fetched.error_code);
    }
    list(fetched.topics.iter().flat_map(|topic| {
        topic.partitions.iter().map(|p| {
            let (metadata, outcome) = (p.metadata.as_ref().unwrap(), outcome(p.error_code));
            format!(
                "{}-{} {} epoch {} '{metadata}' {outcome}",
                topic.name, p.index, p.offset, p.leader_epoch
            )
        })
    }))
}

fn description(names: &Names, group: &DescribedGroup) -> String {
    if let Some(message) = &group.error_message {
        return format!("{} {}: {message}", group.group_state, group.error_code);
    }
    let members = group.members.iter().map(|member| {
        let name = name(names, &member.member_id);
        format!("{name} asks {} bytes, has {}", member.metadata.len(), text(&member.assignment))
    });
    format!(
        "{} '{}/{}' {}",
        group.group_state,
        group.protocol_type,
        group.protocol_name,
        list(members)
    )
}
