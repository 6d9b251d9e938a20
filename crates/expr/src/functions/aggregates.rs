//! Aggregates that count, add, or keep some of the values. Their states are a stored format.

use std::cmp::Ordering;

use moldau_formats::Value;

use super::collections::item_of;
use super::{Args, Fold, Function};
use crate::cast::cast;
use crate::values::{order, same};
use crate::{Compiled, Error, Result, Type};

const SUMS: &str = "(INT) INT; (BIGINT) BIGINT; (DOUBLE) DOUBLE; (DECIMAL) DECIMAL";
const BY_OFFSET: &str = "(T, BOOLEAN!?) T; (T, INT!, BOOLEAN!?) ARRAY<T>";
const MOST_KEPT: i64 = 100_000;

pub(super) fn all() -> Vec<Function> {
    let sums = |add, subtract| {
        Fold::new(add, |all, more, _| add_to(all, &more, 1)).subtract(subtract).result(total)
    };
    let lists = |add, merge| {
        Fold::new(add, merge).result(|mut state, _| Value::Array(std::mem::take(list(&mut state))))
    };
    let by_offset = |add, merge| {
        Fold::new(add, merge).result(|mut state, args| match args[1] {
            Value::Int(_) => Value::Array(std::mem::take(list(&mut state))),
            _ => list(&mut state).pop().into(),
        })
    };
    let tallies = Fold::new(|all, it| tally(all, &it[0], 1, it), merge_tallies)
        .subtract(|all, it| tally(all, &it[0], -1, it));
    vec![
        Function::aggregate("COUNT", "(ANY?) BIGINT", "The number of rows, or of values that are not null.", sums(count::<1>, count::<-1>)),
        Function::aggregate("SUM", SUMS, "The sum.", sums(|all, it| add_to(all, &it[0], 1), |all, it| add_to(all, &it[0], -1))),
        Function::aggregate("SUM_LIST", "(ARRAY<INT>) INT; (ARRAY<BIGINT>) BIGINT; (ARRAY<DOUBLE>) DOUBLE", "The sum of the arrays' items.", sums(add_items::<1>, add_items::<-1>)),
        Function::aggregate("MAX", "(S) S", "The largest.", Fold::new(|all, it| keep(all, &it[0], Ordering::Greater), |all, it, _| keep(all, &it, Ordering::Greater))),
        Function::aggregate("MIN", "(S) S", "The smallest.", Fold::new(|all, it| keep(all, &it[0], Ordering::Less), |all, it, _| keep(all, &it, Ordering::Less))),
        Function::aggregate("COLLECT_LIST", "(T) ARRAY<T>", "The first thousand values.", lists(|all, it| collect(all, &it[0], it), |all, more, it| each(all, more, it, collect)).subtract(forget)),
        Function::aggregate("COLLECT_SET", "(T) ARRAY<T>", "The first thousand distinct values.", lists(|all, it| collect_new(all, &it[0], it), |all, more, it| each(all, more, it, collect_new))),
        Function::aggregate("EARLIEST_BY_OFFSET", BY_OFFSET, "The first value, or the first so many. With false, nulls count too.", by_offset(|all, it| earliest(all, &it[0], it), |all, more, it| each(all, more, it, earliest))).refined(bounded),
        Function::aggregate("LATEST_BY_OFFSET", BY_OFFSET, "The last value, or the last so many. With false, nulls count too.", by_offset(|all, it| latest(all, &it[0], it), |all, more, it| each(all, more, it, latest))).refined(bounded),
        Function::aggregate("TOPKDISTINCT", "(S, INT!) ARRAY<S>", "So many of the largest distinct values.", lists(|all, it| rank_new(all, &it[0], it), |all, more, it| each(all, more, it, rank_new))).refined(bounded),
        Function::aggregate("TOPK", "(S, ANY...?, INT!) ARRAY<S>", "So many of the largest values. With further columns, each is a struct of sort_col, col0 and so on.", lists(rank_row, |all, more, it| each(all, more, it, rank))).refined(with_columns),
        Function::aggregate("HISTOGRAM", "(STRING) MAP<STRING, BIGINT>", "How often each of the first thousand values has come.", tallies.result(|mut state, _| Value::Map(std::mem::take(entries(&mut state))))),
        Function::aggregate("ATTR", "(T) T", "The value, if all rows have the same, and otherwise null.", tallies.result(|mut state, _| {
            if let [(only, _)] = &mut entries(&mut state)[..] { std::mem::take(only) } else { Value::Null }
        })),
    ]
}

pub(super) fn list(state: &mut Value) -> &mut Vec<Value> {
    if !matches!(state, Value::Array(_)) {
        *state = Value::Array(Vec::new());
    }
    let Value::Array(items) = state else { unreachable!("it was just made one") };
    items
}

fn entries(state: &mut Value) -> &mut Vec<(Value, Value)> {
    if !matches!(state, Value::Map(_)) {
        *state = Value::Map(Vec::new());
    }
    let Value::Map(entries) = state else { unreachable!("it was just made one") };
    entries
}

