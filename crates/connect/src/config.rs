//! Settings with their values.

use std::time::Duration;

use moldau_config::{ConfigMap, list_items};
use regex_lite::Regex;

use crate::{Error, Result, Roots, Setting};

/// A connector's settings, with secrets resolved. Its [`Setting`]s have been checked, so reading one
/// cannot fail.
#[derive(Clone)]
pub struct Config {
    pub(crate) settings: Vec<Setting>,
    values: ConfigMap,
}

impl Config {
    /// Of those `values` whose keys begin with `prefix`.
    pub(crate) fn new(settings: impl Into<Vec<Setting>>, values: &ConfigMap, prefix: &str) -> Self {
        let own = values
            .iter()
            .filter_map(|(key, it)| Some((key.strip_prefix(prefix)?.into(), it.clone())));
        Self { settings: settings.into(), values: own.collect() }
    }

    pub(crate) fn problems(&self, roots: &Roots) -> Vec<Error> {
        self.settings.iter().filter_map(|it| it.check(self.get(it.name), roots).err()).collect()
    }

    fn setting(&self, key: &str) -> Option<&Setting> {
        self.settings.iter().find(|it| it.name == key)
    }

    /// Its value without the space around it, or its default.
    pub fn get(&self, key: &str) -> Option<&str> {
        let given = self.values.get(key).map(|it| it.trim()).filter(|it| !it.is_empty());
        given.or_else(|| self.setting(key)?.default)
    }

    /// The same, and otherwise empty.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    /// Exactly as it was given, even if that is empty.
    pub fn verbatim(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(String::as_str).or_else(|| self.setting(key)?.default)
    }

    /// As its declaration spells it.
    pub fn choice(&self, key: &str) -> &'static str {
        self.setting(key).and_then(|it| it.chosen(self.text(key))).unwrap_or_default()
    }

    /// False if it is not set.
    pub fn flag(&self, key: &str) -> bool {
        self.text(key).eq_ignore_ascii_case("true")
    }

    /// `None` if it is not set.
    pub fn number(&self, key: &str) -> Option<i64> {
        self.get(key)?.parse().ok()
    }

    /// Zero if it is negative or not set.
    pub fn count(&self, key: &str) -> usize {
        self.number(key).and_then(|it| it.try_into().ok()).unwrap_or(0)
    }

    /// Likewise.
    pub fn millis(&self, key: &str) -> Duration {
        Duration::from_millis(self.count(key) as u64)
    }

    /// Empty if it is not set.
    pub fn list(&self, key: &str) -> Vec<String> {
        list_items(self.text(key)).map(Into::into).collect()
    }

    /// Tells whether the whole of a name matches one of the regular expressions that `key` lists.
    pub fn patterns(&self, key: &str) -> Result<impl Fn(&str) -> bool + Send + Sync + use<>> {
        let each =
            self.list(key).iter().map(|it| whole_match(key, it)).collect::<Result<Vec<_>>>()?;
        Ok(move |name: &str| each.iter().any(|it| it.is_match(name)))
    }

    /// The keys that begin with `prefix`, without it, and their values.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.values.iter().filter_map(move |(key, it)| Some((key.strip_prefix(prefix)?, it.trim())))
    }
}

pub(crate) fn whole_match(key: &str, pattern: &str) -> Result<Regex> {
    Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$"))).map_err(|cause| {
        Error::setting(key, format!("{pattern:?} is no regular expression: {cause}"))
    })
}
