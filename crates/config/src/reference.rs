//! Writes the key tables of `docs/configuration.md`, and holds that page to the declarations.

use crate::catalog::NODE_KEYS;
use crate::key::{DefaultValue, Key};
use crate::{broker, group, services, topic};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/configuration.md");
const MARKER: &str =
    "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p moldau-config reference -->\n";

#[test]
fn the_page_is_current() {
    let page = std::fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (prose, _) = page.split_once(MARKER).expect("the page has lost its marker");
    let current = format!("{prose}{MARKER}{}", tables());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(PAGE, current).unwrap();
    } else {
        assert!(page == current, "docs/configuration.md is out of date\n{MARKER}");
    }
}

fn tables() -> String {
    let node = |key: &Key| {
        let changes = if key.dynamic { "yes" } else { "no" };
        [name(key), default(key), code(&key.expected()), changes.to_owned(), key.help()]
    };
    let topic = |key: &Key| {
        let broker_key = key.broker_name.map(|name| format!("`{name}`")).unwrap_or_default();
        [name(key), broker_key, default(key), code(&key.expected()), key.help()]
    };
    let spelling = |key: &Key| [name(key), default(key), code(&key.expected()), key.help()];
    let topic_keys = |effect| topic::KEYS.iter().filter(move |key| key.has_effect == effect);
    let fallbacks =
        broker::KEYS.iter().chain(topic::KEYS).chain(services::KEYS).flat_map(|key| key.fallbacks);
    let topic_columns = ["Key", "Broker key", "Default", "Values", "Meaning"];
    let node_columns = ["Key", "Default", "Values", "Changes at run time", "Meaning"];
    [
        NODE_KEYS.map(|(title, keys)| table(title, node_columns, keys.iter().map(node))).concat(),
        table("Topic keys", topic_columns, topic_keys(true).map(topic)),
        table("Group keys", topic_columns, group::KEYS.iter().map(topic)),
        table(
            "Other spellings of broker keys",
            ["Key", "Default", "Values", "Meaning"],
            fallbacks.map(|fallback| spelling(&fallback.key)),
        ),
        table("Topic keys without effect", topic_columns, topic_keys(false).map(topic)),
    ]
    .concat()
}

fn table<const N: usize>(
    title: &str,
    columns: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows: String = rows.map(|row| format!("| {} |\n", row.join(" | "))).collect();
    format!("\n## {title}\n\n| {} |\n|{}\n{rows}", columns.join(" | "), "---|".repeat(N))
}

fn name(key: &Key) -> String {
    format!("`{}`", key.name)
}

fn default(key: &Key) -> String {
    match key.default {
        DefaultValue::None | DefaultValue::Text("") => "none".to_owned(),
        DefaultValue::Text(text) => format!("`{text}`"),
        DefaultValue::Cores => "one for each core".to_owned(),
    }
}

/// Marks patterns such as `NAME://HOST:PORT` as code.
fn code(text: &str) -> String {
    let mark = |word: &str| match word.split_once(',') {
        _ if !word.contains([':', '*']) => word.to_owned(),
        Some((pattern, rest)) => format!("`{pattern}`,{rest}"),
        None => format!("`{word}`"),
    };
    text.split(' ').map(mark).collect::<Vec<_>>().join(" ")
}
