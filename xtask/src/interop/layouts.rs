//! Holds `moldau-wire`'s declarations against the message layouts in Kafka's client jar.
//!
//! Both are reduced to what a version looks like on the wire. Names are ours, so they do not count.

use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use moldau_wire::messages::{APIS, FIRST_OWN_KEY};
use moldau_wire::schema::{Api, Field, Shape};
use moldau_wire::{ErrorCode, Records, Uuid};
use serde_json::Value;

use super::check::PATIENCE;
use super::setup;
use crate::command::Run;

pub(super) fn match_the_jar() -> Result<()> {
    let unpacked = tempfile::tempdir()?;
    let mut jar = Command::new("jar");
    jar.arg("xf").arg(setup::clients_jar()?).arg("common/message");
    jar.current_dir(&unpacked).run(PATIENCE)?;

    let mut differences = Vec::new();
    for api in APIS.iter().filter(|api| api.key < FIRST_OWN_KEY) {
        for (kind, shape) in [("Request", api.request), ("Response", api.response)] {
            let name = format!("{}{kind}", api.name);
            let spec = read_spec(&unpacked.path().join(format!("common/message/{name}.json")))?;
            let found = compare_message(api, shape, &spec).with_context(|| name.clone())?;
            differences.extend(found.iter().map(|difference| format!("{name}: {difference}")));
        }
    }
    ensure!(differences.is_empty(), differences.join("\n"));
    Ok(())
}

/// The files are JSON, but for lines of comment.
fn read_spec(file: &Path) -> Result<Value> {
    let text = fs::read_to_string(file).with_context(|| format!("no {}", file.display()))?;
    let json: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    serde_json::from_str(&json).with_context(|| format!("cannot parse {}", file.display()))
}

fn compare_message(api: &Api, shape: Shape, spec: &Value) -> Result<Vec<String>> {
    let mut differences = Vec::new();
    if spec["apiKey"] != api.key {
        differences.push(format!("our key is {}, Kafka's {}", api.key, spec["apiKey"]));
    }
    // Only a request says whether its newest version is released.
    if spec["type"] == "request" {
        let (first, last) = versions(&spec["validVersions"])?.into_inner();
        let released = first..=last - i16::from(spec["latestVersionUnstable"] == true);
        if released != api.versions {
            differences.push(format!("our versions are {:?}, Kafka's {released:?}", api.versions));
        }
    }
    let flexible = versions(&spec["flexibleVersions"])?;
    for version in api.versions.clone() {
        if flexible.contains(&version) != (version >= api.first_flexible) {
            differences.push(format!("only one of us has v{version} flexible"));
        }
        let (ours, theirs) = (our_fields(shape, version), their_fields(spec, spec, version)?);
        compare_fields(&format!("v{version} "), ours, theirs, &mut differences);
    }
    Ok(differences)
}

/// A field as one version has it.
struct Slot {
    name: String,
    layout: Layout,
    /// A number, `true`, `false`, [`NULL`] or [`EMPTY`]. Structs have it in their own fields.
    default: String,
    fields: Vec<Slot>,
}

#[derive(Debug, PartialEq)]
struct Layout {
    /// Kafka's spelling, but with `struct` for the name of any struct.
    kind: String,
    nullable: bool,
    tag: Option<u32>,
}

const NULL: &str = "null";
const EMPTY: &str = "empty";

fn compare_fields(path: &str, mut ours: Vec<Slot>, mut theirs: Vec<Slot>, found: &mut Vec<String>) {
    if ours.len() != theirs.len() {
        let names = |slots: &[Slot]| Vec::from_iter(slots.iter().map(|s| &s.name[..])).join(", ");
        found.push(format!("{path} has ({}), in Kafka ({})", names(&ours), names(&theirs)));
        return;
    }
    // Tagged fields travel after the others, wherever they are declared.
    ours.sort_by_key(|slot| slot.layout.tag);
    theirs.sort_by_key(|slot| slot.layout.tag);
    for (our, their) in ours.into_iter().zip(theirs) {
        let path = format!("{path}.{}", our.name);
        // Our `Option` starts as null where Kafka's starts empty. Only a tag's default is on the wire.
        let harmless = our.default == NULL && their.default == EMPTY && our.layout.tag.is_none();
        if our.layout != their.layout {
            found.push(format!("{path} is {:?}, {} {:?}", our.layout, their.name, their.layout));
        } else if our.default != their.default && !harmless {
            found.push(format!("{path} defaults to {}, in Kafka {}", our.default, their.default));
        }
        compare_fields(&path, our.fields, their.fields, found);
    }
}

fn our_fields(shape: Shape, version: i16) -> Vec<Slot> {
    let slot = |field: &Field| Slot {
        name: field.name.to_owned(),
        layout: Layout {
            kind: our_kind(field.shape),
            nullable: matches!(field.shape, Shape::Nullable(_))
                && (field.may_be_null_in_version)(version),
            tag: field.tag,
        },
        default: our_default(field),
        fields: our_fields(field.shape, version),
    };
    match shape {
        Shape::Primitive(_) => Vec::new(),
        Shape::Array(inner) | Shape::Nullable(inner) => our_fields(*inner, version),
        Shape::Struct(fields) => {
            fields.iter().filter(|field| (field.is_in_version)(version)).map(slot).collect()
        }
    }
}

