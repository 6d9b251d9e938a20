//! DeleteTopics, by name or (from version 6) by id. Topics fail independently.

use std::collections::BTreeSet;

use moldau_config::Settings;
use moldau_metadata::{Image, MetadataRecord, Topic};
use moldau_wire::messages::{DeleteTopicsRequest, DeleteTopicsResponse, DeletedTopic};
use moldau_wire::{ErrorCode, Uuid};

use crate::duplicates::distinct;
use crate::refusal::{check_timeout, error_fields, refuse};
use crate::{Proposal, Refusal};

/// A topic as the request gives it. Exactly one of the two should be set.
type Target<'a> = (Option<&'a str>, Uuid);

/// `version` is the request's: it decides how a client is told that deleting is switched off.
pub fn delete_topics(
    image: &Image,
    settings: &Settings,
    version: i16,
    request: &DeleteTopicsRequest,
) -> Proposal<DeleteTopicsResponse> {
    let by_name = request.topic_names.iter().map(|name| (Some(name.as_str()), Uuid::ZERO));
    let by_either = request.topics.iter().map(|topic| (topic.name.as_deref(), topic.topic_id));
    let targets: Vec<Target<'_>> = by_name.chain(by_either).collect();
    let admitted =
        check_enabled(settings, version).and_then(|()| check_timeout(request.timeout_ms));
    let given: BTreeSet<Target<'_>> = targets.iter().copied().collect();

    let mut records = Vec::new();
    let mut reply = DeleteTopicsResponse::default();
    let mut answer = |(name, topic_id): Target<'_>, outcome| {
        let (error_code, error_message) = error_fields(outcome);
        let name = name.map(str::to_owned);
        reply.topics.push(DeletedTopic { name, topic_id, error_code, error_message });
    };
    let mut answered = BTreeSet::new();
    for (&target, is_repeated) in distinct(&targets, |&target| target) {
        let topic = match admitted.clone().and_then(|()| find(image, target, is_repeated)) {
            Ok(topic) => topic,
            Err(refusal) => {
                answer(target, Err(refusal));
                continue;
            }
        };
        let name = Some(topic.name.as_str());
        if !(given.contains(&(name, Uuid::ZERO)) && given.contains(&(None, topic.id))) {
            records.push(MetadataRecord::DeleteTopic { id: topic.id });
            answer((name, topic.id), Ok(()));
        } else if answered.insert(topic.id) {
            let message = "the request gives this topic both by name and by id; give it once";
            answer((name, topic.id), Err(Refusal::new(ErrorCode::INVALID_REQUEST, message)));
        }
    }
    Proposal { records, reply }
}

fn check_enabled(settings: &Settings, version: i16) -> Result<(), Refusal> {
    if settings.broker().delete_topic_enable {
        return Ok(());
    }
    let code = match version {
        ..3 => ErrorCode::INVALID_REQUEST,
        _ => ErrorCode::TOPIC_DELETION_DISABLED,
    };
    Err(Refusal::new(code, "deleting topics is off; restart with `delete.topic.enable=true`"))
}

fn find<'a>(image: &'a Image, target: Target<'_>, is_repeated: bool) -> Result<&'a Topic, Refusal> {
    match target {
        _ if is_repeated => {
            refuse!(INVALID_REQUEST, "the request gives this topic twice; give it once")
        }
        (Some(name), Uuid::ZERO) => match image.topic(name) {
            Some(topic) => Ok(topic),
            None => refuse!(UNKNOWN_TOPIC_OR_PARTITION, "there is no such topic; check the name"),
        },
        (None, id) if !id.is_zero() => match image.topic_by_id(id) {
            Some(topic) => Ok(topic),
            None => refuse!(UNKNOWN_TOPIC_ID, "no topic has the id {id}; look it up again"),
        },
        _ => refuse!(INVALID_REQUEST, "give either a topic's name or its id"),
    }
}
