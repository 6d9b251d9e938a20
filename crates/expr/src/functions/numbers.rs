//! Functions of numbers.

use std::cmp::Ordering;
use std::f64::consts::PI;

use bigdecimal::{RoundingMode, Signed};
use moldau_formats::Value;

use super::{Args, Function};
use crate::cast::{cast, decimal};
use crate::types::MAX_PRECISION;
use crate::values::order;
use crate::{Compiled, Error, Result, Type};

const KEEPS_ITS_TYPE: &str = "(INT) INT; (BIGINT) BIGINT; (DECIMAL) DECIMAL; (DOUBLE) DOUBLE";
const CUTS_DIGITS: &str = "(INT, INT?) INT; (BIGINT, INT?) BIGINT; (DECIMAL, INT?) DECIMAL; (DOUBLE) BIGINT; (DOUBLE, INT) DOUBLE";
const OF_ONE_TYPE: &str = "(INT...) INT; (BIGINT...) BIGINT; (DECIMAL...) DECIMAL; (DOUBLE...) DOUBLE; (STRING...) STRING; \
    (BYTES...) BYTES; (DATE...) DATE; (TIME...) TIME; (TIMESTAMP...) TIMESTAMP";

pub(super) fn all() -> Vec<Function> {
    let real = |name, help, of: fn(f64) -> f64| {
        Function::scalar(name, "(DOUBLE) DOUBLE", help, move |it| Ok(of(it.double(0)).into()))
    };
    let extreme = |name, help, side: Ordering| {
        let body = move |args: &Args<'_>| {
            Ok(args
                .iter()
                .filter(|it| !it.is_null())
                .reduce(|best, it| if order(it, best) == side { it } else { best })
                .cloned()
                .into())
        };
        Function::scalar(name, OF_ONE_TYPE, help, body).taking_nulls()
    };
    vec![
        real("ACOS", "The inverse cosine, in radians.", f64::acos),
        real("ASIN", "The inverse sine, in radians.", f64::asin),
        real("ATAN", "The inverse tangent, in radians.", f64::atan),
        real("CBRT", "The cube root.", f64::cbrt),
        real("COS", "The cosine of an angle in radians.", f64::cos),
        real("COSH", "The hyperbolic cosine.", f64::cosh),
        real("COT", "The cotangent of an angle in radians.", |it| 1.0 / it.tan()),
        real("DEGREES", "Radians as degrees.", f64::to_degrees),
        real("EXP", "e to this power.", f64::exp),
        real("LN", "The natural logarithm.", f64::ln),
        real("RADIANS", "Degrees as radians.", f64::to_radians),
        real("SIN", "The sine of an angle in radians.", f64::sin),
        real("SINH", "The hyperbolic sine.", f64::sinh),
        real("SQRT", "The square root.", f64::sqrt),
        real("TAN", "The tangent of an angle in radians.", f64::tan),
        real("TANH", "The hyperbolic tangent.", f64::tanh),
        extreme("GREATEST", "The largest that is not null.", Ordering::Greater),
        extreme("LEAST", "The smallest that is not null.", Ordering::Less),
        Function::scalar("ABS", KEEPS_ITS_TYPE, "The number without its sign.", absolute),
        Function::scalar(
            "ATAN2",
            "(DOUBLE, DOUBLE) DOUBLE",
            "The angle of the point with this y and x.",
            |it| Ok(it.double(0).atan2(it.double(1)).into()),
        ),
        Function::scalar("CEIL", KEEPS_ITS_TYPE, "The next whole number upwards.", |it| {
            whole(it, f64::ceil, RoundingMode::Ceiling)
        }),
        Function::scalar("FLOOR", KEEPS_ITS_TYPE, "The next whole number downwards.", |it| {
            whole(it, f64::floor, RoundingMode::Floor)
        }),
        Function::scalar(
            "GEO_DISTANCE",
            "(DOUBLE, DOUBLE, DOUBLE, DOUBLE, STRING?) DOUBLE",
            "The distance between two latitudes and longitudes, in 'km' or 'miles'.",
            distance,
        )
        .taking_nulls(),
        Function::scalar(
            "LOG",
            "(DOUBLE, DOUBLE?) DOUBLE",
            "The natural logarithm; or with a base before the number, that one.",
            |it| {
                Ok(Value::Double(match (it.count(), it.double(0)) {
                    (1, number) => number.ln(),
                    (_, base) if base <= 0.0 || base == 1.0 => f64::NAN,
                    (_, base) => it.double(1).ln() / base.ln(),
                }))
            },
        ),
        Function::scalar("PI", "() DOUBLE", "The number π.", |_| Ok(PI.into())),
        Function::scalar(
            "POWER",
            "(DOUBLE, DOUBLE) DOUBLE",
            "The first to the power of the second.",
            |it| Ok(it.double(0).powf(it.double(1)).into()),
        ),
        Function::scalar(
            "RANDOM",
            "() DOUBLE",
            "A number from 0 up to 1. It is not fit for secrets.",
            |_| Ok(fastrand::f64().into()),
        )
        .volatile(),
        Function::scalar(
            "ROUND",
            CUTS_DIGITS,
            "The nearest number with so many digits after the point. A half goes upwards.",
            round,
        )
        .refined(without_fraction),
        Function::scalar("SIGN", "(DOUBLE) INT", "-1, 0 or 1.", |it| {
            Ok((i64::from(it.double(0) > 0.0) - i64::from(it.double(0) < 0.0)).into())
        }),
        Function::scalar(
            "TRUNC",
            CUTS_DIGITS,
            "The number with no more than so many digits after the point.",
            |it| cut(it, RoundingMode::Down),
        )
        .refined(without_fraction),
    ]
}

