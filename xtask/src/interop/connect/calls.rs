//! One script of REST calls gets the same statuses and shapes from Moldau's worker and from Kafka's.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Stage;
use crate::http::block_on;
use crate::interop::check::eventually;
use crate::interop::setup;
use crate::server::Program;

/// The keys of these are each connector's own.
const FREE_FORM: [&str; 3] = ["config", "partition", "offset"];

/// The types that are found at each path. Null stands for any.
type Shape = BTreeMap<String, BTreeSet<&'static str>>;

pub(super) fn get_the_same_replies(moldau: &Program) -> Result<()> {
    let script = fs::read_to_string(setup::source("connect/calls.txt"))?;
    let lines = Vec::from_iter(script.lines().filter(|it| !it.is_empty() && !it.starts_with('#')));
    let replies_of = |worker: &Program| {
        let stage = Stage::new(moldau, worker)?;
        fs::write(stage.dir.path().join("in"), "a\nb\n")?;
        let each = lines.iter().map(|line| call(&stage, line).with_context(|| line.to_string()));
        stage.worker.explain(each.collect::<Result<Vec<_>>>())
    };
    let (ours, theirs) = (replies_of(moldau)?, replies_of(&Program::Kafka)?);
    let mut differences = String::new();
    for (line, (ours, theirs)) in lines.iter().zip(ours.iter().zip(&theirs)) {
        let has_right_status = match line.starts_with("400!") {
            true => (ours.0, theirs.0) == (400, 500),
            false => ours.0 == theirs.0,
        };
        let odd_paths = differing(&shape(&ours.1), &shape(&theirs.1));
        if !has_right_status || !odd_paths.is_empty() {
            let shown =
                |(status, body): &(u16, Value)| format!("{status} {:.400}", body.to_string());
            differences += &format!(
                "\n{line}\n  {odd_paths:?}\n  Moldau: {}\n  Kafka:  {}",
                shown(ours),
                shown(theirs)
            );
        }
    }
    ensure!(differences.is_empty(), "{differences}");
    print!("{} calls; ", lines.len());
    Ok(())
}

fn call(stage: &Stage, line: &str) -> Result<(u16, Value)> {
    let line = line.trim_start_matches("400! ").replace('~', &stage.dir.path().to_string_lossy());
    let mut words = line.splitn(3, ' ');
    let [method, path, rest] = [(); 3].map(|()| words.next().unwrap_or_default());
    eventually(|| {
        let (verb, body, wanted) =
            if method == "until" { ("GET", "", rest) } else { (method, rest, "") };
        let (status, reply) =
            block_on(stage.worker.api.exchange(verb.parse()?, path, body.to_owned()))?;
        let text = String::from_utf8_lossy(&reply);
        // Kafka's worker asks for a second try while its group is changing.
        ensure!(text.contains(wanted) && !text.contains("rebalance"), "{status} {text}");
        Ok((
            status.as_u16(),
            text.parse().unwrap_or_else(|_| Value::from((!text.is_empty()).then_some(text))),
        ))
    })
}

fn shape(reply: &Value) -> Shape {
    fn visit(value: &Value, path: &str, shape: &mut Shape) {
        let kind = match value {
            Value::Null => None,
            Value::Bool(_) => Some("boolean"),
            Value::Number(_) => Some("number"),
            Value::String(_) => Some("string"),
            Value::Array(items) => {
                shape.entry(format!("{path}[]")).or_default();
                items.iter().for_each(|it| visit(it, &format!("{path}[]"), shape));
                Some("array")
            }
            Value::Object(_) if FREE_FORM.iter().any(|it| path.ends_with(&format!(".{it}"))) => {
                Some("object")
            }
            Value::Object(members) => {
                members.iter().for_each(|(key, it)| visit(it, &format!("{path}.{key}"), shape));
                Some("object")
            }
        };
        shape.entry(path.into()).or_default().extend(kind);
    }
    let mut shape = Shape::new();
    visit(reply, "", &mut shape);
    shape
}

fn differing(ours: &Shape, theirs: &Shape) -> BTreeSet<String> {
    let agree = |path: &String| match (ours.get(path), theirs.get(path)) {
        (Some(one), Some(other)) => {
            one == other || !path.is_empty() && (one.is_empty() || other.is_empty())
        }
        // Kafka answers before it has made a new connector's tasks.
        (Some(_), None) => {
            path.starts_with(".tasks[].") && theirs.get(".tasks[]").is_some_and(BTreeSet::is_empty)
        }
        _ => false,
    };
    ours.keys().chain(theirs.keys()).filter(|it| !agree(it)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_and_types_count_and_values_do_not() {
        let odd = |one, other| Vec::from_iter(differing(&shape(&one), &shape(&other)));
        assert!(odd(json!({"a": [1, 2], "b": null}), json!({"a": [3], "b": "x"})).is_empty());
        assert_eq!(odd(json!({"a": [1], "b": 1}), json!({"a": ["1"]})), [".a[]", ".b"]);
        assert_eq!(odd(json!(null), json!("text")), [""]);
    }
}
