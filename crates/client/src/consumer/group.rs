//! How partitions change hands, under either group protocol.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use moldau_wire::Pattern;

use super::membership::no_member;
use super::state::Turn;
use super::{Control, GroupProtocol, classic, remote};
use crate::{Result, TopicPartition};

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
    /// With its text.
    Matching(Pattern, String),
}

/// Joins, and takes and gives up partitions as the group says. Never returns.
pub(super) async fn take_part(control: Control) {
    match control.0.config.group_protocol {
        GroupProtocol::Classic => classic::run(control).await,
        GroupProtocol::Consumer => remote::run(control).await,
    }
}

/// Never returns. It has a task of its own, so that a slow callback does not end the membership.
pub(super) async fn send_heartbeats(control: Control) {
    match control.0.config.group_protocol {
        GroupProtocol::Classic => classic::heartbeat::run(control).await,
        GroupProtocol::Consumer => remote::heartbeat::run(control).await,
    }
}

pub(super) async fn leave(control: &Control) -> Result<()> {
    let member = control.state().membership.clone();
    match control.0.config.group_protocol {
        GroupProtocol::Classic => classic::heartbeat::leave(control, &member).await,
        GroupProtocol::Consumer => remote::heartbeat::leave(control).await,
    }
}

/// Gives the partitions up, even if the automatic commit fails.
async fn revoke(control: &Control, partitions: Vec<TopicPartition>) -> Result<()> {
    if partitions.is_empty() {
        return Ok(());
    }
    announce(control, Rebalance::Revoked(partitions.clone())).await;
    let committed =
        if control.0.config.commits_automatically() { control.commit_last().await } else { Ok(()) };
    control.update(|state| partitions.iter().for_each(|id| state.remove(id)));
    committed
}

pub(super) async fn revoke_during_rebalance(control: &Control, partitions: Vec<TopicPartition>) {
    if let Err(error) = revoke(control, partitions).await {
        tracing::warn!("some records will be read again: {error}");
    }
}

/// On closing. The membership may have ended since the last poll, and then it is too late to commit.
pub(super) async fn give_up_all(control: &Control) -> Result<()> {
    let (config, partitions) = (&control.0.config, control.assignment());
    let is_lost = {
        let state = control.state();
        state.standing.is_expelled() || state.upset.as_ref().is_some_and(classic::is_loss)
    };
    if !is_lost || partitions.is_empty() {
        return revoke(control, partitions).await;
    }
    report_loss(control).await;
    if config.commits_automatically() { Err(no_member(config.group()?)) } else { Ok(()) }
}

pub(super) async fn lose_all(control: &Control) {
    let _turn = GroupsTurn::wait(control).await;
    report_loss(control).await;
}

async fn report_loss(control: &Control) {
    let lost = control.assignment();
    control.update(|state| lost.iter().for_each(|id| state.remove(id)));
    if !lost.is_empty() {
        announce(control, Rebalance::Lost(lost)).await;
    }
}

pub(super) async fn announce(control: &Control, event: Rebalance) {
    let listener = control.state().listener.clone();
    if let Some(listener) = listener {
        listener(event, control.clone()).await;
    }
}

/// While this lives, the caller is done with all earlier records and gets no more.
pub(super) struct GroupsTurn<'a>(Option<&'a Control>);

impl<'a> GroupsTurn<'a> {
    pub(super) async fn wait(control: &'a Control) -> Self {
        control.update(|state| {
            if state.turn == Turn::Caller {
                state.turn = Turn::Requested;
            }
        });
        control.until(|state| (state.turn == Turn::Group).then_some(())).await;
        Self(Some(control))
    }

    /// Leaves the turn with the group, for whoever waits next.
    pub(super) fn keep(mut self) {
        self.0 = None;
    }
}

impl Drop for GroupsTurn<'_> {
    fn drop(&mut self) {
        if let Some(control) = self.0 {
            control.update(|state| state.turn = Turn::Caller);
        }
    }
}
