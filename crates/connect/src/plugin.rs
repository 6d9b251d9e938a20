//! A kind of connector, as the runtime holds it.

use futures_util::future::LocalBoxFuture;
use moldau_config::ConfigMap;
use serde_json::Value as Json;

use crate::sink::AnySink;
use crate::source::AnySource;
use crate::{Config, Context, Result, Roots, Setting, Sink, Source};

pub(crate) const MAX_TASKS: usize = 256;

/// What sources and sinks both declare.
#[allow(unused_variables, reason = "the names document the hooks")]
pub trait Connector {
    /// What `connector.class` says. The last part of one will do, with or without `Connector`.
    const CLASSES: &'static [&'static str];

    /// Its own keys. A name that ends in a dot stands for all that begin with it.
    fn settings() -> Vec<Setting>;

    /// For what the declarations cannot say. It runs when each setting is right by itself, and must
    /// not connect to anything.
    fn check(config: &Config, roots: &Roots) -> Result<()> {
        Ok(())
    }

    /// It gets no more tasks than this, whatever `tasks.max` says.
    fn most_tasks(config: &Config) -> usize {
        usize::MAX
    }
}

/// A [`Source`] or a [`Sink`], for a worker to offer.
#[derive(Debug, Clone, Copy)]
pub struct Plugin {
    pub(crate) classes: &'static [&'static str],
    pub(crate) settings: fn() -> Vec<Setting>,
    pub(crate) check: fn(&Config, &Roots) -> Result<()>,
    most_tasks: fn(&Config) -> usize,
    pub(crate) role: Role,
}

pub(crate) type Start<T> = fn(Context) -> LocalBoxFuture<'static, Result<Box<T>>>;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Role {
    Source(SourceHooks),
    Sink(Start<dyn AnySink>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SourceHooks {
    pub(crate) is_raw: bool,
    pub(crate) topics: fn(&Config) -> Option<Vec<String>>,
    pub(crate) can_resume: fn(&Config) -> bool,
    pub(crate) check_offset: fn(&Json, &Json) -> Result<()>,
    pub(crate) start: Start<dyn AnySource>,
}

impl Plugin {
    /// Offers `S`.
    pub fn source<S: Source>() -> Self {
        Self::of::<S>(Role::Source(SourceHooks {
            is_raw: S::IS_RAW,
            topics: S::topics,
            can_resume: S::can_resume,
            check_offset: S::check_offset,
            start: |cx| Box::pin(async { Ok(Box::new(S::start(cx).await?) as _) }),
        }))
    }

    /// Offers `S`.
    pub fn sink<S: Sink>() -> Self {
        Self::of::<S>(Role::Sink(|cx| Box::pin(async { Ok(Box::new(S::start(cx).await?) as _) })))
    }

    fn of<C: Connector>(role: Role) -> Self {
        let (classes, settings, check) = (C::CLASSES, C::settings, C::check);
        Self { classes, settings, check, most_tasks: C::most_tasks, role }
    }

    pub(crate) fn kind(&self) -> &'static str {
        if matches!(self.role, Role::Source(_)) { "source" } else { "sink" }
    }

    pub(crate) fn config(&self, values: &ConfigMap) -> Config {
        Config::new((self.settings)(), values, "")
    }

    /// From the settings as they are stored, so that all workers agree.
    pub(crate) fn task_count(&self, values: &ConfigMap) -> usize {
        let config = self.config(values);
        config.count("tasks.max").min((self.most_tasks)(&config)).clamp(1, MAX_TASKS)
    }
}

/// Whether `name` is `class`, or its last part with or without `suffix`, in any case and with any dashes.
pub(crate) fn names_class(name: &str, class: &str, suffix: &str) -> bool {
    let (short, plain) = (class.rsplit('.').next().unwrap_or(class), name.replace(['-', '_'], ""));
    let spellings = [short, short.strip_suffix(suffix).unwrap_or(short)];
    name == class || spellings.iter().any(|it| it.eq_ignore_ascii_case(&plain))
}
