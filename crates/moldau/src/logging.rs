//! The process's own log: its level, its form, and where the audit log goes.

mod audit_file;
mod filter;
mod line;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::{Context, anyhow};
use moldau_config::{AdminConfig, LoggingFormat};
use moldau_server::LogLevel;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, layer};

use audit_file::AuditFile;
use filter::Filter;
use line::Line;

/// The target of the audit log's events.
const AUDIT: &str = "audit";

static FILTER: OnceLock<Arc<Filter>> = OnceLock::new();
/// Set once a node has read its settings. Until then, all is text on standard error.
static OUTLETS: OnceLock<Outlets> = OnceLock::new();

struct Outlets {
    format: LoggingFormat,
    audit_file: Option<Mutex<AuditFile>>,
}

struct Printer {
    has_colour: bool,
}

/// Logs to standard error, at the level that `MOLDAU_LOG` names.
pub(crate) fn start() -> anyhow::Result<()> {
    let (layer, filter) = Filter::new();
    if let Some(value) = std::env::var_os("MOLDAU_LOG").filter(|value| !value.is_empty()) {
        let text = value.to_string_lossy();
        filter.set(&text).map_err(|problem| anyhow!("MOLDAU_LOG is {text:?}: {problem}"))?;
    }
    let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    tracing_subscriber::registry().with(layer).with(Printer { has_colour }).init();
    FILTER.get_or_init(|| filter.into());
    Ok(())
}

/// Applies a node's settings, and returns the way to change the level later.
pub(crate) fn configure(config: &AdminConfig) -> anyhow::Result<Arc<dyn LogLevel>> {
    check(config)?;
    let filter = FILTER.get().expect("`main` has started the log");
    if let Some(level) = &config.logging_level {
        filter.set(level).map_err(anyhow::Error::msg)?;
    }
    let audit_file = config.audit_log_file.as_ref().map(|path| {
        let (max_bytes, backups) = (config.audit_log_max_bytes, config.audit_log_backups);
        let opened = AuditFile::open(path, max_bytes as u64, backups as u32);
        opened.map(Mutex::new).with_context(|| unwritable(path))
    });
    let outlets = Outlets { format: config.logging_format, audit_file: audit_file.transpose()? };
    OUTLETS.get_or_init(|| outlets);
    Ok(filter.clone())
}

/// Whether [`configure`] would take these settings. Changes nothing.
pub(crate) fn check(config: &AdminConfig) -> anyhow::Result<()> {
    if let Some(path) = &config.audit_log_file {
        audit_file::check(path).with_context(|| unwritable(path))?;
    }
    let Some(level) = &config.logging_level else { return Ok(()) };
    let parsed = filter::parse(level);
    parsed.map(drop).map_err(|problem| anyhow!("`logging.level` is {level:?}: {problem}"))
}

fn unwritable(path: &Path) -> String {
    let path = path.display();
    format!("give `audit.log.file` a file that this user can write to, which {path} is not")
}

impl<S: Subscriber> Layer<S> for Printer {
    fn on_event(&self, event: &Event<'_>, _: layer::Context<'_, S>) {
        let line = Line::of(event);
        match OUTLETS.get().and_then(|outlets| outlets.audit_file.as_ref()) {
            Some(file) if event.metadata().target() == AUDIT => self.audit(file, &line),
            _ => self.print(&line),
        }
    }
}

impl Printer {
    /// A line that the file does not take goes to the main log, and the node serves on.
    fn audit(&self, file: &Mutex<AuditFile>, line: &Line) {
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        let was_failing = file.is_failing();
        // An event from within an event would be dropped, so these are printed directly.
        let tell = |level, message| self.print(&Line::new(level, module_path!(), message));
        match file.append(&line.json()) {
            Ok(()) if was_failing => tell(Level::INFO, "`audit.log.file` is written again".into()),
            Ok(()) => {}
            Err(error) => {
                if !was_failing {
                    let message = format!(
                        "cannot write `audit.log.file`: {error}; its lines go here until it can be"
                    );
                    tell(Level::ERROR, message);
                }
                self.print(line);
            }
        }
    }

    fn print(&self, line: &Line) {
        let text = match OUTLETS.get().map(|outlets| outlets.format) {
            Some(LoggingFormat::Json) => line.json(),
            _ => line.text(self.has_colour),
        };
        // A node whose log nobody reads still serves.
        _ = io::stderr().write_all(text.as_bytes());
    }
}
