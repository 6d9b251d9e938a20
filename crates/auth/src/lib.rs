//! Who somebody is, and what they may do. Start at [`sasl`] or [`acl`].
//!
//! Knows nothing of sockets, files or the system clock.
//!
//! Internal to Moldau: its API is not promised, except what `moldau-client` re-exports.

pub mod acl;
pub mod jaas;
pub mod jwt;
mod mapping;
mod principal;
pub mod sasl;

pub use mapping::{MappingError, PrincipalMapping};
pub use principal::Principal;
