//! A service on real sockets. `shop.rs` starts one, and talks to it byte by byte.

mod broker_login;
mod limits;
mod login;
mod serving;
mod shop;
mod sites;
