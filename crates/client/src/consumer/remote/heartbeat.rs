//! ConsumerGroupHeartbeat: joins, stays in the group while the caller keeps polling, and leaves.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use moldau_wire::messages::{
    ConsumerGroupHeartbeatRequest as Request, ConsumerGroupHeartbeatResponse as Response,
};
use moldau_wire::{ErrorCode, Uuid};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::config::millis;
use crate::connection::Connection;
use crate::consumer::Control;
use crate::consumer::group::Topics;
use crate::consumer::state::Membership;
use crate::retry::Backoff;
use crate::{Error, ErrorKind, Result};

/// The first with patterns, and with ids that members choose.
const OLDEST_VERSION: i16 = 1;
/// However little a coordinator asks for.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);
/// How long leaving is tried. It only spares the group a session timeout.
const LEAVING_TIME: Duration = Duration::from_secs(5);

pub(in crate::consumer) async fn run(control: Control) {
    let mut backoff = Backoff::default();
    loop {
        control.until(|state| state.standing.is_active().then_some(())).await;
        let began = Instant::now();
        let Ending { why, must_leave } = stay(&control).await;
        tracing::warn!("joining again at the next poll: {why}");
        control.update(|state| {
            state.standing.expel();
            state.membership.generation = Membership::default().generation;
        });
        // Only now, so that no record is delivered after the group has given it to another.
        if must_leave {
            _ = leave(&control).await;
        }
        if began.elapsed() > control.0.config.session_timeout {
            backoff = Backoff::default();
        }
        sleep(backoff.next_pause()).await;
    }
}

struct Ending {
    why: String,
    must_leave: bool,
}

/// Joins unless it is a member, and sends heartbeats until that membership is over.
async fn stay(control: &Control) -> Ending {
    let (client, config) = (&control.0.client, &control.0.config);
    let ending = |why: &str, must_leave| Ending { why: why.into(), must_leave };
    let (mut backoff, mut failing_since) = (Backoff::default(), None);
    let mut session_end = Instant::now() + config.session_timeout;
    control.state().standing.has_news = true;
    loop {
        let idle_since = control.state().idle_since;
        if idle_since.is_some_and(|since| since.elapsed() > config.max_poll_interval) {
            return ending("there was no poll for `max.poll.interval.ms`", true);
        }
        let (request, sent) = (next_request(control), Instant::now());
        let is_member = request.member_epoch != Request::JOIN;
        // A silent coordinator must leave us time to find its successor, and to stop reading.
        let left = session_end.checked_duration_since(sent).filter(|_| is_member);
        let patience = left.unwrap_or(Duration::MAX).min(config.session_timeout / 3);
        let error = match control.within(patience, ask(control, &request)).await {
            Ok(response) => {
                (backoff, failing_since) = (Backoff::default(), None);
                session_end = sent + config.session_timeout;
                let interval = accept(control, response);
                let news = control.until(|state| state.standing.has_news.then_some(()));
                _ = timeout(interval, news).await;
                continue;
            }
            Err(error) => error,
        };

        // The reply may have been lost, and only a full request has it repeated.
        control.state().standing.has_news = true;
        if is_member && is_expulsion(&error) {
            return ending(&error.to_string(), false);
        }
        // Apache Kafka says this also to the member that holds the id, until that has stepped out.
        let was_ours = error.code() == Some(ErrorCode::UNRELEASED_INSTANCE_ID)
            && control.within(patience, ask(control, &farewell(control))).await.is_ok();
        let is_overdue = failing_since.get_or_insert(sent).elapsed() >= client.config().api_timeout;
        if is_overdue || !(error.is_retriable() || was_ours) {
            failing_since = None;
            control.update(|state| state.report(error.clone()));
        }
        let retry = Instant::now() + backoff.next_pause();
        sleep_until(if is_member { retry.min(session_end) } else { retry }).await;
        // After the pause, or an attempt could begin too late and keep the caller reading.
        if is_member && Instant::now() >= session_end {
            let why = format!("no heartbeat has got through for `session.timeout.ms`: {error}");
            return ending(&why, false);
        }
    }
}

