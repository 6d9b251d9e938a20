//! Which topics are copied, and their settings.

use std::collections::BTreeMap;

use anyhow::Context;
use moldau_client::TopicPartition;
use moldau_client::admin::{Config, ConfigChange, ConfigSource, NewTopic, Resource, Topic};
use moldau_config::{ConfigMap, topic_key};
use serde_json::{Value, json};

use super::Migration;

/// While a topic has it, it is read-only.
const MARK: &str = "migration.source";
/// Copied even as defaults, since Kafka calls a `retention.ms` one that comes from `log.retention.hours`.
const DELETING: [&str; 3] = ["cleanup.policy", "retention.bytes", "retention.ms"];
/// These depend on a cluster's brokers.
const OF_ONE_CLUSTER: [&str; 4] = [
    "min.insync.replicas",
    "leader.replication.throttled.replicas",
    "follower.replication.throttled.replicas",
    MARK,
];

#[derive(Default)]
pub(super) struct Survey {
    pub(super) topics: Vec<Wanted>,
    /// Those that were chosen, and cannot be copied.
    pub(super) skipped: Vec<String>,
    pub(super) omissions: Vec<String>,
}

pub(super) struct Wanted {
    pub(super) original: Topic,
    settings: ConfigMap,
    /// Its partitions and its own settings, if there is a copy.
    copy: Option<(usize, ConfigMap)>,
}

impl Survey {
    pub(super) fn partitions(&self) -> Vec<TopicPartition> {
        self.topics.iter().flat_map(|it| it.original.topic_partitions()).collect()
    }

    pub(super) fn rows(&self) -> Value {
        let row = |it: &Wanted| {
            let settings = it
                .settings
                .iter()
                .filter(|it| it.0 != MARK)
                .map(|(key, value)| format!("{key}={value}"));
            json!({"topic": it.original.name, "partitions": it.original.partitions.len(), "settings": Vec::from_iter(settings).join(" ")})
        };
        self.topics.iter().map(row).collect()
    }
}

impl Wanted {
    pub(super) fn is_compacted(&self) -> bool {
        self.settings.get("cleanup.policy").is_some_and(|it| it.contains("compact"))
    }
}

fn own_settings(all: Vec<Config>) -> ConfigMap {
    all.into_iter()
        .filter(|it| it.source == ConfigSource::Topic)
        .filter_map(|it| Some((it.key, it.value?)))
        .collect()
}

impl Migration {
    pub(super) async fn survey(&self) -> anyhow::Result<Survey> {
        let present = BTreeMap::from_iter(
            self.target.admin.list_topics().await?.into_iter().map(|it| (it.name.clone(), it)),
        );
        let (mut survey, mut unknown) = (Survey::default(), BTreeMap::<String, usize>::new());
        for original in self
            .source
            .admin
            .list_topics()
            .await?
            .into_iter()
            .filter(|it| !it.is_internal && self.pattern.is_match(&it.name))
        {
            let (name, mut settings) = (&original.name, ConfigMap::new());
            // What a broker sets for all its topics becomes each one's own, or a shorter retention here would delete records.
            for config in self.source.admin.describe_configs(Resource::Topic(name)).await? {
                match config.value.filter(|_| {
                    (config.source != ConfigSource::Default || DELETING.contains(&&*config.key))
                        && !OF_ONE_CLUSTER.contains(&&*config.key)
                }) {
                    Some(value) if topic_key(&config.key).is_some() => {
                        _ = settings.insert(config.key, value)
                    }
                    Some(_) => *unknown.entry(config.key).or_default() += 1,
                    None => {}
                }
            }
            settings.insert(MARK.into(), format!("topic {}", original.id));
            let copy = match present.get(name) {
                Some(it) => Some((
                    it.partitions.len(),
                    own_settings(self.target.admin.describe_configs(Resource::Topic(name)).await?),
                )),
                None => None,
            };
            let mark = copy.as_ref().map(|it| it.1.get(MARK));
            survey
                .skipped
                .extend(mark.filter(|it| *it != settings.get(MARK)).map(|_| name.clone()));
            match mark {
                Some(None) => survey
                    .omissions
                    .push(format!("The topic {name}: it is here already, or has been promoted")),
                Some(Some(mark)) if *mark != settings[MARK] => {
                    survey.omissions.push(format!("The topic {name}: the copy here is of another topic of that name; delete it to start again"));
                }
                _ => survey.topics.push(Wanted { original, settings, copy }),
            }
        }
        survey.omissions.extend(unknown.iter().map(|(key, count)| {
            format!("The setting {key} of {count} topics: Moldau has none such")
        }));
        for group in
            self.source.admin.list_groups().await?.iter().filter(|it| it.protocol == "share")
        {
            survey.omissions.push(format!("The share group {}: Moldau has none such", group.name));
        }
        survey.omissions.push("Replication factors, min.insync.replicas and the brokers' settings: this cluster's own apply".into());
        survey
            .omissions
            .push("Transactional ids: their producers get new ids as they start here".into());
        Ok(survey)
    }

    pub(super) async fn prepare_topics(&self, survey: &Survey) -> anyhow::Result<()> {
        let admin = &self.target.admin;
        for Wanted { original: Topic { name, partitions, .. }, settings, copy } in &survey.topics {
            let prepare = async {
                let Some((count, present)) = copy else {
                    let new = NewTopic::new(name).partitions(partitions.len() as i32);
                    return admin
                        .create_topic(
                            settings.iter().fold(new, |new, (key, value)| new.config(key, value)),
                        )
                        .await
                        .map(drop);
                };
                if *count < partitions.len() {
                    admin.grow_topic(name, partitions.len() as i32).await?;
                }
                let set = settings
                    .iter()
                    .filter(|it| present.get(it.0) != Some(it.1))
                    .map(|(key, value)| ConfigChange::set(key, value));
                let gone = present
                    .keys()
                    .filter(|it| !settings.contains_key(*it) && !OF_ONE_CLUSTER.contains(&&***it));
                let changes = Vec::from_iter(set.chain(gone.map(|it| ConfigChange::delete(it))));
                if changes.is_empty() {
                    Ok(())
                } else {
                    admin.alter_configs(Resource::Topic(name), &changes).await
                }
            };
            prepare.await.with_context(|| {
                format!("cannot copy the topic {name}; leave it out with --topics")
            })?;
        }
        Ok(())
    }

    pub(super) async fn promote(&self, survey: &Survey) -> anyhow::Result<()> {
        for wanted in &survey.topics {
            self.target
                .admin
                .alter_configs(
                    Resource::Topic(&wanted.original.name),
                    &[ConfigChange::delete(MARK)],
                )
                .await?;
        }
        Ok(())
    }
}
