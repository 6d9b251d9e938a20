//! What is true or false, and CASE. As in ksqlDB, a comparison with a null is false.

use std::cmp::Ordering;

use moldau_formats::Value;

use super::collections::unify;
use super::{Compiled, nodes};
use crate::evaluate::Node;
use crate::values::{order, same};
use crate::{Comparison, Error, Expr, Op, Result, Type, parse_text};

/// Numbers that may be compared with a text like '2030-01-31T12:00'.
const MOMENTS: [&str; 3] = ["ROWTIME", "WINDOWSTART", "WINDOWEND"];

fn truth(operand: Compiled) -> Result<Compiled> {
    match operand.ty {
        Type::Boolean | Type::Null => Ok(operand),
        other => Err(Error::new(format!("a condition has to be BOOLEAN, and this is {other}"))),
    }
}

pub(super) fn not(operand: Compiled) -> Result<Compiled> {
    Ok(truth(operand)?.then(Type::Boolean, |it| {
        Ok(if let Value::Bool(it) = it { (!it).into() } else { Value::Null })
    }))
}

pub(super) fn junction(operands: Vec<Compiled>, decisive: bool) -> Result<Compiled> {
    let operands = operands.into_iter().map(truth).collect::<Result<_>>()?;
    Ok(Compiled { node: Node::Junction(nodes(operands), decisive), ty: Type::Boolean })
}

pub(super) fn case(parts: Vec<Compiled>) -> Result<Compiled> {
    let last = parts.len() - 1;
    let is_result = |index: usize| index % 2 == 1 || index == last;
    let ty = parts.iter().enumerate().filter(|it| is_result(it.0)).try_fold(
        Type::Null,
        |all, (_, it)| {
            all.widen(&it.ty).ok_or_else(|| {
                Error::new(format!(
                    "one result of this CASE is {all}, and another {}; use CAST",
                    it.ty
                ))
            })
        },
    )?;
    if ty == Type::Null {
        return Err(Error::new("every result of this CASE is NULL; give one a type with CAST"));
    }
    let each = parts
        .into_iter()
        .enumerate()
        .map(|(index, it)| if is_result(index) { it.cast_to(&ty) } else { truth(it) });
    Ok(Compiled { node: Node::Case(nodes(each.collect::<Result<_>>()?)), ty })
}

pub(super) fn with_times(expr: &Expr, mut operands: Vec<Compiled>) -> Result<Vec<Compiled>> {
    let is_moment = |it: &Expr| matches!(&it.op, Op::Slot(_, Type::BigInt, name) if MOMENTS.contains(&name.rsplit('.').next().unwrap_or(name)));
    for operand in operands.iter_mut().filter(|_| expr.args.iter().take(2).any(is_moment)) {
        if let Some(Value::Timestamp(at)) = operand
            .constant()
            .and_then(Value::as_str)
            .map(|it| parse_text(it, &Type::Timestamp))
            .transpose()?
        {
            *operand = Compiled::of(at.millis().into(), Type::BigInt);
        }
    }
    Ok(operands)
}

pub(super) fn compare(comparison: Comparison, mut operands: Vec<Compiled>) -> Result<Compiled> {
    let (left, right) = (operands.remove(0), operands.remove(0));
    if comparison != Comparison::Distinct && [&left.ty, &right.ty].contains(&&Type::Null) {
        return Err(Error::new("nothing can be compared with NULL; use IS NULL or IS NOT NULL"));
    }
    let common = match (&left.ty, &right.ty) {
        (Type::String, it) | (it, Type::String) if it.is_temporal() => Some(it.clone()),
        (Type::Date, Type::Timestamp) | (Type::Timestamp, Type::Date) => Some(Type::Timestamp),
        (one, other) => one.widen(other),
    };
    let common = common.ok_or_else(|| {
        Error::new(format!("{} cannot be compared with {}; use CAST", left.ty, right.ty))
    })?;
    let (left, right) = (left.cast_to(&common)?, right.cast_to(&common)?);
    let holds: fn(Ordering) -> bool =
        match comparison {
            Comparison::Distinct => {
                return Ok(
                    left.with(right, Type::Boolean, |one, other| Ok((!same(one, other)).into()))
                );
            }
            Comparison::Equal | Comparison::NotEqual => {
                let is_wanted = comparison == Comparison::Equal;
                return Ok(left.with(right, Type::Boolean, move |one, other| {
                    Ok((!one.is_null() && !other.is_null() && same(one, other) == is_wanted).into())
                }));
            }
            _ if common.is_nested() || common == Type::Boolean => {
                return Err(Error::new(format!("{common} has no order; only = and <> compare it")));
            }
            Comparison::Less => Ordering::is_lt,
            Comparison::AtMost => Ordering::is_le,
            Comparison::Greater => Ordering::is_gt,
            Comparison::AtLeast => Ordering::is_ge,
        };
    let counts =
        |it: &Value| !matches!(it, Value::Null) && !matches!(it, Value::Double(it) if it.is_nan());
    Ok(left.with(right, Type::Boolean, move |one, other| {
        Ok((counts(one) && counts(other) && holds(order(one, other))).into())
    }))
}

