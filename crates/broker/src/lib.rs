//! Sockets, threads, and one file per request. Start at [`Broker::start`] for the threads, at
//! `connection` for the life of a request, and in `api` for what each request does.
//!
//! The broker decides little: it feeds the cores (`replica`, `groups`, `controller`) their events
//! and the time, and carries out what they return.

mod api;
mod broker;
mod cleaner;
mod clock;
mod connection;
mod control;
mod coordinator;
mod error;
mod housekeeping;
mod network;
mod node;
mod outbox;
mod partition;
mod pool;
mod reconcile;
mod view;
mod worker;

pub use broker::{Broker, Listener, Options};
pub use error::{StartError, StopError};
