//! Holding a payload against a schema, with a limit on the work.
//!
//! References can multiply the work at every level of a payload, and the validator has no limit of
//! its own. So each is put behind a keyword that counts, and that fails once the count is up.

use std::cell::Cell;

use jsonschema::{Draft, Keyword, PatternOptions, ValidationError, Validator};
use serde_json::json;

use super::{BASE, Imports, Schema};
use crate::schema_json::Json;
use crate::{Error, Result};

const METER: &str = "x-moldau-meter";
const FREE_REFERENCES: usize = 10_000;
const REFERENCES_PER_BYTE: usize = 16;
/// Several times what a debug build takes.
const STACK_PER_SCHEMA: usize = 16 << 10;
const MAX_BACKTRACKING: usize = 100_000;
/// Their values map names to schemas.
const BY_NAME: [&str; 6] =
    ["properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas"];
/// Their values are data.
const LITERAL: [&str; 4] = ["const", "enum", "default", "examples"];

thread_local! {
    static REFERENCES_LEFT: Cell<usize> = const { Cell::new(0) };
}

pub(super) fn build(document: &Json, draft: Draft, imports: &Imports) -> Result<Validator> {
    let metered = |document: &Json| {
        let mut copy = document.clone();
        meter(&mut copy, draft.detect(document));
        copy
    };
    jsonschema::options()
        .with_draft(draft)
        .with_base_uri(BASE)
        .with_retriever(Imports(
            imports.0.iter().map(|it| (it.0.clone(), metered(&it.1))).collect(),
        ))
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING))
        .should_validate_formats(false)
        .with_keyword(METER, |_, _, _| Ok(Box::new(Meter)))
        .build(&metered(document))
        .map_err(|error| Error::schema(explain(&error)))
}

fn meter(schema: &mut Json, draft: Draft) {
    let object = match schema {
        Json::Array(schemas) => return schemas.iter_mut().for_each(|it| meter(it, draft)),
        Json::Object(object) => object,
        _ => return,
    };
    for (key, value) in object.iter_mut().filter(|it| !LITERAL.contains(&it.0.as_str())) {
        match value {
            Json::Object(named) if BY_NAME.contains(&key.as_str()) => {
                named.values_mut().for_each(|it| meter(it, draft));
            }
            _ => meter(value, draft),
        }
    }
    for keyword in ["$ref", "$dynamicRef", "$recursiveRef"] {
        if !object.get(keyword).is_some_and(Json::is_string) {
            continue;
        }
        let reference = json!({ keyword: object.shift_remove(keyword) });
        if keyword == "$ref" && draft <= Draft::Draft7 {
            // There, what stands beside a reference counts for nothing.
            let is_idle = |key: &str| ["definitions", "$schema", "$id", "id"].contains(&key);
            object.retain(|key, _| is_idle(key) || !draft.is_known_keyword(key));
        }
        // Draft 4 has no `if`, and stops at the first of these that fails.
        let guarded = match draft {
            Draft::Draft4 | Draft::Draft6 => {
                json!({"not": {"not": {"allOf": [{METER: true}, reference]}}})
            }
            _ => json!({"if": {METER: true}, "then": reference, "else": false}),
        };
        if let Json::Array(all) = object.entry("allOf").or_insert(json!([])) {
            all.push(guarded);
        }
    }
}

struct Meter;

impl<'i> Keyword<'i> for Meter {
    fn validate(&self, instance: &'i Json) -> Result<(), ValidationError<'i>> {
        self.is_valid(instance)
            .then_some(())
            .ok_or_else(|| ValidationError::custom("too much work"))
    }

    fn is_valid(&self, _: &'i Json) -> bool {
        REFERENCES_LEFT.replace(REFERENCES_LEFT.get().saturating_sub(1)) > 0
    }
}

impl Schema {
    pub(crate) fn check(&self, payload: &[u8]) -> Result<()> {
        let value: Json = serde_json::from_slice(payload)
            .map_err(|error| Error::data(format!("this is not JSON: {error}")))?;
        REFERENCES_LEFT.set(FREE_REFERENCES + REFERENCES_PER_BYTE * payload.len());
        let validate =
            || self.validator.validate(&value).map_err(|error| Error::data(explain(&error)));
        let outcome =
            with_stack_for((depth(&value) + 1) * (self.graph.longest_chain + 1), validate);
        match REFERENCES_LEFT.get() {
            0 => Err(Error::data("checking it follows too many `$ref`s; simplify the schema")),
            _ => outcome,
        }
    }
}

/// The validator recurses once for each schema that it enters.
fn with_stack_for<T>(schemas: usize, work: impl FnOnce() -> T) -> T {
    let bytes = (schemas + 16) * STACK_PER_SCHEMA;
    stacker::maybe_grow(bytes, bytes, work)
}

fn depth(value: &Json) -> usize {
    match value {
        Json::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Json::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn explain(error: &ValidationError<'_>) -> String {
    let shown = crate::error::quoted(error.instance());
    match error.instance_path().as_str() {
        "" => error.masked_with(shown).to_string(),
        path => format!("at {path}: {}", error.masked_with(shown)),
    }
}
