//! Sockets, threads, and one file per request. Start at [`Broker::start`] for the threads, at
//! `connection` for the life of a request, in `api` for what each request does, and in `control`
//! and `replication` for what nodes do with each other.
//!
//! The broker decides little: it feeds the cores (`replica`, `groups`, `transactions`,
//! `controller`) their events
//! and the time, and carries out what they return.
//!
//! Internal to Moldau: its API is not promised.

mod access;
mod api;
mod audit;
mod broker;
mod checkup;
mod cleaner;
mod clock;
mod cluster_file;
mod connection;
mod control;
mod coordinator;
mod disk;
mod error;
mod handle;
mod housekeeping;
mod link;
mod log_limit;
mod login;
mod metrics;
mod network;
mod node;
mod outbox;
mod partition;
mod pool;
mod pressure;
mod quotas;
mod reconcile;
mod recover;
mod repair;
mod replication;
mod schemas;
mod transactions;
mod view;
mod worker;

pub use broker::{Broker, Event, Options};
pub use checkup::{Membership, find_quorum};
pub use error::{StartError, StopError};
pub use handle::{LoginRefusal, NodeHandle};
pub use login::{SecurityError, check_security};
pub use network::{Audience, Listener};
pub use recover::Recovery;
pub use repair::{Repair, RepairError};
pub use schemas::{Judgement, LookupError, SchemaGuard};
