//! Forgives habits from other tools, before clap reads the command line.

use std::ffi::OsString;

/// Each takes a value.
const CONNECTION_OPTIONS: &[&str] = &[
    "-b",
    "--bootstrap-server",
    "--brokers",
    "--broker-list",
    "-X",
    "--profile",
    "--command-config",
    "--login",
    "--truststore",
    "--registry",
    "--schema-registry",
    "--schema-registry-url",
];

/// Moves connection options from before the command's name to after it, keeping their order.
///
/// Clap's global options would drop an `-X` before the name whenever another follows it.
pub(crate) fn reorder(mut command: &clap::Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let mut rest = arguments.into_iter().peekable();
    let mut names = Vec::from_iter(rest.next());
    let mut options = Vec::new();
    while command.has_subcommands()
        && let Some(word) = rest.peek().and_then(|word| word.to_str())
    {
        if let Some(subcommand) = command.find_subcommand(word) {
            command = subcommand;
            names.extend(rest.next());
        } else if let Some(words) = words_in_option(word) {
            options.extend(rest.by_ref().take(words));
        } else {
            break;
        }
    }
    names.into_iter().chain(options).chain(rest).collect()
}

/// Two for `-b HOST`, and one for `-bHOST` or `--brokers=HOST`.
fn words_in_option(word: &str) -> Option<usize> {
    if word == "--tls" {
        return Some(1);
    }
    CONNECTION_OPTIONS.iter().find_map(|name| match word.strip_prefix(name)? {
        "" => Some(2),
        value => (value.starts_with('=') || !name.starts_with("--")).then_some(1),
    })
}

/// The answer to `--zookeeper`, wherever it stands: old tutorials mix it with other unknown flags.
pub(crate) fn advice_on_zookeeper(arguments: &[OsString]) -> Option<String> {
    let mut words = arguments.iter().filter_map(|word| word.to_str()).take_while(|&w| w != "--");
    let addresses = loop {
        match words.next()?.strip_prefix("--zookeeper") {
            Some("") => break words.next().unwrap_or_default(),
            Some(value) if value.starts_with('=') => break &value[1..],
            _ => {}
        }
    };
    let host = first_host(addresses);
    Some(format!("there is no ZooKeeper; in place of --zookeeper, name a broker: -b {host}:9092"))
}

/// Of a ZooKeeper address such as `a:2181,b:2181/kafka`.
fn first_host(addresses: &str) -> &str {
    let first = addresses.split([',', '/']).next().unwrap_or_default();
    let host = first.rsplit_once(':').map_or(first, |(host, _)| host);
    if host.is_empty() || host.starts_with('-') { "localhost" } else { host }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn connection_options_may_come_before_the_command() {
        for (typed, read) in [
            ("m -b topic topic -Xa=1 list -X a=2", "m topic list -b topic -Xa=1 -X a=2"),
            ("m --profile=p consume list -b h", "m consume --profile=p list -b h"),
            ("m --profiles topic list", "m --profiles topic list"),
            ("m --tls --login a topic list", "m topic list --tls --login a"),
            ("m --registry u schema list", "m schema list --registry u"),
            ("m topic -b", "m topic -b"),
        ] {
            assert_eq!(reorder(&crate::Command::command(), words(typed)), words(read));
        }
    }

    #[test]
    fn zookeeper_is_noticed_among_unknown_flags() {
        for line in ["m topic --create --zookeeper a:2181,b:2181/k --topic t", "m --zookeeper=a"] {
            assert!(advice_on_zookeeper(&words(line)).unwrap().ends_with("-b a:9092"));
        }
        assert_eq!(advice_on_zookeeper(&words("m produce -- --zookeeper")), None);
    }
}
