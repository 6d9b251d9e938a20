//! Kafka Connect's runtime and REST API. To write a connector, start at [`Source`] or [`Sink`]; to run
//! one, name it in the `Options` of `moldau-server`, which calls `service`.
//!
//! The `routes` only edit the `catalog`, a table of what is wanted. Each `worker` follows it, gets its
//! share of the tasks through a group, and gives each `task` a thread. The number of tasks follows from
//! a connector's settings alone, and each task finds its own share of the work. So there is no leader to
//! forward to, and any worker answers any request.

#![warn(missing_docs)]

mod catalog;
mod config;
mod context;
mod convert;
mod error;
mod offsets;
mod plan;
mod plugin;
mod record;
mod rights;
mod roots;
mod routes;
mod secrets;
mod setting;
mod sink;
mod site;
mod source;
mod status;
mod task;
mod transform;
mod worker;

use std::sync::Arc;

use moldau_client::Client;
use moldau_service::{BrokerLogin, Limits, Service};

pub use config::Config;
pub use context::Context;
pub use convert::write_plain_json;
pub use error::{Error, Result, retrying};
pub use plugin::{Connector, Plugin};
pub use record::{Datum, Header, Received, Record};
pub use roots::Roots;
pub use setting::Setting;
pub use sink::{Offsets, Rejects, Sink};
#[doc(hidden)]
pub use site::Options;
pub use source::{Batch, Source};

/// The service's name, and the first word of its settings.
#[doc(hidden)]
pub const NAME: &str = "connect";

/// `client` is the service's own. Its tasks connect in the same way.
#[doc(hidden)]
pub fn service(
    client: &Client,
    login: BrokerLogin,
    options: Options,
) -> Result<Service<BrokerLogin>> {
    let site = Arc::new(site::Site::new(client, options)?);
    let mut limits = Limits::default();
    (limits.connections, limits.connections_per_address) = (4096, 1024);
    limits.stop_time += task::TIME_TO_STOP;
    let (worker, farewell) = worker::start(&site);
    let service = Service::new(NAME, login, limits).routes(|| routes::all(site));
    Ok(service.alongside(worker).before_stopping(farewell))
}
