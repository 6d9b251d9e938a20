//! What every HTTP service stands on: listeners, login, limits and errors. Start at [`Service`].
//! A service keeps its state in a [`Table`].
//!
//! A request passes `connection` (TLS, slow peers), `gate` (other sites, size, time, panics) and,
//! unless its route is open, `login`. The crate reaches a broker only as its client.
//!
//! Internal to Moldau: its API is not promised.

#![warn(missing_docs)]

mod answers;
mod body;
mod broker_login;
mod census;
mod connection;
mod description;
mod error;
mod gate;
mod json;
mod limits;
mod listener;
mod login;
mod query;
mod recent;
mod server;
mod service;
mod site;
mod stall;
mod table;
mod topic_hint;

pub use answers::Answers;
pub use body::EndlessBody;
pub use broker_login::{BrokerLogin, Person};
pub use error::ApiError;
pub use gate::Encrypted;
pub use json::Json;
pub use limits::Limits;
pub use listener::{ListenError, Listener};
pub use login::{Credentials, Login, LoginError};
pub use query::Flag;
pub use server::{Server, is_service_thread, spawn_thread, spawn_with_runtime};
pub use service::Service;
pub use table::{Change, Rows, Table, TableError};
pub use topic_hint::TopicHint;
