//! Making arrays, maps and structs, and the one type that a list of expressions can share.

use std::borrow::Cow;

use moldau_formats::Value;

use super::Compiled;
use crate::cast::{cast, convert, decimal};
use crate::evaluate::Node;
use crate::values::map_of;
use crate::{Error, Result, Type, parse_text};

/// Numbers widen. A constant text is read as the type before it, and a constant after a text is its text.
pub(super) fn unify(all: Vec<Compiled>) -> Result<(Type, Vec<Compiled>)> {
    let mut common = Type::Null;
    for it in &all {
        let of_text = it
            .constant()
            .filter(|_| it.ty == Type::String && common.is_number())
            .and_then(narrowest_number);
        let by_text = |known: &Type, new: &Type| {
            let is_possible = it.constant().is_some()
                && !known.is_nested()
                && !new.is_nested()
                && [known, new].contains(&&Type::String);
            is_possible.then(|| known.clone())
        };
        let wider = common.widen_with(of_text.as_ref().unwrap_or(&it.ty), &by_text);
        common = wider.ok_or_else(|| {
            Error::new(format!("{common} and {} have no type in common; use CAST", it.ty))
        })?;
    }
    let strictly = |value: &Value, to: &Type| {
        value.as_str().map_or_else(|| cast(value, to), |it| parse_text(it, to))
    };
    let each = all.into_iter().map(|it| match it.constant() {
        Some(value) => Ok(Compiled::of(convert(value, &common, &strictly)?, common.clone())),
        None => it.cast_to(&common),
    });
    let all = each.collect::<Result<_>>()?;
    Ok((common, all))
}

fn narrowest_number(text: &Value) -> Option<Type> {
    let integer = [Type::Int, Type::BigInt]
        .into_iter()
        .find(|it| parse_text(text.as_str().unwrap_or_default(), it).is_ok());
    integer.or_else(|| {
        decimal(text)
            .ok()
            .map(|it| Type::of_decimal(&it.with_scale(it.fractional_digit_count().max(0))))
    })
}

fn typed(all: Vec<Compiled>, what: &str) -> Result<(Type, Vec<Compiled>)> {
    let unknown = || {
        Error::new(format!(
            "{what} needs a type; give it one value at least, such as CAST(NULL AS STRING)"
        ))
    };
    Some(unify(all)?).filter(|it| it.0 != Type::Null).ok_or_else(unknown)
}

pub(super) fn array(items: Vec<Compiled>) -> Result<Compiled> {
    let (ty, items) = typed(items, "an array")?;
    Ok(Compiled::from_all(items, Type::array(ty), |all| {
        Ok(Value::Array(all.into_iter().map(Cow::into_owned).collect()))
    }))
}

pub(super) fn map(parts: Vec<Compiled>) -> Result<Compiled> {
    let (keys, values) =
        parts.as_chunks().0.iter().map(|[key, value]| (key.clone(), value.clone())).unzip();
    let ((key_type, keys), (value_type, values)) =
        (typed(keys, "a map's key")?, typed(values, "a map's value")?);
    Ok(Compiled::from_all([keys, values].concat(), Type::map(key_type, value_type), |mut keys| {
        let values = Vec::from_iter(keys.drain(keys.len() / 2..).map(Cow::into_owned));
        Ok(map_of(keys.into_iter().map(Cow::into_owned).zip(values)))
    }))
}

pub(super) fn structure(names: &[String], values: Vec<Compiled>) -> Result<Compiled> {
    let fields = crate::Fields::from_iter(names.iter().zip(values.iter().map(|it| it.ty.clone())));
    let ty = Type::Struct(fields.clone().into());
    Ok(Compiled::from_all(values, ty, move |all| {
        Ok(fields.holding(all.into_iter().map(Cow::into_owned).collect()))
    }))
}

pub(super) fn item(whole: Compiled, key: Compiled) -> Result<Compiled> {
    let (wanted, ty) = match &whole.ty {
        Type::Array(items) => (&Type::BigInt, items),
        Type::Map(keys, values) => (&**keys, values),
        other => {
            return Err(Error::new(format!(
                "only an ARRAY or a MAP has items, and this is {other}"
            )));
        }
    };
    if wanted.widen(&key.ty).as_ref() != Some(wanted) {
        return Err(Error::new(format!(
            "an item of {} is found by {wanted}, not {}",
            whole.ty, key.ty
        )));
    }
    let (ty, key) = ((**ty).clone(), key.cast_to(wanted)?);
    Ok(Compiled { node: Node::Item([whole.node, key.node].into()), ty })
}
