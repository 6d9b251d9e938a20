//! Copies the groups' committed offsets.

use std::collections::{BTreeMap, BTreeSet};

use moldau_client::TopicPartition;
use moldau_client::consumer::{Commit, Consumer, ConsumerConfig};

use super::{Migration, Side};

impl Side {
    /// It does not join.
    fn as_group(&self, group: &str) -> moldau_client::Result<Consumer> {
        let mut config = ConsumerConfig::default();
        (config.group_id, config.enable_auto_commit) = (Some(group.into()), false);
        Consumer::new(&self.client, config)
    }
}

impl Migration {
    /// `ends` are those of the copies. Returns what the switch has to wait for.
    ///
    /// An offset only moves forward, so a group that has moved over early keeps its place. It loses its
    /// leader epoch, which would mean something else here.
    pub(super) async fn copy_groups(
        &self,
        ends: &BTreeMap<TopicPartition, i64>,
    ) -> anyhow::Result<BTreeSet<String>> {
        let mut obstacles = BTreeSet::new();
        for group in
            self.source.admin.list_groups().await?.into_iter().filter(|it| {
                ["consumer", ""].contains(&&*it.protocol_type) || it.protocol == "streams"
            })
        {
            let name = &group.name;
            // Before the offsets, so that a member's last commit is among them.
            let is_running = !["empty", "dead"].contains(&&*group.state.to_lowercase());
            let mut offsets = self.source.admin.committed_offsets(name).await?;
            offsets.retain(|at, _| ends.contains_key(at));
            if offsets.is_empty() {
                continue;
            }
            obstacles.extend(is_running.then(|| format!("the group {name} to stop")));
            let present = self.target.admin.committed_offsets(name).await?;
            let ahead = Vec::from_iter(
                offsets
                    .into_iter()
                    .filter(|(at, offset)| present.get(at).is_none_or(|it| it < offset))
                    .map(|it| it.0),
            );
            if ahead.is_empty() {
                continue;
            }
            let commits = self.source.as_group(name)?.commits(&ahead).await?.into_iter();
            let commits = Vec::from_iter(
                commits.map(|(at, it)| (at, Commit::at(it.offset).with_metadata(it.metadata))),
            );
            match self.target.admin.describe_group(name).await {
                Ok(here) if !here.members.is_empty() => {
                    _ = obstacles
                        .insert(format!("the group {name}, which runs here, to catch up or stop"))
                }
                _ => self.target.as_group(name)?.commit_offsets(&commits).await?,
            }
        }
        Ok(obstacles)
    }
}
