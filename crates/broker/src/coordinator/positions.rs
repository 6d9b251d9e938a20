//! How far the groups that this broker coordinates have read, for the metrics.

use std::sync::Arc;

use moldau_groups::{Positions, TopicInfo};

use super::Coordinators;
use crate::node::Node;

impl Coordinators {
    /// Leaves out the groups that are still loading, and does not wait for commits under way.
    pub(crate) fn positions(&self, node: &Arc<Node>) -> Vec<Positions> {
        let view = node.view.load_full();
        let topics = |name: &str| {
            let topic = view.image.topic(name)?;
            Some(TopicInfo { id: topic.id, partitions: topic.partitions.len() as i32 })
        };
        let slots = self.groups.own().into_iter();
        let read = slots.map(|slot| slot.operate(node, |shard, _| Ok(shard.positions(topics))));
        read.flat_map(Result::unwrap_or_default).collect()
    }
}