/// The subject is not repeated in the tree, or nested ones would double at each level.
pub(super) fn between(operands: Vec<Compiled>) -> Result<Compiled> {
    let stand_in =
        |index: usize| Compiled { node: Node::Slot(index), ty: operands[index].ty.clone() };
    let bound = |comparison, index| compare(comparison, vec![stand_in(0), stand_in(index)]);
    let both =
        junction(vec![bound(Comparison::AtLeast, 1)?, bound(Comparison::AtMost, 2)?], false)?;
    Ok(Compiled::from_all(operands, Type::Boolean, move |all| {
        let faults = crate::Faults::default();
        let outcome = both.value(&[0, 1, 2].map(|it| all[it].clone().into_owned()), &faults);
        faults.take().map_or(Ok(outcome), Err)
    }))
}

pub(super) fn among(operands: Vec<Compiled>) -> Result<Compiled> {
    Ok(Compiled::from_all(unify(operands)?.1, Type::Boolean, |all| {
        Ok((!all[0].is_null() && all[1..].iter().any(|it| same(&all[0], it))).into())
    }))
}

#[derive(Clone, Copy, PartialEq)]
enum Wildcard {
    Any,
    One,
    Exactly(char),
}

pub(super) fn like(subject: Compiled, pattern: Compiled, escape: Option<char>) -> Result<Compiled> {
    if let Some(other) = [&subject.ty, &pattern.ty].into_iter().find(|it| **it != Type::String) {
        return Err(Error::new(format!(
            "LIKE compares two STRINGs, and this has {other}; use CAST"
        )));
    }
    let known = pattern.constant().and_then(Value::as_str).map(|it| wildcards(it, escape));
    Ok(subject.with(pattern, Type::Boolean, move |text, pattern| {
        let (text, pattern) = text.as_str().zip(pattern.as_str()).ok_or(Error::NULL)?;
        Ok(known
            .as_ref()
            .map_or_else(|| fits(text, &wildcards(pattern, escape)), |it| fits(text, it))
            .into())
    }))
}

fn wildcards(pattern: &str, escape: Option<char>) -> Vec<Wildcard> {
    let mut chars = pattern.chars();
    let next = || {
        chars.next().map(|char| match char {
            _ if Some(char) == escape => Wildcard::Exactly(chars.next().unwrap_or(char)),
            '%' => Wildcard::Any,
            '_' => Wildcard::One,
            _ => Wildcard::Exactly(char),
        })
    };
    std::iter::from_fn(next).collect()
}

/// After a mismatch, only the last `%` has to take one more character.
fn fits(text: &str, mut pattern: &[Wildcard]) -> bool {
    let (mut chars, mut retry) = (text.chars(), None);
    loop {
        if let [Wildcard::Any, rest @ ..] = pattern {
            (pattern, retry) = (rest, Some((rest, chars.clone())));
            continue;
        }
        match (pattern.first(), chars.next(), &mut retry) {
            (wanted, None, _) => return wanted.is_none(),
            (Some(&wanted), Some(char), _)
                if wanted == Wildcard::One || wanted == Wildcard::Exactly(char) =>
            {
                pattern = &pattern[1..]
            }
            (.., Some((rest, from))) => {
                from.next();
                (pattern, chars) = (*rest, from.clone());
            }
            _ => return false,
        }
    }
}
