//! The examples against a node inside the test.

mod ordering;
mod programs;
