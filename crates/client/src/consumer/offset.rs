//! An offset as a group stores it.

use crate::TopicPartition;

/// The offset of the next record to read. A bare `i64` converts into one.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Commit {
    /// That of the next record to read.
    pub offset: i64,
    /// Whatever the application wants to find beside it. Brokers take 4 KiB by default.
    pub metadata: String,
    /// Of the last record that was read, or -1. With it, a reader notices a truncated log.
    pub(crate) leader_epoch: i32,
}

impl Commit {
    /// Without metadata.
    pub fn at(offset: i64) -> Self {
        Self { offset, metadata: String::new(), leader_epoch: -1 }
    }

    /// With a text of the application's own.
    #[must_use]
    pub fn with_metadata(self, metadata: impl Into<String>) -> Self {
        Self { metadata: metadata.into(), ..self }
    }

    pub(crate) fn all<C: Clone + Into<Self>>(
        offsets: &[(TopicPartition, C)],
    ) -> Vec<(TopicPartition, Self)> {
        offsets.iter().map(|(id, at)| (id.clone(), at.clone().into())).collect()
    }
}

impl From<i64> for Commit {
    fn from(offset: i64) -> Self {
        Self::at(offset)
    }
}
