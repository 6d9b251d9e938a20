//! Who may do what. To see or touch a connector takes the rights on all that it reads and writes.

use moldau_client::admin::{Operation, ResourceType};
use moldau_config::ConfigMap;
use moldau_service::{ApiError, Person};

use crate::plugin::Role;
use crate::secrets::has_placeholder;
use crate::site::Site;
use crate::transform::Transform;

type Right = (Operation, ResourceType, String);

/// `None` where the settings do not tell which topics that is.
fn needed(site: &Site, values: &ConfigMap) -> Option<Vec<Right>> {
    let plugin = site.plugin_of(values).ok()?;
    let config = plugin.config(values);
    let on_topics = |operation, names: Vec<String>| {
        names.into_iter().map(move |it| (operation, ResourceType::Topic, it))
    };
    let may_reroute = |(key, value): (&String, &String)| {
        let is_router = || Transform::named(value.trim()).is_ok_and(|it| it.0.reroutes());
        key.starts_with("transforms.")
            && key.ends_with(".type")
            && (has_placeholder(value) || is_router())
    };
    let mut rights = Vec::new();
    match plugin.role {
        Role::Source(_) if values.iter().any(may_reroute) => return None,
        Role::Source(hooks) => rights.extend(on_topics(Operation::Write, (hooks.topics)(&config)?)),
        Role::Sink(_) if config.get("topics.regex").is_some() => return None,
        Role::Sink(_) => {
            let dead_letters = config.get("errors.deadletterqueue.topic.name").map(String::from);
            rights.extend(on_topics(Operation::Read, config.list("topics")));
            rights.extend(on_topics(Operation::Write, Vec::from_iter(dead_letters)));
            rights.extend(
                config
                    .get("consumer.override.group.id")
                    .map(|it| (Operation::Read, ResourceType::Group, it.into())),
            );
        }
    }
    Some(rights).filter(|all| !all.iter().any(|it| has_placeholder(&it.2)))
}

pub(crate) async fn demand(
    site: &Site,
    person: &Person,
    values: &ConfigMap,
) -> Result<(), ApiError> {
    if person.name().is_none() {
        return Ok(());
    }
    // Who may alter the cluster could grant themselves any of them.
    let of_an_administrator =
        || vec![(Operation::Alter, ResourceType::Cluster, "kafka-cluster".into())];
    for (operation, kind, name) in needed(site, values).unwrap_or_else(of_an_administrator) {
        person
            .demand(operation, kind, &name)
            .await
            .map_err(|it| if it.code() / 100 == 403 { it.with_code(403) } else { it })?;
    }
    Ok(())
}
