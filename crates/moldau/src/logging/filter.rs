//! Which events are logged.

use std::sync::{Mutex, PoisonError};

use moldau_server::LogLevel;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::{Registry, reload};

use super::AUDIT;

/// `moldau` matches all our crates. Libraries speak only of trouble.
const DEFAULT: &str = "warn,moldau=info";
const EXPECTED: &str = "expected off, error, warn, info, debug or trace, \
    or a list such as warn,moldau_broker=debug";

pub(super) struct Filter {
    /// As it was written.
    text: Mutex<String>,
    handle: reload::Handle<Targets, Registry>,
}

impl Filter {
    pub(super) fn new() -> (reload::Layer<Targets, Registry>, Self) {
        let (layer, handle) = reload::Layer::new(parse(DEFAULT).expect("the default is valid"));
        (layer, Self { text: Mutex::new(DEFAULT.into()), handle })
    }
}

impl LogLevel for Filter {
    fn get(&self) -> String {
        self.text.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set(&self, level: &str) -> Result<(), String> {
        let mut text = self.text.lock().unwrap_or_else(PoisonError::into_inner);
        self.handle.reload(parse(level)?).map_err(|error| error.to_string())?;
        *text = level.trim().to_owned();
        Ok(())
    }
}

/// Stricter than `Targets`, which takes a misspelt level for the name of a module and would silence
/// the log. No level touches the audit log.
pub(super) fn parse(text: &str) -> Result<Targets, &'static str> {
    let level = |word: &str| match word.trim() {
        "" => Err(EXPECTED),
        word => word.parse::<LevelFilter>().map_err(|_| EXPECTED),
    };
    let is_module = |name: &str| {
        !name.is_empty() && name.chars().all(|it| it.is_ascii_alphanumeric() || "_:".contains(it))
    };
    // openraft warns of every failed call, and the quorum reports for itself what matters.
    let mut targets = Targets::new().with_target("openraft", LevelFilter::OFF);
    for part in text.split(',') {
        targets = match part.split_once('=').map(|(module, word)| (module.trim(), word)) {
            None => targets.with_default(level(part)?),
            Some((AUDIT, _)) => return Err("the audit log is always on; leave `audit` out"),
            Some((module, word)) if is_module(module) => targets.with_target(module, level(word)?),
            Some(_) => return Err(EXPECTED),
        };
    }
    Ok(targets.with_target(AUDIT, LevelFilter::INFO))
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn a_list_may_have_spaces_and_never_silences_the_audit_log() {
        let targets = parse("OFF, moldau_broker = debug, a=off").unwrap();
        assert!(targets.would_enable("moldau_broker::api", &Level::DEBUG));
        assert!(!targets.would_enable("moldau_server", &Level::ERROR));
        assert!(targets.would_enable(AUDIT, &Level::INFO));
        for wrong in ["", "verbose", "info,", "=info", "moldau=", "audit=off", "audit[{host}]=off"]
        {
            assert!(parse(wrong).is_err(), "{wrong:?}");
        }
    }
}
