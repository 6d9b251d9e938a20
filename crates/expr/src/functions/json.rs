//! Functions of texts that hold JSON.

use moldau_formats::{Value, json};

use super::args::{array, number};
use super::{Args, Function};
use crate::cast::decimal;
use crate::values::{Times, map_of, write_json};
use crate::{Error, Result};

pub(super) fn all() -> Vec<Function> {
    let of_json = |name, result, help, of: fn(Value) -> Option<Value>| {
        Function::scalar(name, &format!("(STRING) {result}"), help, move |it| {
            Ok(parse(it.text(0))?.and_then(of).into())
        })
    };
    vec![
        of_json("JSON_ARRAY_LENGTH", "INT", "The number of items in a JSON array.", |it| {
            items(it).map(|it| number(it.len()))
        }),
        of_json("JSON_ITEMS", "ARRAY<STRING>", "Each item of a JSON array, as JSON.", |it| {
            items(it).map(|it| array(it.iter().map(Value::to_string)))
        }),
        of_json("JSON_KEYS", "ARRAY<STRING>", "The keys of a JSON object.", |it| {
            members(it).map(|it| array(it.into_iter().map(|it| it.0)))
        }),
        of_json(
            "JSON_RECORDS",
            "MAP<STRING, STRING>",
            "The members of a JSON object, each value as its text.",
            |it| {
                members(it).map(|it| {
                    map_of(it.into_iter().map(|(key, value)| (key, value.to_text().into())))
                })
            },
        ),
        Function::scalar(
            "EXTRACTJSONFIELD",
            "(STRING, STRING) STRING",
            "The text at a path such as '$.items[0].name'.",
            extract,
        ),
        Function::scalar("IS_JSON_STRING", "(STRING) BOOLEAN", "Whether the text is JSON.", |it| {
            Ok(matches!(parse(it.text(0)), Ok(Some(_))).into())
        })
        .taking_nulls(),
        Function::scalar(
            "JSON_ARRAY_CONTAINS",
            "(STRING, S) BOOLEAN",
            "Whether a JSON array has the value.",
            |args| {
                let is_number = |it: &Value| !matches!(it, Value::String(_));
                let is_it = |it: &Value| {
                    *it == args[1]
                        || is_number(it)
                            && is_number(&args[1])
                            && decimal(it)
                                .ok()
                                .is_some_and(|it| decimal(&args[1]).is_ok_and(|own| own == it))
                };
                Ok(parse(args.text(0))
                    .ok()
                    .flatten()
                    .and_then(items)
                    .is_some_and(|all| all.iter().any(is_it))
                    .into())
            },
        )
        .taking_nulls(),
        Function::scalar(
            "JSON_CONCAT",
            "(STRING...) STRING",
            "Objects merged into one, or anything else joined in an array.",
            concatenation,
        ),
        Function::scalar("TO_JSON_STRING", "(ANY) STRING", "The value as JSON.", |it| {
            let mut out = Vec::new();
            write_json(&it[0], Times::Texts, &mut out);
            Ok(String::from_utf8(out).ok().into())
        })
        .taking_nulls(),
    ]
}

/// `None` for a blank text. As in ksqlDB, what follows the first value is ignored.
fn parse(text: &str) -> Result<Option<Value>> {
    Ok((!text.trim().is_empty())
        .then(|| json::parse_exact(text.as_bytes()))
        .transpose()?
        .map(|it| it.0))
}

fn items(value: Value) -> Option<Vec<Value>> {
    if let Value::Array(items) = value { Some(items) } else { None }
}

fn members(value: Value) -> Option<Vec<(Value, Value)>> {
    if let Value::Map(entries) = value { Some(entries) } else { None }
}

fn extract(args: &Args<'_>) -> Result<Value> {
    let (whole, misfit) =
        (parse(args.text(0))?, || Error::new("a path is like $.items[0].name, or $[\"odd name\"]"));
    let (mut path, mut found) =
        (args.text(1).strip_prefix('$').ok_or_else(misfit)?, whole.as_ref());
    while !path.is_empty() {
        let step;
        (step, path) =
            match (path.strip_prefix('.'), path.strip_prefix("[\""), path.strip_prefix('[')) {
                (Some(rest), ..) => {
                    Some(rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len())))
                }
                (_, Some(rest), _) => rest.split_once("\"]"),
                (.., rest) => rest.and_then(|it| it.split_once(']')),
            }
            .ok_or_else(misfit)?;
        found = found.and_then(|it| {
            if let Value::Array(items) = it {
                items.get(step.parse::<usize>().ok()?)
            } else {
                it.get(step)
            }
        });
    }
    Ok(found.filter(|it| !it.is_null()).map(Value::to_text).into())
}

fn concatenation(args: &Args<'_>) -> Result<Value> {
    let Some(all) =
        (0..args.count()).map(|it| parse(args.text(it))).collect::<Result<Option<Vec<_>>>>()?
    else {
        return Ok(Value::Null);
    };
    let whole = match all.iter().all(|it| matches!(it, Value::Map(_))) {
        true => map_of(all.into_iter().filter_map(members).flatten()),
        false => array(
            all.into_iter()
                .flat_map(|it| if let Value::Array(items) = it { items } else { vec![it] }),
        ),
    };
    Ok(whole.to_string().into())
}
