//! What every HTTP service stands on: listeners, login, limits and errors. Start at [`Service`].
//!
//! A request passes `connection` (TLS, slow peers), `gate` (other sites, size, time, panics) and,
//! unless its route is open, `login`. The crate reaches a broker only as its client.

#![warn(missing_docs)]

mod body;
mod broker_login;
mod census;
mod connection;
mod error;
mod gate;
mod json;
mod limits;
mod listener;
mod login;
mod recent;
mod server;
mod service;
mod site;
mod stall;

pub use broker_login::{BrokerLogin, Person};
pub use error::ApiError;
pub use json::Json;
pub use limits::Limits;
pub use listener::{ListenError, Listener};
pub use login::{Credentials, Login, LoginError};
pub use server::{Server, is_service_thread};
pub use service::Service;
