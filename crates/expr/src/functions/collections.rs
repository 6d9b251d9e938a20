//! Functions of arrays, maps and nulls.

use std::collections::HashSet;

use moldau_formats::Value;

use super::args::{array, number};
use super::{Args, Body, Function, FunctionKind};
use crate::evaluate::{Loop, MAX_BYTES, MAX_ITEMS, check_size};
use crate::values::{fingerprint, map_of, order, same, text};
use crate::{Compiled, Error, Result, Type};

const TWO_ARRAYS: &str = "(ARRAY<T>, ARRAY<T>) ARRAY<T>";
const MAX_CUBE_ITEMS: usize = 16;

pub(super) fn all() -> Vec<Function> {
    let with_lambda = |name, signatures, help, kind| {
        Function::new(FunctionKind::Scalar, name, signatures, help, Body::Loop(kind))
    };
    let first_set = |args: &Args<'_>| Ok(args.iter().find(|it| !it.is_null()).cloned().into());
    vec![
        Function::scalar(
            "ARRAY_CONCAT",
            TWO_ARRAYS,
            "One array after the other. A null counts as empty.",
            |it| Ok(unless_both_null(it, || Value::Array([it.items(0), it.items(1)].concat()))),
        )
        .taking_nulls(),
        Function::scalar(
            "ARRAY_CONTAINS",
            "(ARRAY<T>, T) BOOLEAN",
            "Whether the array has the value.",
            |args| Ok(args.items(0).iter().any(|it| same(it, &args[1])).into()),
        )
        .taking_nulls(),
        Function::scalar(
            "ARRAY_DISTINCT",
            "(ARRAY<T>) ARRAY<T>",
            "The first of each value.",
            |it| Ok(distinct(it.items(0), |_| true)),
        ),
        Function::scalar(
            "ARRAY_EXCEPT",
            TWO_ARRAYS,
            "The distinct values that only the first has.",
            |it| Ok(sifted(it, false)),
        ),
        Function::scalar(
            "ARRAY_INTERSECT",
            TWO_ARRAYS,
            "The distinct values that both have.",
            |it| Ok(sifted(it, true)),
        ),
        Function::scalar(
            "ARRAY_JOIN",
            "(ARRAY<S>, STRING?) STRING",
            "The items as one text, with commas between them or the given text.",
            |args| {
                let between = if args.count() > 1 { args.text(1) } else { "," };
                check_size(args.items(0).len() * between.len(), MAX_BYTES)?;
                Ok((!args[0].is_null())
                    .then(|| Vec::from_iter(args.items(0).iter().map(text)).join(between))
                    .into())
            },
        )
        .taking_nulls(),
        Function::scalar("ARRAY_LENGTH", "(ARRAY<T>) INT", "The number of items.", |it| {
            Ok(number(it.items(0).len()))
        }),
        Function::scalar("ARRAY_MAX", "(ARRAY<S>) S", "The largest item that is not null.", |it| {
            Ok(present(it).max_by(|a, b| order(a, b)).cloned().into())
        }),
        Function::scalar(
            "ARRAY_MIN",
            "(ARRAY<S>) S",
            "The smallest item that is not null.",
            |it| Ok(present(it).min_by(|a, b| order(a, b)).cloned().into()),
        ),
        Function::scalar(
            "ARRAY_REMOVE",
            "(ARRAY<T>, T) ARRAY<T>",
            "The items that differ from the value.",
            |args| {
                Ok((!args[0].is_null())
                    .then(|| array(args.items(0).iter().filter(|it| !same(it, &args[1])).cloned()))
                    .into())
            },
        )
        .taking_nulls(),
        Function::scalar(
            "ARRAY_SORT",
            "(ARRAY<S>, STRING?) ARRAY<S>",
            "The items in 'ASC' or 'DESC' order, with nulls last.",
            sorted,
        ),
        Function::scalar("ARRAY_UNION", TWO_ARRAYS, "The distinct values of both.", |it| {
            Ok(distinct(it.items(0).iter().chain(it.items(1)), |_| true))
        }),
        Function::scalar(
            "AS_MAP",
            "(ARRAY<STRING>, ARRAY<T>) MAP<STRING, T>",
            "A map from these keys to these values.",
            |it| {
                Ok(map_of(
                    it.items(0)
                        .iter()
                        .cloned()
                        .zip(it.items(1).iter().cloned().chain(std::iter::repeat(Value::Null))),
                ))
            },
        ),
        Function::scalar("AS_VALUE", "(T) T", "A copy of a key column, for the value.", |it| {
            Ok(it[0].clone())
        }),
        Function::scalar("COALESCE", "(T...) T", "The first that is not null.", first_set)
            .taking_nulls(),
        Function::scalar(
            "ELT",
            "(INT, STRING...?) STRING",
            "The text at this place among the others.",
            |args| {
                Ok(usize::try_from(args.int(0))
                    .ok()
                    .filter(|it| *it > 0)
                    .map(|it| args[it].clone())
                    .into())
            },
        )
        .taking_nulls(),
        Function::scalar(
            "ENTRIES",
            "(MAP<STRING, T>, BOOLEAN) ARRAY<T>",
            "The entries as structs of K and V, sorted if the second says so.",
            entries,
        )
        .refined(of_entries),
        Function::scalar(
            "FIELD",
            "(STRING, STRING...?) INT",
            "The place of the first among the others, or 0.",
            |args| {
                Ok(number(
                    args.iter()
                        .skip(1)
                        .position(|it| !it.is_null() && *it == args[0])
                        .map_or(0, |it| it + 1),
                ))
            },
        )
        .taking_nulls(),
        Function::scalar(
            "GENERATE_SERIES",
            "(INT, INT, INT?) ARRAY<INT>; (BIGINT, BIGINT, INT?) ARRAY<BIGINT>",
            "The numbers from the first to the second, in steps of the third.",
            series,
        ),
        Function::scalar(
            "IFNULL",
            "(T, T) T",
            "The first, or if that is null the second.",
            first_set,
        )
        .taking_nulls(),
        Function::scalar("MAP_KEYS", "(MAP<U, T>) ARRAY<U>", "The keys.", |it| {
            Ok(array(it.entries(0).iter().map(|it| it.0.clone())))
        }),
        Function::scalar(
            "MAP_UNION",
            "(MAP<U, T>, MAP<U, T>) MAP<U, T>",
            "The entries of both. Where both have a key, the second counts.",
            |it| Ok(unless_both_null(it, || map_of([it.entries(0), it.entries(1)].concat()))),
        )
        .taking_nulls(),
        Function::scalar("MAP_VALUES", "(MAP<U, T>) ARRAY<T>", "The values.", |it| {
            Ok(array(it.entries(0).iter().map(|it| it.1.clone())))
        }),
        Function::scalar(
            "NULLIF",
            "(T, T) T",
            "The first, or null if the second is the same.",
            |it| Ok((!same(&it[0], &it[1])).then(|| it[0].clone()).into()),
        )
        .taking_nulls(),
        Function::scalar(
            "SLICE",
            "(ARRAY<T>, INT?, INT?) ARRAY<T>",
            "The items from one place to another, both included. A null is that end.",
            |it| {
                let (from, to) = (
                    usize::try_from(it.int_or(1, 1) - 1),
                    usize::try_from(it.int_or(2, it.items(0).len() as i64)),
                );
                let part = from
                    .ok()
                    .zip(to.ok())
                    .filter(|_| !it[0].is_null())
                    .and_then(|(from, to)| it.items(0).get(from..to));
                Ok(part.map(|it| Value::Array(it.into())).into())
            },
        )
        .taking_nulls(),
        with_lambda(
            "FILTER",
            "(ARRAY<T>, LAMBDA) ARRAY<T>; (MAP<U, T>, LAMBDA) MAP<U, T>",
            "The items for which x => … holds, or the entries for which (k, v) => … does.",
            Loop::Filter,
        ),
        with_lambda(
            "REDUCE",
            "(ARRAY<ANY>, T, LAMBDA) T; (MAP<ANY, ANY>, T, LAMBDA) T",
            "Begins with the second, and applies (s, x) => … for each item, or (s, k, v) => … for each entry.",
            Loop::Reduce,
        ),
        with_lambda(
            "TRANSFORM",
            "(ARRAY<ANY>, LAMBDA) ARRAY<T>; (MAP<ANY, ANY>, LAMBDA, LAMBDA) MAP<U, T>",
            "Applies x => … to each item, or one (k, v) => … for the keys and one for the values.",
            Loop::Transform,
        ),
        Function::table(
            "CUBE_EXPLODE",
            "(ARRAY<T>) ARRAY<T>",
            "A row for each way to make some of the items null.",
            cube,
        ),
        Function::table("EXPLODE", "(ARRAY<T>) T", "A row for each item.", |it| Ok(it[0].clone())),
    ]
}

