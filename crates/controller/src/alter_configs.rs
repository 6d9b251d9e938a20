//! AlterConfigs and IncrementalAlterConfigs. The first starts from nothing and the second from what
//! is set now; otherwise they are the same. Resources fail independently, and each as a whole.

use std::collections::BTreeSet;

use moldau_config::{
    Key, Settings, broker_key, group_key, list_items, topic_key, validate_broker, validate_topic,
};
use moldau_metadata::{Configs, Image, MetadataRecord, validate_topic_name};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    AlterConfigsRequest, AlterConfigsResponse, AlteredResource, ConfigChange,
    IncrementalAlterConfigsRequest, ResourceToChange, ResourceToReplace, resource_type,
};

use crate::duplicates::repeated;
use crate::limits::{MAX_CONFIGURED_GROUP_ID_BYTES, MAX_CONFIGURED_GROUPS};
use crate::refusal::{error_fields, refuse};
use crate::{Proposal, Refusal};

/// Replaces all the settings of each resource, so that keys left out return to their defaults.
pub fn alter_configs(
    image: &Image,
    settings: &Settings,
    request: &AlterConfigsRequest,
) -> Proposal<AlterConfigsResponse> {
    let resources: Vec<_> = request.resources.iter().map(as_changes).collect();
    alter_all(image, settings, &resources, Base::Nothing, request.validate_only)
}

/// Sets, deletes, appends to and subtracts from single keys.
pub fn incremental_alter_configs(
    image: &Image,
    settings: &Settings,
    request: &IncrementalAlterConfigsRequest,
) -> Proposal<AlterConfigsResponse> {
    alter_all(image, settings, &request.resources, Base::Current, request.validate_only)
}

/// What the changes are applied to.
#[derive(Clone, Copy)]
enum Base {
    Nothing,
    Current,
}

impl Base {
    fn of(self, current: Option<&Configs>) -> Configs {
        match (self, current) {
            (Self::Current, Some(current)) => current.clone(),
            _ => Configs::new(),
        }
    }
}

fn as_changes(resource: &ResourceToReplace) -> ResourceToChange {
    let sets = resource.configs.iter().map(|config| ConfigChange {
        name: config.name.clone(),
        operation: ConfigChange::SET,
        value: config.value.clone(),
    });
    ResourceToChange {
        resource_type: resource.resource_type,
        resource_name: resource.resource_name.clone(),
        configs: sets.collect(),
    }
}

fn alter_all(
    image: &Image,
    settings: &Settings,
    resources: &[ResourceToChange],
    base: Base,
    validate_only: bool,
) -> Proposal<AlterConfigsResponse> {
    fn identity(resource: &ResourceToChange) -> (i8, &str) {
        (resource.resource_type, &resource.resource_name)
    }
    let repeated = repeated(resources.iter().map(identity));

    let mut records = Vec::new();
    let mut reply = AlterConfigsResponse::default();
    // Kept up to date, so that limits count the request's earlier resources.
    let mut image = image.clone();
    for resource in resources {
        let is_repeated = repeated.contains(&identity(resource));
        let outcome = alter(&image, settings, resource, base, is_repeated);
        if let Ok(Some(record)) = &outcome {
            image.replay(record.clone()).expect("the record was made for this image");
        }
        let (error_code, error_message) =
            error_fields(outcome.map(|record| records.extend(record)));
        reply.results.push(AlteredResource {
            error_code,
            error_message,
            resource_type: resource.resource_type,
            resource_name: resource.resource_name.clone(),
        });
    }
    if validate_only {
        records.clear();
    }
    Proposal { records, reply }
}

/// Returns no record if nothing would change.
fn alter(
    image: &Image,
    settings: &Settings,
    resource: &ResourceToChange,
    base: Base,
    is_repeated: bool,
) -> Result<Option<MetadataRecord>, Refusal> {
    let ResourceToChange { resource_name: name, configs: changes, .. } = resource;
    if is_repeated {
        refuse!(INVALID_REQUEST, "the request names this resource twice; merge its changes");
    }
    if let Some(key) = repeated(changes.iter().map(|change| &change.name)).first() {
        refuse!(INVALID_REQUEST, "the request changes `{key}` twice; change it once");
    }
    let lacks_value =
        |change: &&ConfigChange| change.value.is_none() && change.operation != ConfigChange::DELETE;
    if let Some(ConfigChange { name: key, .. }) = changes.iter().find(lacks_value) {
        refuse!(INVALID_REQUEST, "`{key}` is null; give it a value");
    }
    match resource.resource_type {
        resource_type::TOPIC => alter_topic(image, name, changes, base),
        resource_type::BROKER => alter_broker(image, settings, name, changes, base),
        resource_type::GROUP => alter_group(image, settings, name, changes, base),
        other => refuse!(
            INVALID_REQUEST,
            "resources of type {other} have no settings here; name a topic, a broker or a group"
        ),
    }
}

