//! Whether the node's metadata can be read, and a majority of its voters be reached.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use futures_util::future::join_all;
use moldau_broker::{Audience, Membership};
use moldau_config::{BrokerConfig, Settings};
use moldau_wire::messages::FindQuorumResponse;

use super::Notes;
use crate::data_dir::Inspection;
use crate::listeners::audiences;
use crate::{Listening, topology};

const NO_MAJORITY: &str = "start the others, or if they are lost run `moldau cluster recover`";

pub(super) async fn check(
    notes: &mut Notes<'_>,
    settings: &Settings,
    planned: &[Listening],
    home: &Inspection,
) {
    let config = settings.broker();
    let stored = match Membership::read(&home.path, config) {
        Ok(stored) => stored,
        // The files may have changed between two reads.
        Err(_) if home.is_locked => Membership::default(),
        Err(error) => return notes.fault(error),
    };
    let examiner = Examiner {
        settings,
        listeners: audiences(planned),
        cluster_id: stored.cluster_id.as_ref().or(config.cluster_id.as_ref()),
        has_joined: stored.cluster_id.is_some(),
    };
    let (voters, bootstrap) = (voters(config, &stored), topology::bootstrap_controllers(config));
    if voters.is_empty() && !bootstrap.is_empty() {
        examiner.check_joining(notes, &bootstrap).await;
    } else if voters.keys().any(|&id| id != config.node_id) {
        examiner.check_voters(notes, voters, home.is_locked).await;
    } else if stored.voters.is_empty() && stored.cluster_id.is_some() {
        notes.fault(moldau_broker::StartError::MetadataLost { data_dir: home.path.clone() });
    } else {
        notes.ok("this node is its only voter");
    }
}

/// The metadata knows who votes. Where one is, the settings know first.
fn voters(config: &BrokerConfig, stored: &Membership) -> BTreeMap<i32, Vec<String>> {
    let listed = config.controller_quorum_voters.iter().map(|it| (it.id, it.address.to_string()));
    let still_vote =
        listed.filter(|it| stored.voters.is_empty() || stored.voters.contains_key(&it.0));
    let mut voters = BTreeMap::<_, Vec<_>>::new();
    for (id, address) in still_vote.chain(stored.voters.clone()) {
        let addresses = voters.entry(id).or_default();
        if !addresses.contains(&address) {
            addresses.push(address);
        }
    }
    voters
}

struct Examiner<'a> {
    settings: &'a Settings,
    listeners: Vec<(&'a str, Audience)>,
    cluster_id: Option<&'a String>,
    has_joined: bool,
}

impl Examiner<'_> {
    async fn check_joining(&self, notes: &mut Notes<'_>, bootstrap: &[String]) {
        let answers = join_all(bootstrap.iter().map(|address| self.ask(address, None))).await;
        for problem in answers.iter().filter_map(|answer| answer.as_ref().err()) {
            notes.warn(format!("a controller {problem}"));
        }
        match answers.iter().flatten().find_map(|answer| answer.leader_addresses.first()) {
            Some(leader) => notes.ok(format!("there is a cluster to join, led from {leader}")),
            None => notes.fault(
                "none of `controller.quorum.bootstrap.servers` knows a leader, so this node would \
                 wait; start the cluster's controllers",
            ),
        }
    }

    async fn check_voters(
        &self,
        notes: &mut Notes<'_>,
        mut voters: BTreeMap<i32, Vec<String>>,
        is_running: bool,
    ) {
        let all = voters.len();
        // It will vote once it is started.
        let own =
            usize::from(!is_running && voters.remove(&self.settings.broker().node_id).is_some());
        let asked = voters.iter().map(|(&id, addresses)| self.ask_voter(id, addresses));
        let answers = join_all(asked).await;
        for (id, answer) in voters.keys().zip(&answers) {
            if let Err(problem) = answer {
                notes.warn(format!("voter {id} {problem}"));
            }
        }
        let answers = Vec::from_iter(answers.into_iter().flatten());
        let (live, majority) = (answers.len(), all / 2 + 1);
        let facts = format!("{live} of {all} voters answer");
        let leader = answers.iter().find_map(|answer| answer.leader_addresses.first());
        let is_new = !self.has_joined && answers.iter().all(|answer| answer.is_blank);
        if is_new && live + own < all {
            notes.fault(format!("{facts}, and a new cluster needs them all; start the others"));
        } else if live + own < majority {
            notes.fault(format!("{facts}, so there is no majority; {NO_MAJORITY}"));
        } else if is_new && own == 1 || live < majority {
            notes.warn(format!("{facts}, and they wait for this one; start it"));
        } else if let Some(leader) = leader {
            notes.ok(format!("{facts}, and the one at {leader} leads"));
        } else {
            notes.fault(format!(
                "{facts}, but none knows a leader; if this lasts, check that they reach each other"
            ));
        }
    }

    async fn ask_voter(&self, id: i32, addresses: &[String]) -> Result<FindQuorumResponse, String> {
        let answers = join_all(addresses.iter().map(|address| self.ask(address, Some(id)))).await;
        answers.into_iter().min_by_key(Result::is_err).expect("a voter has an address")
    }

    /// The error goes on a sentence about the node.
    async fn ask(&self, address: &str, id: Option<i32>) -> Result<FindQuorumResponse, String> {
        let answer = moldau_broker::find_quorum(self.settings, &self.listeners, address).await;
        let answer = answer.map_err(|cause| match cause.kind() {
            ErrorKind::PermissionDenied => format!(
                "at {address} and this node do not accept each other: {cause}; make their TLS and \
                 SASL settings agree"
            ),
            _ => format!("at {address} does not answer: {cause}; start it, or check the way there"),
        })?;
        if let Some((ours, theirs)) = self.cluster_id.zip(answer.cluster_id.as_ref())
            && ours != theirs
        {
            return Err(format!(
                "at {address} belongs to cluster {theirs}, and this node to {ours}; correct the \
                 address, or the data directory of one of them"
            ));
        }
        if id.is_some_and(|id| id != answer.node_id) {
            let found = answer.node_id;
            return Err(format!(
                "is not at {address}, where node {found} answers; correct `controller.quorum.voters`"
            ));
        }
        Ok(answer)
    }
}
