//! DescribeLogDirs: the size of each partition, and the space on the one disk.

use std::collections::{BTreeMap, BTreeSet};

use moldau_auth::acl::Operation;
use moldau_wire::messages::{
    DescribeLogDirsRequest, DescribeLogDirsResponse, LogDir, LogDirPartition, LogDirTopic,
};

use super::{Context, Handler};
use crate::view::View;

impl Handler for DescribeLogDirsRequest {
    async fn handle(self, cx: &mut Context) -> DescribeLogDirsResponse {
        if let Err(error_code) = cx.require_on_cluster(Operation::Describe) {
            return DescribeLogDirsResponse { error_code, ..Default::default() };
        }
        let root = cx.node.storage.root().to_owned();
        let path = std::path::absolute(&root).unwrap_or_else(|_| root.clone());
        let mut dir = LogDir { path: path.display().to_string(), ..Default::default() };
        if let Ok(space) = cx.node.pools.cold_reads.run(move || rustix::fs::statvfs(root)).await {
            dir.total_bytes = space.f_blocks.saturating_mul(space.f_frsize) as i64;
            dir.usable_bytes = space.f_bavail.saturating_mul(space.f_frsize) as i64;
        }

        let view = cx.node.view.load();
        let mut wanted = BTreeMap::<&str, BTreeSet<i32>>::new();
        match &self.topics {
            Some(topics) => topics.iter().for_each(|topic| {
                wanted.entry(&topic.name).or_default().extend(&topic.partitions);
            }),
            None => view.image.topics().for_each(|topic| {
                wanted.insert(&topic.name, (0..topic.partitions.len() as i32).collect());
            }),
        }
        let topics = wanted.into_iter().map(|(name, indexes)| measure(&view, name, indexes));
        dir.topics = topics.filter(|topic| !topic.partitions.is_empty()).collect();
        DescribeLogDirsResponse { results: vec![dir], ..Default::default() }
    }
}

fn measure(view: &View, name: &str, indexes: BTreeSet<i32>) -> LogDirTopic {
    let measure = |index| {
        let size =
            view.partition(name, index).ok()?.inspect(|replica| replica.log().size()).ok()?;
        Some(LogDirPartition { index, size: size as i64, ..Default::default() })
    };
    LogDirTopic {
        name: name.to_owned(),
        partitions: indexes.into_iter().filter_map(measure).collect(),
    }
}
