//! Carries the quorum's messages to its other members.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use moldau_config::BrokerConfig;
use moldau_quorum::{Member, Transport};
use moldau_wire::Request;
use moldau_wire::messages::RaftRequest;
use parking_lot::Mutex;

use crate::link::{Connector, Links};

const MAX_IDLE_LINKS: usize = 4;

pub(super) struct Peers {
    pub(super) connector: Arc<Connector>,
    links: Arc<Links>,
    /// From `controller.quorum.voters`, by node id.
    pub(super) listed_voters: BTreeMap<i32, String>,
    /// The listed voters that are tried first at the address in the metadata.
    moved: Arc<Mutex<BTreeSet<i32>>>,
}

impl Peers {
    pub(super) fn new(config: &BrokerConfig, connector: Connector) -> Self {
        let voters = config.controller_quorum_voters.iter();
        let listed_voters = voters.map(|voter| (voter.id, voter.address.to_string())).collect();
        Self {
            connector: connector.into(),
            links: Arc::new(Links::keeping(MAX_IDLE_LINKS)),
            listed_voters,
            moved: Arc::default(),
        }
    }

    /// Where a node may be, the likelier first. The settings are right if the whole quorum has
    /// moved, and could not meet to note that. The metadata is right if one node has.
    pub(super) fn addresses_of(&self, node_id: i32, registered: &str) -> Vec<String> {
        let listed = self.listed_voters.get(&node_id).filter(|listed| *listed != registered);
        let mut addresses: Vec<_> =
            listed.cloned().into_iter().chain([registered.into()]).collect();
        if self.moved.lock().contains(&node_id) {
            addresses.reverse();
        }
        addresses
    }

    pub(super) async fn ask<R: Request>(
        &self,
        address: &str,
        request: &R,
    ) -> io::Result<R::Response> {
        self.links.call(&self.connector, address, request).await
    }

    /// Ends when the node's process is seen to be dead wherever it may be.
    pub(super) async fn until_dead_at(&self, addresses: &[String]) {
        join_all(addresses.iter().map(|address| self.connector.until_dead(address))).await;
    }
}

/// Dropped by a call that fails or is given up, so that the next goes to the other address.
struct Attempt {
    moved: Arc<Mutex<BTreeSet<i32>>>,
    node_id: i32,
    is_to_listed: bool,
    is_answered: bool,
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if self.is_to_listed == self.is_answered {
            self.moved.lock().remove(&self.node_id);
        } else {
            self.moved.lock().insert(self.node_id);
        }
    }
}

impl Transport for Peers {
    fn call(&self, to: &Member, message: Bytes) -> BoxFuture<'static, io::Result<Bytes>> {
        let (links, connector) = (self.links.clone(), self.connector.clone());
        let (moved, node_id) = (self.moved.clone(), to.id.node_id);
        let address = self.addresses_of(node_id, &to.address).swap_remove(0);
        let attempt =
            Attempt { moved, node_id, is_to_listed: address != to.address, is_answered: false };
        Box::pin(async move {
            let mut attempt = attempt;
            let reply = links.call(&connector, &address, &RaftRequest { message }).await?;
            attempt.is_answered = true;
            Ok(reply.message)
        })
    }
}
