//! From a connector's stored settings to all that a task needs. Validation is the same work.

mod chain;
mod clients;
pub(crate) mod common;

use moldau_client::consumer::ConsumerConfig;
use moldau_client::producer::ProducerConfig;
use moldau_config::ConfigMap;
use moldau_formats::serializers::Part;

use crate::config::whole_match;
use crate::convert::{self, Class, Converter};
use crate::plugin::Role;
use crate::secrets::Secrets;
use crate::site::Site;
use crate::task::Creation;
use crate::transform::Link;
use crate::{Config, Error, Plugin, Result, Setting};

/// Of all keys and values together.
const MAX_BYTES: usize = 256 << 10;

pub(crate) struct Plan {
    pub(crate) plugin: Plugin,
    /// The connector's own settings, and the common ones.
    pub(crate) config: Config,
    pub(crate) keys: Converter,
    pub(crate) values: Converter,
    pub(crate) chain: Vec<Link>,
    pub(crate) producer: ProducerConfig,
    pub(crate) consumer: ConsumerConfig,
    pub(crate) creation: Creation,
    pub(crate) is_exactly_once: bool,
}

/// What is to be said about some settings.
pub(crate) struct Review {
    /// Every setting that applies, with its whole key.
    pub(crate) declared: Vec<(String, Setting)>,
    pub(crate) problems: Vec<Error>,
    pub(crate) secrets: Secrets,
    /// `None` if there are problems.
    pub(crate) plan: Option<Plan>,
}

struct Reviewer<'a> {
    site: &'a Site,
    values: ConfigMap,
    declared: Vec<(String, Setting)>,
    problems: Vec<Error>,
}

impl Review {
    pub(crate) fn new(site: &Site, plugin: Plugin, stored: &ConfigMap) -> Self {
        let settings = [common::of(&plugin), (plugin.settings)()].concat();
        let mut values = with_defaults(site, &plugin, stored);
        let is_too_large =
            stored.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_BYTES;
        values.retain(|_, _| !is_too_large);
        let (values, secrets, mut problems) = site.vault.fill(&values, &settings);
        problems.extend(is_too_large.then(|| {
            Error::setting("name", format!("its settings have more than {MAX_BYTES} bytes"))
        }));
        let mut reviewer = Reviewer { site, values, declared: Vec::new(), problems };
        let plan = if is_too_large { None } else { reviewer.plan(plugin, &settings) };
        let Reviewer { declared, problems, .. } = reviewer;
        let problems = Vec::from_iter(problems.into_iter().map(|it| secrets.scrub(it)));
        Self { plan: plan.filter(|_| problems.is_empty()), declared, problems, secrets }
    }

    pub(crate) fn take_plan(&mut self) -> Result<Plan> {
        let all = || Vec::from_iter(self.problems.iter().map(Error::to_string)).join("; ");
        self.plan.take().ok_or_else(|| Error::new(all()))
    }

    /// The keys of `stored` that nothing reads.
    pub(crate) fn ignored(&self, stored: &ConfigMap) -> Vec<String> {
        let is_read = |key: &str| {
            self.declared
                .iter()
                .any(|(it, _)| key == it || it.ends_with('.') && key.starts_with(it))
        };
        stored.keys().filter(|it| !is_read(it)).cloned().collect()
    }
}

/// A connector that names a converter gets none of the worker's settings for it.
fn with_defaults(site: &Site, plugin: &Plugin, stored: &ConfigMap) -> ConfigMap {
    let mut values = site.defaults.clone();
    for key in ["key.converter", "value.converter"] {
        let is_raw = matches!(plugin.role, Role::Source(it) if it.is_raw);
        if is_raw || stored.contains_key(key) {
            values.retain(|it, _| !it.starts_with(key));
            values.insert(key.into(), convert::BYTES.into());
        }
    }
    values.extend(stored.clone());
    values
}

