//! A member's life in its group: when to join, and how partitions change hands.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use moldau_wire::ErrorCode;
use regex_lite::Regex;
use tokio::time::{Instant, sleep};

use super::join::{Joined, join, partition_counts};
use super::state::{Membership, Turn};
use super::{Control, Position};
use crate::retry::Backoff;
use crate::{Client, Error, Result, TopicPartition};

/// How often to look for a subscribed topic that does not exist yet.
const MISSING_TOPIC_INTERVAL: Duration = Duration::from_secs(1);

/// A change to the partitions that a member reads.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rebalance {
    /// These are new, and none of their records has been delivered. Ends every rebalance, so it
    /// may be empty.
    Assigned(Vec<TopicPartition>),
    /// These are about to go, and this is the last chance to commit them.
    Revoked(Vec<TopicPartition>),
    /// These are gone, and others may be reading them already.
    Lost(Vec<TopicPartition>),
}

pub(super) type Listener = Arc<dyn Fn(Rebalance, Control) -> BoxFuture<'static, ()> + Send + Sync>;

pub(super) enum Topics {
    Named(Vec<String>),
    Matching(Regex),
}

impl Topics {
    async fn names(&self, client: &Client) -> Result<Vec<String>> {
        let pattern = match self {
            Self::Named(names) => return Ok(names.clone()),
            Self::Matching(pattern) => pattern,
        };
        let topics = client.fetch_metadata(None, false).await?.topics.into_iter();
        let names = topics.filter(|topic| !topic.is_internal).filter_map(|topic| topic.name);
        let mut names: Vec<_> = names.filter(|name| pattern.is_match(name)).collect();
        names.sort_unstable();
        Ok(names)
    }
}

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
        return Err(turn.pass_on(error));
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
        return Err(turn.pass_on(error));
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

/// Gives the partitions up, even if the automatic commit fails.
pub(super) async fn revoke(control: &Control, partitions: Vec<TopicPartition>) -> Result<()> {
    if partitions.is_empty() {
        return Ok(());
    }
    announce(control, Rebalance::Revoked(partitions.clone())).await;
    let committed =
        if control.0.config.commits_automatically() { control.commit().await } else { Ok(()) };
    control.update(|state| partitions.iter().for_each(|id| state.remove(id)));
    committed
}

async fn revoke_during_rebalance(control: &Control, partitions: Vec<TopicPartition>) {
    if let Err(error) = revoke(control, partitions).await {
        tracing::warn!("some records will be read again: {error}");
    }
}

fn is_loss(error: &Error) -> bool {
    matches!(
        error.code(),
        Some(
            ErrorCode::UNKNOWN_MEMBER_ID
                | ErrorCode::ILLEGAL_GENERATION
                | ErrorCode::FENCED_INSTANCE_ID
        )
    )
}

async fn lose_all(control: &Control) {
    let _turn = GroupsTurn::wait(control).await;
    let lost = control.assignment();
    control.update(|state| lost.iter().for_each(|id| state.remove(id)));
    if !lost.is_empty() {
        announce(control, Rebalance::Lost(lost)).await;
    }
}

async fn announce(control: &Control, event: Rebalance) {
    let listener = control.state().listener.clone();
    if let Some(listener) = listener {
        listener(event, control.clone()).await;
    }
}

/// While this lives, the caller is done with all earlier records and gets no more.
struct GroupsTurn<'a>(Option<&'a Control>);

impl<'a> GroupsTurn<'a> {
    async fn wait(control: &'a Control) -> Self {
        control.update(|state| {
            if state.turn == Turn::Caller {
                state.turn = Turn::Requested;
            }
        });
        control.until(|state| (state.turn == Turn::Group).then_some(())).await;
        Self(Some(control))
    }

    /// Keeps the turn if the error loses us the partitions, so that no more of them is delivered.
    fn pass_on(mut self, error: Error) -> Error {
        if is_loss(&error) {
            self.0 = None;
        }
        error
    }
}

impl Drop for GroupsTurn<'_> {
    fn drop(&mut self) {
        if let Some(control) = self.0 {
            control.update(|state| state.turn = Turn::Caller);
        }
    }
}
