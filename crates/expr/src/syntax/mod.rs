//! From a text to a tree.

mod expression;
mod lexer;
mod parser;
mod print;
mod tree;

pub use self::lexer::{Lexeme, Token, tokenize};
pub use self::parser::{Parser, unit_millis};
pub use self::print::quote_name;
pub use self::tree::{Comparison, Expr, Op};
