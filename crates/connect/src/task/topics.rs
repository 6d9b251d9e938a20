//! Creating the topics that tasks write to.

use moldau_client::admin::{Admin, NewTopic};
use moldau_client::{Client, ErrorCode};
use moldau_config::{ConfigMap, list_items};
use regex_lite::Regex;

use crate::config::whole_match;
use crate::{Config, Error, Result};

const PREFIX: &str = "topic.creation.";
const REPLICAS: i16 = 3;

/// A source's `topic.creation.*`: its groups, with the default one last.
pub(crate) struct Creation(Vec<Group>);

struct Group {
    include: Vec<Regex>,
    exclude: Vec<Regex>,
    partitions: Option<i32>,
    replicas: Option<i16>,
    settings: ConfigMap,
}

impl Creation {
    pub(crate) fn new(config: &Config) -> Result<Self> {
        let mut names = config.list("topic.creation.groups");
        names.extend(config.under(PREFIX).next().map(|_| "default".into()));
        names.iter().map(|it| Group::new(config, it)).collect::<Result<_>>().map(Self)
    }

    /// Without a group for it, that is left to the broker.
    pub(super) async fn create(&self, client: &Client, name: &str) -> Result<()> {
        let matches = |patterns: &[Regex]| patterns.iter().any(|it| it.is_match(name));
        let Some(group) = self.0.iter().find(|it| matches(&it.include) && !matches(&it.exclude))
        else {
            return Ok(());
        };
        let topic = group
            .settings
            .iter()
            .fold(NewTopic::new(name), |topic, (key, value)| topic.config(key, value));
        create_topic(
            client,
            name,
            group.partitions.into_iter().fold(topic, NewTopic::partitions),
            group.replicas,
        )
        .await
    }
}

impl Group {
    fn new(config: &Config, name: &str) -> Result<Self> {
        let (usual, own) = (format!("{PREFIX}default."), format!("{PREFIX}{name}."));
        let all = config.under(&usual).chain(config.under(&own));
        let mut settings = ConfigMap::from_iter(all.map(|(key, value)| (key.into(), value.into())));
        let mut patterns = |key: &str, otherwise: &str| {
            let list = settings.remove(key).unwrap_or(otherwise.into());
            list_items(&list)
                .map(|it| whole_match(&format!("{own}{key}"), it))
                .collect::<Result<_>>()
        };
        let (include, exclude) = (
            patterns("include", if name == "default" { ".*" } else { "" })?,
            patterns("exclude", "")?,
        );
        let mut number = |key: &str| match settings.remove(key).map(|it| it.parse::<i16>()) {
            None | Some(Ok(-1)) => Ok(None),
            Some(Ok(number @ 1..)) => Ok(Some(number)),
            Some(_) => Err(Error::setting(
                &format!("{own}{key}"),
                "expected a number from 1, or -1 for the broker's default",
            )),
        };
        let (partitions, replicas) =
            (number("partitions")?.map(Into::into), number("replication.factor")?);
        Ok(Self { include, exclude, partitions, replicas, settings })
    }
}

/// Unless it exists. By default it has three replicas where there are three brokers.
pub(crate) async fn create_topic(
    client: &Client,
    name: &str,
    topic: NewTopic,
    replicas: Option<i16>,
) -> Result<()> {
    let admin = Admin::new(client);
    match admin.describe_topic(name).await {
        Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {}
        found => return Ok(found.map(drop)?),
    }
    let usual =
        (admin.describe_cluster().await?.brokers.len() >= REPLICAS as usize).then_some(REPLICAS);
    match admin
        .create_topic(replicas.or(usual).into_iter().fold(topic, NewTopic::replication_factor))
        .await
    {
        Err(error) if error.code() != Some(ErrorCode::TOPIC_ALREADY_EXISTS) => Err(error.into()),
        _ => Ok(()),
    }
}
