//! Numbers of one kind as another, where no digit is lost that the other kind could hold.

use bigdecimal::{BigDecimal, ToPrimitive};

use crate::limits::DIGITS;
use crate::{Error, Result, Value};

impl Value {
    /// A whole number within the range of `T`.
    pub(crate) fn to_integer<T: TryFrom<i128>>(&self) -> Result<T> {
        let whole = match self {
            Self::Int(number) => Some(i128::from(*number)),
            Self::Float(number) => (number.fract() == 0.0).then_some(*number as i128),
            Self::Double(number) => (number.fract() == 0.0).then_some(*number as i128),
            Self::Decimal(number) if number.is_integer() => number.to_i128(),
            _ => None,
        };
        whole.and_then(|it| it.try_into().ok()).ok_or_else(|| {
            Error::misfit(format_args!("a whole number of {} bits", size_of::<T>() * 8), self)
        })
    }

    /// Any number, or one of the strings that JSON has for those that are not finite.
    pub(crate) fn to_double(&self) -> Result<f64> {
        let number = match self {
            Self::Int(number) => Some(*number as f64),
            Self::Float(number) => Some(f64::from(*number)),
            Self::Double(number) => Some(*number),
            Self::Decimal(number) => number.to_scientific_notation().parse().ok(),
            Self::String(text) if ["NaN", "Infinity", "-Infinity"].contains(&&**text) => {
                text.parse().ok()
            }
            _ => None,
        };
        number.ok_or_else(|| Error::misfit("a number", self))
    }

    /// Any finite number, or its text. A float counts as the shortest decimal that reads back as it.
    pub(crate) fn to_decimal(&self) -> Result<BigDecimal> {
        match self {
            Self::Int(number) => Ok((*number).into()),
            Self::Decimal(number) => Ok((**number).clone()),
            Self::Float(number) => parse_decimal(&number.to_string()),
            Self::Double(number) => parse_decimal(&number.to_string()),
            Self::String(text) => parse_decimal(text.trim()),
            _ => Err(Error::misfit("a decimal number", self)),
        }
    }

    /// With exactly `scale` digits after the point. Nothing is rounded.
    pub(crate) fn to_decimal_of(&self, precision: u32, scale: u32) -> Result<BigDecimal> {
        let number = self.to_decimal()?;
        let scaled = number.with_scale(scale.into());
        if scaled != number || scaled.digits() > u64::from(precision) {
            let expected = format!("a decimal of {precision} digits, {scale} after the point");
            return Err(Error::misfit(expected, self));
        }
        Ok(scaled)
    }
}

pub(crate) fn parse_decimal(text: &str) -> Result<BigDecimal> {
    let number = (text.len() <= DIGITS).then(|| text.parse::<BigDecimal>().ok()).flatten();
    number.filter(|it| it.fractional_digit_count().unsigned_abs() <= DIGITS as u64).ok_or_else(
        || Error::misfit(format!("a decimal number of up to {DIGITS} digits"), &text.into()),
    )
}
