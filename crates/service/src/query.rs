//! Query parameters as clients really spell them.

use serde::{Deserialize, Deserializer};

/// A parameter that is true if it says `true`, in any case. Python's clients send `True` and `False`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, utoipa::ToSchema)]
pub struct Flag(pub bool);

impl<'de> Deserialize<'de> for Flag {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match String::deserialize(from)?.to_ascii_lowercase().as_str() {
            "true" => Ok(Self(true)),
            "false" | "" => Ok(Self(false)),
            _ => Err(serde::de::Error::custom("expected true or false")),
        }
    }
}
