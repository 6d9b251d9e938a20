//! The assignor as the consumer group sees it. Members exchange JSON, whose unknown fields are passed
//! over, so that two releases can share a group.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use moldau_client::TopicPartition;
use moldau_client::consumer::assignor::{Assignment, Assignor, Member, Subscription};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::assignor;
use super::instance::Instance;
use crate::TaskId;

pub(super) struct TaskAssignor(pub(super) Arc<Instance>);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Introduction {
    instance: String,
    endpoint: Option<String>,
    progress: Vec<(TaskId, i64)>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Briefing {
    pub(super) standby: BTreeSet<TaskId>,
    /// The active tasks of all members, by their endpoints.
    pub(super) endpoints: Vec<(Option<String>, BTreeSet<TaskId>)>,
}

pub(super) fn decode<T: DeserializeOwned + Default>(bytes: Option<&Bytes>) -> T {
    bytes.and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default()
}

fn encode(message: &impl Serialize) -> Option<Bytes> {
    serde_json::to_vec(message).ok().map(Bytes::from)
}

impl Assignor for TaskAssignor {
    fn name(&self) -> &str {
        "moldau-streams-1"
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    fn user_data(&self, _: &Subscription) -> Option<Bytes> {
        let Instance { id, topology, config, topics, shelf, .. } = &*self.0;
        let mut progress = Vec::new();
        for (sub_topology, (part, &count)) in
            topology.parts().iter().zip(&topics.task_counts).enumerate()
        {
            let held = |partition| part.stores.iter().map(|it| shelf.progress(it, partition)).sum();
            progress.extend(
                (0..count).map(|partition| (TaskId { sub_topology, partition }, held(partition))),
            );
        }
        progress.retain(|it| it.1 > 0);
        encode(&Introduction { instance: id.clone(), endpoint: config.endpoint.clone(), progress })
    }

    fn assign(
        &self,
        members: &[Member],
        partition_counts: &BTreeMap<String, i32>,
    ) -> BTreeMap<String, Assignment> {
        let every = partition_counts
            .iter()
            .flat_map(|(topic, &count)| (0..count).map(|it| TopicPartition::new(&**topic, it)));
        let partitions = self.0.tasks_of(&Vec::from_iter(every));
        let tasks = partitions
            .keys()
            .map(|&it| (it, !self.0.topology.parts()[it.sub_topology].stores.is_empty()));

        // Of two that claim a task, the one from the later generation is right.
        let mut members = Vec::from_iter(members);
        members.sort_by_key(|it| (std::cmp::Reverse(it.subscription.generation), &it.id));
        let (mut claimed, mut endpoints, mut candidates) =
            (BTreeSet::new(), Vec::new(), Vec::new());
        for Member { subscription, .. } in &members {
            let Introduction { instance, endpoint, progress } =
                decode(subscription.user_data.as_ref());
            let owned = self
                .0
                .tasks_of(&subscription.owned)
                .into_keys()
                .filter(|&it| claimed.insert(it))
                .collect();
            candidates.push(assignor::Member {
                instance,
                owned,
                progress: progress.into_iter().collect(),
            });
            endpoints.push(endpoint);
        }
        let shares =
            assignor::assign(&tasks.collect(), &candidates, self.0.config.standby_replicas);
        let endpoints =
            Vec::from_iter(endpoints.into_iter().zip(shares.iter().map(|it| it.active.clone())));
        let each = members.iter().zip(shares).map(|(member, share)| {
            let partitions = share.active.iter().flat_map(|it| partitions[it].clone()).collect();
            let user_data =
                encode(&Briefing { standby: share.standby, endpoints: endpoints.clone() });
            (member.id.clone(), Assignment { partitions, user_data })
        });
        each.collect()
    }
}

impl std::fmt::Debug for TaskAssignor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}
