//! The grammar of SELECT.

use moldau_expr::{Expr, Parser, Result, Token, unit_millis};

use super::{Emit, Item, Join, Name, Query, Relation, Window, Within};
use crate::source::WindowKind;

const MAX_JOINS: usize = 20;
/// About 3,000 years.
const MAX_SPAN: u64 = 100_000_000_000_000;
const CLAUSES: [&str; 15] = [
    "FROM",
    "JOIN",
    "INNER",
    "LEFT",
    "RIGHT",
    "FULL",
    "WITHIN",
    "WINDOW",
    "WHERE",
    "GROUP",
    "PARTITION BY",
    "HAVING",
    "ORDER BY",
    "EMIT",
    "LIMIT",
];
const JOINS: [(&str, [bool; 2]); 8] = [
    ("JOIN", [false, false]),
    ("INNER JOIN", [false, false]),
    ("LEFT JOIN", [true, false]),
    ("LEFT OUTER JOIN", [true, false]),
    ("RIGHT JOIN", [false, true]),
    ("RIGHT OUTER JOIN", [false, true]),
    ("FULL JOIN", [true, true]),
    ("FULL OUTER JOIN", [true, true]),
];

pub(super) fn name(parser: &mut Parser<'_>, of_what: &str) -> Result<Name> {
    Ok(Name { at: parser.position(), text: parser.name(of_what)? })
}

/// `rule`, if `pattern` is there.
pub(super) fn after<'a, T>(
    parser: &mut Parser<'a>,
    pattern: &str,
    rule: impl FnOnce(&mut Parser<'a>) -> Result<T>,
) -> Result<Option<T>> {
    parser.eat(pattern).then(|| rule(parser)).transpose()
}

pub(super) fn parse(parser: &mut Parser<'_>) -> Result<Box<Query>> {
    let at = parser.position();
    parser.expect("SELECT")?;
    if parser.sees(0, "DISTINCT") {
        return Err(parser.position().error("there is no SELECT DISTINCT; use GROUP BY"));
    }
    let (items, (), from, mut joins) =
        (parser.list(item)?, parser.expect("FROM")?, relation(parser)?, Vec::new());
    while let Some(keeps) = parser.pick(&JOINS) {
        if joins.len() == MAX_JOINS {
            return Err(parser.position().error(format!("a query has at most {MAX_JOINS} joins")));
        }
        let (right, within, ()) =
            (relation(parser)?, after(parser, "WITHIN", within)?, parser.expect("ON")?);
        joins.push(Join { keeps, right, within, on: parser.expression()? });
    }
    let sort_key = |it: &mut Parser<'_>| {
        Ok((it.expression()?, it.pick(&[("ASC", false), ("DESC", true)]) == Some(true)))
    };
    let query = Query {
        items,
        from,
        joins,
        window: after(parser, "WINDOW", window)?,
        filter: after(parser, "WHERE", Parser::expression)?,
        group_by: after(parser, "GROUP BY", keys)?.unwrap_or_default(),
        partition_by: after(parser, "PARTITION BY", keys)?.unwrap_or_default(),
        having: after(parser, "HAVING", Parser::expression)?,
        order_by: after(parser, "ORDER BY", |it| it.list(sort_key))?.unwrap_or_default(),
        emit: after(parser, "EMIT", |it| {
            it.choose(&[("CHANGES", Emit::Changes), ("FINAL", Emit::Final)])
        })?,
        limit: after(parser, "LIMIT", Parser::count)?,
        at,
    };
    match parser.peek(0) {
        Some(Token::Word(word)) if let Some(clause) = moldau_expr::nearest(word, CLAUSES).filter(|it| it != word) => Err(parser.unexpected(clause)),
        Some(_) => Err(parser.unexpected("the end, or WINDOW, WHERE, GROUP BY, PARTITION BY, HAVING, ORDER BY, EMIT and LIMIT in that order")),
        None => Ok(query.into()),
    }
}

