//! The admin against a real broker.
