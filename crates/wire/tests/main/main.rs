//! Seeded property tests of everything that is read from a peer.

mod batches;
mod compression;
mod generate;
mod messages;