fn without_fraction(ty: Type, arguments: &[Compiled]) -> Result<Type> {
    Ok(match ty {
        Type::Decimal(precision, scale) if arguments.len() == 1 => {
            Type::Decimal((precision - scale).max(1), 0)
        }
        _ => ty,
    })
}

fn absolute(args: &Args<'_>) -> Result<Value> {
    match &args[0] {
        Value::Int(number) => cast(&number.wrapping_abs().into(), args.result_type()),
        Value::Decimal(number) => Ok(number.abs().into()),
        _ => Ok(args.double(0).abs().into()),
    }
}

fn whole(args: &Args<'_>, of_double: fn(f64) -> f64, mode: RoundingMode) -> Result<Value> {
    Ok(match &args[0] {
        Value::Double(number) => of_double(*number).into(),
        Value::Decimal(number) => {
            number.with_scale_round(0, mode).with_scale(number.fractional_digit_count()).into()
        }
        integer => integer.clone(),
    })
}

fn round(args: &Args<'_>) -> Result<Value> {
    let is_negative = decimal(&args[0]).is_ok_and(|it| it.is_negative());
    cut(args, if is_negative { RoundingMode::HalfDown } else { RoundingMode::HalfUp })
}

fn cut(args: &Args<'_>, mode: RoundingMode) -> Result<Value> {
    let Ok(number) = decimal(&args[0]) else { return cast(&args[0], args.result_type()) };
    let cut = number
        .with_scale_round(args.int(1).clamp(-i64::from(MAX_PRECISION), MAX_PRECISION.into()), mode);
    match *args.result_type() {
        // 9.9 becomes 10, for which its type has no room.
        Type::Decimal(_, scale) => Ok(cut.with_scale(scale.into()).into()),
        ref ty => cast(&cut.into(), ty),
    }
}

fn distance(args: &Args<'_>) -> Result<Value> {
    let radius = match &*args.text_or(4, "km").to_lowercase() {
        "km" | "kilometer" | "kilometers" | "kilometre" | "kilometres" => 6371.0,
        "mi" | "mile" | "miles" => 3959.0,
        _ => return Err(Error::new("the unit is 'km' or 'miles'")),
    };
    if args.iter().take(4).any(Value::is_null) {
        return Err(Error::NULL);
    }
    let [from, from_east, to, to_east] = [0, 1, 2, 3].map(|it| args.double(it));
    if from.abs().max(to.abs()) > 90.0 || from_east.abs().max(to_east.abs()) > 180.0 {
        return Err(Error::new("a latitude lies within ±90, and a longitude within ±180"));
    }
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let chord = haversine(to - from)
        + haversine(to_east - from_east) * from.to_radians().cos() * to.to_radians().cos();
    Ok((2.0 * chord.sqrt().asin() * radius).into())
}
