//! What the declarations say, as data, so that a test can hold them against Kafka's.

use std::ops::RangeInclusive;

/// One request type with its response.
#[derive(Debug, Clone)]
pub struct Api {
    pub name: &'static str,
    pub key: i16,
    pub versions: RangeInclusive<i16>,
    /// The first version with compact lengths and tagged fields; `i16::MAX` if there is none.
    pub first_flexible: i16,
    pub request: Shape,
    pub response: Shape,
}

#[derive(Debug, Clone, Copy)]
pub enum Shape {
    /// Named as Kafka names it: `int32`, `string`, `records` and so on.
    Primitive(&'static str),
    Array(&'static Shape),
    Nullable(&'static Shape),
    Struct(&'static [Field]),
}

#[derive(Debug, Clone, Copy)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    pub is_in_version: fn(i16) -> bool,
    /// Speaks only of [`Shape::Nullable`] fields.
    pub may_be_null_in_version: fn(i16) -> bool,
    pub tag: Option<u32>,
    /// The default value as `Debug` prints it.
    pub default: fn() -> String,
}
