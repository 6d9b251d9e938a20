//! DescribeConfigs: the settings of a topic, of a group, of this broker, or those set for all brokers.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_config::Entry;
use moldau_controller::Refusal;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    ConfigSynonym, DescribeConfigsRequest, DescribeConfigsResponse, DescribedConfig,
    DescribedResource, ResourceToDescribe, resource_type,
};

use super::metadata::why_unknown;
use super::repeats::Repeats;
use super::{Context, Handler};

impl Handler for DescribeConfigsRequest {
    async fn handle(self, cx: &mut Context) -> DescribeConfigsResponse {
        let mut repeats = Repeats::new();
        let mut response = DescribeConfigsResponse::default();
        for resource in &self.resources {
            let entries = (repeats.admit((resource.resource_type, &resource.resource_name)))
                .map_err(|code| Refusal::new(code, "name each resource once"))
                .and_then(|()| {
                    admit(
                        cx,
                        Operation::DescribeConfigs,
                        resource.resource_type,
                        &resource.resource_name,
                    )
                })
                .and_then(|()| entries(cx, resource));
            let mut result = DescribedResource {
                resource_type: resource.resource_type,
                resource_name: resource.resource_name.clone(),
                ..Default::default()
            };
            match entries {
                Ok(entries) => {
                    let keys = resource.keys.as_deref().unwrap_or_default();
                    let is_wanted =
                        |entry: &Entry| keys.is_empty() || keys.iter().any(|key| key == entry.name);
                    result.configs = entries
                        .into_iter()
                        .filter(is_wanted)
                        .map(|entry| describe(entry, &self))
                        .collect();
                }
                Err(Refusal { code, message }) => {
                    (result.error_code, result.error_message) = (code, Some(message));
                }
            }
            response.results.push(result);
        }
        response
    }
}

/// What is neither a topic nor a group belongs to the cluster.
pub(super) fn admit(
    cx: &Context,
    operation: Operation,
    kind: i8,
    name: &str,
) -> Result<(), Refusal> {
    match kind {
        resource_type::TOPIC => cx.admit_to(operation, ResourceType::Topic, name),
        resource_type::GROUP => cx.admit_to(operation, ResourceType::Group, name),
        _ => cx.admit(operation),
    }
}

fn entries(cx: &Context, resource: &ResourceToDescribe) -> Result<Vec<Entry>, Refusal> {
    let view = cx.node.view.load();
    let name = resource.resource_name.as_str();
    let invalid = |cause: String| Err(Refusal::new(ErrorCode::INVALID_REQUEST, cause));
    match resource.resource_type {
        resource_type::TOPIC => match view.image.topic(name) {
            Some(topic) => Ok(view.settings.describe_topic(&topic.configs)),
            None => Err(Refusal::new(why_unknown(name), format!("there is no topic {name:?}"))),
        },
        resource_type::BROKER if name.is_empty() => Ok(view.settings.describe_cluster()),
        resource_type::BROKER if name.parse() == Ok(cx.node.id) => {
            Ok(view.settings.describe_broker())
        }
        resource_type::BROKER => {
            invalid(format!("this is broker {}, not {name:?}; ask that broker", cx.node.id))
        }
        resource_type::GROUP if name.is_empty() => invalid("name a group".to_owned()),
        resource_type::GROUP => Ok(view.settings.describe_group(view.image.configs_of_group(name))),
        other => invalid(format!(
            "only topics, groups and brokers have settings, not resource type {other}"
        )),
    }
}

fn describe(entry: Entry, request: &DescribeConfigsRequest) -> DescribedConfig {
    let synonyms = entry.synonyms.into_iter().filter(|_| request.include_synonyms);
    DescribedConfig {
        name: entry.name.to_owned(),
        value: entry.value,
        read_only: entry.read_only,
        config_source: entry.source as i8,
        is_sensitive: entry.kind == moldau_config::Kind::Password,
        synonyms: synonyms
            .map(|synonym| ConfigSynonym {
                name: synonym.name.to_owned(),
                value: Some(synonym.value),
                source: synonym.source as i8,
            })
            .collect(),
        config_type: entry.kind as i8,
        documentation: request.include_documentation.then_some(entry.help),
    }
}
