//! What the benchmarks of transactions and groups share: finding a coordinator, and a topic.

use std::net::{SocketAddr, ToSocketAddrs};

use anyhow::{Context, Result};
use moldau_wire::Uuid;
use moldau_wire::messages::FindCoordinatorRequest;

use super::brokers::Brokers;
use crate::cluster::{metadata, poll};
use crate::connection::{Connection, Frame, check, once_ready};
use crate::topic::Topic;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Group = 0,
    Transaction = 1,
}

pub(super) fn find(brokers: &impl Brokers, kind: Kind, key: &str) -> Result<SocketAddr> {
    let request =
        FindCoordinatorRequest { key: key.into(), key_type: kind as i8, ..Default::default() };
    let mut connection = Connection::open(brokers.nodes()[0].address())?;
    let found = once_ready(|| {
        let found = connection.call(&Frame::new(&request, 3))?;
        check(found.error_code).map(|()| found)
    })
    .with_context(|| format!("cannot find the coordinator of `{key}`"))?;
    let mut addresses = (found.host.as_str(), u16::try_from(found.port)?).to_socket_addrs()?;
    addresses.next().with_context(|| format!("`{}` has no address", found.host))
}

/// A topic that serves every round, and its id. The first round creates it.
pub(super) fn lasting_topic(
    brokers: &impl Brokers,
    name: &str,
    partitions: i32,
    replicas: usize,
) -> Result<(Topic, Uuid)> {
    let id_at = |address| {
        let mut topics = metadata(address)?.topics.into_iter();
        anyhow::Ok(topics.find(|it| it.name.as_deref() == Some(name)).map(|it| it.topic_id))
    };
    let first = brokers.nodes()[0].address();
    if id_at(first)?.is_none() {
        let mut connection = Connection::open(first)?;
        Topic::create_replicated(&mut connection, name, partitions, replicas as i16, &[])?;
    }
    let mut id = Uuid::default();
    for node in brokers.nodes() {
        id = poll(|| id_at(node.address())?.with_context(|| format!("a node has no `{name}`")))?;
    }
    Ok((Topic { name: name.into(), partitions }, id))
}
