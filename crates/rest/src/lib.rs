//! The REST Proxy, with Confluent's v2 and v3 APIs. Start at [`service`].
//!
//! It has no rights of its own: all is done through the caller's connection to the brokers, and
//! with the caller's login at its own registry. Its only state is the consumer instances, in memory.
//!
//! Internal to Moldau: its API is not promised.

mod call;
mod payload;
mod refusal;
mod v2;
mod v3;

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use moldau_config::ServicesConfig;
use moldau_formats::registry::Registry;
use moldau_service::{BrokerLogin, Limits, Service};
use utoipa_axum::router::OpenApiRouter;

/// The service's name, and the first word of its settings.
pub const NAME: &str = "rest";

const MAX_BODY_BYTES: usize = 16 << 20;
/// Room for the envelope around a value that is as deep as they may be.
const JSON_DEPTH: usize = moldau_formats::limits::DEPTH + 10;

struct Proxy {
    registry: Option<Registry>,
    /// To the registry, which then sees the callers' passwords.
    passes_logins_on: bool,
    instances: v2::Instances,
    cluster_id: OnceLock<String>,
}

type Routes = OpenApiRouter<Arc<Proxy>>;

/// Without a `registry`, the formats that need one are refused.
pub fn service(
    login: BrokerLogin,
    registry: Option<Registry>,
    config: &ServicesConfig,
) -> Service<BrokerLogin> {
    let mut limits = Limits::default();
    (limits.connections, limits.connections_per_address) = (4096, 1024);
    (limits.body_bytes, limits.json_depth) = (MAX_BODY_BYTES, JSON_DEPTH);
    // For a pause in a stream of records. The time for a reply ends any other body sooner.
    limits.body_time = Duration::from_secs(300);
    let proxy = Arc::new(Proxy {
        registry,
        passes_logins_on: config.schema_registry_url.is_none() || config.rest_registry_as_caller,
        instances: v2::Instances::new(config),
        cluster_id: OnceLock::new(),
    });
    let state = Arc::clone(&proxy);
    Service::new(NAME, login, limits)
        .routes(|| v2::all().nest("/v3", v3::all()).with_state(state))
        .before_stopping(async move { proxy.instances.close_all().await })
}
