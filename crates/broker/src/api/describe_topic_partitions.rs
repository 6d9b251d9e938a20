//! DescribeTopicPartitions: topics in order of name, a page of partitions at a time.

use std::collections::BTreeSet;

use moldau_auth::acl::Operation;
use moldau_metadata::{Image, Partition, is_internal};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    Cursor, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse, DescribedPartition,
    DescribedTopic,
};

use super::metadata::{offline_replicas, why_unknown};
use super::{Context, Handler, operations};

impl Handler for DescribeTopicPartitionsRequest {
    async fn handle(self, cx: &mut Context) -> DescribeTopicPartitionsResponse {
        let view = cx.node.view.load();
        let image = &view.image;
        let names: BTreeSet<&str> = match &self.topics[..] {
            [] => image.topics().map(|topic| &*topic.name).filter(|it| cx.sees_topic(it)).collect(),
            asked => asked.iter().map(|topic| &*topic.name).collect(),
        };
        let mut response = DescribeTopicPartitionsResponse::default();
        if self.cursor.as_ref().is_some_and(|cursor| {
            cursor.partition_index < 0
                || !(self.topics.is_empty() || names.contains(&*cursor.topic_name))
        }) {
            let refuse = |name| DescribedTopic {
                error_code: ErrorCode::INVALID_REQUEST,
                name: Some(name),
                ..Default::default()
            };
            response.topics = self.topics.iter().map(|topic| refuse(topic.name.clone())).collect();
            return response;
        }

        let cursor = self.cursor.clone().unwrap_or_default();
        let most = view.settings.broker().max_request_partition_size_limit;
        let mut room = self.response_partition_limit.min(most).max(1);
        let mut denied = Vec::new();
        for &name in names.range(&*cursor.topic_name..) {
            if !self.topics.is_empty()
                && let Err(error_code) = cx.require_on_topic(Operation::Describe, name)
            {
                let name = Some(name.to_owned());
                denied.push(DescribedTopic { error_code, name, ..Default::default() });
                continue;
            }
            let first = if name == cursor.topic_name { cursor.partition_index } else { 0 };
            let resume_at =
                |partition_index| Some(Cursor { topic_name: name.to_owned(), partition_index });
            if room == 0 {
                response.next_cursor = resume_at(0);
                break;
            }
            let mut topic = describe(image, name, first, room);
            topic.authorized_operations = operations::on_topic(cx, name);
            room -= topic.partitions.len() as i32;
            let next = first + topic.partitions.len() as i32;
            response.topics.push(topic);
            if image.topic(name).is_some_and(|topic| topic.partition(next).is_some()) {
                response.next_cursor = resume_at(next);
                break;
            }
        }
        response.topics.append(&mut denied);
        response
    }
}

fn describe(image: &Image, name: &str, first: i32, count: i32) -> DescribedTopic {
    let described = DescribedTopic { name: Some(name.to_owned()), ..Default::default() };
    let Some(topic) = image.topic(name) else {
        return DescribedTopic { error_code: why_unknown(name), ..described };
    };
    let describe = |(index, partition): (i32, &Partition)| DescribedPartition {
        error_code: ErrorCode::NONE,
        index,
        leader_id: partition.leader,
        leader_epoch: partition.leader_epoch,
        replicas: partition.replicas.to_vec(),
        isr: partition.isr.to_vec(),
        eligible_leader_replicas: Some(partition.eligible.to_vec()),
        last_known_elr: Some(partition.suspect.to_vec()),
        offline_replicas: offline_replicas(image, partition),
    };
    let page = topic.indexed_partitions().skip(first as usize).take(count as usize);
    DescribedTopic {
        topic_id: topic.id,
        is_internal: is_internal(name),
        partitions: page.map(describe).collect(),
        ..described
    }
}
