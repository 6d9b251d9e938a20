//! Stateful stream processing as a library, on Moldau or Apache Kafka. Start at [`Builder`].
//!
//! ```no_run
//! use moldau_streams::{Builder, Config};
//!
//! let builder = Builder::new();
//! builder
//!     .stream::<(), String>("lines")
//!     .flat_map_values(|line| Vec::from_iter(line.split_whitespace().map(str::to_lowercase)))
//!     .group_by(|_, word| word.clone())
//!     .count()
//!     .to_stream()
//!     .to("word-counts");
//! builder.build()?.run(Config::new("word-count", "127.0.0.1:9092"))?;
//! # Ok::<(), moldau_streams::Error>(())
//! ```
//!
//! The [`dsl`] only adds [processors](processor) to a [`Topology`]. A task runs one part of it for
//! one partition, over [stores](state), and knows no broker. [`Streams`] feeds tasks from a cluster,
//! and [`TestDriver`] from a test.

#![warn(missing_docs)]

mod config;
mod counts;
mod driver;
pub mod dsl;
mod error;
mod format;
mod inline;
pub mod processor;
mod record;
mod runtime;
pub mod state;
mod task;
mod topology;
mod window;

pub use config::{Config, Guarantee, Observer, OnError};
pub use counts::Counts;
pub use driver::TestDriver;
pub use dsl::{Builder, Source, Stream, Table};
pub use error::{Error, ErrorKind, Result};
pub use format::{Data, Format, Item};
#[doc(hidden)]
pub use inline::Inline;
pub use record::{Header, Record};
pub use runtime::{Owner, Streams, TaskState};
pub use task::TaskId;
pub use topology::{Description, Topology, is_internal_topic};
pub use window::{Window, Windowed, Windows};
