//! SQL's types, expressions and functions, as ksqlDB has them. Knows nothing of topics or statements.
//! Only what it takes to write a [`Function`] is promised.
//!
//! A `Parser` makes an `Expr`. Its user turns each column into a slot of the rows that it will
//! supply, and `Functions::compile` checks the types and chooses every operation, once.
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
#[doc(hidden)]
pub mod values;

#[doc(hidden)]
pub use cast::{assign, parse_text};
#[doc(hidden)]
pub use compile::{Aggregate, Compiled};
pub use error::{Error, Result};
#[doc(hidden)]
pub use error::{Position, nearest};
#[doc(hidden)]
pub use evaluate::Faults;
pub use functions::{Args, Fold, Function, Functions};
#[doc(hidden)]
pub use functions::{FunctionKind, Signature};
#[doc(hidden)]
pub use syntax::{Comparison, Expr, Lexeme, Op, Parser, Token, quote_name, tokenize, unit_millis};
pub use types::{Fields, Type};
