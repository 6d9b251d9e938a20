//! A cursor over tokens, with what expressions and statements both need: names, lists and types.

use std::collections::{BTreeMap, HashSet};

use super::{Lexeme, Token, tokenize};
use crate::error::hint;
use crate::types::MAX_PRECISION;
use crate::{Error, Position, Result, Type};

pub(super) const MAX_DEPTH: usize = 100;
const MAX_LIST_ITEMS: usize = 10_000;
/// As names, these need quotes.
pub(super) const RESERVED: &str = "AND AS BETWEEN BY CASE DISTINCT ELSE FALSE FROM GROUP HAVING IN INNER IS JOIN LIKE LIMIT NOT \
    NULL ON OR OUTER SELECT THEN TRUE WHEN WHERE WINDOW WITH WITHIN";
const SCALARS: [(&str, Type); 12] = [
    ("BOOLEAN", Type::Boolean),
    ("INT", Type::Int),
    ("INTEGER", Type::Int),
    ("BIGINT", Type::BigInt),
    ("LONG", Type::BigInt),
    ("DOUBLE", Type::Double),
    ("STRING", Type::String),
    ("VARCHAR", Type::String),
    ("BYTES", Type::Bytes),
    ("DATE", Type::Date),
    ("TIME", Type::Time),
    ("TIMESTAMP", Type::Timestamp),
];

/// A `pattern` is keywords and symbols with spaces between, such as `GROUP BY`.
pub struct Parser<'a> {
    lexemes: &'a [Lexeme],
    next: usize,
    /// With `None`, any name passes for a type.
    types: Option<&'a BTreeMap<String, Type>>,
    depth: usize,
    /// The parameters of the lambdas around the cursor.
    pub(super) locals: Vec<String>,
}

/// The milliseconds in a DAY, in HOURS and so on.
pub fn unit_millis(word: &str) -> Option<i64> {
    let units = [
        ("MILLISECOND", 1),
        ("SECOND", 1000),
        ("MINUTE", 60_000),
        ("HOUR", 3_600_000),
        ("DAY", 86_400_000),
    ];
    units.into_iter().find(|it| it.0 == word.strip_suffix('S').unwrap_or(word)).map(|it| it.1)
}

impl<'a> Parser<'a> {
    /// `types` are those that have been given names. With `None` it checks only the syntax.
    pub fn new(lexemes: &'a [Lexeme], types: Option<&'a BTreeMap<String, Type>>) -> Self {
        Self { lexemes, next: 0, types, depth: 0, locals: Vec::new() }
    }

    /// Applies `rule` to all of `text`.
    pub fn whole<T>(text: &str, rule: impl FnOnce(&mut Parser<'_>) -> Result<T>) -> Result<T> {
        let (lexemes, types) = (tokenize(text)?, BTreeMap::new());
        let mut parser = Parser::new(&lexemes, Some(&types));
        let parsed = rule(&mut parser)?;
        parser.finish().map(|()| parsed)
    }

    pub fn finish(&self) -> Result<()> {
        self.peek(0).map_or(Ok(()), |_| Err(self.unexpected("the end")))
    }

    pub fn peek(&self, ahead: usize) -> Option<&'a Token> {
        self.lexemes.get(self.next + ahead).map(|it| &it.token)
    }