fn alter_topic(
    image: &Image,
    name: &str,
    changes: &[ConfigChange],
    base: Base,
) -> Result<Option<MetadataRecord>, Refusal> {
    // Kafka judges the settings first, and only then whether the topic exists.
    let topic = image.topic(name);
    let configs = apply(base.of(topic.map(|topic| &topic.configs)), changes, topic_key)?;
    if name.is_empty() {
        refuse!(INVALID_REQUEST, "name a topic; the defaults for all topics are broker settings");
    }
    if let Err(invalid) = validate_topic_name(name) {
        refuse!(INVALID_TOPIC_EXCEPTION, "{invalid}");
    }
    validate_topic(&configs).map_err(|error| Refusal::new(ErrorCode::INVALID_CONFIG, error))?;
    let Some(topic) = topic else {
        refuse!(UNKNOWN_TOPIC_OR_PARTITION, "there is no topic `{name}`; check the name");
    };
    Ok((configs != topic.configs)
        .then_some(MetadataRecord::TopicConfigs { topic_id: topic.id, configs }))
}

fn alter_broker(
    image: &Image,
    settings: &Settings,
    name: &str,
    changes: &[ConfigChange],
    base: Base,
) -> Result<Option<MetadataRecord>, Refusal> {
    let (broker_id, current) = match name.parse::<i32>() {
        _ if name.is_empty() => (None, image.cluster_configs()),
        // One spelling for each id, or `1` and `01` would slip past the check for repeats.
        Ok(id) if id.to_string() == name && image.broker(id).is_some() => {
            (Some(id), image.broker_configs(id))
        }
        _ => refuse!(
            INVALID_REQUEST,
            "there is no broker `{name}`; give a broker's id, or an empty name for all brokers"
        ),
    };
    let configs = apply(base.of(Some(current)), changes, broker_key)?;
    validate_broker(&configs)
        .and_then(|()| settings.validate_group_defaults(&configs))
        .map_err(|error| Refusal::new(ErrorCode::INVALID_REQUEST, error))?;
    Ok((configs != *current).then_some(MetadataRecord::BrokerConfigs { broker_id, configs }))
}

fn alter_group(
    image: &Image,
    settings: &Settings,
    name: &str,
    changes: &[ConfigChange],
    base: Base,
) -> Result<Option<MetadataRecord>, Refusal> {
    if name.is_empty() {
        refuse!(INVALID_REQUEST, "name a group; the defaults for all groups are broker settings");
    }
    if name.len() > MAX_CONFIGURED_GROUP_ID_BYTES {
        refuse!(
            INVALID_REQUEST,
            "a group with settings needs an id of at most {MAX_CONFIGURED_GROUP_ID_BYTES} bytes"
        );
    }
    let current = image.configs_of_group(name);
    let mut configs = apply(base.of(Some(current)), changes, group_key)?;
    settings
        .validate_group(&configs)
        .map_err(|error| Refusal::new(ErrorCode::INVALID_CONFIG, error))?;
    // A number may come padded to any length.
    for value in configs.values_mut() {
        if let Ok(number) = value.trim().parse::<i64>() {
            *value = number.to_string();
        }
    }
    if configs == *current {
        return Ok(None);
    }
    if current.is_empty() && image.group_configs().len() >= MAX_CONFIGURED_GROUPS {
        refuse!(
            POLICY_VIOLATION,
            "{MAX_CONFIGURED_GROUPS} groups have settings, which is the most; delete those of \
             unused groups"
        );
    }
    Ok(Some(MetadataRecord::GroupConfigs { group_id: name.to_owned(), configs }))
}

fn apply(
    mut configs: Configs,
    changes: &[ConfigChange],
    declared: fn(&str) -> Option<&'static Key>,
) -> Result<Configs, Refusal> {
    for change in changes {
        let name = &change.name;
        match change.operation {
            ConfigChange::SET => {
                configs.insert(name.clone(), change.value.clone().unwrap_or_default())
            }
            ConfigChange::DELETE => configs.remove(name),
            ConfigChange::APPEND | ConfigChange::SUBTRACT => {
                let Some(key) = declared(name).filter(|key| key.is_list()) else {
                    refuse!(INVALID_CONFIG, "`{name}` is not a list; set its whole value instead");
                };
                let list = configs.remove(name).or_else(|| key.default_value().map(String::from));
                configs.insert(name.clone(), edit_list(&list.unwrap_or_default(), change))
            }
            other => refuse!(
                INVALID_REQUEST,
                "operation {other} is unknown; use 0 (set), 1 (delete), 2 (append) or 3 (subtract)"
            ),
        };
    }
    Ok(configs)
}

fn edit_list(list: &str, change: &ConfigChange) -> String {
    let operands = list_items(change.value.as_deref().unwrap_or_default());
    let items: Vec<&str> = if change.operation == ConfigChange::APPEND {
        let mut seen = BTreeSet::new();
        list_items(list).chain(operands).filter(|&item| seen.insert(item)).collect()
    } else {
        let unwanted: BTreeSet<_> = operands.collect();
        list_items(list).filter(|item| !unwanted.contains(item)).collect()
    };
    items.join(",")
}
