//! ConsumerGroupDescribe.

use std::collections::BTreeSet;

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AssignedTopic, DescribedAssignment, DescribedConsumer, DescribedConsumerGroup, TopicIdIndexes,
};

use super::Refusal;
use super::group::partitions_of;
use super::share::{Partition, by_topic};
use crate::{Catalog, Effects, Shard};

impl<W> Shard<W> {
    /// One group of a ConsumerGroupDescribe request. The caller fills in `authorized_operations`.
    pub fn describe_consumer_group(&self, waiter: W, group_id: &str) -> Effects<W> {
        let named = DescribedConsumerGroup { group_id: group_id.to_owned(), ..Default::default() };
        let Some(group) = self.consumers.get(group_id) else {
            let (error_code, message) = self.no_consumer_group(group_id);
            let refused =
                DescribedConsumerGroup { error_code, error_message: Some(message), ..named };
            return Effects::reply(waiter, refused);
        };
        let (stored, catalog) = (group.stored(&self.cx), &self.cx.catalog);
        let members = stored.members().iter().map(|(id, member)| DescribedConsumer {
            member_id: id.to_string(),
            instance_id: member.instance_id.clone(),
            rack_id: member.rack_id.clone(),
            member_epoch: stored.share(id).epoch,
            client_id: member.client_id.clone(),
            client_host: member.client_host.clone(),
            subscribed_topics: member.topics.clone(),
            subscribed_regex: member.pattern.clone(),
            assignment: with_names(catalog, stored.share(id).held().collect::<BTreeSet<_>>()),
            target_assignment: with_names(catalog, partitions_of(stored.target(id))),
            member_type: member.guest.is_none().into(),
        });
        let described = DescribedConsumerGroup {
            group_state: stored.state().to_owned(),
            group_epoch: stored.epoch().epoch,
            assignment_epoch: stored.target_epoch().epoch,
            assignor: group.assignor(&self.cx).name().to_owned(),
            members: members.collect(),
            ..named
        };
        Effects::reply(waiter, described)
    }

    /// The code is the same for a classic group, and sends an admin client on to DescribeGroups.
    pub(super) fn no_consumer_group(&self, id: &str) -> Refusal {
        let message = match self.cx.store().group(id) {
            Some(_) => format!("Group {id:.1000} is not a consumer group."),
            None => format!("Group {id:.1000} not found."),
        };
        (ErrorCode::GROUP_ID_NOT_FOUND, message)
    }
}

/// Leaves out topics that are gone.
pub(super) fn with_names(
    catalog: &Catalog,
    partitions: impl IntoIterator<Item = Partition>,
) -> DescribedAssignment {
    let named = |TopicIdIndexes { topic_id, partitions }| {
        Some(AssignedTopic { topic_id, name: catalog.name_of(topic_id)?.to_owned(), partitions })
    };
    DescribedAssignment { topics: by_topic(partitions).into_iter().filter_map(named).collect() }
}
