//! The quorum and the cluster's nodes, as this node sees them.

use moldau_metadata::Status;

use super::page::Page;
use crate::node::Node;

pub(super) fn report(page: &mut Page, node: &Node) {
    let view = node.view.load();
    let family = page.gauge("moldau_cluster_nodes", "Registered nodes, by their status.");
    for (name, status) in
        [("active", Status::Active), ("stopping", Status::Stopping), ("fenced", Status::Fenced)]
    {
        let count = view.image.nodes().filter(|it| it.status == status).count();
        family.add(&[("status", &name)], count);
    }

    let status = node.control.quorum.status();
    let leader = status.leadership.leader;
    page.gauge("moldau_quorum_has_leader", "1 while this node knows of a leader of the quorum.")
        .set(leader.is_some());
    page.gauge("moldau_quorum_is_leader", "1 while this node is the active controller.")
        .set(leader == Some(node.id));
    page.gauge("moldau_quorum_epoch", "Rises with each election.").set(status.leadership.epoch);
    page.gauge("moldau_quorum_voters", "Nodes that vote.").set(status.settled_voters.len());
    page.gauge("moldau_quorum_committed_index", "The last committed entry of the metadata log.")
        .set(status.committed);

    // Only the leader knows these. A wiped voter's new identity may be a member beside its old one.
    let others = status.members.iter().filter(|it| it.member.id != node.control.quorum.id());
    let voters = others.filter(|it| status.settled_voters.contains(&it.member.id));
    let voters = Vec::from_iter(voters.filter_map(|it| Some((it, it.silent_for?))));
    let family = page.gauge("moldau_quorum_voter_lag_entries", "Entries that a voter lacks.");
    for (voter, _) in &voters {
        let lag = status.last_index.saturating_sub(voter.matched.unwrap_or(0));
        family.add(&[("voter", &voter.member.id.node_id)], lag);
    }
    let family = page.gauge("moldau_quorum_voter_silence_seconds", "Since a voter last answered.");
    for (voter, silence) in voters {
        family.add(&[("voter", &voter.member.id.node_id)], silence);
    }
}
