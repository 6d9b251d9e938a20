//! Who may do what. A subject follows its topic: `orders-value` and `orders-key` follow `orders`, and
//! any other the topic of its own name, which need not exist.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use moldau_client::admin::{Operation, ResourceType};
use moldau_service::{ApiError, Person};

use crate::subject::Subject;

const MAX_TOPIC_CHARS: usize = 249;
const QUESTIONS_AT_ONCE: usize = 32;

fn topic_of(subject: &Subject) -> String {
    let name = subject.name();
    let name = ["-value", "-key"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name);
    let legal = |it: char| if it.is_ascii_alphanumeric() || "._-".contains(it) { it } else { '_' };
    match name {
        "" | "." | ".." => "_".into(),
        _ => name.chars().take(MAX_TOPIC_CHARS).map(legal).collect(),
    }
}

/// Without a name, `subject` stands for settings of the registry, which all may see.
pub(crate) async fn demand(
    person: &Person,
    operation: Operation,
    subject: &Subject,
) -> Result<(), ApiError> {
    match (person.name(), subject.name(), operation) {
        (None, ..) | (_, "", Operation::Describe) => Ok(()),
        (_, "", _) => person.demand(operation, ResourceType::Cluster, "kafka-cluster").await,
        _ => person.demand(operation, ResourceType::Topic, &topic_of(subject)).await,
    }
}

/// Those of `items` whose subjects the person may describe.
pub(crate) async fn visible<T>(
    person: &Person,
    mut items: Vec<T>,
    subject_of: fn(&T) -> &Subject,
) -> Result<Vec<T>, ApiError> {
    if person.name().is_none() {
        return Ok(items);
    }
    let topics = BTreeSet::from_iter(items.iter().map(|it| topic_of(subject_of(it))));
    let answers = stream::iter(topics).map(|topic| async {
        let is_allowed = person.may(Operation::Describe, ResourceType::Topic, &topic).await?;
        Ok::<_, ApiError>(is_allowed.then_some(topic))
    });
    let allowed: BTreeSet<_> = answers.buffer_unordered(QUESTIONS_AT_ONCE).try_collect().await?;
    items.retain(|it| allowed.contains(&Some(topic_of(subject_of(it)))));
    Ok(items)
}
