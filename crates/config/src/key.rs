//! The declaration of one key, and the macro that turns declarations into a struct.

use std::borrow::Cow;
use std::collections::BTreeSet;

use crate::ConfigError;
use crate::value::{Kind, Value, list_items};

/// The longest string that every version of the protocol can carry.
pub(crate) const MAX_VALUE_BYTES: usize = i16::MAX as usize;

/// Everything that is known about one key.
#[derive(Debug, Clone, Copy)]
pub struct Key {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) help: &'static str,
    pub(crate) default: DefaultValue,
    pub(crate) dynamic: bool,
    /// False for a key that is accepted only because Kafka's tools set it.
    pub(crate) has_effect: bool,
    /// For a topic or group key, the broker key that supplies its default.
    pub(crate) broker_name: Option<&'static str>,
    /// Broker keys to consult, in order, when this one is not set.
    pub(crate) fallbacks: &'static [Fallback],
    form: &'static str,
    choices: &'static [&'static str],
    parses: fn(&str) -> bool,
    rule: Rule,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum DefaultValue {
    None,
    Text(&'static str),
    /// The number of cores that this process may use.
    Cores,
}

/// What a value must satisfy beyond its type.
#[derive(Debug, Clone, Copy)]
enum Rule {
    Any,
    AtLeast(i64),
    Between(i64, i64),
    Only(&'static str, fn(&str) -> bool),
}

/// Another spelling of a broker key, perhaps in a coarser unit. It cannot change at run time.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fallback {
    pub(crate) key: Key,
    /// How many of the main key's units make one of these.
    pub(crate) factor: i64,
}

/// Whether `GZIP` may stand for `gzip`. Files may be sloppy; requests are held to Kafka's spelling.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Case {
    Exact,
    Any,
}

impl Key {
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Whether its value must never be shown.
    pub fn is_secret(&self) -> bool {
        self.kind == Kind::Password
    }

    /// Only lists take APPEND and SUBTRACT.
    pub fn is_list(&self) -> bool {
        self.kind == Kind::List
    }

    /// The built-in default, which is what APPEND and SUBTRACT start from.
    pub fn default_value(&self) -> Option<Cow<'static, str>> {
        match self.default {
            DefaultValue::None => None,
            DefaultValue::Text(text) => Some(text.into()),
            DefaultValue::Cores => {
                Some(std::thread::available_parallelism().map_or(1, usize::from).to_string().into())
            }
        }
    }

    /// One line for people, which also says so if the key has no effect.
    pub fn help(&self) -> String {
        let warning = if self.has_effect { "" } else { "Has no effect. " };
        format!("{warning}{}", self.help.trim())
    }

    /// Checks `text`, and returns it in the one spelling that is parsed and shown.
    pub(crate) fn canonical(&self, text: &str, case: Case) -> Result<String, ConfigError> {
        let shown = if self.kind == Kind::Password { "[hidden]" } else { text };
        let bad = |expected| ConfigError::bad_value(self.name, shown, expected);
        if text.len() > MAX_VALUE_BYTES {
            return Err(bad(format!("at most {MAX_VALUE_BYTES} bytes")));
        }
        self.respell(text.trim(), case)
            .filter(|value| (self.parses)(value) && self.rule.allows(value))
            .ok_or_else(|| bad(self.expected()))
    }

    fn respell(&self, text: &str, case: Case) -> Option<String> {
        Some(match self.kind {
            Kind::Boolean => text.to_ascii_lowercase(),
            Kind::Short | Kind::Int | Kind::Long => text.parse::<i64>().ok()?.to_string(),
            Kind::Double => format!("{:?}", text.parse::<f64>().ok()?),
            Kind::String | Kind::Password => self.respell_word(text, case).to_owned(),
            Kind::List => {
                let mut items: Vec<_> =
                    list_items(text).map(|item| self.respell_word(item, case)).collect();
                if items.contains(&"") {
                    return None;
                }
                let mut seen = BTreeSet::new();
                items.retain(|item| seen.insert(*item));
                items.join(",")
            }
        })
    }

    fn respell_word<'a>(&self, word: &'a str, case: Case) -> &'a str {
        let same = |choice: &&str| case == Case::Any && choice.eq_ignore_ascii_case(word);
        self.choices.iter().copied().find(same).unwrap_or(word)
    }

    /// The valid values, completing "expected ...".
    pub(crate) fn expected(&self) -> String {
        let (form, choices) = (self.form, self.choices.join(", "));
        match self.rule {
            Rule::Only(what, _) => what.to_owned(),
            Rule::AtLeast(min) => format!("{form}, at least {min}"),
            Rule::Between(min, max) => format!("{form} from {min} to {max}"),
            Rule::Any => match (self.is_list(), choices.is_empty()) {
                (true, true) => format!("a comma-separated list of {form}"),
                (true, false) => format!("a comma-separated list out of {choices}"),
                (false, true) => form.to_owned(),
                (false, false) => format!("one of {choices}"),
            },
        }
    }

    /// The typed form of `value`, which must be canonical, or of the default.
    pub(crate) fn read<T: Value>(&self, value: Option<String>) -> T {
        match value {
            Some(text) => T::parse(&text),
            None => T::unset().or_else(|| T::parse(&self.default_value().unwrap_or_default())),
        }
        .unwrap_or_else(|| panic!("the value of {} was not checked", self.name))
    }
}

