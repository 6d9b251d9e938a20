//! A subject's name, which may begin with a context: `:.name:`. Each context counts its ids apart.

use std::fmt;

use moldau_service::ApiError;

use crate::refusal;

pub(crate) const DEFAULT_CONTEXT: &str = ".";
const EVERY_CONTEXT: &str = ":*:";
const MAX_BYTES: usize = 1024;

/// Spelt without the default context. With an empty name it stands for its context's settings.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub(crate) struct Subject(String);

impl Subject {
    /// In `context`, unless the text names its own.
    pub(crate) fn within(context: &str, text: &str) -> Self {
        let (context, name) = split(text).unwrap_or((context, text));
        Self(if context == DEFAULT_CONTEXT { name.into() } else { format!(":{context}:{name}") })
    }

    pub(crate) fn new(text: &str) -> Self {
        Self::within(DEFAULT_CONTEXT, text)
    }

    pub(crate) fn context(&self) -> &str {
        split(&self.0).map_or(DEFAULT_CONTEXT, |it| it.0)
    }

    pub(crate) fn name(&self) -> &str {
        split(&self.0).map_or(&self.0, |it| it.1)
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    /// Whose settings hold for it, the nearest first. The last is the whole registry's.
    pub(crate) fn and_above(&self) -> [Self; 3] {
        [self.clone(), Self::within(self.context(), ""), Self::default()]
    }

    /// Whether this one's settings hold for `other`.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.and_above().contains(self)
    }

    /// `prefix` may begin with `:*:`, for any context.
    pub(crate) fn starts_with(&self, context: &str, prefix: &str) -> bool {
        match prefix.strip_prefix(EVERY_CONTEXT) {
            Some(prefix) => self.name().starts_with(prefix),
            None => {
                let prefix = Self::within(context, prefix);
                self.context() == prefix.context() && self.name().starts_with(prefix.name())
            }
        }
    }

    /// For a name that is about to be stored.
    pub(crate) fn check(&self) -> Result<(), ApiError> {
        if Self::new(&self.0) != *self || split(self.name()).is_some() {
            return Err(refusal::invalid_subject(
                "a subject's name can begin with only one context",
            ));
        }
        let is_reserved =
            ["__GLOBAL", "__EMPTY"].contains(&self.name()) || self.0.starts_with(EVERY_CONTEXT);
        if self.0.len() > MAX_BYTES || self.0.contains(char::is_control) || is_reserved {
            return Err(refusal::invalid_subject(format!(
                "a subject's name has up to {MAX_BYTES} bytes and no control characters, and is not \
                 __GLOBAL or __EMPTY"
            )));
        }
        Ok(())
    }
}

fn split(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix(':').filter(|rest| rest.starts_with('.'))?;
    Some(rest.split_once(':').unwrap_or((rest, "")))
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0)
    }
}
