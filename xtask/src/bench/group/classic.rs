//! A member of a classic group. The leader deals the partitions out in turn.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::{BufMut, Bytes};
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use super::{Group, Member, PARTITIONS, REBALANCE_TIMEOUT_MS, TOPIC};
use crate::connection::{Connection, Frame, check};

/// The Java client's defaults.
const SESSION_TIMEOUT_MS: i32 = 45_000;
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);
const NO_USER_DATA: i32 = -1;

pub(super) struct Classic {
    group_id: String,
    id: String,
    generation: i32,
    partitions: Vec<i32>,
    /// The request in flight, or the next.
    step: Step,
}

enum Step {
    Join(Frame<JoinGroupRequest>),
    Sync(Frame<SyncGroupRequest>),
    Beat(Frame<HeartbeatRequest>),
}

impl Classic {
    fn sync(&self, members: Vec<JoinedMember>) -> Step {
        let count = members.len();
        let share = |(place, member): (usize, JoinedMember)| MemberAssignment {
            member_id: member.member_id,
            assignment: assignment((place as i32..PARTITIONS as i32).step_by(count)),
        };
        let request = SyncGroupRequest {
            group_id: self.group_id.clone(),
            generation_id: self.generation,
            member_id: self.id.clone(),
            assignments: members.into_iter().enumerate().map(share).collect(),
            ..Default::default()
        };
        Step::Sync(Frame::new(&request, 4))
    }

    fn beat(&self) -> Step {
        let request = HeartbeatRequest {
            group_id: self.group_id.clone(),
            generation_id: self.generation,
            member_id: self.id.clone(),
            ..Default::default()
        };
        Step::Beat(Frame::new(&request, 4))
    }
}

impl Member for Classic {
    fn new(group: &Group, _: usize) -> Self {
        let (group_id, step) = (group.id.clone(), join(&group.id, ""));
        Self { group_id, id: String::new(), generation: -1, partitions: Vec::new(), step }
    }

    fn send(&mut self, _: &Group, coordinator: &mut Connection) -> Result<()> {
        match &self.step {
            Step::Join(request) => coordinator.send(request),
            Step::Sync(request) => coordinator.send(request),
            Step::Beat(request) => coordinator.send(request),
        }
    }

    fn take_reply(&mut self, coordinator: &mut Connection) -> Result<Duration> {
        let reply = coordinator.receive()?;
        let code = match &self.step {
            Step::Join(request) => {
                let joined = request.decode_reply(&reply)?;
                (self.id, self.generation) = (joined.member_id, joined.generation_id);
                if joined.error_code == ErrorCode::NONE {
                    self.step = self.sync(joined.members);
                    return Ok(Duration::ZERO);
                }
                joined.error_code
            }
            Step::Sync(request) => {
                let synced = request.decode_reply(&reply)?;
                if synced.error_code == ErrorCode::NONE {
                    self.partitions = partitions_in(&synced.assignment)?;
                }
                synced.error_code
            }
            Step::Beat(request) => request.decode_reply(&reply)?.error_code,
        };
        if [ErrorCode::MEMBER_ID_REQUIRED, ErrorCode::REBALANCE_IN_PROGRESS].contains(&code) {
            self.partitions.clear();
            self.step = join(&self.group_id, &self.id);
            return Ok(Duration::ZERO);
        }
        check(code)?;
        self.step = self.beat();
        Ok(HEARTBEAT_INTERVAL)
    }

    fn partitions(&self) -> &[i32] {
        &self.partitions
    }

    fn leave(&self, group: &Group, coordinator: &mut Connection) -> Result<()> {
        let (group_id, member_id) = (group.id.clone(), self.id.clone());
        let request = LeaveGroupRequest { group_id, member_id, ..Default::default() };
        check(coordinator.call(&Frame::new(&request, 2))?.error_code)
    }
}

fn join(group_id: &str, member_id: &str) -> Step {
    let mut subscription = naming_the_topic();
    subscription.put_i32(NO_USER_DATA);
    let protocol = JoinGroupProtocol { name: "roundrobin".into(), metadata: subscription.into() };
    let request = JoinGroupRequest {
        group_id: group_id.into(),
        session_timeout_ms: SESSION_TIMEOUT_MS,
        rebalance_timeout_ms: REBALANCE_TIMEOUT_MS,
        member_id: member_id.into(),
        protocol_type: "consumer".into(),
        protocols: vec![protocol],
        ..Default::default()
    };
    Step::Join(Frame::new(&request, 9))
}

/// How a subscription and an assignment of version 0 both begin.
fn naming_the_topic() -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.put_i16(0);
    bytes.put_i32(1);
    bytes.put_i16(TOPIC.len() as i16);
    bytes.put_slice(TOPIC.as_bytes());
    bytes
}

fn assignment(partitions: impl ExactSizeIterator<Item = i32>) -> Bytes {
    let mut bytes = naming_the_topic();
    bytes.put_i32(partitions.len() as i32);
    partitions.for_each(|index| bytes.put_i32(index));
    bytes.put_i32(NO_USER_DATA);
    bytes.into()
}

fn partitions_in(assignment: &[u8]) -> Result<Vec<i32>> {
    let numbers = assignment.strip_prefix(&naming_the_topic()[..]).context("no assignment came")?;
    let ([_count, partitions @ .., _user_data], []) = numbers.as_chunks() else {
        bail!("the assignment is cut short");
    };
    Ok(partitions.iter().copied().map(i32::from_be_bytes).collect())
}