/// So that a mistake in the worker's own settings stops its start, and not every connector.
pub(crate) fn check_defaults(site: &Site) -> Result<()> {
    let (values, secrets, problems) = site.vault.fill(&site.defaults, &[]);
    let mut reviewer = Reviewer { site, values, declared: Vec::new(), problems };
    _ = [Part::Key, Part::Value].map(|it| reviewer.converter(it));
    _ = (reviewer.producer(), reviewer.consumer());
    reviewer.problems.into_iter().try_for_each(|it| Err(secrets.scrub(it)))
}

impl Reviewer<'_> {
    fn plan(&mut self, plugin: Plugin, settings: &[Setting]) -> Option<Plan> {
        let config = self.part(settings, "");
        let (keys, values, chain) =
            (self.converter(Part::Key), self.converter(Part::Value), self.chain());
        let (producer, consumer, config) = (self.producer(), self.consumer(), config?);
        let is_exactly_once = match plugin.role {
            Role::Source(hooks) => {
                self.note(is_exactly_once(self.site, &config, (hooks.can_resume)(&config)))
            }
            Role::Sink(_) => self.note(check_inputs(&config).map(|()| false)),
        };
        self.note(
            (plugin.check)(&config, &self.site.vault.roots)
                .map_err(|it| it.under("", "connector.class")),
        );
        let creation = self.note(Creation::new(&config))?;
        Some(Plan {
            plugin,
            config,
            keys: keys?,
            values: values?,
            chain,
            producer,
            consumer,
            creation,
            is_exactly_once: is_exactly_once?,
        })
    }

    fn note<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|it| self.problems.push(it)).ok()
    }

    /// The settings under `prefix`, if each is right by itself.
    fn part(&mut self, settings: &[Setting], prefix: &str) -> Option<Config> {
        self.declared.extend(settings.iter().map(|it| (format!("{prefix}{}", it.name), *it)));
        let config = Config::new(settings, &self.values, prefix);
        let problems = config.problems(&self.site.vault.roots);
        let is_sound = problems.is_empty();
        self.problems.extend(problems.into_iter().map(|it| it.under(prefix, prefix)));
        is_sound.then_some(config)
    }

    fn converter(&mut self, part: Part) -> Option<Converter> {
        let key = format!("{}.converter", part.name());
        let (class, prefix) =
            (Class::named(self.values.get(&key).map_or("", |it| it.trim())), format!("{key}."));
        let class = self.note(class.map_err(|it| it.under("", &key)))?;
        let config = self.part(class.settings(), &prefix)?;
        self.note(
            class
                .make(&config, part, self.site.registry.as_ref())
                .map_err(|it| it.under(&prefix, &key)),
        )
    }
}

fn is_exactly_once(site: &Site, config: &Config, can_resume: bool) -> Result<bool> {
    match config.choice("exactly.once.support") {
        "required" if !can_resume => Err(Error::setting(
            "exactly.once.support",
            "with these settings the connector keeps no exact offsets",
        )),
        support => {
            Ok(can_resume
                && (support == "required" || site.config.exactly_once_sources.is_enabled()))
        }
    }
}

fn check_inputs(config: &Config) -> Result<()> {
    const DEAD_LETTERS: &str = "errors.deadletterqueue.topic.name";
    let (topics, dead_letters) = (config.list("topics"), config.text(DEAD_LETTERS));
    let reads_dead_letters = match config.get("topics.regex") {
        Some(pattern) if topics.is_empty() => {
            whole_match("topics.regex", pattern)?.is_match(dead_letters)
        }
        None if !topics.is_empty() => topics.iter().any(|it| it == dead_letters),
        _ => return Err(Error::setting("topics", "a sink needs either this or `topics.regex`")),
    };
    if reads_dead_letters && !dead_letters.is_empty() {
        return Err(Error::setting(
            DEAD_LETTERS,
            "the sink would read its own dead letters; choose another topic",
        ));
    }
    Ok(())
}
