//! Wires a node together: its data directory, its listeners, its broker, its services and its admin port. Start at
//! [`Node::start`].
//!
//! Knows nothing of the command line or of signals, so a node can also run inside another program.
//!
//! Only starting a [`Node`], or services [`Alone`], with [`Options`] is promised. The rest is internal.

mod admin;
mod data_dir;
#[doc(hidden)]
pub mod doctor;
mod identity;
mod listeners;
mod node;
mod recovery;
mod repair;
mod schema_guard;
mod services;
mod topology;

pub use admin::{AdminError, LogLevel};
pub use data_dir::DataDirError;
pub use listeners::{ListenError, Listening};
pub use moldau_broker::{Event, StopError};
pub use node::{Node, Options, StartError, Storage};
#[doc(hidden)]
pub use recovery::Recovery;
#[doc(hidden)]
pub use repair::{Repair, RepairError};
pub use services::{Alone, ServiceError, ServiceKind};
pub use topology::TopologyError;
