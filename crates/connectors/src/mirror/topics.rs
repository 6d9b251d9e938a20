//! Which topics are copied, under which names, and with which settings.

use moldau_client::ErrorCode;
use moldau_client::admin::{Admin, ConfigChange, ConfigSource, NewTopic, Resource, Topic};
use moldau_connect::{Config, Result};

/// Settings that make sense only where they are.
pub(super) const OF_ONE_CLUSTER: &str = r".*\.throttled\.replicas,message\.timestamp\..*,unclean\.leader\.election\.enable,min\.insync\.replicas,confluent\..*";

type Matcher = Box<dyn Fn(&str) -> bool>;

pub(super) struct Policy {
    is_wanted: Matcher,
    is_excluded: Matcher,
    is_local_setting: Matcher,
    /// Empty if copies keep their names.
    prefix: String,
    own_prefix: String,
    copies_settings: bool,
    replicas: Option<i16>,
}

impl Policy {
    pub(super) fn new(config: &Config) -> Result<Self> {
        let prefix =
            |key| format!("{}{}", config.text(key), config.text("replication.policy.separator"));
        let keeps_names = config.choice("replication.policy.class") == "IdentityReplicationPolicy";
        Ok(Self {
            is_wanted: Box::new(config.patterns("topics")?),
            is_excluded: Box::new(config.patterns("topics.exclude")?),
            is_local_setting: Box::new(config.patterns("config.properties.exclude")?),
            prefix: if keeps_names { String::new() } else { prefix("source.cluster.alias") },
            own_prefix: prefix("target.cluster.alias"),
            copies_settings: config.flag("sync.topic.configs.enabled"),
            replicas: config.number("replication.factor").filter(|it| *it > 0).map(|it| it as i16),
        })
    }

    pub(super) fn keeps_names(&self) -> bool {
        self.prefix.is_empty()
    }

    /// `None` also for one that has come from here, or has been through the other cluster before.
    pub(super) fn name_of_copy(&self, topic: &Topic) -> Option<String> {
        let name = &*topic.name;
        let has_passed = |prefix: &str| {
            let separator = &prefix[prefix.floor_char_boundary(prefix.len().saturating_sub(1))..];
            name.starts_with(prefix) || name.contains(&format!("{separator}{prefix}"))
        };
        let is_cycle =
            !self.keeps_names() && (has_passed(&self.own_prefix) || has_passed(&self.prefix));
        (!topic.is_internal && !is_cycle && (self.is_wanted)(name) && !(self.is_excluded)(name))
            .then(|| format!("{}{name}", self.prefix))
    }

    /// Several tasks may do this at once.
    pub(super) async fn prepare_copy(
        &self,
        source: &Admin,
        target: &Admin,
        topic: &Topic,
        name: &str,
    ) -> Result<()> {
        let count = topic.partitions.len() as i32;
        let made = match target.partition_count(name).await {
            Err(error) if error.code() == Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION) => {
                // Records keep their times, however far those are from this cluster's clock.
                let new = NewTopic::new(name)
                    .partitions(count)
                    .config("message.timestamp.after.max.ms", i64::MAX.to_string());
                target
                    .create_topic(self.replicas.into_iter().fold(new, NewTopic::replication_factor))
                    .await
                    .map(drop)
            }
            Ok(present) if present < count => target.grow_topic(name, count).await.map(drop),
            other => other.map(drop),
        };
        if let Err(error) = made
            && !target.partition_count(name).await.is_ok_and(|it| it >= count)
        {
            return Err(error.into());
        }
        if self.copies_settings {
            self.copy_settings(source, target, &topic.name, name).await
        } else {
            Ok(())
        }
    }

    async fn copy_settings(
        &self,
        source: &Admin,
        target: &Admin,
        original: &str,
        copy: &str,
    ) -> Result<()> {
        let wanted = source.describe_configs(Resource::Topic(original)).await?;
        let present = target.describe_configs(Resource::Topic(copy)).await?;
        let changes =
            wanted.iter().filter(|it| !(self.is_local_setting)(&it.key)).filter_map(|wanted| {
                // One that this cluster does not have is left out.
                let present = present.iter().find(|it| it.key == wanted.key)?;
                match (wanted.source == ConfigSource::Topic, present.source == ConfigSource::Topic)
                {
                    (true, is_set) if !is_set || wanted.value != present.value => {
                        Some(ConfigChange::set(&wanted.key, wanted.value.as_ref()?))
                    }
                    (false, true) => Some(ConfigChange::delete(&wanted.key)),
                    _ => None,
                }
            });
        match Vec::from_iter(changes) {
            none if none.is_empty() => Ok(()),
            changes => Ok(target.alter_configs(Resource::Topic(copy), &changes).await?),
        }
    }
}
