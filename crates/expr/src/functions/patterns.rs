//! Regular expressions, and the cache that has each pattern compiled only once.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::thread::LocalKey;

use fancy_regex::{Captures, Regex};
use moldau_formats::Value;

use super::args::array;
use super::{Args, Function};
use crate::evaluate::{MAX_BYTES, check_size};
use crate::{Compiled, Error, Result, Type};

const MAX_REMEMBERED: usize = 64;
const MAX_PATTERN_BYTES: usize = 10_000;

pub(super) type Cache<T> = RefCell<HashMap<String, Rc<T>>>;

pub(super) fn cached<T>(
    cache: &'static LocalKey<Cache<T>>,
    key: &str,
    make: impl FnOnce() -> Result<T>,
) -> Result<Rc<T>> {
    cache.with_borrow_mut(|all| {
        if let Some(known) = all.get(key) {
            return Ok(Rc::clone(known));
        } else if all.len() == MAX_REMEMBERED {
            all.clear();
        }
        Ok(Rc::clone(all.entry(key.into()).or_insert(make()?.into())))
    })
}

pub(super) fn all() -> Vec<Function> {
    vec![
        Function::scalar(
            "REGEXP_EXTRACT",
            "(STRING, STRING, INT?) STRING",
            "The first match of a pattern in a text, or a group of it.",
            |args| {
                let found = regex(args.text(0))?.captures(args.text(1)).map_err(Error::new)?;
                Ok(found.map(|it| group(&it, args)).into())
            },
        )
        .refined(checking::<0>),
        Function::scalar(
            "REGEXP_EXTRACT_ALL",
            "(STRING, STRING, INT?) ARRAY<STRING>",
            "The same for every match.",
            |args| {
                let regex = regex(args.text(0))?;
                let all = regex
                    .captures_iter(args.text(1))
                    .map(|it| it.map(|it| group(&it, args)).map_err(Error::new))
                    .collect::<Result<_>>()?;
                Ok((args.int(2) < regex.captures_len() as i64).then_some(Value::Array(all)).into())
            },
        )
        .refined(checking::<0>),
        Function::scalar(
            "REGEXP_REPLACE",
            "(STRING, STRING, STRING) STRING",
            "A text with each match of a pattern replaced. $1 is the first group.",
            replaced,
        )
        .refined(checking::<1>),
        Function::scalar(
            "REGEXP_SPLIT_TO_ARRAY",
            "(STRING, STRING) ARRAY<STRING>",
            "The parts of a text between the matches of a pattern.",
            |args| match args.text(1) {
                "" => Ok(array(args.text(0).chars().map(String::from))),
                pattern => regex(pattern)?
                    .split(args.text(0))
                    .map(|it| it.map(Value::from).map_err(Error::new))
                    .collect::<Result<_>>()
                    .map(Value::Array),
            },
        )
        .refined(checking::<1>),
    ]
}

fn regex(pattern: &str) -> Result<Rc<Regex>> {
    thread_local!(static KNOWN: Cache<Regex> = Cache::default());
    check_size(pattern.len(), MAX_PATTERN_BYTES)?;
    cached(&KNOWN, pattern, || {
        Regex::new(pattern)
            .map_err(|it| Error::new(format!("{pattern:?} is no regular expression: {it}")))
    })
}

/// A constant pattern that is wrong is refused with its statement.
fn checking<const PLACE: usize>(ty: Type, arguments: &[Compiled]) -> Result<Type> {
    arguments[PLACE].constant().and_then(Value::as_str).map(regex).transpose().map(|_| ty)
}

fn group(found: &Captures<'_, str>, args: &Args<'_>) -> Value {
    usize::try_from(args.int(2)).ok().and_then(|it| found.get(it)).map(|it| it.as_str()).into()
}

fn replaced(args: &Args<'_>) -> Result<Value> {
    let (text, regex, mut out, mut done) = (args.text(0), regex(args.text(1))?, String::new(), 0);
    for found in regex.captures_iter(text) {
        let found = found.map_err(Error::new)?;
        let whole = found.get(0).map_or(done..done, |it| it.range());
        out += text.get(done..whole.start).unwrap_or_default();
        let mut chars = args.text(2).chars().peekable();
        while let Some(char) = chars.next() {
            match (char, chars.peek().and_then(|it| it.to_digit(10))) {
                ('$', Some(index)) => {
                    out += chars.next().and(found.get(index as usize)).map_or("", |it| it.as_str())
                }
                ('\\', _) => out.extend(chars.next()),
                _ => out.push(char),
            }
            check_size(out.len(), MAX_BYTES)?;
        }
        done = whole.end;
    }
    Ok((out + &text[done..]).into())
}
