//! Changes of membership: one safe step at a time, towards what the caller wants.

use std::collections::{BTreeMap, BTreeSet};

use openraft::errors::RaftError;
use openraft::{BasicNode, ChangeMembers};

use crate::timing::{LATELY, SUCCESSION};
use crate::{Member, MemberState, ProposeError, RaftQuorum, StateMachine, Status, VoterId};

/// How many entries a member may lack and count as caught up. Under load it always lacks some.
const SLACK: u64 = 16;

#[derive(Debug, PartialEq, Eq)]
enum Step {
    Arrived,
    Wait,
    /// Adds learners and changes addresses.
    Introduce(BTreeMap<VoterId, BasicNode>),
    /// Removes learners.
    Forget(BTreeSet<VoterId>),
    /// With `keep`, those that no longer vote stay as learners.
    SetVoters {
        voters: BTreeSet<VoterId>,
        keep: bool,
    },
    HandOver(VoterId),
}

impl<S: StateMachine> RaftQuorum<S> {
    /// On the leader: takes one step towards `wanted`, in which `true` marks those that should vote.
    /// Returns whether the membership is there, so call it again until it is.
    ///
    /// A new member starts as a learner, and votes only once it has caught up. It then replaces any
    /// unwanted voter with its `node_id` in the same change. No step leaves the voters without a
    /// majority that has answered lately. If this node must stop voting, it hands the lead over.
    pub async fn steer(&self, wanted: &[(Member, bool)]) -> Result<bool, ProposeError> {
        let _one_at_a_time = self.steering.lock().await;
        let (metrics, epoch) = (self.metrics(), self.leadership.borrow().epoch);
        self.check_leads(epoch)?;
        if metrics.membership_config != metrics.committed_membership_config {
            return Ok(false);
        }
        let step = match metrics.membership_config.membership().get_joint_config().as_slice() {
            // A change of voters takes two entries, and the last one was cut short.
            [_, .., voters] => Step::SetVoters { voters: voters.clone(), keep: true },
            _ => next_step(self.id(), &self.status_from(&metrics), wanted),
        };
        let (change, keep) = match step {
            Step::Arrived => return Ok(true),
            Step::Wait => return Ok(false),
            Step::HandOver(heir) => {
                self.hand_over_to(heir).await;
                return Ok(false);
            }
            Step::Introduce(nodes) => (ChangeMembers::SetNodes(nodes), true),
            Step::Forget(ids) => (ChangeMembers::RemoveNodes(ids), true),
            Step::SetVoters { voters, keep } => (ChangeMembers::ReplaceAllVoters(voters), keep),
        };
        match self.while_leading(epoch, self.raft.change_membership(change, keep)).await? {
            Ok(written) => {
                // The next step must be planned from this one's outcome.
                let wait = self.raft.wait(Some(SUCCESSION));
                _ = wait.applied_index_at_least(Some(written.log_id.index), "the change").await;
            }
            Err(RaftError::Fatal(fatal)) => return Err(ProposeError::Stopped(fatal.to_string())),
            Err(error) => tracing::debug!("the quorum's members cannot change yet: {error}"),
        }
        Ok(false)
    }
}

fn next_step(me: VoterId, status: &Status, wanted: &[(Member, bool)]) -> Step {
    // If an id is listed twice, the last mention holds.
    let wanted: BTreeMap<_, _> = wanted.iter().map(|wish| (wish.0.id, wish)).collect();
    let news = wanted.values().map(|(member, _)| member);
    let news: BTreeMap<_, _> = news
        .filter(|member| status.members.iter().all(|known| known.member != **member))
        .map(|member| (member.id, BasicNode::new(&member.address)))
        .collect();
    if !news.is_empty() {
        return Step::Introduce(news);
    }
    let strays = ids(status, |state| !state.is_voter && !wanted.contains_key(&state.member.id));
    if strays.iter().any(|id| *id != me) {
        return Step::Forget(strays.into_iter().filter(|id| *id != me).collect());
    }

    let should_vote = |id: VoterId| wanted.get(&id).is_some_and(|(_, votes)| *votes);
    let voters = ids(status, |state| state.is_voter);
    let hand_over = || heir(me, status, should_vote).map_or(Step::Wait, Step::HandOver);
    if !voters.contains(&me) {
        return hand_over();
    }
    let goal = ids(status, |state| should_vote(state.member.id));
    if goal == voters {
        return Step::Arrived;
    }
    if goal.is_empty() {
        return Step::Wait;
    }
    let alive = ids(status, is_alive);
    let has_majority = |set: &BTreeSet<_>| set.intersection(&alive).count() * 2 > set.len();
    if !has_majority(&voters) {
        return Step::Wait;
    }

    let (joining, leaving) = (&goal - &voters, &voters - &goal);
    let shares_node =
        |id: &VoterId, set: &BTreeSet<VoterId>| set.iter().any(|other| other.node_id == id.node_id);
    let ready = &joining & &ids(status, |state| is_caught_up(state, status));
    let mut promoted = &voters | &ready;
    promoted.retain(|id| !(leaving.contains(id) && shares_node(id, &ready)));
    if !ready.is_empty() && has_majority(&promoted) {
        let keep = (&voters - &promoted).iter().any(|id| wanted.contains_key(id));
        let stays = promoted.contains(&me);
        return if stays { Step::SetVoters { voters: promoted, keep } } else { hand_over() };
    }

    // The dead go first and this node last. The living stay while a newcomer is on its way.
    let on_its_way = !joining.is_disjoint(&ids(status, is_answering));
    let mut leaving: Vec<_> = leaving.into_iter().filter(|id| !shares_node(id, &joining)).collect();
    leaving.sort_by_key(|id| (alive.contains(id), *id == me));
    for id in leaving {
        let rest = &voters - &BTreeSet::from([id]);
        if has_majority(&rest) && !(alive.contains(&id) && on_its_way) {
            // As a learner, a living one hears that it no longer votes, and never stands again.
            let keep = wanted.contains_key(&id) || alive.contains(&id);
            return if id == me { hand_over() } else { Step::SetVoters { voters: rest, keep } };
        }
    }
    Step::Wait
}

/// The voter best placed to take the lead from `me`. There is none unless `me` leads.
pub(crate) fn heir(
    me: VoterId,
    status: &Status,
    is_eligible: impl Fn(VoterId) -> bool,
) -> Option<VoterId> {
    let others = status.members.iter().filter(|state| state.is_voter && state.member.id != me);
    let fit = others.filter(|state| is_eligible(state.member.id) && is_caught_up(state, status));
    let best = fit.min_by_key(|state| (std::cmp::Reverse(state.matched), state.silent_for));
    best.map(|state| state.member.id)
}

fn ids(status: &Status, test: impl Fn(&MemberState) -> bool) -> BTreeSet<VoterId> {
    status.members.iter().filter(|state| test(state)).map(|state| state.member.id).collect()
}

/// Also true of one that has only just been called for the first time.
fn is_answering(state: &MemberState) -> bool {
    state.silent_for.is_some_and(|silence| silence < LATELY)
}

fn is_alive(state: &MemberState) -> bool {
    state.matched.is_some() && is_answering(state)
}

fn is_caught_up(state: &MemberState, status: &Status) -> bool {
    is_alive(state) && state.matched.is_some_and(|index| index + SLACK >= status.committed)
}
