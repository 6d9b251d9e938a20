//! Connectors that bring records into topics.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use moldau_client::TopicPartition;
use serde_json::Value as Json;

use crate::offsets::canonical;
use crate::{Config, Connector, Context, Record, Result};

/// One task of a source. It has a thread to itself, so it may block for a moment. After an error it
/// is dropped, and a new one starts from the committed offsets.
#[allow(async_fn_in_trait, unused_variables, reason = "its futures stay on their thread")]
pub trait Source: Connector + Sized + 'static {
    /// Whether its keys and values are bytes that need no converter.
    const IS_RAW: bool = false;

    /// The topics that it writes to. If the settings cannot tell, only an administrator may create it.
    fn topics(config: &Config) -> Option<Vec<String>> {
        None
    }

    /// Whether it can go on exactly where an offset says, which exactly-once needs.
    fn can_resume(config: &Config) -> bool {
        true
    }

    /// For an offset that somebody wants to set.
    fn check_offset(partition: &Json, offset: &Json) -> Result<()> {
        Ok(())
    }

    /// Connects, and looks up its [offsets](Context::offset).
    async fn start(cx: Context) -> Result<Self>;

    /// Adds what there is now, some thousands of records at most, and returns how long to wait before
    /// the next call.
    async fn poll(&mut self, batch: &mut Batch) -> Result<Duration>;

    /// After a commit: where each [tracked](Batch::push_tracked) record has gone, in order. `None` is
    /// one that was filtered out or skipped.
    fn written(&mut self, places: Vec<Option<(TopicPartition, i64)>>) {}
}

/// What one [poll](Source::poll) has found. All of it is committed together.
#[derive(Default)]
pub struct Batch {
    /// Each with whether it is tracked.
    pub(crate) records: Vec<(Record, bool)>,
    /// By the canonical text of their partitions.
    pub(crate) reached: BTreeMap<String, Json>,
}

impl Batch {
    /// Records for one partition are written in this order.
    pub fn push(&mut self, record: Record) {
        self.records.push((record, false));
    }

    /// The same, and [`Source::written`] will tell where it went.
    pub fn push_tracked(&mut self, record: Record) {
        self.records.push((record, true));
    }

    /// With this batch written, `partition` of the source is done up to `offset`. Both are flat objects
    /// of the connector's choice.
    pub fn reach(&mut self, partition: &Json, offset: Json) {
        self.reached.insert(canonical(partition), offset);
    }
}

pub(crate) trait AnySource {
    fn poll<'a>(&'a mut self, batch: &'a mut Batch) -> LocalBoxFuture<'a, Result<Duration>>;
    fn written(&mut self, places: Vec<Option<(TopicPartition, i64)>>);
}

impl<S: Source> AnySource for S {
    fn poll<'a>(&'a mut self, batch: &'a mut Batch) -> LocalBoxFuture<'a, Result<Duration>> {
        Box::pin(Source::poll(self, batch))
    }

    fn written(&mut self, places: Vec<Option<(TopicPartition, i64)>>) {
        Source::written(self, places);
    }
}
