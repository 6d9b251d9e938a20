//! One model of values and types, and the formats that it converts to and from. Start at [`Value`]
//! and [`Schema`]; for records that name their schema by its id, at [`serializers`].
//!
//! A [`Schema`] is compiled once, and then reads and writes any number of values. No schema can make
//! this crate open a file or a URL, and no schema or payload can make it work without bound.
//!
//! ```
//! use moldau_formats::{Schema, SchemaType, json};
//!
//! let text = r#"{"type":"record","name":"Tip","fields":[{"name":"cents","type":"int"}]}"#;
//! let schema = Schema::parse(SchemaType::Avro, text)?;
//! let mut bytes = Vec::new();
//! schema.encode(&json::parse(br#"{"cents": 21}"#)?, &mut bytes)?;
//! assert_eq!(bytes, [42]);
//! assert_eq!(schema.decode(&bytes)?.to_string(), r#"{"cents":21}"#);
//! # Ok::<(), moldau_formats::Error>(())
//! ```

#![warn(missing_docs)]

mod avro;
mod comparison;
mod conform;
#[doc(hidden)]
pub mod decimal;
#[doc(hidden)]
pub mod delimited;
mod error;
#[doc(hidden)]
pub mod frame;
mod guess;
pub mod json;
mod json_schema;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod primitive;
mod protobuf;
pub mod registry;
mod schema;
mod schema_json;
pub mod serializers;
mod time_pattern;
mod types;
mod value;

pub use bigdecimal::BigDecimal;
pub use comparison::{Incompatibility, Policy};
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use guess::Guess;
pub use schema::{Import, Schema, SchemaType};
#[doc(hidden)]
pub use time_pattern::TimePattern;
pub use types::{Field, Kind, StructType, Type};
pub use value::{Date, Names, Struct, Time, Timestamp, Value, from_value, to_value};
