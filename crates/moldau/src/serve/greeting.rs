//! What `moldau serve` prints once it is ready, for a person or as one line of JSON.

use moldau_config::SecurityProtocol;
use moldau_server::{Alone, Listening, Node, Options, ServiceKind, Storage};

pub(super) fn of_node(node: &Node, options: &Options, as_json: bool) -> String {
    if as_json { addresses(node) } else { welcome(node, options) }
}

pub(super) fn of_services(alone: &Alone, servers: &str, as_json: bool) -> String {
    let (services, admin, version) =
        (alone.service_urls(), alone.admin_urls(), env!("CARGO_PKG_VERSION"));
    if as_json {
        let line = serde_json::json!({"admin": admin, "services": by_name(services), "pid": std::process::id()});
        return format!("{line}\n");
    }
    format!(
        "Moldau {version} serves the cluster at {servers}\n{}\nCtrl-C stops it.\n",
        places(services, admin)
    )
}

/// The first URL of each.
fn by_name(services: &[(ServiceKind, String)]) -> serde_json::Value {
    services.iter().rev().map(|(kind, url)| (kind.name(), url.as_str())).collect()
}

fn places(services: &[(ServiceKind, String)], admin: &[String]) -> String {
    let services = services.iter().map(|(kind, url)| format!("Its {} is at {url}\n", kind.title()));
    services.chain(admin.iter().map(|url| format!("Its metrics are at {url}/metrics\n"))).collect()
}

fn addresses(node: &Node) -> String {
    let advertised = || node.listening().iter().map(|each| &each.advertised);
    let listeners: serde_json::Map<_, _> =
        advertised().map(|each| (each.name.clone(), each.address.to_string().into())).collect();
    let line = serde_json::json!({
        "bootstrap_servers": node.listening()[0].advertised.address.to_string(),
        "listeners": listeners,
        "admin": node.admin_urls(),
        "services": by_name(node.service_urls()),
        "data_dir": node.data_dir().to_string_lossy(),
        "pid": std::process::id(),
    });
    format!("{line}\n")
}

/// Where the node listens and what to try next.
fn welcome(node: &Node, options: &Options) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let describe = |Listening { bound, advertised, .. }: &Listening| {
        let start = format!("Moldau {version} is listening on {}", bound.address);
        if bound == advertised {
            format!("{start}\n")
        } else {
            format!("{start} (advertised as {})\n", advertised.address)
        }
    };
    let for_clients = node.listening().iter().filter(|each| each.serves_clients());
    let listeners: String = for_clients.map(describe).collect();
    let address = &node.listening()[0].advertised.address;
    let data_dir = node.data_dir().display();
    let is_ephemeral = matches!(options.storage, Storage::Ephemeral);
    let fate = if is_ephemeral { ", which is removed at exit" } else { "" };
    let admin = places(node.service_urls(), node.admin_urls());
    if listeners.is_empty() {
        return format!(
            "Moldau {version} is a controller at {address}\n{admin}Its data is in {data_dir}{fate}\n"
        );
    }
    let protocol = node.listening()[0].protocol(&options.settings);
    let first_steps = first_steps(&address.to_string(), protocol);
    format!(
        "{listeners}{admin}Its data is in {data_dir}{fate}\n\n{first_steps}\n\nCtrl-C stops it.\n"
    )
}

fn first_steps(address: &str, protocol: SecurityProtocol) -> String {
    if protocol != SecurityProtocol::Plaintext {
        return format!(
            "Clients need security.protocol={protocol}. With such settings in a file, try:
  moldau --command-config client.properties topic list -b {address}"
        );
    }
    format!(
        "Point any Kafka client at it, or try:
  echo hello | moldau produce greetings -b {address}
  moldau consume greetings --from-beginning -b {address}
  kcat -b {address} -C -t greetings -e
  kafka-topics.sh --bootstrap-server {address} --list"
    )
}