fn unless_both_null(args: &Args<'_>, make: impl FnOnce() -> Value) -> Value {
    (!args.iter().all(Value::is_null)).then(make).into()
}

fn present<'a>(args: &'a Args<'_>) -> impl Iterator<Item = &'a Value> {
    args.items(0).iter().filter(|it| !it.is_null())
}

fn distinct<'a>(
    items: impl IntoIterator<Item = &'a Value>,
    keep: impl Fn(&Vec<u8>) -> bool,
) -> Value {
    let mut seen = HashSet::new();
    array(
        items
            .into_iter()
            .filter(|it| Some(fingerprint(it)).is_some_and(|it| keep(&it) && seen.insert(it)))
            .cloned(),
    )
}

fn sifted(args: &Args<'_>, keeps_shared: bool) -> Value {
    let others: HashSet<_> = args.items(1).iter().map(fingerprint).collect();
    distinct(args.items(0), |it| others.contains(it) == keeps_shared)
}

fn sorted(args: &Args<'_>) -> Result<Value> {
    let mut items = Vec::from_iter(present(args).cloned());
    match &*args.text_or(1, "ASC").to_uppercase() {
        "ASC" | "ASCENDING" => items.sort_by(order),
        "DESC" | "DESCENDING" => items.sort_by(|a, b| order(b, a)),
        _ => return Err(Error::new("the order is 'ASC' or 'DESC'")),
    }
    items.resize(args.items(0).len(), Value::Null);
    Ok(Value::Array(items))
}

