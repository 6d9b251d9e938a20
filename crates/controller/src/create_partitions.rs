//! CreatePartitions: grows topics to a given number of partitions. Topics fail independently.

use moldau_config::Settings;
use moldau_metadata::{Configs, Image, MetadataRecord, Topic};
use moldau_wire::messages::{
    CreatePartitionsRequest, CreatePartitionsResponse, GrownTopic, TopicToGrow,
};

use crate::duplicates::distinct;
use crate::limits::check_request_size;
use crate::placement::Placer;
use crate::refusal::{check_timeout, error_fields, refuse};
use crate::{Proposal, Refusal, natural_replication};

pub fn create_partitions(
    image: &Image,
    request: &CreatePartitionsRequest,
) -> Proposal<CreatePartitionsResponse> {
    let wanted = distinct(&request.topics, |topic| topic.name.as_str());
    let growths =
        wanted.iter().filter_map(|(wanted, _)| Some(growth(image.topic(&wanted.name)?, wanted)));
    let admitted = check_timeout(request.timeout_ms).and_then(|()| check_request_size(growths));
    let mut placer = Placer::new(image);

    let mut records = Vec::new();
    let mut reply = CreatePartitionsResponse::default();
    for (wanted, is_repeated) in wanted {
        let outcome = admitted.clone().and_then(|()| grow(image, &mut placer, wanted, is_repeated));
        let (error_code, error_message) = error_fields(outcome.map(|added| records.extend(added)));
        reply.results.push(GrownTopic { name: wanted.name.clone(), error_code, error_message });
    }
    if request.validate_only {
        records.clear();
    }
    Proposal { records, reply }
}

fn growth(topic: &Topic, wanted: &TopicToGrow) -> usize {
    usize::try_from(wanted.count).unwrap_or(0).saturating_sub(topic.partitions.len())
}

fn grow(
    image: &Image,
    placer: &mut Placer<'_>,
    wanted: &TopicToGrow,
    is_repeated: bool,
) -> Result<Vec<MetadataRecord>, Refusal> {
    if is_repeated {
        refuse!(INVALID_REQUEST, "the request names this topic twice; name it once");
    }
    let Some(topic) = image.topic(&wanted.name) else {
        refuse!(UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic; check the name, or create it");
    };
    if moldau_metadata::is_internal(&topic.name) {
        refuse!(
            INVALID_TOPIC_EXCEPTION,
            "an internal topic cannot grow: its keys would move, and their state be lost"
        );
    }
    let (current, added) = (topic.partitions.len(), growth(topic, wanted));
    if added == 0 {
        refuse!(
            INVALID_PARTITIONS,
            "the partition count of `{}` is {current} and can only rise; give a total above that, \
             not {}",
            topic.name,
            wanted.count
        );
    }
    let factor = topic.partitions.first().map_or(1, |partition| partition.target().len());
    // The settings decide only whether brokers that are away start as standbys, and either is safe.
    let settings = Settings::default().with_dynamic(image.cluster_configs(), &Configs::new());
    let config = settings.topic(&topic.configs);
    let partitions = match &wanted.assignments {
        None if topic.has_natural_replication => {
            placer.spread(Some(topic), &config, added, natural_replication::factor(image))?
        }
        None => placer.spread(Some(topic), &config, added, factor)?,
        Some(lists) if lists.len() == added => {
            placer.assign(&config, lists.iter().map(|list| list.broker_ids.as_slice()), factor)?
        }
        Some(lists) => refuse!(
            INVALID_REPLICA_ASSIGNMENT,
            "the assignment has {} entries; give one for each new partition, {added} in all",
            lists.len()
        ),
    };
    let record = |(index, state)| MetadataRecord::Partition { topic_id: topic.id, index, state };
    Ok((current as i32..).zip(partitions).map(record).collect())
}
