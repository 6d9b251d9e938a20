//! A log through its public interface. Crashes outside a cut are tested with the replica.

mod compaction;
mod cut_crashes;
mod cutting;
mod damage;
mod fixture;
mod following;
mod open_files;
mod reading;
mod recovery;
mod retention;
mod runway;
mod shortages;
