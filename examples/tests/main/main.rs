//! The examples against a node inside the test.

mod exactly_once;
mod ordering;
mod programs;