impl Rule {
    fn allows(self, value: &str) -> bool {
        // A double is exact for every bound that is declared, and NaN is within none.
        let number = || value.parse().unwrap_or(f64::NAN);
        match self {
            Rule::Any => true,
            Rule::AtLeast(min) => number() >= min as f64,
            Rule::Between(min, max) => (min as f64..=max as f64).contains(&number()),
            Rule::Only(_, allows) => allows(value),
        }
    }
}

/// Starts a declaration: a static key with no default.
pub(crate) const fn key(name: &'static str) -> Key {
    Key {
        name,
        kind: Kind::String,
        help: "",
        default: DefaultValue::None,
        dynamic: false,
        has_effect: true,
        broker_name: None,
        fallbacks: &[],
        form: String::FORM,
        choices: &[],
        parses: |_| true,
        rule: Rule::Any,
    }
}

/// The words of a declaration.
impl Key {
    pub(crate) const fn of<T: Value>(self, help: &'static str) -> Self {
        let parses = |text: &str| T::parse(text).is_some();
        Self { kind: T::KIND, form: T::FORM, choices: T::CHOICES, parses, help, ..self }
    }

    pub(crate) const fn default(self, text: &'static str) -> Self {
        Self { default: DefaultValue::Text(text), ..self }
    }

    pub(crate) const fn default_cores(self) -> Self {
        Self { default: DefaultValue::Cores, ..self }
    }

    pub(crate) const fn at_least(self, min: i64) -> Self {
        Self { rule: Rule::AtLeast(min), ..self }
    }

    pub(crate) const fn between(self, min: i64, max: i64) -> Self {
        Self { rule: Rule::Between(min, max), ..self }
    }

    pub(crate) const fn only(self, what: &'static str, allows: fn(&str) -> bool) -> Self {
        Self { rule: Rule::Only(what, allows), ..self }
    }

    pub(crate) const fn dynamic(self) -> Self {
        Self { dynamic: true, ..self }
    }

    pub(crate) const fn broker(self, name: &'static str) -> Self {
        Self { broker_name: Some(name), ..self }
    }

    pub(crate) const fn or(self, fallbacks: &'static [Fallback]) -> Self {
        Self { fallbacks, ..self }
    }

    pub(crate) const fn without_effect(self) -> Self {
        Self { has_effect: false, ..self }
    }

    pub(crate) const fn times(self, factor: i64) -> Fallback {
        Fallback { key: self, factor }
    }
}

/// Declares a struct with one field for each key, and `KEYS`. A field's doc comment is its key's
/// help. Keys under `without_effect` are checked and described, but get no field.
macro_rules! declare_keys {
    (
        $(#[$meta:meta])*
        pub struct $name:ident {
            $($(#[doc = $help:literal])+ $field:ident: $ty:ty = $key:expr;)+
        }
        $(without_effect { $($(#[doc = $why:literal])+ $idle_ty:ty = $idle:expr;)+ })?
    ) => {
        $(#[$meta])*
        pub struct $name { $($(#[doc = $help])+ pub $field: $ty,)+ }

        pub(crate) static KEYS: &[$crate::Key] = &[
            $($key.of::<$ty>(concat!($($help),+)),)+
            $($($idle.of::<$idle_ty>(concat!($($why),+)).without_effect(),)+)?
        ];

        impl $name {
            /// Builds the struct from the canonical value of each key that is set.
            pub(crate) fn read(value_of: impl Fn(&$crate::Key) -> Option<String>) -> Self {
                Self {$($field: {
                    let key = const { $key.of::<$ty>("") };
                    key.read(value_of(&key))
                },)+}
            }
        }

        impl Default for $name {
            fn default() -> Self {
                Self::read(|_| None)
            }
        }
    };
}
pub(crate) use declare_keys;
