//! What is still written when the disk is full. Each kind of write stops at its own share of the
//! reserve. The last of it is left to markers, checkpoints and the metadata.

use moldau_wire::ErrorCode;

use crate::{Rejection, Replica};

/// For the copies that a follower in sync owes its leader until the controller has taken it out.
const COPIES_STOP_AT_PERCENT: u64 = 50;
/// For committed offsets and the state of groups and transactions.
const INTERNAL_TOPICS_STOP_AT_PERCENT: u64 = 25;

impl Replica {
    /// Whether it takes no more records, and had better not be in sync. As last
    /// [noted](Self::note_space).
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// To be called regularly. Returns whether [`is_full`](Self::is_full) has changed.
    pub fn note_space(&mut self) -> bool {
        let has_changed = self.is_full != self.lacks_room();
        if has_changed {
            self.is_full = !self.is_full;
            self.waiters.wake_followers();
        }
        has_changed
    }

    fn lacks_room(&self) -> bool {
        let space = self.log.space();
        match self.is_internal {
            true => !space.has_left(INTERNAL_TOPICS_STOP_AT_PERCENT),
            false => space.is_full(),
        }
    }

    pub(crate) fn check_room(&self) -> Result<(), Rejection> {
        if !self.lacks_room() {
            return Ok(());
        }
        let cause = format!(
            "the disk of broker {} is full; writing resumes once there is room: delete topics or \
             records, shorten retention, or enlarge the disk",
            self.node_id
        );
        Err(Rejection::new(ErrorCode::KAFKA_STORAGE_ERROR, cause))
    }

    pub(crate) fn has_room_for_copies(&self) -> bool {
        !self.lacks_room() || self.log.space().has_left(COPIES_STOP_AT_PERCENT)
    }
}
