//! Who may commit and fetch a group's offsets, and which of them it still needs.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{OffsetCommitRequest, OffsetFetchGroup};

use super::ConsumerGroup;
use super::share::Partition;
use crate::context::Context;

/// From this version OffsetCommit knows member epochs, and the error for a stale one.
const MEMBER_EPOCH_SINCE: i16 = 9;

impl ConsumerGroup {
    pub(crate) fn may_read<W>(&self, cx: &Context<W>, topic: &str) -> bool {
        self.topics.may_include(self.stored(cx), &cx.catalog, topic)
    }

    pub(crate) fn admit_commit<W>(
        &self,
        cx: &Context<W>,
        version: i16,
        is_transactional: bool,
        request: &OffsetCommitRequest,
        mut partitions: impl Iterator<Item = Partition>,
    ) -> Result<(), ErrorCode> {
        let (stored, epoch) = (self.stored(cx), request.generation_id);
        if epoch < 0 && stored.is_empty() {
            return Ok(());
        }
        let id = stored.identify(&request.member_id, None)?;
        let (is_guest, share) = (stored.members()[&id].guest.is_some(), stored.share(&id));
        let knows_epochs = version >= MEMBER_EPOCH_SINCE;
        // The epoch may rise while a commit is on its way, which is harmless for what has not moved.
        let was_its_own = |partition| share.held_since(partition).is_some_and(|it| it <= epoch);
        if !is_guest && !knows_epochs && !is_transactional {
            Err(ErrorCode::UNSUPPORTED_VERSION)
        } else if epoch == share.epoch
            || (!is_guest && epoch < share.epoch && partitions.all(was_its_own))
        {
            Ok(())
        } else if is_guest || !knows_epochs {
            Err(ErrorCode::ILLEGAL_GENERATION)
        } else {
            Err(ErrorCode::STALE_MEMBER_EPOCH)
        }
    }

    pub(crate) fn admit_fetch<W>(
        &self,
        cx: &Context<W>,
        request: &OffsetFetchGroup,
    ) -> Result<(), ErrorCode> {
        if request.member_id.is_none() && request.member_epoch < 0 {
            return Ok(());
        }
        let stored = self.stored(cx);
        let id = stored.identify(request.member_id.as_deref().unwrap_or_default(), None)?;
        match &stored.members()[&id].guest {
            _ if request.member_epoch == stored.share(&id).epoch => Ok(()),
            Some(_) => Err(ErrorCode::ILLEGAL_GENERATION),
            None => Err(ErrorCode::STALE_MEMBER_EPOCH),
        }
    }
}