fn our_kind(shape: Shape) -> String {
    match shape {
        Shape::Primitive(name) => name.to_owned(),
        Shape::Array(item) => format!("[]{}", our_kind(*item)),
        Shape::Nullable(inner) => our_kind(*inner),
        Shape::Struct(_) => "struct".to_owned(),
    }
}

fn our_default(field: &Field) -> String {
    let printed = (field.default)();
    let value = printed.strip_prefix("Some(").and_then(|s| s.strip_suffix(')')).unwrap_or(&printed);
    let is = |other: &dyn std::fmt::Debug| value == format!("{other:?}");
    match value {
        "None" => NULL,
        "\"\"" | "b\"\"" | "[]" => EMPTY,
        _ if is(&Uuid::default()) || is(&Records::default()) => EMPTY,
        _ if our_kind(field.shape) == "struct" => EMPTY,
        _ if is(&ErrorCode::NONE) => "0",
        _ => value.trim_matches('"'),
    }
    .to_owned()
}

fn their_fields(message: &Value, owner: &Value, version: i16) -> Result<Vec<Slot>> {
    let mut slots = Vec::new();
    for field in owner["fields"].as_array().into_iter().flatten() {
        let holds = |key: &str| versions(&field[key]).map(|range| range.contains(&version));
        if !holds("versions")? {
            continue;
        }
        let declared = field["type"].as_str().context("a field has no type")?;
        let item = declared.trim_start_matches("[]");
        let is_struct = item.starts_with(char::is_uppercase);
        let kind = if is_struct { declared.replace(item, "struct") } else { declared.to_owned() };
        let mut shared = message["commonStructs"].as_array().into_iter().flatten();
        let definition = shared.find(|shared| shared["name"] == item).unwrap_or(field);
        let tag = holds("taggedVersions")?.then(|| scalar(&field["tag"]).parse()).transpose()?;
        slots.push(Slot {
            name: scalar(&field["name"]),
            default: their_default(&kind, &field["default"])?,
            layout: Layout { kind, nullable: holds("nullableVersions")?, tag },
            fields: their_fields(message, definition, version)?,
        });
    }
    Ok(slots)
}

fn their_default(kind: &str, stated: &Value) -> Result<String> {
    let stated = scalar(stated);
    if let Some(hex) = stated.strip_prefix("0x") {
        return Ok(i64::from_str_radix(hex, 16)?.to_string());
    }
    Ok(match kind {
        _ if !stated.is_empty() => &stated,
        "bool" => "false",
        "float64" => "0.0",
        _ if kind.starts_with("int") || kind.starts_with("uint") => "0",
        _ => EMPTY,
    }
    .to_owned())
}

/// The files quote numbers and booleans in some places and not in others.
fn scalar(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Parses `3`, `3-5`, `3+`, and `none` or nothing.
fn versions(value: &Value) -> Result<RangeInclusive<i16>> {
    let text = scalar(value);
    if text.is_empty() || text == "none" {
        return Ok(RangeInclusive::new(0, -1));
    }
    if let Some(first) = text.strip_suffix('+') {
        return Ok(first.parse()?..=i16::MAX);
    }
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    Ok(first.parse()?..=last.parse()?)
}

#[cfg(test)]
mod tests {
    use moldau_wire::{Wire, wire_structs};
    use serde_json::json;

    use super::*;

    wire_structs! {
        struct Lease {
            note: Option<String> [0.., null 1..],
            terms: Vec<Term>,
            renewals: i64 [1.., tag 0] = 16,
        }
        struct Term {
            epoch: i32 [1..] = -1,
        }
    }

    fn differences_after(change: impl FnOnce(&mut Value)) -> Vec<String> {
        let mut spec = json!({
            "apiKey": 7, "type": "request", "validVersions": "0-1", "flexibleVersions": "1+",
            "fields": [
                {"name": "R", "type": "int64", "versions": "1+", "taggedVersions": "1+", "tag": 0,
                 "default": "0x10"},
                {"name": "N", "type": "string", "versions": "0+", "nullableVersions": "1+"},
                {"name": "T", "type": "[]Term", "versions": "0+", "fields": [
                    {"name": "E", "type": "int32", "versions": "1", "default": -1},
                ]},
            ],
        });
        change(&mut spec);
        let (request, response) = (Lease::SHAPE, Lease::SHAPE);
        let api =
            Api { name: "Lease", key: 7, versions: 0..=1, first_flexible: 1, request, response };
        compare_message(&api, request, &spec).unwrap()
    }

    #[test]
    fn every_kind_of_difference_is_found() {
        assert_eq!(differences_after(|_| ()), [""; 0]);
        for (pointer, value) in [
            ("/apiKey", json!(8)),
            ("/validVersions", json!("0-2")),
            ("/flexibleVersions", json!("none")),
            ("/fields/0/tag", json!(1)),
            ("/fields/0/default", json!("15")),
            ("/fields/1/type", json!("bytes")),
            ("/fields/1/nullableVersions", json!("0+")),
            ("/fields/2/fields/0/versions", json!("0+")),
            ("/fields/2/fields/0/default", json!(null)),
        ] {
            let found = differences_after(|spec| *spec.pointer_mut(pointer).unwrap() = value);
            assert!(!found.is_empty(), "a change of {pointer} went unnoticed");
        }
    }
}
