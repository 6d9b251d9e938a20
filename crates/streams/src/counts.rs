//! What has become of the records.

/// Totals since the start. Work that is done again after a failure is counted again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Input records, those of repartition topics included.
    pub processed: u64,
    /// Input records that could not be read, whatever became of them.
    pub unreadable: u64,
    /// Records that could not be processed or written, likewise.
    pub failed: u64,
    /// Times that a record came for a window that had closed.
    pub late: u64,
    /// Records that a join, a table or an aggregate left out for a null key or value.
    pub null: u64,
    /// Records read from changelogs and from the topics of global tables.
    pub restored: u64,
    /// Times that a thread has committed.
    pub commits: u64,
    /// Times that a thread has gone back to its last commit.
    pub rollbacks: u64,
}

impl Counts {
    pub(crate) fn add(&mut self, more: Self) {
        self.processed += more.processed;
        self.unreadable += more.unreadable;
        self.failed += more.failed;
        self.late += more.late;
        self.null += more.null;
        self.restored += more.restored;
        self.commits += more.commits;
        self.rollbacks += more.rollbacks;
    }
}