/// A static member steps out instead, and its partitions wait for it for a session.
pub(in crate::consumer) async fn leave(control: &Control) -> Result<()> {
    let request = farewell(control);
    if request.member_id.is_empty() {
        return Ok(());
    }
    let attempts = control.0.client.retrying(|| ask(control, &request));
    match control.within(LEAVING_TIME, attempts).await {
        Err(error) if !is_expulsion(&error) => Err(error),
        _ => Ok(()),
    }
}

fn next_request(control: &Control) -> Request {
    let (config, mut state) = (&control.0.config, control.state());
    if state.membership.id.is_empty() {
        state.membership.id = random_id();
    }
    let brief = request(control, &state.membership, state.membership.generation.max(Request::JOIN));
    if !std::mem::take(&mut state.standing.has_news) {
        return brief;
    }
    // Null would mean unchanged, so the kind that is not used is sent empty.
    let (topics, pattern) = match state.subscription.as_deref() {
        Some(Topics::Named(names)) => (names.clone(), String::new()),
        Some(Topics::Matching(_, text)) => (Vec::new(), text.clone()),
        None => Default::default(),
    };
    Request {
        rebalance_timeout_ms: millis(config.max_poll_interval),
        subscribed_topics: Some(topics),
        subscribed_regex: Some(pattern),
        assignor: config.remote_assignor.clone(),
        owned: Some(state.standing.owned()),
        ..brief
    }
}

fn farewell(control: &Control) -> Request {
    let is_static = control.0.config.group_instance_id.is_some();
    let epoch = if is_static { Request::STEP_OUT } else { Request::LEAVE };
    request(control, &control.state().membership, epoch)
}

fn request(control: &Control, member: &Membership, member_epoch: i32) -> Request {
    Request {
        group_id: control.0.config.group_id.clone().unwrap_or_default(),
        member_id: member.id.clone(),
        member_epoch,
        instance_id: control.0.config.group_instance_id.clone(),
        ..Default::default()
    }
}

async fn ask(control: &Control, request: &Request) -> Result<Response> {
    let ask = |connection: Connection| async move {
        if !connection.version::<Request>().is_ok_and(|version| version >= OLDEST_VERSION) {
            let message = "`group.protocol=consumer` needs Apache Kafka 4.0 or later; use classic";
            return Err(Error::new(ErrorKind::Protocol, message));
        }
        let response = connection.call(request).await?;
        let verb = match request.member_epoch {
            Request::JOIN => "join",
            1.. => "stay in",
            _ => "leave",
        };
        let taken = (response.error_code == ErrorCode::UNRELEASED_INSTANCE_ID).then_some(
            "another consumer has this `group.instance.id`, until it closes or its session ends",
        );
        let doing = format_args!("{verb} group {:?}", request.group_id);
        Error::check(response.error_code, doing, taken.or(response.error_message.as_deref()))?;
        Ok(response)
    };
    control.ask_coordinator(ask).await
}

/// Returns the time until the next heartbeat.
fn accept(control: &Control, response: Response) -> Duration {
    control.update(|state| {
        state.membership.generation = response.member_epoch;
        if let Some(assignment) = &response.assignment {
            state.standing.give(&assignment.topics);
        }
    });
    let interval = response.heartbeat_interval_ms.try_into().unwrap_or_default();
    Duration::from_millis(interval).max(SHORTEST_INTERVAL)
}

fn is_expulsion(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(
            ErrorCode::UNKNOWN_MEMBER_ID
                | ErrorCode::FENCED_MEMBER_EPOCH
                | ErrorCode::FENCED_INSTANCE_ID
                | ErrorCode::GROUP_ID_NOT_FOUND
        )
    )
}

/// From the system's entropy. `fastrand` starts from the clock, which two processes may share.
fn random_id() -> String {
    let half = |index: u8| u128::from(RandomState::new().hash_one(index));
    Uuid::from_random(half(0) << 64 | half(1)).to_string()
}
