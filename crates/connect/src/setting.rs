//! The declaration of a key, from which its validation and its description follow.

use crate::{Error, Result, Roots};

/// One key of a connector, a converter or a transform. An empty value counts as not set.
#[derive(Debug, Clone, Copy)]
pub struct Setting {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) help: &'static str,
    pub(crate) default: Option<&'static str>,
    pub(crate) is_required: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Text,
    Secret,
    Path,
    Class,
    List,
    Flag,
    Number(i64, i64),
    Choice(&'static [&'static str]),
}

impl Setting {
    /// Any text.
    pub const fn text(name: &'static str, help: &'static str) -> Self {
        Self::of(Kind::Text, name, help)
    }

    /// Text that no reply and no log shows.
    pub const fn secret(name: &'static str, help: &'static str) -> Self {
        Self::of(Kind::Secret, name, help)
    }

    /// A path within the [`Roots`].
    pub const fn path(name: &'static str, help: &'static str) -> Self {
        Self::of(Kind::Path, name, help)
    }

    /// Items separated by commas.
    pub const fn list(name: &'static str, help: &'static str) -> Self {
        Self::of(Kind::List, name, help)
    }

    /// True or false, and false by default.
    pub const fn flag(name: &'static str, help: &'static str) -> Self {
        Self::of(Kind::Flag, name, help).default("false")
    }

    /// A whole number, from `least` up to about two billion.
    pub const fn number(name: &'static str, least: i64, help: &'static str) -> Self {
        Self::of(Kind::Number(least, i32::MAX as i64), name, help)
    }

    /// One of `choices`, in any case, and by default the first. A Java class is matched by its last part.
    pub const fn choice(
        name: &'static str,
        choices: &'static [&'static str],
        help: &'static str,
    ) -> Self {
        Self::of(Kind::Choice(choices), name, help).default(choices[0])
    }

    pub(crate) const fn class(name: &'static str, help: &'static str) -> Self {
        Self::of(Kind::Class, name, help)
    }

    const fn of(kind: Kind, name: &'static str, help: &'static str) -> Self {
        Self { name, kind, help, default: None, is_required: false }
    }

    /// What holds when it is not set.
    #[must_use]
    pub const fn default(self, value: &'static str) -> Self {
        Self { default: Some(value), ..self }
    }

    /// It has to be set.
    #[must_use]
    pub const fn required(self) -> Self {
        Self { is_required: true, default: None, ..self }
    }

    /// Another upper bound for a number.
    #[must_use]
    pub const fn at_most(self, most: i64) -> Self {
        match self.kind {
            Kind::Number(least, _) => Self { kind: Kind::Number(least, most), ..self },
            _ => self,
        }
    }

    pub(crate) fn choices(&self) -> &'static [&'static str] {
        match self.kind {
            Kind::Choice(choices) => choices,
            Kind::Flag => &["true", "false"],
            _ => &[],
        }
    }

    pub(crate) fn chosen(&self, value: &str) -> Option<&'static str> {
        let last = value.rsplit('.').next().unwrap_or(value);
        self.choices().iter().copied().find(|it| it.eq_ignore_ascii_case(last))
    }

    pub(crate) fn check(&self, value: Option<&str>, roots: &Roots) -> Result<()> {
        let problem = match (self.kind, value) {
            (_, None) if self.is_required => format!("it has to be set. {}", self.help),
            (Kind::Path, Some(path)) => {
                return roots.resolve(path).map(drop).map_err(|it| Error::setting(self.name, it));
            }
            (Kind::Number(least, most), Some(text))
                if !text.parse().is_ok_and(|it| (least..=most).contains(&it)) =>
            {
                format!("expected a whole number from {least} to {most}, found {text:?}")
            }
            (Kind::Flag | Kind::Choice(_), Some(text)) if self.chosen(text).is_none() => {
                format!("expected one of {}, found {text:?}", self.choices().join(", "))
            }
            _ => return Ok(()),
        };
        Err(Error::setting(self.name, problem))
    }
}
