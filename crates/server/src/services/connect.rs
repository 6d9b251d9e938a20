//! What a Connect worker gets from its node: its name, its connectors and its directories.

use std::path::{Path, PathBuf};

use moldau_connect::Roots;
use moldau_service::Listener;

use super::{Brokers, Neighbours, advertised, machine_name};
use crate::Options;

pub(super) fn options(
    listeners: &[Listener],
    node: &Options,
    brokers: &Brokers<'_>,
    neighbours: &Neighbours<'_>,
) -> moldau_connect::Options {
    let ((_, host, port), machine) = (advertised(&listeners[0]), machine_name());
    let mut options = moldau_connect::Options::new(brokers.settings(), &format!("{host}:{port}"));
    options.member = match brokers {
        Brokers::Own(settings, _) => format!("node-{}", settings.broker().node_id),
        // A group allows no other characters in the name of a static member.
        Brokers::At(..) => format!("{machine}-{host}-{port}")
            .replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-"),
    };
    options.plugins = [node.connectors.clone(), moldau_connectors::all()].concat();
    (options.roots, options.registry) =
        (roots(listeners, node, brokers), neighbours.registry.cloned());
    options.topics = neighbours.topics.clone();
    options
}

fn roots(listeners: &[Listener], node: &Options, brokers: &Brokers<'_>) -> Roots {
    let (settings, here) = (brokers.settings(), std::env::current_dir().unwrap_or("/".into()));
    let roots = match &settings.connect().file_roots {
        Some(given) => given.iter().map(PathBuf::from).collect(),
        None if listeners.iter().all(Listener::is_loopback) && !is_too_wide(&here) => {
            vec![here.clone()]
        }
        None => Vec::new(),
    };
    // Stores of keys and certificates, the audit log, and the keys of tokens.
    let is_own_file = |key: &str| {
        key.ends_with(".location") || key.ends_with(".file") || key.ends_with(".jwks.endpoint.url")
    };
    let named = settings.static_values().iter().filter(|it| is_own_file(it.0) && !it.1.is_empty());
    let named = named.map(|it| it.1.trim_start_matches("file://").trim_start_matches("file:"));
    let data = settings.broker().log_dirs.iter().cloned();
    let excluded =
        Vec::from_iter(named.map(PathBuf::from).chain(data).chain(node.settings_file.clone()));
    Roots::new(&here, &roots, &excluded)
}

/// Whether it is somebody's home, or holds one.
fn is_too_wide(directory: &Path) -> bool {
    let own = std::env::home_dir().and_then(|it| it.canonicalize().ok());
    own.is_some_and(|it| it.starts_with(directory))
        || ["/", "/root", "/home", "/Users"].iter().any(|it| directory == Path::new(it))
        || ["/home", "/Users"].iter().any(|it| directory.parent() == Some(Path::new(it)))
}
