//! Which environment variables are settings, by the conventions of Kafka's container images.

/// A family of variables. A later one overrides an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Family {
    Bare,
    Kafka,
    Moldau,
}

/// The key that a variable sets, if it is meant as a setting at all.
pub(crate) fn key_of(variable: &str) -> Option<(Family, String)> {
    if variable == "CLUSTER_ID" {
        return Some((Family::Bare, "cluster.id".to_owned()));
    }
    let prefixes =
        [("MOLDAU_", Family::Moldau), ("KAFKA_CFG_", Family::Kafka), ("KAFKA_", Family::Kafka)];
    let (family, name) = prefixes
        .iter()
        .find_map(|&(prefix, family)| Some((family, variable.strip_prefix(prefix)?)))?;
    if is_for_the_launcher(name) || is_service_link(name) {
        return None;
    }
    let spell = |piece: &str| {
        piece.split("__").map(|part| part.replace('_', ".")).collect::<Vec<_>>().join("_")
    };
    Some((family, name.to_ascii_lowercase().split("___").map(spell).collect::<Vec<_>>().join("-")))
}

/// Variables for Kafka's start scripts and the JVM, and ours for the log level and `--login`.
fn is_for_the_launcher(name: &str) -> bool {
    ["DEBUG", "HOME", "LOG", "OPTS", "PASSWORD", "VERSION"].contains(&name)
        || name.ends_with("_OPTS")
        || ["JMX_", "LOG4J_", "TOOLS_"].iter().any(|prefix| name.starts_with(prefix))
}

/// Kubernetes describes each service to every pod: one named `kafka` or `kafka-ssl` brings
/// `KAFKA_PORT`, `KAFKA_SSL_SERVICE_HOST` and the like. No key has a part named `port`.
fn is_service_link(name: &str) -> bool {
    name.ends_with("SERVICE_HOST") || name.split('_').any(|part| part == "PORT")
}
