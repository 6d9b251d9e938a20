//! What the SQL service gets from its node: its address, its directory, and the services beside it.

use moldau_service::Listener;

use super::{Brokers, Neighbours, ServiceKind, advertised};
use crate::Options;

pub(super) fn options(
    listeners: &[Listener],
    node: &Options,
    brokers: &Brokers<'_>,
    neighbours: &Neighbours<'_>,
) -> moldau_sql::Options {
    let (settings, (scheme, host, port)) = (brokers.settings(), advertised(&listeners[0]));
    let url = settings.sql().advertised_url.clone().unwrap_or(format!("{scheme}://{host}:{port}"));
    let mut options = moldau_sql::Options::new(settings, &url);
    if let (Brokers::Own(..), None, [data]) =
        (brokers, &settings.sql().state_dir, &settings.broker().log_dirs[..])
    {
        options.state_dir = data.join("sql");
    }
    options.connect_url =
        neighbours.url_of(ServiceKind::Connect, settings.sql().connect_url.as_ref());
    (options.registry, options.topics) = (neighbours.registry.cloned(), neighbours.topics.clone());
    options.functions =
        node.functions.iter().cloned().fold(options.functions, |all, it| all.with(it));
    options
}
