//! From a script to its statements. Expressions and types are `moldau_expr`'s to parse.

mod definitions;
mod query;
mod statement;
mod tree;

use std::collections::BTreeMap;

use moldau_expr::{Lexeme, Parser, Token, Type, tokenize};

pub(crate) use self::definitions::columns;
pub(crate) use self::tree::*;
use crate::error::{Result, refuse};

const MAX_STATEMENTS: usize = 10_000;
/// Of a statement's variables together.
const MAX_SUBSTITUTED_BYTES: usize = 1 << 20;

pub(crate) type Variables = BTreeMap<String, String>;

/// One statement of a script. It cannot be parsed until those before it have run.
#[derive(Clone)]
pub(crate) struct Piece {
    pub(crate) text: String,
    lexemes: Vec<Lexeme>,
}

/// Each statement with its semicolon, and what follows the last one. Fails within a quote or a comment.
pub fn split_statements(script: &str) -> Option<(Vec<String>, Option<String>)> {
    let mut all = Vec::from_iter(split(script).ok()?.into_iter().map(|it| it.text));
    let rest = all.pop_if(|it| !it.ends_with(';'));
    Some((all, rest))
}

/// What a shell has to know of a statement before it sends it.
#[non_exhaustive]
pub enum Effect {
    /// It goes to `/query`.
    Rows,
    /// It sets this for the statements after it, or with `None` takes it back.
    Property(String, Option<String>),
    /// Likewise.
    Variable(String, Option<String>),
    /// RUN SCRIPT, with its path.
    Script(String),
    /// It goes to `/ksql`, and so does a statement that cannot be read.
    Other,
}

pub fn effect_of(statement: &str, variables: &BTreeMap<String, String>) -> Effect {
    let script = |it: &mut Parser<'_>| it.expect("RUN SCRIPT").and_then(|()| it.text("a path"));
    match split(statement).ok().and_then(|it| it.first()?.parse(variables, None).ok()) {
        Some(Statement::Query(_) | Statement::Print(_)) => Effect::Rows,
        Some(Statement::Session(Session::Set(key, value))) => Effect::Property(key, value),
        Some(Statement::Session(Session::Define(name, value))) => Effect::Variable(name, value),
        _ => Parser::whole(statement.trim_end_matches(';'), script)
            .map_or(Effect::Other, Effect::Script),
    }
}

pub(crate) fn split(script: &str) -> Result<Vec<Piece>> {
    let (lexemes, is_end) = (tokenize(script)?, |it: &Lexeme| it.token == Token::Symbol(";"));
    let pieces = lexemes.split_inclusive(is_end).filter(|it| !is_end(&it[0])).map(|all| Piece {
        text: script[all[0].bytes.start..all[all.len() - 1].bytes.end].into(),
        lexemes: all.iter().filter(|it| !is_end(it)).cloned().collect(),
    });
    let pieces = Vec::from_iter(pieces.take(MAX_STATEMENTS + 1));
    if pieces.len() > MAX_STATEMENTS {
        refuse!("a request has at most {MAX_STATEMENTS} statements; send them in parts");
    }
    Ok(pieces)
}

/// So that a slip in a script's last line stops it before its first.
pub(crate) fn check_syntax(pieces: &[Piece], variables: &Variables) -> Result<()> {
    let mut variables = variables.clone();
    pieces.iter().try_for_each(|piece| {
        if let Statement::Session(Session::Define(name, Some(value))) =
            piece.parse(&variables, None)?
        {
            variables.insert(name, value);
        }
        Ok(())
    })
}

impl Piece {
    pub(crate) fn parse(
        &self,
        variables: &Variables,
        types: Option<&BTreeMap<String, Type>>,
    ) -> Result<Statement> {
        let mut room = MAX_SUBSTITUTED_BYTES;
        let lexemes = self
            .lexemes
            .iter()
            .map(|it| substituted(it, variables, &mut room))
            .collect::<Result<Vec<_>>>()?;
        let mut parser = Parser::new(&lexemes, types);
        let statement = statement::parse(&mut parser)?;
        Ok(parser.finish().map(|()| statement)?)
    }

    /// Those of `all` that it may need.
    pub(crate) fn variables(&self, all: &Variables) -> Variables {
        let text = self.text.to_uppercase();
        all.iter()
            .filter(|it| text.contains(&format!("${{{}}}", it.0)))
            .map(|it| (it.0.clone(), it.1.clone()))
            .collect()
    }
}

/// A variable stays within its token, so its value can add nothing to a statement's structure.
fn substituted(lexeme: &Lexeme, variables: &Variables, room: &mut usize) -> Result<Lexeme> {
    let mut value_of = |name: &str| {
        let value = variables.get(&name.to_uppercase())?;
        *room = room.saturating_sub(value.len());
        Some(value).filter(|_| *room > 0)
    };
    let mut within = |text: &str| {
        let mut parts = text.split("${");
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |all, part| {
            match part.split_once('}').and_then(|(name, rest)| Some((value_of(name)?, rest))) {
                Some((value, rest)) => all + value + rest,
                None => all + "${" + part,
            }
        })
    };
    let token = match &lexeme.token {
        Token::Text(text) => Token::Text(within(text)),
        Token::Quoted(name) => Token::Quoted(within(name)),
        Token::Variable(name) => {
            match value_of(name).map(|it| (it, tokenize(it).unwrap_or_default())) {
                Some((_, tokens)) if tokens.len() == 1 => tokens[0].token.clone(),
                Some((value, _)) if value.parse::<f64>().is_ok() => Token::Number(value.clone()),
                Some(_) => {
                    refuse!(at: lexeme.at, "${{{name}}} has to be one name or literal; for a text, write '${{{name}}}'")
                }
                None => lexeme.token.clone(),
            }
        }
        other => other.clone(),
    };
    if *room == 0 {
        refuse!(at: lexeme.at, "the variables of this statement have more than {MAX_SUBSTITUTED_BYTES} bytes");
    }
    Ok(Lexeme { token, ..lexeme.clone() })
}
