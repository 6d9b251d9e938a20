//! How far a leader's followers are behind it.

use crate::Replica;
use crate::replica::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct FollowerLag {
    pub node_id: i32,
    /// The whole log, for one that this leader has not heard from.
    pub offsets: i64,
    /// Since it last had all that the leader had.
    pub ms: i64,
}

impl Replica {
    /// Nothing unless this is the leader.
    pub fn follower_lags(&self, now: i64) -> impl Iterator<Item = FollowerLag> {
        let followers = match &self.role {
            Role::Leader(leader) => &leader.followers[..],
            Role::Follower { .. } => &[],
        };
        let (start, end) = (self.log.start_offset(), self.log.end_offset());
        followers.iter().map(move |follower| FollowerLag {
            node_id: follower.id,
            offsets: (end - follower.end_offset.max(start)).max(0),
            ms: follower.lag_ms(now).max(0),
        })
    }
}
