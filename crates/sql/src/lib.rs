//! Streaming SQL, compatible with ksqlDB. Start at `service`, or at `cases` to run SQL without a broker.
//! Only what it takes to write a [`Function`] is promised.
//!
//! A statement goes through `syntax`. One that changes something becomes, in `statements`, entries of the
//! `catalog`. A query becomes a `plan`, with names resolved and expressions compiled, and `run` makes that
//! a topology of the streams library. `codec` turns records into rows and back. None of these knows a
//! broker: they ask the `world`, which the `service` and the `cases` each supply.

#[doc(hidden)]
pub mod cases;
mod catalog;
mod codec;
mod error;
mod plan;
mod properties;
mod row;
mod run;
mod service;
mod source;
mod statements;
mod syntax;
mod world;

pub use moldau_expr::{Args, Fold, Function, Functions};
#[doc(hidden)]
pub use service::{Options, service};
#[doc(hidden)]
pub use syntax::{Effect, effect_of, split_statements};

/// The service's name, and the first word of its settings.
#[doc(hidden)]
pub const NAME: &str = "sql";
