//! Keeps a member in its group for as long as the caller keeps polling.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{HeartbeatRequest, LeaveGroupRequest, LeavingMember};
use tokio::time::{Instant, sleep};

use crate::connection::Connection;
use crate::consumer::Control;
use crate::consumer::state::Membership;
use crate::{Error, Result};

pub(in crate::consumer) async fn run(control: Control) {
    let config = &control.0.config;
    let (mut last_heard, mut last_member) = (Instant::now(), Membership::default());
    let mut abandoned = None;
    loop {
        sleep(config.heartbeat_interval).await;
        let (member, idle_since) = {
            let state = control.state();
            (state.membership.clone(), state.idle_since)
        };
        if member.generation < 0 || abandoned.as_ref() == Some(&member) {
            continue;
        }
        if member != last_member {
            (last_heard, last_member) = (Instant::now(), member.clone());
        }
        let expelled =
            |why| Error::broker(ErrorCode::UNKNOWN_MEMBER_ID, "stay in the group", Some(why));
        let upset = if idle_since.is_some_and(|since| since.elapsed() > config.max_poll_interval) {
            abandoned = Some(member.clone());
            expelled("there was no poll for `max.poll.interval.ms`; raise it or poll fewer records")
        } else {
            // A silent coordinator must leave us time to find its successor.
            match control.within(config.session_timeout / 3, beat(&control, &member)).await {
                Ok(()) => {
                    last_heard = Instant::now();
                    continue;
                }
                Err(error) if !error.is_retriable() => {
                    last_heard = Instant::now();
                    error
                }
                _ if last_heard.elapsed() < config.session_timeout => continue,
                _ => expelled("the coordinator has not answered for `session.timeout.ms`"),
            }
        };
        control.update(|state| {
            if state.membership == member {
                state.upset = Some(upset);
            }
        });
        // Only now, so that no record is delivered after the group has given it to another.
        if abandoned.as_ref() == Some(&member) {
            _ = leave(&control, &member).await;
        }
    }
}

async fn beat(control: &Control, member: &Membership) -> Result<()> {
    let request = HeartbeatRequest {
        group_id: control.0.config.group()?.into(),
        generation_id: member.generation,
        member_id: member.id.clone(),
        group_instance_id: control.0.config.group_instance_id.clone(),
    };
    let ask = |connection: Connection| async move {
        let code = connection.call(&request).await?.error_code;
        Error::check(code, format_args!("stay in group {:?}", request.group_id), None)
    };
    control.ask_coordinator(ask).await
}

/// Spares the group the session timeout. A static member stays, since it means to come back.
pub(in crate::consumer) async fn leave(control: &Control, member: &Membership) -> Result<()> {
    if member.id.is_empty() || control.0.config.group_instance_id.is_some() {
        return Ok(());
    }
    let request = LeaveGroupRequest {
        group_id: control.0.config.group()?.into(),
        member_id: member.id.clone(),
        members: vec![LeavingMember { member_id: member.id.clone(), ..Default::default() }],
    };
    let ask = |connection: Connection| async move {
        Error::check(connection.call(&request).await?.error_code, "leave the group", None)
    };
    control.ask_coordinator(ask).await
}
