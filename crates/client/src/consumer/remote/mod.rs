//! A member's life under the consumer protocol (KIP-848), where the coordinator assigns.
//!
//! The `heartbeat` task notes what the member is given. The task here follows that, at the pace of
//! the caller's polls. They meet in `standing`.

pub(super) mod heartbeat;
mod standing;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use moldau_wire::Uuid;
use tokio::time::sleep;

use self::standing::Share;
pub(super) use self::standing::Standing;
use super::group::{GroupsTurn, announce, lose_all, revoke_during_rebalance};
use super::{Control, Position, Rebalance};
use crate::retry::Backoff;
use crate::{Client, TopicPartition};

pub(super) async fn run(control: Control) {
    loop {
        // This waits for a poll. So what the caller read as one member is never committed as the next.
        lose_all(&control).await;
        control.update(|state| state.standing = Standing::joining());
        follow(&control).await;
    }
}

/// Returns when the member is expelled.
async fn follow(control: &Control) {
    let (mut names, mut held, mut backoff) = (Names::default(), None, Backoff::default());
    loop {
        let news = control.until(|state| {
            let Standing { given, .. } = &state.standing;
            (state.standing.is_expelled() || *given != held).then(|| given.clone())
        });
        let Some(mut given) = news.await else { return };
        let is_complete = names.learn(&control.0.client, &given).await;
        given.retain(|(topic, _)| names.0.contains_key(topic));
        if held.as_ref() != Some(&given) {
            let Some(now_held) = hand_over(control, &names, &given).await else { return };
            names.0.retain(|id, _| now_held.range((*id, 0)..=(*id, i32::MAX)).next().is_some());
            held = Some(now_held);
        }
        if is_complete {
            backoff = Backoff::default();
        } else {
            sleep(backoff.next_pause()).await;
        }
    }
}

/// Gives up what is not `wanted` and takes up the rest. Returns what is then held, unless the member
/// is expelled.
async fn hand_over(control: &Control, names: &Names, wanted: &Share) -> Option<Share> {
    let _turn = GroupsTurn::wait(control).await;
    let surplus = control.state().standing.surplus(wanted)?;
    revoke_during_rebalance(control, names.of(&surplus)).await;
    let (added, held) = control.update(|state| {
        let added = names.of(&state.standing.hold(wanted)?);
        added.iter().for_each(|id| state.seek(id, Position::Committed));
        Some((added, state.standing.held.clone()))
    })?;
    announce(control, Rebalance::Assigned(added)).await;
    Some(held)
}

/// Assignments have only the ids of topics.
#[derive(Default)]
struct Names(HashMap<Uuid, Arc<str>>);

impl Names {
    /// Says whether all of the share's are known now. A broker may not have heard of a new topic.
    async fn learn(&mut self, client: &Client, share: &Share) -> bool {
        let topics = share.iter().map(|(topic, _)| *topic);
        let unknown = BTreeSet::from_iter(topics.filter(|topic| !self.0.contains_key(topic)));
        if unknown.is_empty() {
            return true;
        }
        match client.name_topics(&unknown).await {
            Ok(found) => self.0.extend(found),
            Err(error) => tracing::debug!("{error}"),
        }
        let is_complete = unknown.iter().all(|topic| self.0.contains_key(topic));
        if !is_complete {
            client.turn_to_another_broker();
        }
        is_complete
    }

    fn of(&self, share: &Share) -> Vec<TopicPartition> {
        let named = share.iter().map(|(id, index)| TopicPartition::new(self.0[id].clone(), *index));
        let mut partitions = Vec::from_iter(named);
        partitions.sort_unstable();
        partitions
    }
}
