//! Real Moldau nodes inside a test, with no Docker and no other process. Start at [`TestNode`], or
//! at [`TestCluster`] for several.

#![warn(missing_docs)]

mod authority;
mod cluster;
mod instance;
mod issuer;
mod node;
mod ports;

pub use authority::Authority;
pub use cluster::TestCluster;
pub use issuer::TokenIssuer;
pub use node::TestNode;
