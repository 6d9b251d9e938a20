//! What the body of a function is given.

use std::borrow::Cow;
use std::ops::Index;

use moldau_formats::Value;

use crate::Type;

/// The arguments of one call, of the signature's types. One that is left out is null, and a null reads
/// as empty or zero.
pub struct Args<'a> {
    pub(crate) values: &'a [Cow<'a, Value>],
    pub(crate) ty: &'a Type,
    pub(crate) limit: usize,
}

impl Index<usize> for Args<'_> {
    type Output = Value;

    #[inline]
    fn index(&self, index: usize) -> &Value {
        self.values.get(index).map_or(&Value::Null, |it| it)
    }
}

impl Args<'_> {
    /// How many were given.
    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.values.iter().map(|it| &**it)
    }

    pub fn result_type(&self) -> &Type {
        self.ty
    }

    pub fn text(&self, index: usize) -> &str {
        self.text_or(index, "")
    }

    pub fn text_or<'a>(&'a self, index: usize, default: &'a str) -> &'a str {
        self[index].as_str().unwrap_or(default)
    }

    pub fn int(&self, index: usize) -> i64 {
        self.int_or(index, 0)
    }

    pub fn int_or(&self, index: usize, default: i64) -> i64 {
        if let Value::Int(number) = self[index] { number } else { default }
    }

    pub fn double(&self, index: usize) -> f64 {
        if let Value::Double(number) = self[index] { number } else { self.int(index) as f64 }
    }

    pub fn bytes(&self, index: usize) -> &[u8] {
        if let Value::Bytes(bytes) = &self[index] { bytes } else { &[] }
    }

    pub fn items(&self, index: usize) -> &[Value] {
        if let Value::Array(items) = &self[index] { items } else { &[] }
    }

    pub fn entries(&self, index: usize) -> &[(Value, Value)] {
        if let Value::Map(entries) = &self[index] { entries } else { &[] }
    }
}

pub(super) fn array(items: impl IntoIterator<Item = impl Into<Value>>) -> Value {
    Value::Array(items.into_iter().map(Into::into).collect())
}

pub(super) fn number(count: usize) -> Value {
    Value::Int(count as i64)
}
