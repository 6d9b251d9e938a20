//! SQL's types, expressions and functions, as ksqlDB has them. Knows nothing of topics or statements.
//!
//! A [`Parser`] makes an [`Expr`]. Its user turns each column into a slot of the rows that it will
//! supply, and [`Functions::compile`] checks the types and chooses every operation, once.
//!
//! ```
//! use moldau_expr::{Expr, Faults, Functions, Type};
//!
//! let parsed: Expr = "ucase(name) + '!'".parse()?;
//! let resolved = parsed.replace(&mut |it| Ok(it.column().map(|_| it.as_slot(0, Type::String))))?;
//! let shout = Functions::built_in().compile(&resolved)?;
//! assert_eq!(shout.value(&["ahoj".into()], &Faults::default()), "AHOJ!".into());
//! # Ok::<(), moldau_expr::Error>(())
//! ```

mod cast;
mod compile;
mod error;
mod evaluate;
mod functions;
mod syntax;
mod types;
pub mod values;

pub use cast::{assign, parse_text};
pub use compile::{Aggregate, Compiled};
pub use error::{Error, Position, Result, nearest};
pub use evaluate::Faults;
pub use functions::{Args, Fold, Function, FunctionKind, Functions, Signature};
pub use syntax::{Comparison, Expr, Lexeme, Op, Parser, Token, quote_name, tokenize, unit_millis};
pub use types::{Fields, Type};
