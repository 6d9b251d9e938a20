//! Passing the lead on without waiting for an election timeout.

use openraft::raft::TransferLeaderRequest;
use tokio::time::{sleep, timeout};

use crate::steering::heir;
use crate::timing::{STAGGER, SUCCESSION};
use crate::{RaftQuorum, StateMachine, VoterId};

impl<S: StateMachine> RaftQuorum<S> {
    /// If this node leads and another voter is caught up, passes the lead to it. For use before a
    /// clean stop; returns within about a second.
    pub async fn hand_over(&self) {
        if let Some(heir) = heir(self.id(), &self.status(), |_| true) {
            self.hand_over_to(heir).await;
        }
    }

    pub(crate) async fn hand_over_to(&self, heir: VoterId) {
        let mut leadership = self.leadership.clone();
        let me = self.id().node_id;
        let transfer = async {
            if self.raft.trigger().transfer_leader(heir).await.is_ok() {
                _ = leadership.wait_for(|now| now.leader.is_some_and(|id| id != me)).await;
            }
        };
        // If the heir fails to take over, the usual election follows.
        _ = timeout(SUCCESSION, transfer).await;
    }

    /// Tells this node that the process of `node_id` has died. If that is its leader, it stands for
    /// election, and returns once one has begun or after about a second.
    ///
    /// A false alarm unseats nobody: a voter that was not told the same stays loyal to the leader.
    pub async fn leader_is_gone(&self, node_id: i32) {
        let Ok(_only_campaign) = self.campaign.try_lock() else { return };
        let metrics = self.metrics();
        let is_gone = |leader: &VoterId| leader.node_id == node_id && *leader != self.id();
        let Some(gone) = metrics.current_leader.filter(is_gone) else { return };
        let survivors: Vec<_> =
            metrics.membership_config.voter_ids().filter(|id| *id != gone).collect();
        let Some(rank) = survivors.iter().position(|id| *id == self.id()) else { return };

        self.inbox.end_loyalty();
        // A transfer to any other node ends the lease under which openraft refuses to vote.
        let release = TransferLeaderRequest::new(metrics.vote, gone, None);
        let campaign = async {
            _ = self.raft.handle_transfer_leader(release).await;
            sleep(STAGGER * rank as u32).await;
            // A pre-vote fails harmlessly if the others have not noticed yet, or have longer logs.
            while self.raft.trigger().elect(true).await.is_ok() {
                sleep(STAGGER * survivors.len() as u32).await;
            }
        };
        let wait = self.raft.wait(Some(SUCCESSION));
        tokio::select! {
            biased;
            _ = wait.metrics(|now| now.vote != metrics.vote, "an election") => {}
            () = campaign => {}
        }
    }
}
