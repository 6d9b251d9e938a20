//! From a tree back to SQL.

use std::fmt;

use moldau_formats::Value;

use super::lexer::is_of_word;
use super::parser::RESERVED;
use super::{Comparison, Expr, Op};
use crate::values::text;

/// In backquotes if it needs them.
pub fn quote_name(name: &str) -> String {
    let is_plain = name.chars().all(is_of_word)
        && name.starts_with(|it: char| !it.is_ascii_digit())
        && name == name.to_uppercase();
    if is_plain && !RESERVED.split(' ').any(|it| it == name) {
        name.into()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

fn joined(parts: impl IntoIterator<Item = impl ToString>, between: &str) -> String {
    Vec::from_iter(parts.into_iter().map(|it| it.to_string())).join(between)
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let args = &self.args;
        match &self.op {
            Op::Literal(Value::String(text), _) => write!(f, "'{}'", text.replace('\'', "''")),
            Op::Literal(value, _) => f.write_str(&text(value)),
            Op::Column(Some(source), name) => {
                write!(f, "{}.{}", quote_name(source), quote_name(name))
            }
            Op::Column(None, name) | Op::Local(name) => f.write_str(&quote_name(name)),
            Op::Slot(.., name) => f.write_str(name),
            Op::Lambda(names) => write!(f, "({}) => {}", names.join(", "), args[0]),
            Op::Call(name) => write!(f, "{name}({})", joined(args, ", ")),
            Op::Field(name) => write!(f, "{}->{}", args[0], quote_name(name)),
            Op::Item => write!(f, "{}[{}]", args[0], args[1]),
            Op::Cast(ty) => write!(f, "CAST({} AS {ty})", args[0]),
            Op::Array => write!(f, "ARRAY[{}]", joined(args, ", ")),
            Op::Map => {
                write!(f, "MAP({})", joined(args.chunks(2).map(|it| joined(it, " := ")), ", "))
            }
            Op::Struct(names) => write!(
                f,
                "STRUCT({})",
                joined(
                    names.iter().zip(args).map(|it| format!("{} := {}", quote_name(it.0), it.1)),
                    ", "
                )
            ),
            Op::Case => {
                let (branches, otherwise) = args.as_chunks::<2>();
                write!(
                    f,
                    "CASE WHEN {} ELSE {} END",
                    joined(branches.iter().map(|it| joined(it, " THEN ")), " WHEN "),
                    otherwise[0]
                )
            }
            Op::Negate => write!(f, "-({})", args[0]),
            Op::Not => write!(f, "(NOT {})", args[0]),
            Op::And => write!(f, "({})", joined(args, " AND ")),
            Op::Or => write!(f, "({})", joined(args, " OR ")),
            Op::Arithmetic(sign) => write!(f, "({} {sign} {})", args[0], args[1]),
            Op::Compare(comparison) => {
                let sign =
                    Comparison::ALL.iter().find(|it| it.1 == *comparison).map_or("", |it| it.0);
                write!(f, "({} {sign} {})", args[0], args[1])
            }
            Op::Between => write!(f, "({} BETWEEN {} AND {})", args[0], args[1], args[2]),
            Op::In => write!(f, "({} IN ({}))", args[0], joined(&args[1..], ", ")),
            Op::Like(None) => write!(f, "({} LIKE {})", args[0], args[1]),
            Op::Like(Some(escape)) => write!(f, "({} LIKE {} ESCAPE '{escape}')", args[0], args[1]),
            Op::IsNull => write!(f, "({} IS NULL)", args[0]),
        }
    }
}
