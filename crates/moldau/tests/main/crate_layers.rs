//! Holds the crates to their direction: each depends only on rows below its own.

use std::process::Command;

use serde_json::Value;

#[derive(Clone, Copy, PartialEq)]
enum Layer {
    Program,
    /// Services and libraries, which reach the broker only as its clients.
    Clients,
    Broker,
    Base,
}

/// From the top down, without the `moldau-` prefix. Not every crate exists yet.
const ROWS: &[(Layer, &[&str])] = &[
    (Layer::Program, &["moldau", "testkit", "simulator"]),
    (Layer::Program, &["server"]),
    (Layer::Clients, &["connectors"]),
    (Layer::Clients, &["console", "sql", "rest", "registry", "connect"]),
    (Layer::Clients, &["service"]),
    (Layer::Clients, &["streams", "expr"]),
    (Layer::Clients, &["formats"]),
    (Layer::Clients, &["client"]),
    (Layer::Broker, &["broker"]),
    (Layer::Broker, &["quorum"]),
    (Layer::Broker, &["groups", "transactions", "controller"]),
    (Layer::Broker, &["replica"]),
    (Layer::Broker, &["log", "metadata"]),
    (Layer::Base, &["net"]),
    (Layer::Base, &["auth", "config", "wire"]),
];

fn place(package: &str) -> (usize, Layer) {
    let name = package.strip_prefix("moldau-").unwrap_or(package);
    let row = ROWS.iter().position(|(_, names)| names.contains(&name));
    let row = row.unwrap_or_else(|| panic!("give {package} a row in {}", file!()));
    (row, ROWS[row].0)
}

fn may_depend(package: &str, dependency: &str) -> bool {
    let ((row, layer), (its_row, its_layer)) = (place(package), place(dependency));
    row < its_row && (layer, its_layer) != (Layer::Clients, Layer::Broker)
}

/// Each crate of the product with each crate of ours that it uses, its tests aside.
fn dependencies() -> Vec<(String, String)> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let name = |item: &Value| item["name"].as_str().unwrap().to_owned();
    let mut pairs = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        for dependency in package["dependencies"].as_array().unwrap() {
            let is_ours = dependency["path"].is_string();
            if name(package).starts_with("moldau") && is_ours && dependency["kind"] != "dev" {
                pairs.push((name(package), name(dependency)));
            }
        }
    }
    pairs
}

#[test]
fn crates_depend_only_downwards() {
    let mut pairs = dependencies();
    assert!(pairs.contains(&("moldau".into(), "moldau-server".into())), "{pairs:?}");
    pairs.retain(|(package, dependency)| !may_depend(package, dependency));
    assert!(pairs.is_empty(), "these point the wrong way: {pairs:?}");
}

#[test]
fn upwards_sideways_and_from_a_client_into_the_broker_are_wrong() {
    assert!(!may_depend("moldau-log", "moldau-replica"));
    assert!(!may_depend("moldau-config", "moldau-wire"));
    assert!(!may_depend("moldau-rest", "moldau-log"));
}
