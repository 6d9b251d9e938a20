//! What statements need from outside. Every call may block.

use std::sync::Arc;

use moldau_client::admin::Operation;
use moldau_formats::Schema;
use moldau_streams::Record;

use crate::error::Result;

/// A record's bytes. A negative timestamp stands for now.
pub(crate) type RawRecord = Record<Option<Vec<u8>>, Option<Vec<u8>>>;
pub(crate) type SharedSchemas = Arc<dyn Schemas>;

/// The topics, as one person may use them.
pub(crate) trait World {
    fn schemas(&self) -> SharedSchemas;
    fn topic(&self, name: &str) -> Result<Option<Layout>>;
    fn create_topic(&self, name: &str, layout: Layout, settings: &[(&str, String)]) -> Result<()>;
    fn delete_topic(&self, name: &str) -> Result<()>;
    fn produce(&self, topic: &str, record: RawRecord) -> Result<()>;
    /// For work that the service will do in its own name.
    fn demand(&self, operation: Operation, topic: &str) -> Result<()>;
    /// For what changes the service for everybody.
    fn demand_control(&self) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Layout {
    pub(crate) partitions: i32,
    /// `None` leaves it to the brokers.
    pub(crate) replicas: Option<i16>,
}

/// The Schema Registry.
pub(crate) trait Schemas: Send + Sync {
    fn by_id(&self, id: i32) -> Result<Schema>;
    fn latest(&self, subject: &str) -> Result<Option<(i32, Schema)>>;
    fn register(&self, subject: &str, schema: &Schema) -> Result<i32>;
    /// Registers one that another subject has.
    fn adopt(&self, subject: &str, id: i32) -> Result<()>;
    /// Does nothing if there is no such subject.
    fn delete(&self, subject: &str) -> Result<()>;
}
