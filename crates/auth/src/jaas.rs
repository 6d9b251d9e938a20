//! The login in a `sasl.jaas.config` line.
