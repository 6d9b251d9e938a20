//! Kafka's four throttle settings: two rates for all brokers, and two lists on each topic.

use std::collections::BTreeSet;

use moldau_client::admin::{Admin, ConfigChange, ConfigSource, Resource};
use tracing::warn;

use super::unless_deleted;

const RATES: [&str; 2] =
    ["leader.replication.throttled.rate", "follower.replication.throttled.rate"];
const LISTS: [&str; 2] =
    ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];

pub(super) struct Throttle {
    rate: i64,
    covered: BTreeSet<String>,
    /// A run that was killed has left its rate, and so may have left lists on any topic.
    is_inherited: bool,
}

impl Throttle {
    /// Changes nothing yet.
    pub(super) async fn new(admin: &Admin, rate: Option<i64>) -> anyhow::Result<Option<Self>> {
        let configs = admin.describe_configs(Resource::Cluster).await?;
        let is_inherited = configs
            .iter()
            .any(|it| RATES.contains(&&*it.key) && it.source == ConfigSource::Cluster);
        if is_inherited && rate.is_none() {
            warn!("the cluster has a throttle; --throttle replaces it, and removes it at the end");
        }
        Ok(rate.map(|rate| Self { rate, covered: BTreeSet::new(), is_inherited }))
    }

    /// The rates are set first and removed last, so that they betray any list that is left.
    pub(super) async fn cover(
        &mut self,
        admin: &Admin,
        topics: impl Iterator<Item = &str>,
    ) -> anyhow::Result<()> {
        let rates = RATES.map(|key| ConfigChange::set(key, &self.rate.to_string()));
        admin.alter_configs(Resource::Cluster, &rates).await?;
        // Replicas that are in sync are never held back, so naming all does no harm.
        let lists = LISTS.map(|key| ConfigChange::set(key, "*"));
        for topic in topics {
            if self.covered.insert(topic.into()) {
                unless_deleted(admin.alter_configs(Resource::Topic(topic), &lists).await)?;
            }
        }
        Ok(())
    }

    pub(super) async fn lift(mut self, admin: &Admin) -> anyhow::Result<()> {
        if self.is_inherited {
            self.covered.extend(admin.list_topics().await?.into_iter().map(|topic| topic.name));
        }
        let lists = LISTS.map(ConfigChange::delete);
        for topic in &self.covered {
            unless_deleted(admin.alter_configs(Resource::Topic(topic), &lists).await)?;
        }
        Ok(admin.alter_configs(Resource::Cluster, &RATES.map(ConfigChange::delete)).await?)
    }
}
