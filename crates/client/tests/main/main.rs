//! The client against a real broker: a node in this process, or the one that `TEST_BOOTSTRAP_SERVERS`
//! names, which is how the same tests run against Apache Kafka.

mod access;
mod admin;
mod cluster;
mod consumer;
mod consumer_groups;
mod consumer_outages;
mod consumer_protocol;
mod login;
mod producer;
mod relay;
mod transactions;
