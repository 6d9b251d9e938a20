//! OffsetForLeaderEpoch: where an epoch ended, by which a reader notices that a log was cut.

use moldau_auth::acl::Operation;
use moldau_wire::messages::{
    EpochEnd, EpochEndTopic, LeaderEpochPartition, LeaderEpochTopic, OffsetForLeaderEpochRequest,
    OffsetForLeaderEpochResponse,
};

use super::{Context, Handler};
use crate::view::View;

impl Handler for OffsetForLeaderEpochRequest {
    async fn handle(self, cx: &mut Context) -> OffsetForLeaderEpochResponse {
        let view = cx.node.view.load();
        let sees_all = cx.may_on_cluster(Operation::ClusterAction);
        let answer = |LeaderEpochTopic { name, partitions }| {
            let admitted =
                if sees_all { Ok(()) } else { cx.require_on_topic(Operation::Describe, &name) };
            let answer = |ask: &LeaderEpochPartition| match admitted {
                Ok(()) => epoch_end(&view, &name, ask),
                Err(error_code) => EpochEnd { index: ask.index, error_code, ..Default::default() },
            };
            EpochEndTopic { partitions: partitions.iter().map(answer).collect(), name }
        };
        let topics = self.topics.into_iter().map(answer).collect();
        OffsetForLeaderEpochResponse { topics, ..Default::default() }
    }
}

fn epoch_end(view: &View, topic: &str, ask: &LeaderEpochPartition) -> EpochEnd {
    let found = view.partition(topic, ask.index).and_then(|partition| {
        partition.read(ask.current_leader_epoch, |replica| replica.end_of_epoch(ask.leader_epoch))
    });
    let none = EpochEnd { index: ask.index, ..Default::default() };
    match found {
        Ok(Some((leader_epoch, end_offset))) => EpochEnd { leader_epoch, end_offset, ..none },
        Ok(None) => none,
        Err(error_code) => EpochEnd { error_code, ..none },
    }
}
