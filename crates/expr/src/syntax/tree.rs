//! An expression as it was written.

use std::str::FromStr;

use moldau_formats::Value;

use crate::{Error, Parser, Position, Result, Type};

/// An operation with its operands. It prints as SQL.
#[derive(Debug, Clone, PartialEq)]
pub struct Expr {
    pub op: Op,
    pub args: Vec<Expr>,
    pub at: Position,
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Op {
    Literal(Value, Type),
    /// With the source that it names, if any. It has to become a slot before it is compiled.
    Column(Option<String>, String),
    /// A place in the row, with its type and the name by which to show it.
    Slot(usize, Type, String),
    /// A parameter of a lambda.
    Local(String),
    Lambda(Vec<String>),
    /// `COUNT(*)` has no arguments.
    Call(String),
    Field(String),
    Item,
    Cast(Type),
    Array,
    /// Keys and values in turns.
    Map,
    Struct(Vec<String>),
    /// Conditions and results in turns, and last what holds otherwise.
    Case,
    Negate,
    Not,
    And,
    Or,
    /// One of `+-*/%`.
    Arithmetic(char),
    Compare(Comparison),
    Between,
    In,
    /// With its escape character.
    Like(Option<char>),
    IsNull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    Distinct,
}

impl Comparison {
    pub(super) const ALL: [(&str, Self); 8] = [
        ("=", Self::Equal),
        ("<>", Self::NotEqual),
        ("!=", Self::NotEqual),
        ("<", Self::Less),
        ("<=", Self::AtMost),
        (">", Self::Greater),
        (">=", Self::AtLeast),
        ("IS DISTINCT FROM", Self::Distinct),
    ];
}

impl Expr {
    pub fn leaf(op: Op, at: Position) -> Self {
        Self { op, args: Vec::new(), at }
    }

    /// Its source and its name, if it is a column.
    pub fn column(&self) -> Option<(Option<&str>, &str)> {
        if let Op::Column(source, name) = &self.op { Some((source.as_deref(), name)) } else { None }
    }

    pub fn slot(&self) -> Option<usize> {
        if let Op::Slot(index, ..) = self.op { Some(index) } else { None }
    }

    /// The slot that takes its place.
    pub fn as_slot(&self, index: usize, ty: Type) -> Self {
        Self::leaf(
            Op::Slot(index, ty, self.column().map_or_else(|| self.to_string(), |it| it.1.into())),
            self.at,
        )
    }

    /// A copy in which each outermost part for which `change` has another is replaced.
    pub fn replace(&self, change: &mut impl FnMut(&Self) -> Result<Option<Self>>) -> Result<Self> {
        if let Some(changed) = change(self)? {
            return Ok(changed);
        }
        Ok(Self {
            op: self.op.clone(),
            args: self.args.iter().map(|it| it.replace(change)).collect::<Result<_>>()?,
            at: self.at,
        })
    }

    /// Itself and all within it, each before its operands.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|it| open.extend(it.args.iter().rev())))
    }
}

impl FromStr for Expr {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Parser::whole(text, |it| it.expression())
    }
}
