//! A replica as the broker drives it, on a disk in memory. The model test is in `crashes`.

mod check;
mod crashes;
mod fixture;
mod flush;
mod maintenance;
mod producers;
mod replication;
mod transactions;
mod waiters;