fn each(
    state: &mut Value,
    mut more: Value,
    args: &Args<'_>,
    add: fn(&mut Value, &Value, &Args<'_>),
) {
    list(&mut more).iter().for_each(|it| add(state, it, args));
}

#[inline]
pub(super) fn add_to(sum: &mut Value, more: &Value, sign: i8) {
    match (&mut *sum, more) {
        (Value::Int(sum), Value::Int(more)) => {
            *sum = sum.wrapping_add(more.wrapping_mul(sign.into()))
        }
        (Value::Double(sum), Value::Double(more)) => *sum += more * f64::from(sign),
        (Value::Decimal(sum), Value::Decimal(more)) => **sum += &**more * i64::from(sign),
        (Value::Null, _) if sign > 0 => more.clone_into(sum),
        _ => {}
    }
}

#[inline]
fn count<const SIGN: i8>(state: &mut Value, args: &Args<'_>) {
    add_to(state, &Value::Int((args.count() == 0 || !args[0].is_null()).into()), SIGN);
}

fn add_items<const SIGN: i8>(state: &mut Value, args: &Args<'_>) {
    args.items(0).iter().for_each(|it| add_to(state, it, SIGN));
}

/// A decimal that has outgrown its type stays exact, and is refused where it is written.
#[inline]
fn total(state: Value, args: &Args<'_>) -> Value {
    match (state, args.result_type()) {
        (Value::Null, ty) => cast(&Value::Int(0), ty).unwrap_or_default(),
        (Value::Int(sum), Type::Int) => (sum as i32).into(),
        (Value::Decimal(sum), &Type::Decimal(_, scale)) => sum.with_scale(scale.into()).into(),
        (sum, _) => sum,
    }
}

#[inline]
fn keep(best: &mut Value, value: &Value, side: Ordering) {
    if !value.is_null() && (best.is_null() || order(value, best) == side) {
        value.clone_into(best);
    }
}

fn collect(state: &mut Value, value: &Value, args: &Args<'_>) {
    let items = list(state);
    items.extend((items.len() < args.limit).then(|| value.clone()));
}

fn collect_new(state: &mut Value, value: &Value, args: &Args<'_>) {
    if !list(state).iter().any(|it| same(it, value)) {
        collect(state, value, args);
    }
}

fn forget(state: &mut Value, args: &Args<'_>) {
    let items = list(state);
    items.iter().rposition(|it| same(it, &args[0])).map(|it| items.remove(it));
}

/// How many to keep, unless the value does not count.
fn wanted(value: &Value, args: &Args<'_>) -> Option<usize> {
    let takes_nulls = args.count() > 1 && args[args.count() - 1] == Value::Bool(false);
    (takes_nulls || !value.is_null()).then(|| args.int_or(1, 1) as usize)
}

fn earliest(state: &mut Value, value: &Value, args: &Args<'_>) {
    let items = list(state);
    items.extend(wanted(value, args).filter(|it| items.len() < *it).map(|_| value.clone()));
}

fn latest(state: &mut Value, value: &Value, args: &Args<'_>) {
    let (Some(most), items) = (wanted(value, args), list(state)) else { return };
    items.push(value.clone());
    items.drain(..items.len().saturating_sub(most));
}

fn rank(state: &mut Value, item: &Value, args: &Args<'_>) {
    fn score(item: &Value) -> &Value {
        if let Value::Struct(fields) = item { &fields.values()[0] } else { item }
    }
    let items = list(state);
    if !score(item).is_null() {
        items.insert(
            items.partition_point(|it| order(score(it), score(item)).is_ge()),
            item.clone(),
        );
        items.truncate(args.int(args.count() - 1) as usize);
    }
}

fn rank_row(state: &mut Value, args: &Args<'_>) {
    rank(
        state,
        &item_of(args.result_type(), args.iter().take(args.count() - 1).cloned().collect()),
        args,
    );
}

fn rank_new(state: &mut Value, item: &Value, args: &Args<'_>) {
    if !list(state).contains(item) {
        rank(state, item, args);
    }
}

fn check_count(argument: Option<&Compiled>) -> Result<()> {
    match argument.and_then(Compiled::constant) {
        Some(Value::Int(1..=MOST_KEPT) | Value::Bool(_)) | None => Ok(()),
        _ => Err(Error::new(format!("it keeps from 1 to {MOST_KEPT} values"))),
    }
}

fn bounded(ty: Type, arguments: &[Compiled]) -> Result<Type> {
    check_count(arguments.get(1)).map(|()| ty)
}

fn with_columns(ty: Type, arguments: &[Compiled]) -> Result<Type> {
    check_count(arguments.last())?;
    let names = std::iter::once("sort_col".into()).chain((0..).map(|it| format!("col{it}")));
    let columns = names
        .zip(&arguments[..arguments.len() - 1])
        .map(|(name, it): (String, _)| (name, it.ty().clone()));
    Ok(if arguments.len() > 2 { Type::array(Type::structure(columns)) } else { ty })
}

fn tally(state: &mut Value, value: &Value, more: i64, args: &Args<'_>) {
    let all = entries(state);
    match all.iter().position(|it| same(&it.0, value)) {
        Some(place) if all[place].1 == Value::Int(-more) => _ = all.remove(place),
        Some(place) => add_to(&mut all[place].1, &more.into(), 1),
        None => {
            all.extend((more > 0 && all.len() < args.limit).then(|| (value.clone(), more.into())))
        }
    }
}

fn merge_tallies(state: &mut Value, mut more: Value, args: &Args<'_>) {
    for (value, count) in entries(&mut more) {
        tally(state, value, if let Value::Int(count) = *count { count } else { 0 }, args);
    }
}
