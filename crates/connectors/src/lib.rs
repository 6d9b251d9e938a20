//! The built-in sources and sinks. Each family has a directory, and the heavy ones have a feature.
//!
//! They use only what `moldau-connect` offers to everybody.
//!
//! Internal to Moldau: its API is not promised.

#[cfg(feature = "elasticsearch")]
mod elasticsearch;
mod file;
#[cfg(feature = "jdbc")]
mod jdbc;
mod mirror;
#[cfg(feature = "storage")]
mod storage;

use moldau_connect::Plugin;

/// All that this build has.
pub fn all() -> Vec<Plugin> {
    vec![
        Plugin::source::<file::FileSource>(),
        Plugin::sink::<file::FileSink>(),
        #[cfg(feature = "jdbc")]
        Plugin::source::<jdbc::JdbcSource>(),
        #[cfg(feature = "jdbc")]
        Plugin::sink::<jdbc::JdbcSink>(),
        #[cfg(feature = "elasticsearch")]
        Plugin::sink::<elasticsearch::ElasticsearchSink>(),
        #[cfg(feature = "storage")]
        Plugin::sink::<storage::StorageSink<storage::S3>>(),
        #[cfg(feature = "storage")]
        Plugin::sink::<storage::StorageSink<storage::Hdfs>>(),
        Plugin::source::<mirror::Mirror>(),
    ]
}
