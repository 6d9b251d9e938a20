//! CreateTopics. Topics fail independently, and the checks run in Kafka's order, because a client
//! that meets two faults at once acts on the first.

use std::collections::BTreeMap;

use fastrand::Rng;
use moldau_config::{Settings, TopicConfig, validate_topic};
use moldau_metadata::{
    Configs, Image, MetadataRecord, Partition, Topic, collision_key, validate_topic_name,
};
use moldau_wire::messages::{
    ConfigValue, CreateTopicsRequest, CreateTopicsResponse, CreatedTopic, CreatedTopicConfig,
    NewTopic,
};
use moldau_wire::{ErrorCode, Uuid};

use crate::duplicates::distinct;
use crate::limits::check_request_size;
use crate::placement::Placer;
use crate::refusal::{check_timeout, refuse};
use crate::{Proposal, Refusal, natural_replication};

/// As a number of partitions or replicas: the cluster's default.
const UNSET: i32 = -1;

/// Kafka's name for its own metadata log, which tools expect never to be a topic.
const RESERVED_NAME: &str = "__cluster_metadata";

/// `settings` must include the dynamic ones, since the reply lists each topic's effective configs.
pub fn create_topics(
    image: &Image,
    settings: &Settings,
    rng: &mut Rng,
    request: &CreateTopicsRequest,
) -> Proposal<CreateTopicsResponse> {
    let wanted = distinct(&request.topics, |topic| topic.name.as_str());
    let admitted = check_timeout(request.timeout_ms).and_then(|()| {
        check_request_size(wanted.iter().map(|(topic, _)| partition_count(settings, topic)))
    });
    let mut planner =
        Planner { image, settings, rng, placer: Placer::new(image), planned: BTreeMap::new() };

    let mut records = Vec::new();
    let mut reply = CreateTopicsResponse::default();
    for (wanted, is_repeated) in wanted {
        reply.topics.push(
            match admitted.clone().and_then(|()| planner.plan(wanted, is_repeated)) {
                Ok(topic) => {
                    if !request.validate_only {
                        records.extend(MetadataRecord::for_new_topic(&topic));
                    }
                    created(settings, topic)
                }
                Err(refusal) => refused(wanted, refusal),
            },
        );
    }
    Proposal { records, reply }
}

struct Planner<'a> {
    image: &'a Image,
    settings: &'a Settings,
    rng: &'a mut Rng,
    placer: Placer<'a>,
    /// The names accepted so far in this request, by collision key.
    planned: BTreeMap<String, String>,
}

