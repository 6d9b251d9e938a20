//! Both sides of each SASL mechanism.

mod credential;

pub use credential::{ScramCredential, ScramHash};
