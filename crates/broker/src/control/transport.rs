//! Carries the quorum's messages to its other members.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use moldau_config::BrokerConfig;
use moldau_quorum::{Member, Transport};
use moldau_wire::messages::RaftRequest;

use crate::link::Links;

pub(super) struct Peers {
    pub(super) links: Arc<Links>,
    /// From `controller.quorum.voters`, by node id.
    pub(super) listed_voters: BTreeMap<i32, String>,
}

impl Peers {
    pub(super) fn new(config: &BrokerConfig) -> Self {
        let voters = config.controller_quorum_voters.iter();
        let listed_voters = voters.map(|voter| (voter.id, voter.address.to_string())).collect();
        Self { links: Arc::default(), listed_voters }
    }

    /// The settings count for more than the log, or a quorum whose nodes have all moved could never
    /// meet to note that.
    pub(super) fn address_of(&self, member: &Member) -> String {
        self.listed_voters.get(&member.id.node_id).unwrap_or(&member.address).clone()
    }
}

impl Transport for Peers {
    fn call(&self, to: &Member, message: Bytes) -> BoxFuture<'static, io::Result<Bytes>> {
        let (links, address) = (Arc::clone(&self.links), self.address_of(to));
        Box::pin(async move { Ok(links.call(&address, &RaftRequest { message }).await?.message) })
    }
}
