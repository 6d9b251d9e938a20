//! A member whose partitions the broker assigns (KIP-848).

use std::time::Duration;

use anyhow::{Context, Result};
use moldau_wire::messages::{ConsumerGroupHeartbeatRequest as Heartbeat, TopicIdIndexes};

use super::{Group, Member, REBALANCE_TIMEOUT_MS, TOPIC};
use crate::connection::{Connection, Frame, check};

const VERSION: i16 = 1;

pub(super) struct Consumer {
    id: String,
    epoch: i32,
    partitions: Vec<i32>,
    /// Whether the coordinator has yet to hear that it has these partitions.
    has_news: bool,
    pending: Option<Frame<Heartbeat>>,
}

impl Consumer {
    fn heartbeat(&self, group: &Group, member_epoch: i32) -> Heartbeat {
        let (group_id, member_id) = (group.id.clone(), self.id.clone());
        Heartbeat { group_id, member_id, member_epoch, ..Default::default() }
    }
}

impl Member for Consumer {
    fn new(group: &Group, number: usize) -> Self {
        let id = format!("{}-member-{number}", group.id);
        Self { id, epoch: Heartbeat::JOIN, partitions: Vec::new(), has_news: false, pending: None }
    }

    fn send(&mut self, group: &Group, coordinator: &mut Connection) -> Result<()> {
        let mut request = self.heartbeat(group, self.epoch);
        if self.epoch == Heartbeat::JOIN {
            request.rebalance_timeout_ms = REBALANCE_TIMEOUT_MS;
            request.subscribed_topics = Some(vec![TOPIC.into()]);
            request.owned = Some(Vec::new());
        } else if std::mem::take(&mut self.has_news) {
            let (topic_id, partitions) = (group.topic_id, self.partitions.clone());
            request.owned = Some(vec![TopicIdIndexes { topic_id, partitions }]);
        }
        coordinator.send(self.pending.insert(Frame::new(&request, VERSION)))
    }

    fn take_reply(&mut self, coordinator: &mut Connection) -> Result<Duration> {
        let request = self.pending.take().context("the coordinator closed the connection")?;
        let reply = request.decode_reply(&coordinator.receive()?)?;
        check(reply.error_code).with_context(|| reply.error_message.unwrap_or_default())?;
        self.epoch = reply.member_epoch;
        if let Some(assignment) = reply.assignment {
            let topics = assignment.topics.into_iter();
            let mut partitions = Vec::from_iter(topics.flat_map(|topic| topic.partitions));
            partitions.sort_unstable();
            self.has_news = partitions != self.partitions;
            self.partitions = partitions;
        }
        // Like real clients, it acknowledges a new assignment at once.
        let pause = if self.has_news { 0 } else { reply.heartbeat_interval_ms.try_into()? };
        Ok(Duration::from_millis(pause))
    }

    fn partitions(&self) -> &[i32] {
        &self.partitions
    }

    fn leave(&self, group: &Group, coordinator: &mut Connection) -> Result<()> {
        let request = Frame::new(&self.heartbeat(group, Heartbeat::LEAVE), VERSION);
        check(coordinator.call(&request)?.error_code)
    }
}
