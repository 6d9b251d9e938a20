//! Checking a signed token against a set of keys.
