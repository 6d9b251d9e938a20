//! Streams, tables and what can be done with them. Results follow Kafka Streams' semantics.
//!
//! A step that needs a store or a repartition topic is numbered, as in `count-2`, unless
//! [`named`](Stream::named) comes before it. The name is that of its state, so name the steps of an
//! application that you expect to change.

mod aggregate;
mod builder;
mod foreign_key;
mod grouped;
mod grouped_table;
mod lookup_join;
mod packed;
mod results;
mod stream;
mod table;
mod table_join;
mod window_join;

pub use self::builder::{Builder, GlobalTable, Source};
pub use self::grouped::{Grouped, Step, WindowedGroups};
pub use self::grouped_table::GroupedTable;
pub use self::stream::Stream;
pub use self::table::Table;
pub use self::window_join::JoinWindow;

/// A record of either input of a join.
#[derive(Clone)]
enum Side<L, R> {
    Left(L),
    Right(R),
}
