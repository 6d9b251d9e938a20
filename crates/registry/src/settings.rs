//! The config and the mode of the registry, a context or a subject.

use moldau_config::CompatibilityLevel;
use moldau_formats::Policy;
use moldau_service::ApiError;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::catalog::Catalog;
use crate::subject::Subject;

pub(crate) const LEVEL: &str = "compatibilityLevel";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(crate) enum Mode {
    #[default]
    Readwrite,
    Readonly,
    ReadonlyOverride,
    Import,
    Forward,
}

impl Mode {
    pub(crate) fn is_read_only(self) -> bool {
        matches!(self, Self::Readonly | Self::ReadonlyOverride)
    }

    pub(crate) fn imports(self) -> bool {
        matches!(self, Self::Import | Self::Forward)
    }
}

/// The fields that are set. Those that only another registry knows are kept.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub(crate) struct Config(pub(crate) Map<String, Value>);

impl Config {
    pub(crate) fn stored(value: &Value) -> Self {
        let mut fields = value.as_object().cloned().unwrap_or_default();
        fields.retain(|name, value| {
            !value.is_null() && !["subject", "offset", "ts"].contains(&&**name)
        });
        Self(fields)
    }

    /// From the body of a PUT.
    pub(crate) fn requested(body: &Map<String, Value>) -> Result<Self, ApiError> {
        let fields = body.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| {
            let word = value.as_str().unwrap_or_default().trim().to_uppercase();
            let (is_sound, expected) = match name.as_str() {
                "compatibility" | LEVEL => {
                    let level = word.parse::<CompatibilityLevel>().map_err(|_| {
                        let levels = "NONE, BACKWARD, FORWARD or FULL, or one of those three with _TRANSITIVE";
                        ApiError::coded(42203, format!("{value} is no compatibility level; use {levels}"))
                    })?;
                    return Ok((LEVEL.into(), level.to_string().into()));
                }
                "compatibilityPolicy" if ["STRICT", "LENIENT"].contains(&&*word) => {
                    return Ok((name.clone(), word.into()));
                }
                "compatibilityPolicy" => (false, "STRICT or LENIENT"),
                "alias" | "compatibilityGroup" => (value.is_string(), "a string"),
                "normalize" => (value.is_boolean(), "true or false"),
                "defaultMetadata" | "overrideMetadata" | "defaultRuleSet" | "overrideRuleSet" => {
                    (value.is_object(), "an object")
                }
                "validateFields" | "validateRules" => (*value == false, "false, since it is not supported"),
                _ => (false, "left out, since there is no such setting"),
            };
            let unsound = || ApiError::coded(422, format!("{name:?} must be {expected}"));
            is_sound.then(|| (name.clone(), value.clone())).ok_or_else(unsound)
        });
        fields.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.as_str().filter(|it| !it.is_empty())
    }

    pub(crate) fn normalizes(&self) -> bool {
        self.0.get("normalize").is_some_and(|it| *it == true)
    }

    pub(crate) fn level(&self) -> Option<CompatibilityLevel> {
        self.text(LEVEL)?.parse().ok()
    }

    pub(crate) fn policy(&self) -> Policy {
        if self.text("compatibilityPolicy") == Some("LENIENT") {
            Policy::Lenient
        } else {
            Policy::Strict
        }
    }

    /// Lays `default…`, a schema's own metadata or rule set, and `override…` over each other.
    pub(crate) fn layered(&self, what: &str, own: Option<&Value>) -> Option<Value> {
        let layers =
            [self.0.get(&format!("default{what}")), own, self.0.get(&format!("override{what}"))];
        let mut all = Value::Null;
        layers.into_iter().flatten().for_each(|layer| merge(&mut all, layer));
        all.as_object().is_some_and(|it| !it.is_empty()).then_some(all)
    }
}

/// In a list, a rule replaces the one of its name.
fn merge(base: &mut Value, layer: &Value) {
    match (&mut *base, layer) {
        (_, Value::Null) => {}
        (Value::Object(base), Value::Object(layer)) => {
            for (name, value) in layer.iter().filter(|(_, value)| !value.is_null()) {
                merge(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Null, Value::Object(_)) => {
            *base = Map::new().into();
            merge(base, layer);
        }
        (Value::Array(base), Value::Array(layer)) => {
            let identity = |item: &Value| item.get("name").unwrap_or(item).to_string();
            let replaced = std::collections::HashSet::<_>::from_iter(layer.iter().map(identity));
            base.retain(|old| !replaced.contains(&identity(old)));
            base.extend(layer.iter().cloned());
        }
        _ => *base = layer.clone(),
    }
}

impl Catalog {
    /// Each field from the nearest config that sets it. An alias is not inherited.
    pub(crate) fn config_for(
        &self,
        subject: &Subject,
        default_level: CompatibilityLevel,
    ) -> Config {
        let mut fields = Map::from_iter([(LEVEL.into(), default_level.to_string().into())]);
        for scope in subject.and_above().iter().rev() {
            let set = self.configs.get(scope).into_iter().flat_map(|it| it.0.clone());
            fields.extend(set.filter(|(name, _)| name != "alias" || scope == subject));
        }
        Config(fields)
    }

    pub(crate) fn mode_for(&self, subject: &Subject) -> Mode {
        subject
            .and_above()
            .iter()
            .find_map(|scope| self.modes.get(scope).copied())
            .unwrap_or_default()
    }

    /// The subject that a name stands for.
    pub(crate) fn resolve(&self, subject: &Subject) -> Subject {
        let alias = self.configs.get(subject).and_then(|it| it.text("alias"));
        alias.map_or_else(|| subject.clone(), |alias| Subject::within(subject.context(), alias))
    }
}
