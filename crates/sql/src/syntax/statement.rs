//! Which statement it is, and the grammar of the short ones.

use moldau_expr::{Parser, Result, Token};

use super::query::{self, after, name, span};
use super::{
    Asserted, Assertion, Change, ConnectorStatement, Control, Name, Print, Session, Show,
    Statement, definitions,
};
use crate::source::SourceKind;

type Rule = fn(&mut Parser<'_>) -> Result<Statement>;

const PLURALS: [(&str, SourceKind); 2] =
    [("STREAMS", SourceKind::Stream), ("TABLES", SourceKind::Table)];
const RULES: [(&str, Rule); 17] = [
    ("CREATE", definitions::create),
    ("INSERT", definitions::insert),
    ("DROP", definitions::drop),
    ("ALTER", definitions::alter),
    ("SHOW", show),
    ("LIST", show),
    ("DESCRIBE", describe),
    ("EXPLAIN", explain),
    ("PRINT", print),
    ("ASSERT", assert),
    ("TERMINATE", |it| control(it, Control::Terminate)),
    ("PAUSE", |it| control(it, Control::Pause)),
    ("RESUME", |it| control(it, Control::Resume)),
    ("SET", |it| Ok(Statement::Session(Session::Set(it.text("a property")?, Some(value(it)?))))),
    ("UNSET", |it| Ok(Statement::Session(Session::Set(it.text("a property")?, None)))),
    ("DEFINE", |it| {
        Ok(Statement::Session(Session::Define(
            it.any_name("a variable")?.to_uppercase(),
            Some(value(it)?),
        )))
    }),
    ("UNDEFINE", |it| {
        Ok(Statement::Session(Session::Define(it.any_name("a variable")?.to_uppercase(), None)))
    }),
];

pub(super) fn parse(parser: &mut Parser<'_>) -> Result<Statement> {
    match parser.pick(&RULES) {
        Some(rule) => rule(parser),
        None if parser.sees(0, "SELECT") => query::parse(parser).map(Statement::Query),
        None => {
            Err(parser.none_of(&Vec::from_iter(["SELECT"].into_iter().chain(RULES.map(|it| it.0)))))
        }
    }
}

fn value(parser: &mut Parser<'_>) -> Result<String> {
    parser.expect("=").and_then(|()| parser.text("a value"))
}

fn show(parser: &mut Parser<'_>) -> Result<Statement> {
    let connectors = [
        ("CONNECTORS", None),
        ("SOURCE CONNECTORS", Some("source")),
        ("SINK CONNECTORS", Some("sink")),
    ];
    if let Some(kind) = parser.pick(&connectors) {
        return Ok(Statement::Connector(ConnectorStatement::List(kind)));
    } else if parser.eat("CONNECTOR PLUGINS") {
        return Ok(Statement::Connector(ConnectorStatement::Plugins));
    }
    let subjects = [
        "STREAMS",
        "TABLES",
        "QUERIES",
        "TOPICS",
        "ALL TOPICS",
        "PROPERTIES",
        "FUNCTIONS",
        "TYPES",
        "VARIABLES",
    ];
    Ok(Statement::Show(match parser.choose(&subjects.map(|it| (it, it)))? {
        "STREAMS" => Show::Sources(SourceKind::Stream, parser.eat("EXTENDED")),
        "TABLES" => Show::Sources(SourceKind::Table, parser.eat("EXTENDED")),
        "QUERIES" => Show::Queries(parser.eat("EXTENDED")),
        "PROPERTIES" => Show::Properties,
        "FUNCTIONS" => Show::Functions,
        "TYPES" => Show::Types,
        "VARIABLES" => Show::Variables,
        topics => {
            Show::Topics { with_hidden: topics != "TOPICS", is_extended: parser.eat("EXTENDED") }
        }
    }))
}

fn describe(parser: &mut Parser<'_>) -> Result<Statement> {
    if parser.sees(0, "CONNECTOR _") && parser.eat("CONNECTOR") {
        return Ok(Statement::Connector(ConnectorStatement::Describe(
            parser.name("the connector's name")?,
        )));
    }
    Ok(Statement::Show(match parser.pick(&PLURALS) {
        Some(kind) => Show::Descriptions(kind, parser.eat("EXTENDED")),
        None if parser.sees(0, "FUNCTION _") && parser.eat("FUNCTION") => {
            Show::Function(name(parser, "a function")?)
        }
        None => {
            let is_extended = parser.sees(0, "EXTENDED _") && parser.eat("EXTENDED");
            Show::Source(
                name(parser, "a stream or a table")?,
                parser.eat("EXTENDED") || is_extended,
            )
        }
    }))
}

fn explain(parser: &mut Parser<'_>) -> Result<Statement> {
    match ["SELECT", "CREATE", "INSERT"].iter().any(|it| parser.sees(0, it)) {
        true => Ok(Statement::Explain(parse(parser)?.into())),
        false => Ok(Statement::Show(Show::Query(name(parser, "a query or its id")?))),
    }
}

fn control(parser: &mut Parser<'_>, control: Control) -> Result<Statement> {
    let id: Option<Name> =
        (!parser.eat("ALL")).then(|| name(parser, "a query's id or ALL")).transpose()?;
    Ok(Statement::Change(Change::Control(control, id)))
}

/// A bare one is in capitals, and so has to be matched in any case.
fn topic(parser: &mut Parser<'_>) -> Result<String> {
    if let Some(Token::Text(_)) = parser.peek(0) {
        parser.text("a topic")
    } else {
        parser.any_name("a topic")
    }
}

fn print(parser: &mut Parser<'_>) -> Result<Statement> {
    let (topic, from_beginning) = (topic(parser)?, parser.eat("FROM BEGINNING"));
    let interval =
        parser.pick(&[("INTERVAL", ()), ("SAMPLE", ())]).map_or(Ok(1), |()| parser.count())?.max(1);
    Ok(Statement::Print(Print {
        topic,
        from_beginning,
        interval,
        limit: after(parser, "LIMIT", Parser::count)?,
    }))
}

fn assert(parser: &mut Parser<'_>) -> Result<Statement> {
    let exists = !parser.eat("NOT EXISTS");
    let about = match parser.choose(&[("TOPIC", true), ("SCHEMA", false)])? {
        true => Asserted::Topic(topic(parser)?, definitions::with(parser)?),
        false if !parser.sees(0, "SUBJECT") && !parser.sees(0, "ID") => {
            return Err(parser.none_of(&["SUBJECT", "ID"]));
        }
        false => Asserted::Schema {
            subject: after(parser, "SUBJECT", topic)?,
            id: after(parser, "ID", Parser::count)?,
        },
    };
    Ok(Statement::Assert(Assertion {
        exists,
        about,
        timeout: after(parser, "TIMEOUT", span)?.unwrap_or(1000),
    }))
}