    pub fn advance(&mut self) -> Option<&'a Lexeme> {
        self.lexemes.get(self.next).inspect(|_| self.next += 1)
    }

    pub fn position(&self) -> Position {
        let past = |last: &Lexeme| Position {
            column: last.at.column + last.bytes.len() as u32,
            ..last.at
        };
        self.lexemes
            .get(self.next)
            .map(|it| it.at)
            .or(self.lexemes.last().map(past))
            .unwrap_or(Position { line: 1, column: 1 })
    }

    /// Whether the pattern comes next, after so many tokens. `_` stands for any name.
    pub fn sees(&self, ahead: usize, pattern: &str) -> bool {
        pattern.split(' ').enumerate().all(|(index, wanted)| match self.peek(ahead + index) {
            Some(Token::Word(word)) => word == wanted || wanted == "_",
            Some(Token::Quoted(_)) => wanted == "_",
            Some(Token::Symbol(symbol)) => *symbol == wanted,
            _ => false,
        })
    }

    pub fn eat(&mut self, pattern: &str) -> bool {
        let is_there = self.sees(0, pattern);
        self.next += if is_there { pattern.split(' ').count() } else { 0 };
        is_there
    }

    pub fn expect(&mut self, pattern: &str) -> Result<()> {
        pattern.split(' ').try_for_each(|it| self.choose(&[(it, ())]))
    }

    /// The value of the first pattern that is there.
    pub fn pick<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|it| self.eat(it.0)).map(|it| it.1)
    }

    /// The same, and one has to be there.
    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Result<T> {
        self.pick(choices)
            .ok_or_else(|| self.none_of(&Vec::from_iter(choices.iter().map(|it| it.0))))
    }

    pub fn none_of(&self, patterns: &[&str]) -> Error {
        let word = if let Some(Token::Word(word)) = self.peek(0) { word } else { "" };
        let slip = crate::nearest(word, patterns.iter().copied().filter(|it| it.len() > 2));
        self.unexpected(&slip.map_or_else(|| patterns.join(" or "), Into::into))
    }

    pub fn unexpected(&self, expected: &str) -> Error {
        let found = match self.peek(0) {
            Some(Token::Word(word) | Token::Number(word)) => word.clone(),
            Some(Token::Quoted(name)) => format!("`{name}`"),
            // It may be a password.
            Some(Token::Text(_)) => "a text in single quotes".into(),
            Some(Token::Symbol(symbol)) => format!("'{symbol}'"),
            Some(Token::Variable(name)) => format!("${{{name}}}, which DEFINE has not set"),
            None => "the end".into(),
        };
        self.position().error(format!("expected {expected}, found {found}"))
    }

    pub fn name(&mut self, of_what: &str) -> Result<String> {
        match self.peek(0) {
            Some(Token::Word(word)) if RESERVED.split(' ').any(|it| it == word) => {
                Err(self.unexpected(&format!("{of_what} (a keyword is a name only in backquotes)")))
            }
            _ => self.any_name(of_what),
        }
    }

    /// Where no keyword could stand.
    pub fn any_name(&mut self, of_what: &str) -> Result<String> {
        let Some(Token::Word(name) | Token::Quoted(name)) = self.peek(0) else {
            return Err(self.unexpected(of_what));
        };
        self.next += 1;
        Ok(name.clone())
    }

    pub fn text(&mut self, of_what: &str) -> Result<String> {
        let Some(Token::Text(text)) = self.peek(0) else {
            return Err(self.unexpected(&format!("{of_what} in single quotes")));
        };
        self.next += 1;
        Ok(text.clone())
    }

    pub fn count(&mut self) -> Result<u64> {
        let count =
            if let Some(Token::Number(digits)) = self.peek(0) { digits.parse().ok() } else { None };
        count.inspect(|_| self.next += 1).ok_or_else(|| self.unexpected("a whole number"))
    }

    /// One or more, with commas between.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![item(self)?];
        while self.eat(",") {
            if all.len() == MAX_LIST_ITEMS {
                return Err(self
                    .position()
                    .error(format!("a list has at most {MAX_LIST_ITEMS} items")));
            }
            all.push(item(self)?);
        }
        Ok(all)
    }

    /// Any number, and then `close`.
    pub fn list_until<T>(
        &mut self,
        close: &str,
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let all = if self.sees(0, close) { Vec::new() } else { self.list(item)? };
        if self.eat(close) { Ok(all) } else { Err(self.unexpected(&format!("',' or '{close}'"))) }
    }

    pub(super) fn deeper<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep(self.position()));
        }
        self.depth += 1;
        let parsed = rule(self);
        self.depth -= 1;
        parsed
    }

    pub fn ty(&mut self) -> Result<Type> {
        let at = self.position();
        let ty = self.deeper(Self::unchecked_type)?;
        ty.check_size().map(|()| ty).map_err(|it| it.at(at))
    }

    fn unchecked_type(&mut self) -> Result<Type> {
        let at = self.position();
        if self.eat("ARRAY <") {
            return self.ty().and_then(|items| self.expect(">").map(|()| Type::array(items)));
        } else if self.eat("MAP <") {
            let (keys, (), values, ()) =
                (self.ty()?, self.expect(",")?, self.ty()?, self.expect(">")?);
            return Ok(Type::map(keys, values));
        } else if self.eat("STRUCT <>") {
            return Ok(Type::structure::<String>([]));
        } else if self.eat("STRUCT <") {
            let fields =
                self.list_until(">", |it| Ok((it.any_name("a field's name")?, it.ty()?)))?;
            return distinct(fields.iter().map(|it| &it.0), at).map(|()| Type::structure(fields));
        } else if self.eat("DECIMAL") {
            let ((), precision, (), scale, ()) = (
                self.expect("(")?,
                self.count()?,
                self.expect(",")?,
                self.count()?,
                self.expect(")")?,
            );
            return match (1..=MAX_PRECISION.into()).contains(&precision) && scale <= precision {
                true => Ok(Type::Decimal(precision as u32, scale as u32)),
                false => Err(at.error(format!("a DECIMAL has from 1 to {MAX_PRECISION} digits, and no more than those after the point"))),
            };
        }
        let name = self.name("a type")?;
        if name == "VARCHAR" && !self.eat("( STRING )") && self.eat("(") {
            self.count().and_then(|_| self.expect(")"))?;
        }
        let scalar = SCALARS.into_iter().find(|it| it.0 == name).map(|it| it.1);
        scalar
            .or_else(|| self.types.map_or(Some(Type::String), |it| it.get(&name).cloned()))
            .ok_or_else(|| {
                let known = self
                    .types
                    .into_iter()
                    .flat_map(|it| it.keys())
                    .map(String::as_str)
                    .chain(SCALARS.map(|it| it.0));
                at.error(format!("there is no type {name}{}", hint(&name, known)))
            })
    }
}

pub(super) fn too_deep(at: Position) -> Error {
    at.error(format!("this nests more than {MAX_DEPTH} levels deep; simplify it"))
}

pub(super) fn distinct<'a>(
    mut names: impl Iterator<Item = &'a String>,
    at: Position,
) -> Result<()> {
    let mut seen = HashSet::new();
    names
        .find(|it| !seen.insert(*it))
        .map_or(Ok(()), |it| Err(at.error(format!("the name {it} is used twice; change one"))))
}
