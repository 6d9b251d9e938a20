//! SQL's types. Any value may be null.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use moldau_formats::{BigDecimal, Names, Struct, Value};

use crate::{Error, Parser, Result};

pub(crate) const MAX_PRECISION: u32 = 1000;

/// It prints as SQL, and is stored as that.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// Of a bare NULL, which fits any other.
    Null,
    Boolean,
    Int,
    BigInt,
    Double,
    /// The digits in all, and those after the point.
    Decimal(u32, u32),
    String,
    Bytes,
    Date,
    Time,
    Timestamp,
    Array(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Struct(Arc<Fields>),
    /// Such as DAYS, as a function's argument. Its value is its milliseconds.
    Unit,
}

/// Those of a struct.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fields {
    names: Names,
    types: Vec<Type>,
}

impl Fields {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Type)> {
        self.names.iter().map(String::as_str).zip(&self.types)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn types(&self) -> &[Type] {
        &self.types
    }

    pub fn find(&self, name: &str) -> Option<(usize, &Type)> {
        self.names.iter().position(|it| it == name).map(|it| (it, &self.types[it]))
    }

    /// The struct with these values, one for each field.
    pub fn holding(&self, values: Vec<Value>) -> Value {
        Struct::new(self.names.clone(), values).into()
    }
}

impl<S: Into<String>> FromIterator<(S, Type)> for Fields {
    fn from_iter<I: IntoIterator<Item = (S, Type)>>(fields: I) -> Self {
        let (names, types): (Vec<_>, _) = fields.into_iter().unzip();
        Self { names: names.into_iter().collect(), types }
    }
}

impl Type {
    pub fn array(items: Self) -> Self {
        Self::Array(items.into())
    }

    pub fn map(keys: Self, values: Self) -> Self {
        Self::Map(keys.into(), values.into())
    }

    pub fn structure<S: Into<String>>(fields: impl IntoIterator<Item = (S, Self)>) -> Self {
        Self::Struct(Fields::from_iter(fields).into())
    }

    /// Without its parameters.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Null => "NULL",
            Self::Boolean => "BOOLEAN",
            Self::Int => "INTEGER",
            Self::BigInt => "BIGINT",
            Self::Double => "DOUBLE",
            Self::Decimal(..) => "DECIMAL",
            Self::String => "STRING",
            Self::Bytes => "BYTES",
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
            Self::Array(_) => "ARRAY",
            Self::Map(..) => "MAP",
            Self::Struct(_) => "STRUCT",
            Self::Unit => "UNIT",
        }
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::BigInt | Self::Double | Self::Decimal(..))
    }

    pub fn is_temporal(&self) -> bool {
        matches!(self, Self::Date | Self::Time | Self::Timestamp)
    }

    pub fn is_nested(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Map(..) | Self::Struct(_))
    }

    /// Whether `holds` for this type, or for any within it.
    #[doc(hidden)]
    pub fn any(&self, holds: &impl Fn(&Self) -> bool) -> bool {
        holds(self) || self.parts().any(|it| it.any(holds))
    }

    fn parts(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        match self {
            Self::Array(items) => Box::new(std::iter::once(&**items)),
            Self::Map(keys, values) => Box::new([&**keys, values].into_iter()),
            Self::Struct(fields) => Box::new(fields.types.iter()),
            _ => Box::new(std::iter::empty()),
        }
    }

    /// Types that name each other could otherwise double with each step.
    #[doc(hidden)]
    pub fn check_size(&self) -> Result<()> {
        const MAX_PARTS: usize = 10_000;
        const MAX_DEPTH: usize = 50;
        fn fits(ty: &Type, depth: usize, left: &mut usize) -> bool {
            *left = left.saturating_sub(1);
            *left > 0 && depth < MAX_DEPTH && ty.parts().all(|it| fits(it, depth + 1, left))
        }
        let refusal = || {
            Error::new(format!(
                "a type has at most {MAX_PARTS} parts, in {MAX_DEPTH} levels; flatten it"
            ))
        };
        fits(self, 0, &mut { MAX_PARTS }).then_some(()).ok_or_else(refusal)
    }

    pub(crate) fn of_decimal(number: &BigDecimal) -> Self {
        let scale = number.fractional_digit_count().max(0) as u32;
        Self::Decimal((number.digits() as u32).max(scale + 1), scale)
    }

    /// The precision and the scale that hold each value of an exact type.
    pub(crate) fn digits(&self) -> Option<(u32, u32)> {
        match *self {
            Self::Int => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((precision, scale)),
            _ => None,
        }
    }

    /// The narrowest type that holds the values of both.
    #[doc(hidden)]
    pub fn widen(&self, other: &Self) -> Option<Self> {
        self.widen_with(other, &|_, _| None)
    }

    /// `otherwise` is asked about parts that have nothing in common.
    pub(crate) fn widen_with(
        &self,
        other: &Self,
        otherwise: &impl Fn(&Self, &Self) -> Option<Self>,
    ) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Self::Null, it) | (it, Self::Null) => it.clone(),
            (Self::Double, it) | (it, Self::Double) if it.is_number() => Self::Double,
            (Self::Int, Self::BigInt) | (Self::BigInt, Self::Int) => Self::BigInt,
            (Self::Array(one), Self::Array(two)) => Self::array(one.widen_with(two, otherwise)?),
            (Self::Map(keys, values), Self::Map(more_keys, more_values)) => Self::map(
                keys.widen_with(more_keys, otherwise)?,
                values.widen_with(more_values, otherwise)?,
            ),
            (Self::Struct(one), Self::Struct(two)) => {
                let shared = one.iter().map(|(name, ty)| {
                    Some((
                        name,
                        two.find(name)
                            .map_or(Some(ty.clone()), |it| ty.widen_with(it.1, otherwise))?,
                    ))
                });
                let added = two
                    .iter()
                    .filter(|it| one.find(it.0).is_none())
                    .map(|(name, ty)| Some((name, ty.clone())));
                Self::structure(shared.chain(added).collect::<Option<Vec<_>>>()?)
            }
            _ => match (self.digits(), other.digits()) {
                (Some(one), Some(two)) => {
                    let scale = one.1.max(two.1);
                    Self::Decimal((one.0 - one.1).max(two.0 - two.1) + scale, scale)
                }
                _ => return otherwise(self, other),
            },
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        match self {
            Self::Decimal(precision, scale) => write!(f, "({precision}, {scale})"),
            Self::Array(items) => write!(f, "<{items}>"),
            Self::Map(keys, values) => write!(f, "<{keys}, {values}>"),
            Self::Struct(fields) if fields.types.is_empty() => f.write_str("< >"),
            Self::Struct(fields) => {
                let each =
                    fields.iter().map(|(name, ty)| format!("`{}` {ty}", name.replace('`', "``")));
                write!(f, "<{}>", Vec::from_iter(each).join(", "))
            }
            _ => Ok(()),
        }
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Parser::whole(text, |it| it.ty())
    }
}

impl serde::Serialize for Type {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> serde::Deserialize<'de> for Type {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}