fn of_entries(ty: Type, _: &[Compiled]) -> Result<Type> {
    let Type::Array(values) = ty else { return Ok(ty) };
    Ok(Type::array(Type::structure([("K", Type::String), ("V", (*values).clone())])))
}

fn entries(args: &Args<'_>) -> Result<Value> {
    let mut all = args.entries(0).to_vec();
    if args[1] == Value::Bool(true) {
        all.sort_by(|a, b| order(&a.0, &b.0));
    }
    Ok(array(all.into_iter().map(|(key, value)| item_of(args.result_type(), vec![key, value]))))
}

/// A struct for an array of type `ty`. If that holds no structs, the first value.
pub(super) fn item_of(ty: &Type, mut values: Vec<Value>) -> Value {
    match ty {
        Type::Array(items) if let Type::Struct(fields) = &**items => fields.holding(values),
        _ => values.swap_remove(0),
    }
}

fn series(args: &Args<'_>) -> Result<Value> {
    let (first, last) = (i128::from(args.int(0)), i128::from(args.int(1)));
    let step = i128::from(args.int_or(2, if last < first { -1 } else { 1 }));
    if step == 0 || (last - first) * step < 0 {
        return Err(Error::new("the step has to lead from the first number to the second"));
    }
    let count =
        check_size(usize::try_from((last - first) / step + 1).unwrap_or(usize::MAX), MAX_ITEMS)?;
    Ok(array((0..count as i128).map(|it| (first + it * step) as i64)))
}

fn cube(args: &Args<'_>) -> Result<Value> {
    let (items, count) = (args.items(0), check_size(present(args).count(), MAX_CUBE_ITEMS)?);
    check_size(items.len() << count, MAX_ITEMS * 2)?;
    Ok(array((0..1_usize << count).map(|choice| {
        let mut kept = (0..count).rev().map(|bit| choice >> bit & 1 == 1);
        array(
            items.iter().map(|it| (!it.is_null() && kept.next() == Some(true)).then(|| it.clone())),
        )
    })))
}
