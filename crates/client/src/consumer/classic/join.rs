//! One round of the classic protocol: JoinGroup, the leader's assignment, and SyncGroup.

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::ErrorCode;
use moldau_wire::consumer_protocol::PROTOCOL_TYPE;
use moldau_wire::messages::{
    JoinGroupProtocol, JoinGroupRequest, JoinGroupResponse, MemberAssignment, SyncGroupRequest,
};

use crate::config::millis;
use crate::consumer::Control;
use crate::consumer::assignor::{Assignment, Member, Subscription};
use crate::consumer::state::Membership;
use crate::{Client, Error, ErrorKind, Result};

pub(super) struct Joined {
    pub(super) assignment: Assignment,
    /// If we lead: all the group's topics, and the partition counts that we shared out.
    pub(super) led: Option<(Vec<String>, BTreeMap<String, i32>)>,
}

pub(super) async fn join(control: &Control, topics: &[String]) -> Result<Joined> {
    let (client, config) = (&control.0.client, &control.0.config);
    let group = config.group()?;
    let doing = format!("join group {group:?}");
    let connection = client.own_connection(control.coordinator_id().await?).await?;
    let _no_commits = control.0.coordinating.lock().await;
    let joined = loop {
        let request = join_request(control, group, topics);
        let joined = connection.call_up_to(&request, i16::MAX, config.max_poll_interval).await?;
        if joined.error_code != ErrorCode::MEMBER_ID_REQUIRED {
            break joined;
        }
        control.state().membership.id = joined.member_id;
    };
    Error::check(joined.error_code, &doing, guess_cause(joined.error_code))?;
    control.update(|state| {
        // Even if the sync fails, the partitions that we own are ours in this generation.
        state.membership =
            Membership { id: joined.member_id.clone(), generation: joined.generation_id };
        // What the heartbeats heard was about the one before.
        state.upset = None;
    });

    let mut request = SyncGroupRequest {
        group_id: group.into(),
        generation_id: joined.generation_id,
        member_id: joined.member_id.clone(),
        group_instance_id: config.group_instance_id.clone(),
        protocol_type: Some(PROTOCOL_TYPE.into()),
        protocol_name: joined.protocol_name.clone(),
        assignments: Vec::new(),
    };
    let mut led = None;
    if joined.leader == joined.member_id {
        let members = members(&joined)?;
        let topics = members.iter().flat_map(|member| member.subscription.topics.clone());
        let topics = Vec::from_iter(BTreeSet::from_iter(topics));
        let counts = partition_counts(client, &topics).await?;
        if !joined.skip_assignment {
            request.assignments = assign(control, &joined, &members, &counts)?;
        }
        led = Some((topics, counts));
    }
    let synced = connection.call_up_to(&request, i16::MAX, config.max_poll_interval).await?;
    Error::check(synced.error_code, &doing, guess_cause(synced.error_code))?;
    control.state().upset.take_if(|upset| upset.code() == Some(ErrorCode::REBALANCE_IN_PROGRESS));
    Ok(Joined { assignment: Assignment::decode(&synced.assignment)?, led })
}

/// Leaves out topics that do not exist.
pub(super) async fn partition_counts(
    client: &Client,
    topics: &[String],
) -> Result<BTreeMap<String, i32>> {
    let names: Vec<_> = topics.iter().map(String::as_str).collect();
    let mut counts = BTreeMap::new();
    for topic in client.fetch_metadata(Some(&names), false).await?.topics {
        let name = topic.name.unwrap_or_default();
        if topic.error_code != ErrorCode::UNKNOWN_TOPIC_OR_PARTITION {
            Error::check(topic.error_code, format_args!("subscribe to {name:?}"), None)?;
            counts.insert(name, topic.partitions.len() as i32);
        }
    }
    Ok(counts)
}

fn join_request(control: &Control, group: &str, topics: &[String]) -> JoinGroupRequest {
    let (config, member) = (&control.0.config, control.state().membership.clone());
    let protocols = config.assignors.iter().map(|assignor| {
        let mut subscription = Subscription {
            topics: topics.into(),
            user_data: None,
            owned: control.assignment(),
            generation: member.generation,
        };
        subscription.user_data = assignor.user_data(&subscription);
        JoinGroupProtocol { name: assignor.name().into(), metadata: subscription.encode() }
    });
    JoinGroupRequest {
        group_id: group.into(),
        session_timeout_ms: millis(config.session_timeout),
        rebalance_timeout_ms: millis(config.max_poll_interval),
        group_instance_id: config.group_instance_id.clone(),
        protocol_type: PROTOCOL_TYPE.into(),
        protocols: protocols.collect(),
        member_id: member.id,
        reason: None,
    }
}

fn members(joined: &JoinGroupResponse) -> Result<Vec<Member>> {
    let members = joined.members.iter().map(|member| {
        Ok(Member {
            id: member.member_id.clone(),
            instance_id: member.group_instance_id.clone(),
            subscription: Subscription::decode(&member.metadata)?,
        })
    });
    members.collect()
}

fn assign(
    control: &Control,
    joined: &JoinGroupResponse,
    members: &[Member],
    counts: &BTreeMap<String, i32>,
) -> Result<Vec<MemberAssignment>> {
    let chosen = joined.protocol_name.as_deref().unwrap_or_default();
    let assignor = control.0.config.assignors.iter().find(|assignor| assignor.name() == chosen);
    let assignor = assignor.ok_or_else(|| {
        Error::new(
            ErrorKind::Protocol,
            format!("the group chose {chosen:?}, which we did not offer"),
        )
    })?;
    let shares = assignor.assign(members, counts).into_iter();
    Ok(shares
        .map(|(member_id, share)| MemberAssignment { member_id, assignment: share.encode() })
        .collect())
}

fn guess_cause(code: ErrorCode) -> Option<&'static str> {
    Some(match code {
        ErrorCode::INCONSISTENT_GROUP_PROTOCOL => {
            "its members share no `partition.assignment.strategy` with us"
        }
        ErrorCode::INVALID_SESSION_TIMEOUT => "`session.timeout.ms` is outside the broker's limits",
        ErrorCode::FENCED_INSTANCE_ID => "another consumer has the same `group.instance.id`",
        _ => return None,
    })
}
