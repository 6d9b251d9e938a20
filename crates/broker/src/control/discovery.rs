//! Finding the quorum, and founding one where there is none.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{Stream, StreamExt};
use moldau_quorum::{Member, VoterId};
use moldau_wire::messages::{FindQuorumRequest, FindQuorumResponse};
use tokio::time::{sleep, timeout};

use super::Profile;
use super::member::Reminder;
use crate::StartError;
use crate::node::Node;

const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
const PROBE_PAUSE: Duration = Duration::from_millis(50);

pub(crate) fn describe_self(node: &Node) -> FindQuorumResponse {
    FindQuorumResponse {
        node_id: node.id,
        voter_id: node.control.quorum.id().directory_id,
        is_blank: node.control.quorum.is_blank() && node.cluster_id().is_none(),
        leader_address: node.control.leader_address(),
    }
}

/// The addresses that the nodes known to this one give for the controller, as they answer.
pub(super) fn rumoured_leaders(node: &Node) -> impl Stream<Item = String> {
    let control = &node.control;
    let voters = control.quorum.status().members.into_iter().filter(|it| it.is_voter);
    let known = voters.map(|it| control.peers.address_of(&it.member));
    let addresses: BTreeSet<_> = (known.chain(control.peers.listed_voters.values().cloned()))
        .chain(node.bootstrap_controllers.iter().cloned())
        .collect();
    probe(node, addresses).filter_map(async |(_, reply)| reply?.leader_address)
}

fn probe(
    node: &Node,
    addresses: impl IntoIterator<Item = String>,
) -> impl Stream<Item = (String, Option<FindQuorumResponse>)> {
    let probe = move |address: String| async move {
        let call = node.control.peers.links.call(&address, &FindQuorumRequest {});
        let reply = timeout(PROBE_TIMEOUT, call).await.ok().and_then(Result::ok);
        (address, reply)
    };
    addresses.into_iter().map(probe).collect::<FuturesUnordered<_>>()
}

/// Returns once there is a quorum to join. Of the listed voters the first founds it, and only if
/// every one of them says that it is blank: a node that has lost its disk never starts a second
/// cluster beside its own.
pub(super) async fn found_if_first(node: &Node, profile: &Profile) -> Result<(), StartError> {
    let (quorum, listed) = (&node.control.quorum, &node.control.peers.listed_voters);
    let is_first = listed.keys().next().is_none_or(|&first| first == node.id);
    if !quorum.is_blank()
        || !is_first
        || (listed.is_empty() && !node.bootstrap_controllers.is_empty())
    {
        return Ok(());
    }
    let others = || listed.iter().filter(|(id, _)| **id != node.id);
    if node.cluster_id().is_some() {
        let lost = || StartError::MetadataLost { data_dir: node.storage.root().into() };
        return others().next().map(drop).ok_or_else(lost);
    }
    let mut reminder = Reminder::default();
    loop {
        let mut founders =
            vec![Member { id: quorum.id(), address: profile.quorum_address.clone() }];
        let mut absent = Vec::new();
        let mut replies = probe(node, others().map(|(_, address)| address.clone()));
        while let Some((address, reply)) = replies.next().await {
            match reply {
                Some(reply) if !reply.is_blank => return Ok(()),
                Some(reply) if listed.get(&reply.node_id) == Some(&address) => {
                    let id = VoterId { node_id: reply.node_id, directory_id: reply.voter_id };
                    founders.push(Member { id, address });
                }
                Some(reply) => {
                    absent.push(format!("{address} (which has node.id={})", reply.node_id))
                }
                None => absent.push(address),
            }
        }
        if absent.is_empty() {
            return Ok(quorum.found(founders).await?);
        }
        let absent = absent.join(", ");
        reminder.say(format_args!("a new cluster needs all its voters; waiting for {absent}"));
        sleep(PROBE_PAUSE).await;
    }
}
