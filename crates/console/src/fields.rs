//! What a URL or a form says.

use std::str::FromStr;

use crate::problem::{Result, bad};

/// Of two with one name, the later counts.
#[derive(Clone, Default)]
pub(crate) struct Fields(pub(crate) Vec<(String, String)>);

/// Names go into the query, where any text is safe.
pub(crate) fn url(path: &str, fields: &[(&str, &str)]) -> String {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(fields.iter().filter(|it| !it.1.is_empty()))
        .finish();
    if query.is_empty() { path.into() } else { format!("{path}?{query}") }
}

impl Fields {
    pub(crate) fn parse(text: &[u8]) -> Self {
        Self(form_urlencoded::parse(text).into_owned().collect())
    }

    pub(crate) fn find(&self, name: &str) -> Option<&str> {
        self.0.iter().rfind(|it| it.0 == name).map(|it| &*it.1)
    }

    /// Empty if it is missing.
    pub(crate) fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default()
    }

    /// Without blanks around it.
    pub(crate) fn required(&self, name: &str) -> Result<&str> {
        Some(self.get(name).trim())
            .filter(|it| !it.is_empty())
            .ok_or_else(|| bad(format!("fill in the {name}")))
    }

    pub(crate) fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let text = Some(self.get(name).trim()).filter(|it| !it.is_empty());
        text.map(|it| {
            it.parse().map_err(|_| bad(format!("the {name} has to be a number, and is {it:.40}")))
        })
        .transpose()
    }

    /// In milliseconds since 1970, from those or from a date and a time in UTC.
    pub(crate) fn time(&self, name: &str) -> Result<i64> {
        let text = self.required(name)?;
        let time = text.parse().ok().or_else(|| {
            [text.into(), format!("{text}Z"), format!("{text}T00:00Z")]
                .iter()
                .find_map(|it| it.parse::<jiff::Timestamp>().ok())
                .map(|it| it.as_millisecond())
        });
        time.filter(|it| *it >= 0)
            .ok_or_else(|| bad("write the time like 2026-03-01 14:30, in UTC"))
    }

    /// A line for each, as `name=value`.
    pub(crate) fn pairs(&self, name: &str) -> Result<Vec<(&str, &str)>> {
        let lines = self
            .get(name)
            .lines()
            .map(str::trim)
            .filter(|it| !it.is_empty() && !it.starts_with('#'));
        lines
            .map(|line| {
                line.split_once('=').map(|it| (it.0.trim(), it.1.trim())).ok_or_else(|| {
                    bad(format!("each line of the {name} has to be like name=value"))
                })
            })
            .collect()
    }

    /// The same with these in place of their namesakes, as a URL.
    pub(crate) fn url_with(&self, path: &str, changes: &[(&str, &str)]) -> String {
        let kept = self
            .0
            .iter()
            .map(|it| (&*it.0, &*it.1))
            .filter(|it| changes.iter().all(|change| change.0 != it.0));
        url(path, &Vec::from_iter(kept.chain(changes.iter().copied())))
    }
}
