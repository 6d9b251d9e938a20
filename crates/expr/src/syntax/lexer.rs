//! From a text to its tokens.

use std::ops::Range;

use crate::{Error, Position, Result};

const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_NAME_BYTES: usize = 1000;
/// Longer ones first.
const SYMBOLS: [&str; 24] = [
    "->", "=>", ":=", "<=", ">=", "<>", "!=", "||", "(", ")", "[", "]", ",", ";", ".", "*", "/",
    "%", "+", "-", "=", "<", ">", ":",
];

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Token {
    /// A keyword or a name, in capitals.
    Word(String),
    /// A name in backquotes or double quotes, as it is.
    Quoted(String),
    Text(String),
    Number(String),
    Symbol(&'static str),
    /// The name in `${name}`.
    Variable(String),
}

/// A token, and where it stands.
#[derive(Debug, Clone, PartialEq)]
pub struct Lexeme {
    pub token: Token,
    pub at: Position,
    pub bytes: Range<usize>,
}

pub fn tokenize(text: &str) -> Result<Vec<Lexeme>> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Error::new(format!(
            "the text has more than {MAX_TEXT_BYTES} bytes; send it in parts"
        )));
    }
    let (mut all, mut at, mut start) = (Vec::new(), Position { line: 1, column: 1 }, 0);
    while start < text.len() {
        let (token, length) = next(&text[start..]).map_err(|it| it.at(at))?;
        if matches!(&token, Some(Token::Word(name) | Token::Quoted(name)) if name.is_empty() || name.len() > MAX_NAME_BYTES)
        {
            return Err(at.error(format!("a name has from 1 to {MAX_NAME_BYTES} bytes")));
        }
        all.extend(token.map(|token| Lexeme { token, at, bytes: start..start + length }));
        for char in text[start..][..length].chars() {
            at = if char == '\n' {
                Position { line: at.line + 1, column: 1 }
            } else {
                Position { column: at.column + 1, ..at }
            };
        }
        start += length;
    }
    Ok(all)
}

pub(super) fn is_of_word(char: char) -> bool {
    char.is_alphanumeric() || char == '_' || char == '@'
}

/// With its length. Space and comments are no token.
fn next(rest: &str) -> Result<(Option<Token>, usize)> {
    let first = rest.chars().next().unwrap_or(' ');
    let until = |end: &str| rest[2..].find(end).map(|it| 2 + it + end.len());
    let unclosed = |what: &str| Error::new(format!("this {what} is never closed"));
    let (word, number) =
        (rest.find(|it| !is_of_word(it)).unwrap_or(rest.len()), number_length(rest));
    Ok(match first {
        _ if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
        _ if rest.starts_with("--") => (None, rest.find(['\n', '\r']).unwrap_or(rest.len())),
        _ if rest.starts_with("/*") => (None, until("*/").ok_or_else(|| unclosed("comment"))?),
        _ if rest.starts_with("${") => {
            let length = until("}").ok_or_else(|| unclosed("variable"))?;
            (Some(Token::Variable(rest[2..length - 1].into())), length)
        }
        '\'' | '`' | '"' => {
            let (content, length) = quoted(rest, first).ok_or_else(|| unclosed("quote"))?;
            (
                Some(if first == '\'' { Token::Text(content) } else { Token::Quoted(content) }),
                length,
            )
        }
        // A name may begin with a digit.
        _ if number > 0 && number >= word => (Some(Token::Number(rest[..number].into())), number),
        _ if word > 0 => (Some(Token::Word(rest[..word].to_uppercase())), word),
        _ => {
            let symbol = SYMBOLS.into_iter().find(|it| rest.starts_with(it));
            let symbol = symbol.ok_or_else(|| {
                Error::new(format!(
                    "{first:?} means nothing here; put a name that has it in backquotes"
                ))
            })?;
            (Some(Token::Symbol(symbol)), symbol.len())
        }
    })
}

/// A doubled quote stands for one.
fn quoted(text: &str, quote: char) -> Option<(String, usize)> {
    let (mut content, mut rest) = (String::new(), &text[1..]);
    loop {
        let (part, after) = rest.split_once(quote)?;
        content += part;
        let Some(more) = after.strip_prefix(quote) else {
            return Some((content, text.len() - after.len()));
        };
        content.push(quote);
        rest = more;
    }
}

fn number_length(text: &str) -> usize {
    let digits = |from: usize| from + text[from..].bytes().take_while(u8::is_ascii_digit).count();
    let whole = digits(0);
    let end = if text[whole..].starts_with('.') { digits(whole + 1) } else { whole };
    if whole == 0
        && (end <= 1 || text[end..].starts_with(|it| is_of_word(it) && !"eE".contains(it)))
    {
        return 0;
    }
    let exponent = text[end..]
        .strip_prefix(['e', 'E'])
        .map(|it| text.len() - it.strip_prefix(['+', '-']).unwrap_or(it).len());
    exponent.filter(|&it| digits(it) > it).map_or(end, digits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_ends_with_its_line_whatever_ends_that() {
        for end in ["\n", "\r\n", "\r"] {
            let text = format!("-- note{end}SHOW");
            assert_eq!(text[next(&text).unwrap().1..].trim_start(), "SHOW");
        }
    }
}
