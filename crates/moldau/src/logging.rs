//! Sends the log to standard error, at the level that `MOLDAU_LOG` names.

use std::io::IsTerminal;

use anyhow::Context;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// `moldau` matches all our crates. Libraries speak only of trouble.
/// openraft warns of every failed call, and the quorum reports for itself what matters.
const DEFAULT_FILTER: &str = "warn,moldau=info,openraft=off";

pub(crate) fn start() -> anyhow::Result<()> {
    let variable = std::env::var_os("MOLDAU_LOG").filter(|value| !value.is_empty());
    let text = variable.as_ref().map_or(DEFAULT_FILTER.into(), |value| value.to_string_lossy());
    let filter = parse_filter(&text).with_context(|| {
        format!(
            "MOLDAU_LOG is {text:?}: expected off, error, warn, info, debug or trace, \
             or a list such as warn,moldau_broker=debug"
        )
    })?;
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_ansi(colour)
        .with_target(false)
        // Reporting a closed standard error would panic, and so end the node.
        .log_internal_errors(false);
    tracing_subscriber::registry().with(filter).with(lines).init();
    Ok(())
}

fn parse_filter(text: &str) -> Option<Targets> {
    // `Targets` takes a misspelt level for the name of a module, and would silence the log.
    let is_clear = |part: &str| part.contains('=') || part.parse::<LevelFilter>().is_ok();
    text.parse().ok().filter(|_| text.split(',').all(is_clear))
}
