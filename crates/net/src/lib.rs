//! A framed connection.
