//! OAuth tokens: getting one to log in with, and checking one against its issuer's keys.

mod checker;
mod place;
mod source;

pub use checker::{CheckError, TokenChecker};
pub(crate) use source::TokenSource;
pub use source::TokenSupplier;
