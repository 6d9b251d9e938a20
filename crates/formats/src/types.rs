//! What values a field may have, whichever format they are in.

use std::sync::Arc;

use crate::limits::{DEPTH, TYPE_PARTS, spend};
use crate::{Error, ErrorKind, Names, Result, Value};

/// A [`Kind`] of value, and whether null may stand for it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Type {
    /// What a value is unless it is null.
    pub kind: Kind,
    /// Whether null is allowed.
    pub is_optional: bool,
}

/// The kinds of value. An enum of Avro or Protobuf is a string.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Kind {
    /// Whatever the value says that it is. Stands for a union, and for a type within itself.
    Any,
    Bool,
    Int8,
    Int16,
    Int32,
    Int64,
    Float,
    Double,
    /// With `precision` digits in all, `scale` of them after the point.
    Decimal {
        precision: u32,
        scale: u32,
    },
    String,
    Bytes,
    Date,
    Time,
    Timestamp,
    Array(Arc<Type>),
    /// Its keys, and its values.
    Map(Arc<Type>, Arc<Type>),
    Struct(Arc<StructType>),
}

/// The fields of a struct.
#[derive(Debug, Clone, PartialEq)]
pub struct StructType {
    name: Option<String>,
    fields: Vec<Field>,
    names: Names,
}

/// One field of a struct.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Field {
    /// Unique within its struct.
    pub name: String,
    /// What it holds.
    pub ty: Type,
    /// What it holds when it is left out.
    pub default: Option<Value>,
}

impl Kind {
    /// Never null.
    pub fn required(self) -> Type {
        Type { kind: self, is_optional: false }
    }

    /// This, or null.
    pub fn optional(self) -> Type {
        Type { kind: self, is_optional: true }
    }

    /// A list of `items`.
    pub fn array(items: Type) -> Self {
        Self::Array(items.into())
    }

    /// A map from `keys` to `values`.
    pub fn map(keys: Type, values: Type) -> Self {
        Self::Map(keys.into(), values.into())
    }

    /// `name` is a full one, such as `shop.Order`.
    pub fn structure(name: Option<&str>, fields: Vec<Field>) -> Self {
        let names = fields.iter().map(|field| &*field.name).collect();
        Self::Struct(StructType { name: name.map(Into::into), fields, names }.into())
    }
}

impl StructType {
    /// Its full name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// In order.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// What its values share.
    pub fn names(&self) -> &Names {
        &self.names
    }
}

impl Field {
    /// Without a default.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, default: None }
    }
}

/// Bounds the unfolding of a schema, whose named types may be used many times and within themselves.
pub(crate) struct Unfolding<Id> {
    open: Vec<Id>,
    parts_left: usize,
}

impl<Id: PartialEq> Unfolding<Id> {
    pub(crate) fn new() -> Self {
        Self { open: Vec::new(), parts_left: TYPE_PARTS }
    }

    pub(crate) fn enter(
        &mut self,
        id: Id,
        unfold: impl FnOnce(&mut Self) -> Result<Type>,
    ) -> Result<Type> {
        if self.open.contains(&id) {
            return Ok(Kind::Any.optional());
        }
        if self.open.len() > DEPTH {
            return Err(Error::too_deep(ErrorKind::Schema));
        }
        self.count(1)?;
        self.open.push(id);
        let unfolded = unfold(self);
        self.open.pop();
        unfolded
    }

    pub(crate) fn count(&mut self, parts: usize) -> Result<()> {
        match (0..parts).all(|_| spend(&mut self.parts_left)) {
            true => Ok(()),
            false => Err(Error::schema(format!("the type has more than {TYPE_PARTS} parts"))),
        }
    }
}
