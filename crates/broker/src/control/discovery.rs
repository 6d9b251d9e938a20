//! Finding the quorum, founding one where there is none, and telling it from another cluster's.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use futures_util::stream::{self, FuturesUnordered};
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
const CLUSTER_CHECK_PAUSE: Duration = Duration::from_millis(500);

pub(crate) fn describe_self(node: &Node) -> FindQuorumResponse {
    FindQuorumResponse {
        node_id: node.id,
        voter_id: node.control.quorum.id().directory_id,
        is_blank: node.control.quorum.is_blank() && node.cluster_id().is_none(),
        cluster_id: node.cluster_id().map(str::to_owned),
        leader_addresses: node.control.leader_addresses(),
    }
}

/// The addresses that the nodes known to this one give for the controller, as they answer.
pub(super) fn rumoured_leaders(node: &Node) -> impl Stream<Item = String> {
    let control = &node.control;
    let voters = control.quorum.status().members.into_iter().filter(|it| it.is_voter);
    let known = voters.flat_map(|it| control.addresses_of(&it.member));
    let addresses: BTreeSet<_> = (known.chain(control.peers.listed_voters.values().cloned()))
        .chain(node.bootstrap_controllers.iter().cloned())
        .collect();
    let replies = probe(node, addresses);
    replies.flat_map(|(_, reply)| stream::iter(reply.unwrap_or_default().leader_addresses))
}

/// Fails if it is this node that is in the wrong cluster: most of the listed voters are in another.
/// A single stranger only earns a warning, or it could keep the rightful nodes from starting.
pub(super) async fn check_cluster(node: &Node) -> Result<Infallible, StartError> {
    let listed = &node.control.peers.listed_voters;
    let (count, others): (_, Vec<_>) = match listed.len() {
        0 => (node.bootstrap_controllers.len(), node.bootstrap_controllers.clone()),
        all => (all, listed.iter().filter(|it| *it.0 != node.id).map(|it| it.1.clone()).collect()),
    };
    let mut reminder = Reminder::default();
    loop {
        let replies: Vec<_> = probe(node, others.clone()).collect().await;
        let Some(ours) = node.expected_cluster_id() else { return std::future::pending().await };
        let (friends, strangers): (Vec<_>, Vec<_>) = (replies.into_iter())
            .filter_map(|(address, reply)| Some((address, reply?.cluster_id?)))
            .partition(|(_, theirs)| *theirs == ours);
        if let Some((address, theirs)) = strangers.first() {
            let facts = format!(
                "this node belongs to cluster {ours}, and the one at {address} to {theirs}"
            );
            // Bootstrap servers are only hints, and do not outvote a node that has metadata.
            if 2 * strangers.len() > count && (!listed.is_empty() || node.control.quorum.is_blank())
            {
                return Err(StartError::Refused(format!(
                    "{facts}, like most of the controllers in its settings; point it at its own \
                     cluster, or give it another data directory and no other cluster.id"
                )));
            }
            reminder.say(format_args!("{facts}; one of them has the wrong data or settings"));
        } else if 2 * (others.len() - friends.len()) <= count {
            return std::future::pending().await;
        }
        sleep(CLUSTER_CHECK_PAUSE).await;
    }
}

fn probe(
    node: &Node,
    addresses: impl IntoIterator<Item = String>,
) -> impl Stream<Item = (String, Option<FindQuorumResponse>)> {
    let probe = move |address: String| async move {
        let call = node.control.peers.ask(&address, &FindQuorumRequest {});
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
