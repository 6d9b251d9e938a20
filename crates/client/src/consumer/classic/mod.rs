//! A member's life under the classic protocol: when to join, and what to do with the outcome.

pub(super) mod heartbeat;
mod join;

use std::sync::Arc;
use std::time::Duration;

use moldau_wire::ErrorCode;
use tokio::time::{Instant, sleep};

use self::join::{Joined, join, partition_counts};
use super::group::{GroupsTurn, Topics, announce, lose_all, revoke_during_rebalance};
use super::state::Membership;
use super::{Control, Position, Rebalance};
use crate::retry::Backoff;
use crate::{Client, Error, Result};

/// How often to look for a subscribed topic that does not exist yet.
const MISSING_TOPIC_INTERVAL: Duration = Duration::from_secs(1);

pub(super) async fn run(control: Control) {
    let (mut backoff, mut failing_since) = (Backoff::default(), None);
    loop {
        let outcome = generation(&control).await;
        let error = match outcome {
            Err(error) if error.code() != Some(ErrorCode::REBALANCE_IN_PROGRESS) => error,
            _ => {
                (backoff, failing_since) = (Backoff::default(), None);
                continue;
            }
        };
        control.state().coordinator = None;
        match error.code() {
            Some(code @ (ErrorCode::UNKNOWN_MEMBER_ID | ErrorCode::ILLEGAL_GENERATION)) => {
                tracing::warn!("joining again: {error}");
                lose_all(&control).await;
                let membership = &mut control.state().membership;
                membership.generation = Membership::default().generation;
                if code == ErrorCode::UNKNOWN_MEMBER_ID {
                    membership.id.clear();
                }
                failing_since = None;
            }
            // Joining afresh would fence the other in turn, so we keep our id and keep failing.
            Some(ErrorCode::FENCED_INSTANCE_ID) => {
                lose_all(&control).await;
                control.update(|state| state.report(error));
            }
            _ => {
                let since = failing_since.get_or_insert_with(Instant::now);
                if !error.is_retriable() || since.elapsed() >= control.0.client.config().api_timeout
                {
                    failing_since = None;
                    control.update(|state| state.report(error));
                }
            }
        }
        sleep(backoff.next_pause()).await;
    }
}

/// Joins, and returns when it is time to join again.
async fn generation(control: &Control) -> Result<()> {
    let turn = GroupsTurn::wait(control).await;
    let upset = control.state().upset.take();
    if let Some(error) =
        upset.filter(|error| error.code() != Some(ErrorCode::REBALANCE_IN_PROGRESS))
    {
        return Err(pass_on(turn, error));
    }
    if !control.0.config.assignors.iter().all(|assignor| assignor.is_cooperative()) {
        revoke_during_rebalance(control, control.assignment()).await;
    }
    drop(turn);

    let subscription = control.until(|state| state.subscription.clone()).await;
    let topics = subscription.names(&control.0.client).await?;
    let joined = join(control, &topics).await?;

    let turn = GroupsTurn::wait(control).await;
    // The caller may have been away so long that the assignment is void.
    let loss = control.state().upset.take_if(|upset| is_loss(upset));
    if let Some(error) = loss {
        return Err(pass_on(turn, error));
    }
    let (owned, given) = (control.assignment(), &joined.assignment.partitions);
    let revoked: Vec<_> = owned.iter().filter(|id| !given.contains(id)).cloned().collect();
    let added: Vec<_> = given.iter().filter(|id| !owned.contains(id)).cloned().collect();
    // The group hands revoked partitions on only in the next round.
    let must_rejoin = !revoked.is_empty();
    revoke_during_rebalance(control, revoked).await;
    control.update(|state| {
        state.assignment_data.clone_from(&joined.assignment.user_data);
        added.iter().for_each(|id| state.seek(id, Position::Committed));
    });
    announce(control, Rebalance::Assigned(added)).await;
    drop(turn);
    if must_rejoin {
        return Ok(());
    }

    let is_over = control.until(|state| {
        let same = state.subscription.as_ref().is_some_and(|now| Arc::ptr_eq(now, &subscription));
        (state.upset.is_some() || !same).then_some(())
    });
    tokio::select! {
        () = is_over => {}
        () = topics_change(&control.0.client, &subscription, &topics, &joined) => {}
    }
    Ok(())
}

/// Every member watches its pattern, and the leader watches the partition counts.
async fn topics_change(client: &Client, subscription: &Topics, topics: &[String], joined: &Joined) {
    let mut interval = client.config().metadata_max_age.max(Duration::from_millis(100));
    if topics.is_empty() || joined.led.as_ref().is_some_and(|(all, found)| found.len() < all.len())
    {
        interval = interval.min(MISSING_TOPIC_INTERVAL);
    }
    loop {
        sleep(interval).await;
        if subscription.names(client).await.is_ok_and(|now| now != topics) {
            return;
        }
        if let Some((all, counts)) = &joined.led
            && partition_counts(client, all).await.is_ok_and(|now| now != *counts)
        {
            return;
        }
    }
}

impl Topics {
    async fn names(&self, client: &Client) -> Result<Vec<String>> {
        let pattern = match self {
            Self::Named(names) => return Ok(names.clone()),
            Self::Matching(pattern, _) => pattern,
        };
        let topics = client.fetch_metadata(None, false).await?.topics.into_iter();
        let names = topics.filter(|topic| !topic.is_internal).filter_map(|topic| topic.name);
        let mut names: Vec<_> = names.filter(|name| pattern.matches(name)).collect();
        names.sort_unstable();
        Ok(names)
    }
}

pub(super) fn is_loss(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(
            ErrorCode::UNKNOWN_MEMBER_ID
                | ErrorCode::ILLEGAL_GENERATION
                | ErrorCode::FENCED_INSTANCE_ID
        )
    )
}

/// Keeps the turn if the error loses us the partitions, so that no more of them is delivered.
fn pass_on(turn: GroupsTurn<'_>, error: Error) -> Error {
    if is_loss(&error) {
        turn.keep();
    }
    error
}
