//! AlterPartitionReassignments and ListPartitionReassignments. Partitions fail independently.

use std::collections::BTreeSet;

use moldau_config::Settings;
use moldau_metadata::{Image, MetadataRecord, Partition, Topic};
use moldau_wire::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse, ReassigningPartition,
    ReassigningTopic, TopicResults,
};

use crate::draft::{Draft, Edit};
use crate::placement::check_replicas;
use crate::refusal::{partition_result, refuse};
use crate::{Proposal, Refusal, natural_replication};

pub fn alter_reassignments(
    image: &Image,
    settings: &Settings,
    request: &AlterPartitionReassignmentsRequest,
) -> Proposal<AlterPartitionReassignmentsResponse> {
    let allow_replication_factor_change = request.allow_replication_factor_change;
    let mut draft = Draft::new(image, settings);
    let mut with_chosen_factor = BTreeSet::new();
    let mut topics = Vec::new();
    for topic in &request.topics {
        let results = topic.partitions.iter().map(|wanted| {
            let outcome = draft.edit_named(&topic.name, wanted.index, |edit| {
                let to = target(edit, wanted.replicas.as_deref(), allow_replication_factor_change)?;
                if is_choice_of_factor(image, edit.state.target().len(), to.len()) {
                    with_chosen_factor.insert(edit.id.topic_id);
                }
                edit.start_move(to);
                Ok(())
            });
            partition_result(wanted.index, outcome)
        });
        topics.push(TopicResults { name: topic.name.clone(), partitions: results.collect() });
    }
    for topic_id in with_chosen_factor {
        if image.topic_by_id(topic_id).is_some_and(|topic| topic.has_natural_replication) {
            draft.push(MetadataRecord::ReplicationChosen { topic_id });
        }
    }
    draft.finish(AlterPartitionReassignmentsResponse {
        allow_replication_factor_change,
        topics,
        ..Default::default()
    })
}

fn target(
    edit: &Edit<'_>,
    wanted: Option<&[i32]>,
    may_change_factor: bool,
) -> Result<Vec<i32>, Refusal> {
    let Some(to) = wanted else {
        if edit.state.reassignment.is_none() {
            refuse!(NO_REASSIGNMENT_IN_PROGRESS, "the partition has no reassignment to cancel");
        }
        return Ok(edit.origin().to_vec());
    };
    check_replicas(edit.image, to, &edit.state.replicas)?;
    let factor = edit.state.target().len();
    if to.len() != factor && !may_change_factor {
        refuse!(
            INVALID_REPLICATION_FACTOR,
            "the request forbids changing the replication factor from {factor} to {}; \
             list {factor} brokers, or allow the change",
            to.len()
        );
    }
    Ok(to.to_vec())
}

/// Shrinking to fit the brokers that remain is no choice: such a topic is to grow again.
fn is_choice_of_factor(image: &Image, old: usize, new: usize) -> bool {
    new > old || (new < old && new != natural_replication::factor(image))
}

/// Topics and partitions that do not exist are left out, as in Kafka.
pub fn list_reassignments(
    image: &Image,
    request: &ListPartitionReassignmentsRequest,
) -> ListPartitionReassignmentsResponse {
    let topics = match &request.topics {
        None => image
            .topics()
            .filter_map(|topic| moving_in(topic, 0..topic.partitions.len() as i32))
            .collect(),
        Some(topics) => topics
            .iter()
            .filter_map(|it| moving_in(image.topic(&it.name)?, it.partitions.iter().copied()))
            .collect(),
    };
    ListPartitionReassignmentsResponse { topics, ..Default::default() }
}

fn moving_in(topic: &Topic, indexes: impl Iterator<Item = i32>) -> Option<ReassigningTopic> {
    let partitions: Vec<_> =
        indexes.filter_map(|index| moving(index, topic.partition(index)?)).collect();
    (!partitions.is_empty()).then(|| ReassigningTopic { name: topic.name.clone(), partitions })
}

fn moving(index: i32, state: &Partition) -> Option<ReassigningPartition> {
    let moving = state.reassignment.as_ref()?;
    let except =
        |all: &[i32], not: &[i32]| all.iter().copied().filter(|id| !not.contains(id)).collect();
    Some(ReassigningPartition {
        index,
        replicas: state.replicas.to_vec(),
        adding_replicas: except(&moving.to, &moving.from),
        removing_replicas: except(&state.replicas, &moving.to),
    })
}
