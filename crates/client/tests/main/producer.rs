//! The producer against a real broker.
