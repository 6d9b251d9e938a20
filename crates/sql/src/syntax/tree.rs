//! Statements as they were written. Spans of time are in milliseconds.

use moldau_expr::{Expr, Position, Type};

use crate::source::{Column, SourceKind};

pub(crate) enum Statement {
    Change(Change),
    Session(Session),
    Show(Show),
    Connector(ConnectorStatement),
    Assert(Assertion),
    Query(Box<Query>),
    Print(Print),
    Explain(Box<Statement>),
}

pub(crate) enum Change {
    Create(Create),
    InsertQuery(Name, With, Box<Query>),
    InsertValues(Name, Vec<Name>, Vec<Expr>),
    Drop {
        kind: SourceKind,
        name: Name,
        if_exists: bool,
        deletes_topic: bool,
    },
    AddColumns(SourceKind, Name, Vec<(Name, Type)>),
    CreateType {
        name: Name,
        ty: Type,
        if_absent: bool,
    },
    DropType {
        name: Name,
        if_exists: bool,
    },
    /// `None` is all queries.
    Control(Control, Option<Name>),
    AlterSystem(String, String),
}

pub(crate) struct Create {
    pub(crate) kind: SourceKind,
    pub(crate) name: Name,
    pub(crate) replaces: bool,
    pub(crate) if_absent: bool,
    pub(crate) is_read_only: bool,
    pub(crate) columns: Vec<(Position, Column)>,
    pub(crate) with: With,
    pub(crate) query: Option<Box<Query>>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Name {
    pub(crate) text: String,
    pub(crate) at: Position,
}

/// Keys, and the texts of their values.
pub(crate) type With = Vec<(Name, String)>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Control {
    Terminate,
    Pause,
    Resume,
}

/// `None` takes it back.
pub(crate) enum Session {
    Set(String, Option<String>),
    Define(String, Option<String>),
}

/// Each flag is EXTENDED.
pub(crate) enum Show {
    Sources(SourceKind, bool),
    Descriptions(SourceKind, bool),
    Source(Name, bool),
    Queries(bool),
    Query(Name),
    Topics { with_hidden: bool, is_extended: bool },
    Properties,
    Functions,
    Function(Name),
    Types,
    Variables,
}

/// A kind is `source` or `sink`.
pub(crate) enum ConnectorStatement {
    Create { kind: &'static str, name: String, if_absent: bool, with: With },
    Drop { name: String, if_exists: bool },
    List(Option<&'static str>),
    Plugins,
    Describe(String),
}

pub(crate) struct Assertion {
    pub(crate) exists: bool,
    pub(crate) about: Asserted,
    pub(crate) timeout: u64,
}

pub(crate) enum Asserted {
    Topic(String, With),
    Schema { subject: Option<String>, id: Option<u64> },
}

pub(crate) struct Print {
    pub(crate) topic: String,
    pub(crate) from_beginning: bool,
    pub(crate) interval: u64,
    pub(crate) limit: Option<u64>,
}

#[derive(Clone)]
pub(crate) struct Query {
    pub(crate) items: Vec<Item>,
    pub(crate) from: Relation,
    pub(crate) joins: Vec<Join>,
    pub(crate) window: Option<Window>,
    pub(crate) filter: Option<Expr>,
    pub(crate) group_by: Vec<Expr>,
    pub(crate) partition_by: Vec<Expr>,
    pub(crate) having: Option<Expr>,
    /// Each with whether it descends.
    pub(crate) order_by: Vec<(Expr, bool)>,
    pub(crate) emit: Option<Emit>,
    pub(crate) limit: Option<u64>,
    pub(crate) at: Position,
}

#[derive(Clone)]
pub(crate) enum Item {
    /// Of one source, or of all.
    All(Option<Name>, Position),
    Fields(Expr),
    One(Expr, Option<Name>),
}

#[derive(Clone)]
pub(crate) struct Relation {
    pub(crate) source: Name,
    pub(crate) alias: String,
}

#[derive(Clone)]
pub(crate) struct Join {
    /// Whether the left side's rows count without a partner, and the right side's.
    pub(crate) keeps: [bool; 2],
    pub(crate) right: Relation,
    pub(crate) within: Option<Within>,
    pub(crate) on: Expr,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Within {
    pub(crate) before: u64,
    pub(crate) after: u64,
    pub(crate) grace: Option<u64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub(crate) kind: crate::source::WindowKind,
    /// A hopping window's advance, or a session's gap.
    pub(crate) step: u64,
    pub(crate) retention: Option<u64>,
    pub(crate) grace: Option<u64>,
    pub(crate) at: Position,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Emit {
    Changes,
    Final,
}

impl Query {
    pub(crate) fn relations(&self) -> impl Iterator<Item = &Relation> {
        [&self.from].into_iter().chain(self.joins.iter().map(|it| &it.right))
    }
}
