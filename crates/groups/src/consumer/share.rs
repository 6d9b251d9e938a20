//! What one member holds, and its next step towards its target.

use std::collections::{BTreeMap, BTreeSet};

use moldau_wire::Uuid;
use moldau_wire::messages::TopicIdIndexes;

use super::records::{HeldTopic, ShareValue};

pub(super) type Partition = (Uuid, i32);
/// Partitions, each with the epoch from which the member has had it.
pub(super) type Held = BTreeMap<Partition, i32>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Progress {
    /// It has all that the target of its epoch gives it.
    #[default]
    Settled = 0,
    /// It has been told to give partitions up.
    Revoking = 1,
    /// Others have yet to give up partitions that are meant for it.
    Waiting = 2,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Share {
    pub(super) epoch: i32,
    pub(super) previous_epoch: i32,
    pub(super) progress: Progress,
    pub(super) assigned: Held,
    /// No longer assigned, and nobody else's until the member says that it has let go.
    pub(super) revoking: Held,
}

impl Share {
    pub(super) fn held(&self) -> impl Iterator<Item = Partition> {
        self.assigned.keys().chain(self.revoking.keys()).copied()
    }

    pub(super) fn held_since(&self, partition: Partition) -> Option<i32> {
        self.assigned.get(&partition).or(self.revoking.get(&partition)).copied()
    }

    /// The share after a heartbeat. `owned` is what the member says that it uses, if it says.
    pub(super) fn step(
        &self,
        target_epoch: i32,
        target: &BTreeSet<Partition>,
        owned: Option<&BTreeSet<Partition>>,
        is_taken: impl Fn(Partition) -> bool,
    ) -> Self {
        let may_use = |held: &Held| held.keys().any(|it| owned.is_none_or(|all| all.contains(it)));
        if may_use(&self.revoking) {
            return self.clone();
        }
        let (mut assigned, revoking): (Held, Held) =
            self.assigned.iter().partition(|(partition, _)| target.contains(partition));
        let previous_epoch = self.epoch;
        if may_use(&revoking) {
            let (epoch, progress) = (self.epoch, Progress::Revoking);
            return Self { epoch, previous_epoch, progress, assigned, revoking };
        }
        for &partition in target {
            if self.revoking.contains_key(&partition) || !is_taken(partition) {
                assigned.insert(partition, target_epoch);
            }
        }
        let progress =
            if assigned.len() == target.len() { Progress::Settled } else { Progress::Waiting };
        if (target_epoch, progress, &assigned) == (self.epoch, self.progress, &self.assigned) {
            return self.clone();
        }
        Self { epoch: target_epoch, previous_epoch, progress, assigned, revoking: Held::new() }
    }

    pub(super) fn to_value(&self) -> ShareValue {
        let topics = |held: &Held| {
            let topics = by_topic(held.keys().copied()).into_iter();
            let with_epochs = |TopicIdIndexes { topic_id, partitions }| {
                let since = partitions.iter().map(|&index| held[&(topic_id, index)]).collect();
                HeldTopic { topic_id, partitions, since: Some(since) }
            };
            topics.map(with_epochs).collect()
        };
        ShareValue {
            epoch: self.epoch,
            previous_epoch: self.previous_epoch,
            progress: self.progress as i8,
            assigned: topics(&self.assigned),
            revoking: topics(&self.revoking),
        }
    }

    pub(super) fn from_value(value: ShareValue) -> Self {
        let held = |topics: Vec<HeldTopic>| {
            let each = topics.into_iter().flat_map(|HeldTopic { topic_id, partitions, since }| {
                let since = since.into_iter().flatten().chain(std::iter::repeat(value.epoch));
                partitions.into_iter().map(move |index| (topic_id, index)).zip(since)
            });
            each.collect()
        };
        Self {
            epoch: value.epoch,
            previous_epoch: value.previous_epoch,
            progress: match value.progress {
                0 => Progress::Settled,
                1 => Progress::Revoking,
                _ => Progress::Waiting,
            },
            assigned: held(value.assigned),
            revoking: held(value.revoking),
        }
    }
}

/// Takes partitions in order.
pub(super) fn by_topic(partitions: impl IntoIterator<Item = Partition>) -> Vec<TopicIdIndexes> {
    let mut topics: Vec<TopicIdIndexes> = Vec::new();
    for (topic_id, index) in partitions {
        match topics.last_mut() {
            Some(last) if last.topic_id == topic_id => last.partitions.push(index),
            _ => topics.push(TopicIdIndexes { topic_id, partitions: vec![index] }),
        }
    }
    topics
}

pub(super) fn flatten(topics: &[TopicIdIndexes]) -> BTreeSet<Partition> {
    let each = topics.iter().flat_map(|it| it.partitions.iter().map(|&index| (it.topic_id, index)));
    each.collect()
}
