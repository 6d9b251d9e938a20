//! AlterConfigs and IncrementalAlterConfigs. Each resource is allowed or denied by itself.

use moldau_auth::acl::Operation;
use moldau_config::{broker_key, group_key, topic_key};
use moldau_controller::Refusal;
use moldau_wire::messages::*;

use super::{LONGEST_WAIT_MS, forward, take_denied};
use crate::api::describe_configs::admit;
use crate::api::{Context, Handler};

/// The two requests spell their resources alike, in types of their own.
macro_rules! altering {
    ($request:ty, $verb:literal, $operation:expr) => {
        impl Handler for $request {
            async fn handle(mut self, cx: &mut Context) -> AlterConfigsResponse {
                let denied = take_denied(
                    &mut self.resources,
                    |it| (it.resource_type, it.resource_name.clone()),
                    |it| admit(cx, Operation::AlterConfigs, it.resource_type, &it.resource_name),
                );
                let mut reply = AlterConfigsResponse::default();
                if !self.resources.is_empty() {
                    reply = forward(cx, &self, LONGEST_WAIT_MS).await;
                }
                let outcomes = self.resources.iter().zip(&reply.results);
                for (resource, result) in outcomes.filter(|_| !self.validate_only) {
                    cx.audit_outcome(result.error_code, || {
                        let changes = resource.configs.iter().map(|it| {
                            let value = shown(resource.resource_type, &it.name, &it.value);
                            in_words($operation(it), &it.name, value)
                        });
                        let changes = Vec::from_iter(changes).join(", ");
                        format!("{} the settings of {}: {changes}", $verb, subject(result))
                    });
                }
                reply.results.extend(denied.into_iter().map(unaltered));
                reply
            }
        }
    };
}

altering!(AlterConfigsRequest, "replaced", |_| ConfigChange::SET);
altering!(IncrementalAlterConfigsRequest, "changed", |change: &ConfigChange| change.operation);

fn unaltered(
    ((resource_type, resource_name), refusal): ((i8, String), Refusal),
) -> AlteredResource {
    let Refusal { code: error_code, message } = refusal;
    AlteredResource { error_code, error_message: Some(message), resource_type, resource_name }
}

fn subject(AlteredResource { resource_type, resource_name: name, .. }: &AlteredResource) -> String {
    match *resource_type {
        resource_type::TOPIC => format!("topic {name}"),
        resource_type::GROUP => format!("group {name}"),
        _ if name.is_empty() => "all brokers".into(),
        _ => format!("broker {name}"),
    }
}

/// Only the value of a key that is known to be no secret.
fn shown<'a>(resource_type: i8, key: &str, value: &'a Option<String>) -> &'a str {
    let key = match resource_type {
        resource_type::TOPIC => topic_key(key),
        resource_type::GROUP => group_key(key),
        _ => broker_key(key),
    };
    match key.is_some_and(|key| !key.is_secret()) {
        true => value.as_deref().unwrap_or_default(),
        false => "[hidden]",
    }
}

fn in_words(operation: i8, key: &str, value: &str) -> String {
    match operation {
        ConfigChange::DELETE => format!("deleted {key}"),
        ConfigChange::APPEND => format!("appended {value} to {key}"),
        ConfigChange::SUBTRACT => format!("took {value} from {key}"),
        _ => format!("set {key}={value}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_and_the_values_of_unknown_keys_are_not_audited() {
        let value = Some("text".to_owned());
        assert_eq!(shown(resource_type::TOPIC, "retention.ms", &value), "text");
        assert_eq!(shown(resource_type::BROKER, "log.retention.ms", &value), "text");
        for key in ["ssl.keystore.password", "sasl.jaas.config", "no.such.key"] {
            assert_eq!(shown(resource_type::BROKER, key, &value), "[hidden]", "{key}");
        }
    }
}
