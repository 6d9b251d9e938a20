//! A producer, a consumer and an admin client for Moldau and Apache Kafka. Start at [`Client`].
//!
//! Pure Rust on tokio. Reconnects, changes of leader and fresh metadata need nothing from the caller.

#![warn(missing_docs)]

pub mod admin;
mod client;
mod config;
mod connection;
pub mod consumer;
mod error;
pub mod format;
mod metadata;
pub mod producer;
mod retry;
mod security;

pub use client::Client;
pub use config::ClientConfig;
pub use error::{Error, ErrorKind, Result};
pub use metadata::TopicPartition;
pub use moldau_auth::sasl::{Mechanism, ScramHash};
pub use moldau_wire::ErrorCode;