fn alias(parser: &mut Parser<'_>) -> Result<Option<Name>> {
    let is_bare = parser.sees(0, "_")
        && !parser.sees(0, "ON")
        && !CLAUSES.iter().any(|it| parser.sees(0, it));
    (parser.eat("AS") || is_bare).then(|| name(parser, "an alias")).transpose()
}

fn item(parser: &mut Parser<'_>) -> Result<Item> {
    let at = parser.position();
    let source = parser.sees(0, "_ . *").then(|| name(parser, "a source")).transpose()?;
    if parser.eat(if source.is_some() { ". *" } else { "*" }) {
        return Ok(Item::All(source, at));
    }
    let expr = parser.expression()?;
    Ok(if parser.eat("-> *") { Item::Fields(expr) } else { Item::One(expr, alias(parser)?) })
}

fn relation(parser: &mut Parser<'_>) -> Result<Relation> {
    let source = name(parser, "a stream or a table")?;
    Ok(Relation { alias: alias(parser)?.unwrap_or_else(|| source.clone()).text, source })
}

/// They may stand in one pair of parentheses.
fn keys(parser: &mut Parser<'_>) -> Result<Vec<Expr>> {
    let (mut depth, mut ahead) = (0, 0..);
    let mark = ahead.by_ref().map_while(|it| parser.peek(it)).find(|token| {
        depth += i32::from(matches!(token, Token::Symbol("(" | "[")))
            - i32::from(matches!(token, Token::Symbol(")" | "]")));
        depth == 0 || depth == 1 && **token == Token::Symbol(",")
    });
    let is_enclosed = mark == Some(&Token::Symbol(",")) && parser.eat("(");
    let all = parser.list(Parser::expression)?;
    if is_enclosed { parser.expect(")").map(|()| all) } else { Ok(all) }
}

pub(super) fn span(parser: &mut Parser<'_>) -> Result<u64> {
    let (at, count) = (parser.position(), parser.count()?);
    let unit = if let Some(Token::Word(word)) = parser.peek(0) { unit_millis(word) } else { None };
    let unit = unit
        .ok_or_else(|| parser.none_of(&["MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"]))?;
    parser.advance();
    count
        .checked_mul(unit.cast_unsigned())
        .filter(|it| *it <= MAX_SPAN)
        .ok_or_else(|| at.error("a span of time has at most 3,000 years"))
}

fn within(parser: &mut Parser<'_>) -> Result<Within> {
    let (before, later) = match parser.eat("(") {
        true => (
            span(parser)?,
            parser
                .expect(",")
                .and_then(|()| span(parser))
                .and_then(|it| parser.expect(")").map(|()| it))?,
        ),
        false => span(parser).map(|it| (it, it))?,
    };
    Ok(Within { before, after: later, grace: after(parser, "GRACE PERIOD", span)? })
}

fn window(parser: &mut Parser<'_>) -> Result<Window> {
    let at = parser.position();
    // It may have a name, which nothing refers to.
    if parser.sees(0, "_ _ (") {
        parser.advance();
    }
    let (name, ()) = (
        parser.choose(&["TUMBLING", "HOPPING", "SESSION"].map(|it| (it, it)))?,
        parser.expect("(")?,
    );
    let length = if name == "SESSION" {
        span(parser)?
    } else {
        parser.expect("SIZE").and_then(|()| span(parser))?
    };
    let (kind, step) = match name {
        "TUMBLING" => (WindowKind::Tumbling(length), length),
        "HOPPING" => (
            WindowKind::Hopping(length),
            parser.expect(", ADVANCE BY").and_then(|()| span(parser))?,
        ),
        _ => (WindowKind::Session, length),
    };
    let (retention, grace) =
        (after(parser, ", RETENTION", span)?, after(parser, ", GRACE PERIOD", span)?);
    parser.expect(")").map(|()| Window { kind, step, retention, grace, at })
}
