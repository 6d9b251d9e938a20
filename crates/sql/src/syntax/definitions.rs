//! The grammar of CREATE, DROP, ALTER and INSERT.

use moldau_expr::{Op, Parser, Position, Result, Token};

use super::query::{self, after, name};
use super::{Change, ConnectorStatement, Create, Name, Statement, With};
use crate::source::{Column, Role, SourceKind};

const KINDS: [(&str, SourceKind); 2] =
    [("STREAM", SourceKind::Stream), ("TABLE", SourceKind::Table)];

pub(super) fn create(parser: &mut Parser<'_>) -> Result<Statement> {
    if let Some(kind) = parser.pick(&[("SOURCE CONNECTOR", "source"), ("SINK CONNECTOR", "sink")]) {
        let (if_absent, name) = (parser.eat("IF NOT EXISTS"), parser.name("the connector's name")?);
        return Ok(Statement::Connector(ConnectorStatement::Create {
            kind,
            name,
            if_absent,
            with: with(parser)?,
        }));
    } else if parser.eat("TYPE") {
        let (if_absent, name, ()) =
            (parser.eat("IF NOT EXISTS"), name(parser, "the type's name")?, parser.expect("AS")?);
        return Ok(Statement::Change(Change::CreateType { name, ty: parser.ty()?, if_absent }));
    }
    let (replaces, is_read_only, kind) =
        (parser.eat("OR REPLACE"), parser.eat("SOURCE"), parser.choose(&KINDS)?);
    let (if_absent, name) = (parser.eat("IF NOT EXISTS"), name(parser, "a name")?);
    let columns = after(parser, "(", |it| {
        columns(it, Some(kind)).and_then(|all| it.expect(")").map(|()| all))
    })?
    .unwrap_or_default();
    let with = with(parser)?;
    let query =
        if columns.is_empty() && !is_read_only { after(parser, "AS", query::parse)? } else { None };
    Ok(Statement::Change(Change::Create(Create {
        kind,
        name,
        replaces,
        if_absent,
        is_read_only,
        columns,
        with,
        query,
    })))
}

/// Without a kind, both ways to mark a key will do.
pub(crate) fn columns(
    parser: &mut Parser<'_>,
    kind: Option<SourceKind>,
) -> Result<Vec<(Position, Column)>> {
    parser.list(|parser| {
        let (Name { text, at }, ty, marker) =
            (name(parser, "a column's name")?, parser.ty()?, parser.position());
        let role = match parser
            .pick(&[("KEY", SourceKind::Stream), ("PRIMARY KEY", SourceKind::Table)])
        {
            Some(marked) if kind.is_some_and(|it| it != marked) => {
                return Err(marker.error("a stream has a KEY, and a table a PRIMARY KEY"));
            }
            Some(_) => Role::Key,
            None if parser.eat("HEADERS") => Role::Headers,
            None if parser.eat("HEADER (") => Role::Header(
                parser.text("the header's name").and_then(|it| parser.expect(")").map(|()| it))?,
            ),
            None => Role::Value,
        };
        Ok((at, Column::new(text, ty, role)))
    })
}

pub(super) fn with(parser: &mut Parser<'_>) -> Result<With> {
    let setting = |parser: &mut Parser<'_>| {
        let at = parser.position();
        let text = if let Some(Token::Text(_)) = parser.peek(0) {
            parser.text("a key")?
        } else {
            parser.any_name("a key")?
        };
        let value = parser.expect("=").and_then(|()| parser.expression())?;
        match &value.op {
            Op::Literal(literal, _) if !literal.is_null() => {
                Ok((Name { text, at }, literal.to_text()))
            }
            _ => Err(value.at.error("expected a number, TRUE, FALSE, or a text in single quotes")),
        }
    };
    Ok(after(parser, "WITH", |it| it.expect("(").and_then(|()| it.list_until(")", setting)))?
        .unwrap_or_default())
}

pub(super) fn drop(parser: &mut Parser<'_>) -> Result<Statement> {
    if parser.eat("CONNECTOR") {
        let if_exists = parser.eat("IF EXISTS");
        return Ok(Statement::Connector(ConnectorStatement::Drop {
            name: parser.name("the connector's name")?,
            if_exists,
        }));
    }
    let kind = if parser.eat("TYPE") { None } else { Some(parser.choose(&KINDS)?) };
    let (if_exists, name) = (parser.eat("IF EXISTS"), name(parser, "a name")?);
    Ok(Statement::Change(match kind {
        Some(kind) => {
            Change::Drop { kind, name, if_exists, deletes_topic: parser.eat("DELETE TOPIC") }
        }
        None => Change::DropType { name, if_exists },
    }))
}

pub(super) fn alter(parser: &mut Parser<'_>) -> Result<Statement> {
    if parser.eat("SYSTEM") {
        let (key, (), value) =
            (parser.text("a property")?, parser.expect("=")?, parser.text("its value")?);
        return Ok(Statement::Change(Change::AlterSystem(key, value)));
    }
    let (kind, source) = (parser.choose(&KINDS)?, name(parser, "a name")?);
    let added = parser.list(|it| {
        it.choose(&[("ADD COLUMN", ()), ("ADD", ())])?;
        Ok((name(it, "a column's name")?, it.ty()?))
    })?;
    Ok(Statement::Change(Change::AddColumns(kind, source, added)))
}

pub(super) fn insert(parser: &mut Parser<'_>) -> Result<Statement> {
    let ((), target) = (parser.expect("INTO")?, name(parser, "a stream or a table")?);
    if parser.sees(0, "WITH") || parser.sees(0, "SELECT") {
        return Ok(Statement::Change(Change::InsertQuery(
            target,
            with(parser)?,
            query::parse(parser)?,
        )));
    }
    let columns = after(parser, "(", |it| it.list_until(")", |it| name(it, "a column's name")))?
        .unwrap_or_default();
    parser.expect("VALUES (")?;
    Ok(Statement::Change(Change::InsertValues(
        target,
        columns,
        parser.list_until(")", Parser::expression)?,
    )))
}
