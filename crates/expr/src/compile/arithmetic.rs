//! `+`, `-`, `*`, `/` and `%`. Integers wrap, as Java's do.

use bigdecimal::Zero;
use bigdecimal::num_bigint::BigInt;
use moldau_formats::{BigDecimal, Value};

use super::Compiled;
use crate::cast::{decimal, rounded};
use crate::types::MAX_PRECISION;
use crate::{Error, Result, Type};

pub(super) fn negation(operand: Compiled) -> Result<Compiled> {
    let (ty, is_narrow) = (operand.ty.clone(), operand.ty == Type::Int);
    if !ty.is_number() {
        return Err(Error::new(format!("only a number has a sign, and this is {ty}")));
    }
    Ok(operand.then(ty, move |it| match it {
        Value::Int(number) => Ok(integer(number.wrapping_neg(), is_narrow)),
        Value::Double(number) => Ok(Value::Double(-number)),
        Value::Decimal(number) => Ok((-&**number).into()),
        _ => Err(Error::NULL),
    }))
}

fn integer(number: i64, is_narrow: bool) -> Value {
    Value::Int(if is_narrow { (number as i32).into() } else { number })
}

pub(super) fn of(sign: char, left: Compiled, right: Compiled) -> Result<Compiled> {
    let are_numbers = left.ty.is_number() && right.ty.is_number();
    match left.ty.widen(&right.ty).filter(|_| are_numbers) {
        Some(ty @ (Type::Int | Type::BigInt)) => Ok(of_integers(sign, left, right, ty)),
        Some(Type::Double) => {
            Ok(of_doubles(sign, left.cast_to(&Type::Double)?, right.cast_to(&Type::Double)?))
        }
        Some(_) => of_decimals(sign, left, right),
        None if (sign, &left.ty, &right.ty) == ('+', &Type::String, &Type::String) => Ok(left
            .with(right, Type::String, |left, right| {
                left.as_str()
                    .zip(right.as_str())
                    .map(|it| [it.0, it.1].concat().into())
                    .ok_or(Error::NULL)
            })),
        None => Err(Error::new(format!("there is no {} {sign} {}; use CAST", left.ty, right.ty))),
    }
}

fn by_zero() -> Error {
    Error::new("division by zero")
}

fn of_integers(sign: char, left: Compiled, right: Compiled, ty: Type) -> Compiled {
    let apply: fn(i64, i64) -> Option<i64> = match sign {
        '+' => |a, b| Some(a.wrapping_add(b)),
        '-' => |a, b| Some(a.wrapping_sub(b)),
        '*' => |a, b| Some(a.wrapping_mul(b)),
        '/' => |a, b| (b != 0).then(|| a.wrapping_div(b)),
        _ => |a, b| (b != 0).then(|| a.wrapping_rem(b)),
    };
    let is_narrow = ty == Type::Int;
    left.with(right, ty, move |left, right| match (left, right) {
        (Value::Int(left), Value::Int(right)) => {
            apply(*left, *right).map(|it| integer(it, is_narrow)).ok_or_else(by_zero)
        }
        _ => Err(Error::NULL),
    })
}

fn of_doubles(sign: char, left: Compiled, right: Compiled) -> Compiled {
    let apply: fn(f64, f64) -> f64 = match sign {
        '+' => |a, b| a + b,
        '-' => |a, b| a - b,
        '*' => |a, b| a * b,
        '/' => |a, b| a / b,
        _ => |a, b| a % b,
    };
    left.with(right, Type::Double, move |left, right| match (left, right) {
        (Value::Double(left), Value::Double(right)) => Ok(apply(*left, *right).into()),
        _ => Err(Error::NULL),
    })
}

fn of_decimals(sign: char, left: Compiled, right: Compiled) -> Result<Compiled> {
    let [(left_digits, left_scale), (right_digits, right_scale)] =
        [&left, &right].map(|it| it.ty.digits().unwrap_or_default());
    let (left_whole, right_whole) = (left_digits - left_scale, right_digits - right_scale);
    let (whole, scale) = match sign {
        '+' | '-' => (left_whole.max(right_whole) + 1, left_scale.max(right_scale)),
        '*' => (left_whole + right_whole + 1, left_scale + right_scale),
        '/' => (left_whole + right_scale, (left_scale + right_digits + 1).max(6)),
        _ => (left_whole.min(right_whole), left_scale.max(right_scale)),
    };
    if whole + scale > MAX_PRECISION {
        return Err(Error::new(format!(
            "the result could have more than {MAX_PRECISION} digits; cast an operand to fewer"
        )));
    }
    Ok(left.with(right, Type::Decimal(whole + scale, scale), move |left, right| {
        if left.is_null() || right.is_null() {
            return Err(Error::NULL);
        }
        let (left, right) = (&*decimal(left)?, &*decimal(right)?);
        let exact = match sign {
            '+' => left + right,
            '-' => left - right,
            '*' => left * right,
            _ if right.is_zero() => return Err(by_zero()),
            '/' => quotient(left, right, i64::from(scale) + 1),
            _ => left % right,
        };
        rounded(&exact, whole + scale, scale)
    }))
}

/// Cut off after `scale` digits. The library's own division stops at a hundred.
fn quotient(dividend: &BigDecimal, divisor: &BigDecimal, scale: i64) -> BigDecimal {
    let (divisor, shift) = divisor.as_bigint_and_scale();
    let dividend: BigInt = dividend.with_scale(scale + shift).into_bigint_and_scale().0;
    BigDecimal::new(dividend / &*divisor, scale)
}
