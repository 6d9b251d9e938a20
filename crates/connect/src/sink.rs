//! Connectors that take records out of topics.

use std::collections::BTreeMap;

use futures_util::future::LocalBoxFuture;
use moldau_client::TopicPartition;

use crate::{Connector, Context, Error, Received, Result};

/// The offset of the next record, in each partition.
pub type Offsets = BTreeMap<TopicPartition, i64>;

/// One task of a sink. It has a thread to itself, so it may block for a moment. After an error it is
/// dropped, and a new one gets all records since the last commit again.
#[allow(async_fn_in_trait, unused_variables, reason = "its futures stay on their thread")]
pub trait Sink: Connector + Sized + 'static {
    /// Connects.
    async fn start(cx: Context) -> Result<Self>;

    /// Takes records, in order within each partition.
    async fn put(&mut self, records: &[Received], rejects: &mut Rejects) -> Result<()>;

    /// Comes about once a second, and then `offsets` are committed. So make all that was put durable,
    /// or lower a partition's offset to the first record that is not.
    async fn flush(&mut self, offsets: &mut Offsets) -> Result<()> {
        Ok(())
    }

    /// Another task gets this partition. Whatever is held back of it has to be dropped.
    fn forget(&mut self, partition: &TopicPartition) {}
}

/// The records of one [`put`](Sink::put) that the target will never take.
pub struct Rejects {
    pub(crate) is_tolerant: bool,
    pub(crate) list: Vec<(TopicPartition, i64, Error)>,
}

impl Rejects {
    /// Under `errors.tolerance=all` the record is skipped, or becomes a dead letter. Otherwise, and for
    /// a [passing](Error::passing) error, this returns the error with which to fail.
    pub fn add(&mut self, record: &Received, error: Error) -> Result<()> {
        if !self.is_tolerant || error.is_passing() {
            return Err(error.within(format_args!("offset {} of {}", record.offset, record.from)));
        }
        self.list.push((record.from.clone(), record.offset, error));
        Ok(())
    }
}

pub(crate) trait AnySink {
    fn put<'a>(
        &'a mut self,
        records: &'a [Received],
        rejects: &'a mut Rejects,
    ) -> LocalBoxFuture<'a, Result<()>>;
    fn flush<'a>(&'a mut self, offsets: &'a mut Offsets) -> LocalBoxFuture<'a, Result<()>>;
    fn forget(&mut self, partition: &TopicPartition);
}

impl<S: Sink> AnySink for S {
    fn put<'a>(
        &'a mut self,
        records: &'a [Received],
        rejects: &'a mut Rejects,
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(Sink::put(self, records, rejects))
    }

    fn flush<'a>(&'a mut self, offsets: &'a mut Offsets) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(Sink::flush(self, offsets))
    }

    fn forget(&mut self, partition: &TopicPartition) {
        Sink::forget(self, partition);
    }
}
