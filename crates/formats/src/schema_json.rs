//! The JSON that Avro and JSON schemas are written in.

use std::borrow::Cow;

pub(crate) use serde_json::Value as Json;

use crate::{Error, Result, Value};

pub(crate) type Object = serde_json::Map<String, Json>;

/// Takes comments, as Java's parsers do. serde_json refuses more than 127 levels.
pub(crate) fn parse(text: &str) -> Result<Json> {
    serde_json::from_str(&without_comments(text)).map_err(|error| match error.to_string() {
        cause if cause.starts_with("recursion limit") => {
            Error::schema("its JSON nests deeper than 127 levels; flatten it")
        }
        cause => Error::schema(format!("it is not JSON: {cause}")),
    })
}

/// Keeps the line ends, so that errors name the right line.
fn without_comments(text: &str) -> Cow<'_, str> {
    let (mut kept, mut copied, mut at, mut is_in_string) = (String::new(), 0, 0, false);
    while let Some(rest) = text.as_bytes().get(at..).filter(|rest| !rest.is_empty()) {
        let comment_len = match (is_in_string, rest) {
            (false, [b'/', b'/', ..]) => text[at..].find('\n').or(Some(rest.len())),
            (false, [b'/', b'*', ..]) => text[at + 2..].find("*/").map(|len| len + 4),
            _ => None,
        };
        match (comment_len, rest) {
            (Some(len), _) => {
                kept.push_str(&text[copied..at]);
                kept.extend(text[at..at + len].matches('\n').chain([" "]));
                at += len;
                copied = at;
            }
            // A comment that never ends, which the parser will point at.
            (None, [b'/', b'*', ..]) if !is_in_string => break,
            (None, [b'\\', ..]) => at += 2,
            (None, _) => {
                is_in_string ^= rest[0] == b'"';
                at += 1;
            }
        }
    }
    if copied == 0 { text.into() } else { (kept + &text[copied..]).into() }
}

/// A scalar, with times as Connect's numbers. `None` for all else.
pub(crate) fn scalar(value: &Value) -> Option<Json> {
    let mut text = Vec::new();
    crate::json::write_with_numeric_times(value, &mut text);
    let json: Json = serde_json::from_slice(&text).ok()?;
    (!json.is_null() && !json.is_array() && !json.is_object()).then_some(json)
}