impl Planner<'_> {
    fn plan(&mut self, wanted: &NewTopic, is_repeated: bool) -> Result<Topic, Refusal> {
        if is_repeated {
            refuse!(INVALID_REQUEST, "the request names this topic twice; name it once");
        }
        self.check_name(&wanted.name)?;
        let configs = overrides(&wanted.configs)?;
        let config = self.settings.topic(&configs);
        let (partitions, has_natural_replication) = if wanted.assignments.is_empty() {
            let chosen = self.chosen_factor(wanted)?;
            let factor = chosen.unwrap_or_else(|| natural_replication::factor(self.image));
            (self.spread(wanted, &config, factor)?, chosen.is_none())
        } else {
            (self.assign(wanted, &config)?, false)
        };
        self.planned.insert(collision_key(&wanted.name), wanted.name.clone());
        Ok(Topic {
            name: wanted.name.clone(),
            id: self.unused_id(),
            partitions,
            configs,
            has_natural_replication,
        })
    }

    fn check_name(&self, name: &str) -> Result<(), Refusal> {
        if name == RESERVED_NAME {
            refuse!(INVALID_REQUEST, "the name `{name}` is reserved; choose another");
        }
        if let Err(invalid) = validate_topic_name(name) {
            refuse!(INVALID_TOPIC_EXCEPTION, "{invalid}");
        }
        let existing = self.image.colliding_topic(name).map(|topic| &topic.name);
        match existing.or_else(|| self.planned.get(&collision_key(name))) {
            None => Ok(()),
            Some(other) if other == name => {
                refuse!(
                    TOPIC_ALREADY_EXISTS,
                    "topic `{name}` already exists; use it, or choose another name"
                )
            }
            Some(other) => refuse!(
                INVALID_TOPIC_EXCEPTION,
                "`{name}` collides with the topic `{other}`, because metrics do not tell `.` from \
                 `_`; choose another name"
            ),
        }
    }

    fn chosen_factor(&self, wanted: &NewTopic) -> Result<Option<usize>, Refusal> {
        match wanted.replication_factor.into() {
            UNSET => Ok(self.settings.broker().default_replication_factor.map(|it| it as usize)),
            factor @ 1.. => Ok(Some(factor as usize)),
            factor => refuse!(
                INVALID_REPLICATION_FACTOR,
                "the replication factor cannot be {factor}; give 1 or more, or -1 for the default"
            ),
        }
    }

    fn spread(
        &mut self,
        wanted: &NewTopic,
        config: &TopicConfig,
        factor: usize,
    ) -> Result<Vec<Partition>, Refusal> {
        if !matches!(wanted.num_partitions, UNSET | 1..) {
            refuse!(
                INVALID_PARTITIONS,
                "a topic cannot have {} partitions; give 1 or more, or -1 for the default",
                wanted.num_partitions
            );
        }
        self.placer.spread(None, config, partition_count(self.settings, wanted), factor)
    }

    fn assign(
        &mut self,
        wanted: &NewTopic,
        config: &TopicConfig,
    ) -> Result<Vec<Partition>, Refusal> {
        if (wanted.num_partitions, wanted.replication_factor.into()) != (UNSET, UNSET) {
            refuse!(
                INVALID_REQUEST,
                "an assignment already says how many partitions and replicas there are; \
                 set both numbers to -1, or leave the assignment out"
            );
        }
        let mut sorted: Vec<_> = wanted.assignments.iter().collect();
        sorted.sort_by_key(|assignment| assignment.index);
        if (0..).zip(&sorted).any(|(index, assignment)| assignment.index != index) {
            refuse!(
                INVALID_REPLICA_ASSIGNMENT,
                "the assignment skips or repeats a partition; number them from 0 to {}",
                sorted.len() - 1
            );
        }
        let lists = sorted.iter().map(|assignment| assignment.broker_ids.as_slice());
        self.placer.assign(config, lists, sorted[0].broker_ids.len())
    }

    fn unused_id(&mut self) -> Uuid {
        loop {
            let id = Uuid::from_random(self.rng.u128(..));
            if self.image.topic_by_id(id).is_none() {
                return id;
            }
        }
    }
}

/// How many partitions `wanted` asks for; none if its number makes no sense.
fn partition_count(settings: &Settings, wanted: &NewTopic) -> usize {
    let count = match wanted.num_partitions {
        _ if !wanted.assignments.is_empty() => return wanted.assignments.len(),
        UNSET => settings.broker().num_partitions,
        count => count,
    };
    count.try_into().unwrap_or(0)
}

/// Of a key that is given twice, the last value counts.
fn overrides(given: &[ConfigValue]) -> Result<Configs, Refusal> {
    let mut configs = Configs::new();
    for ConfigValue { name, value } in given {
        let Some(value) = value else {
            refuse!(INVALID_CONFIG, "`{name}` is null; give it a value, or leave it out");
        };
        configs.insert(name.clone(), value.clone());
    }
    validate_topic(&configs).map_err(|error| Refusal::new(ErrorCode::INVALID_CONFIG, error))?;
    Ok(configs)
}

fn created(settings: &Settings, topic: Topic) -> CreatedTopic {
    let configs =
        settings.describe_topic(&topic.configs).into_iter().map(|entry| CreatedTopicConfig {
            name: entry.name.to_owned(),
            value: entry.value,
            read_only: false,
            config_source: entry.source as i8,
            is_sensitive: false,
        });
    CreatedTopic {
        name: topic.name,
        topic_id: topic.id,
        num_partitions: topic.partitions.len() as i32,
        replication_factor: topic.partitions[0].replicas.len() as i16,
        configs: Some(configs.collect()),
        ..CreatedTopic::default()
    }
}

pub(crate) fn refused(wanted: &NewTopic, refusal: Refusal) -> CreatedTopic {
    CreatedTopic {
        name: wanted.name.clone(),
        error_code: refusal.code,
        error_message: Some(refusal.message),
        // Empty and not null, as Kafka sends it.
        configs: Some(Vec::new()),
        ..CreatedTopic::default()
    }
}
