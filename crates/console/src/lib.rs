//! The web console. Start at [`service`].
//!
//! Each of the `pages` is a function from a `Call` to HTML, made with its caller's own client, and a form posts to
//! the page that it is on. `serve` does what they share: the login, the frame, asking before harm, and sending a
//! page anew while it is open. Only the `watch` works in the service's name, and what it has seen is shown to
//! those whom the brokers would tell.
//!
//! Internal to Moldau: its API is not promised.

mod call;
mod chart;
mod events;
mod fields;
mod flow;
mod format;
mod frame;
mod neighbours;
mod pages;
mod problem;
mod records;
mod serve;
mod sessions;
mod watch;
mod widgets;

use std::sync::Arc;

use moldau_client::Client;
use moldau_config::Settings;
use moldau_formats::registry::Registry;
use moldau_service::{BrokerLogin, Limits, Service};
use tokio::sync::Semaphore;

/// The service's name, and the first word of its settings.
pub const NAME: &str = "console";
/// Searches, downloads and tails at once.
const MAX_SCANS: usize = 32;

/// What the console gets from its node.
#[non_exhaustive]
pub struct Options {
    pub registry: Option<Registry>,
    pub connect_url: Option<String>,
    pub sql_url: Option<String>,
    /// The user and the password with which it asks those two for the webhook's alerts.
    pub own_login: Option<(String, String)>,
    settings: Settings,
}

impl Options {
    /// With no other service.
    pub fn new(settings: &Settings) -> Self {
        Self {
            registry: None,
            connect_url: None,
            sql_url: None,
            own_login: None,
            settings: settings.clone(),
        }
    }
}

struct Site {
    options: Options,
    login: BrokerLogin,
    sessions: sessions::Sessions,
    watch: watch::Watch,
    web: moldau_net::WebClients,
    scans: Arc<Semaphore>,
}

/// `client` is the service's own.
pub fn service(client: &Client, login: BrokerLogin, options: Options) -> Service<BrokerLogin> {
    let web = moldau_net::WebClients::new(options.settings.security(NAME, None));
    let (sessions, watch, scans) =
        (Default::default(), Default::default(), Semaphore::new(MAX_SCANS).into());
    let site = Arc::new(Site { options, login: login.clone(), sessions, watch, web, scans });
    let mut limits = Limits::default();
    // A form takes up to three bytes for each of a record's.
    (limits.connections, limits.connections_per_address, limits.body_bytes, limits.http2_streams) =
        (4096, 1024, 4 << 20, 100);
    // A browser keeps idle connections, and one that closes just then costs it a request.
    limits.header_time *= 6;
    Service::new(NAME, login, limits)
        .alongside(watch::run(Arc::clone(&site), client.clone()))
        .open_routes(move || serve::routes(&site).into())
}
