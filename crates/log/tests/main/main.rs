//! A log through its public interface. Crashes at every file operation are tested with the replica.

mod compaction;
mod fixture;
mod open_files;
mod reading;
mod recovery;
mod retention;
