//! What an id stands for.

use std::fmt;

use md5::{Digest as _, Md5};
use moldau_formats::Schema;
use moldau_formats::registry::Definition;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Two registrations get the same id if all of this is equal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Content {
    #[serde(flatten)]
    pub(crate) definition: Definition,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) metadata: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) rule_set: Option<Value>,
}

/// An MD5, as the API defines a schema's `guid`. It finds candidates, and proves nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Digest(u128);

impl Content {
    pub(crate) fn digest(&self) -> Digest {
        let mut md5 = Md5::new_with_prefix(&self.definition.text);
        for reference in &self.definition.references {
            md5.update(&reference.name);
            md5.update(&reference.subject);
            md5.update(reference.version.to_be_bytes());
        }
        for mut part in [&self.metadata, &self.rule_set].into_iter().flatten().cloned() {
            part.sort_all_objects();
            md5.update(part.to_string());
        }
        Digest(u128::from_be_bytes(md5.finalize().into()))
    }

    /// With the text of `schema`, which it has been compiled to.
    pub(crate) fn printed(&self, schema: &Schema, is_normal: bool) -> Self {
        let mut printed = self.clone();
        printed.definition.text = if is_normal { schema.normalized() } else { schema.to_string() };
        if is_normal {
            printed.definition.references.sort();
        }
        printed
    }

    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        self.metadata.as_ref()?.get("properties")?.get(name)?.as_str()
    }
}

impl Digest {
    pub(crate) fn parse(guid: &str) -> Option<Self> {
        u128::from_str_radix(&guid.replace('-', ""), 16).ok().map(Self)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = format!("{:032x}", self.0);
        write!(f, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
    }
}
