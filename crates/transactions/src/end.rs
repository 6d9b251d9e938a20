//! Deciding a transaction, and completing it.

use moldau_wire::ErrorCode;
use moldau_wire::messages::EndTxnRequest;

use crate::records::{LAST_EPOCH, NO_EPOCH, NO_ID, Phase, State};
use crate::{Ending, Producer, Shard};

const FIRST_OF_VERSION_2: i16 = 5;

impl Shard {
    /// Returns the producer of the next transaction. `new_id` is as for
    /// [`init_producer`](Self::init_producer).
    pub fn end_transaction(
        &mut self,
        request: &EndTxnRequest,
        api_version: i16,
        new_id: impl FnOnce() -> Option<i64>,
        now: i64,
    ) -> Result<Producer, ErrorCode> {
        let old = self.state(&request.transactional_id)?;
        let (is_commit, is_version_2) = (request.is_commit, api_version >= FIRST_OF_VERSION_2);
        let caller = Producer { id: request.producer_id, epoch: request.producer_epoch };
        let is_retry = is_version_2 && old.is_successor_of(caller);
        let is_current = caller == old.producer() && caller.epoch <= LAST_EPOCH;
        if !is_retry && caller.id != old.producer_id {
            return Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING);
        }
        // Under version 1, a repeated request looks like any other.
        let may_repeat = is_retry || !is_version_2;
        match old.phase() {
            _ if !(is_retry || is_current) => return Err(ErrorCode::PRODUCER_FENCED),
            Phase::Empty | Phase::Ongoing if is_retry => return Err(ErrorCode::PRODUCER_FENCED),
            Phase::Ongoing => {}
            Phase::Prepared { is_commit: decided } if decided == is_commit || !may_repeat => {
                return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
            }
            Phase::Complete { is_commit: decided } if may_repeat && decided == is_commit => {
                let is_usable = old.producer_epoch <= LAST_EPOCH;
                return is_usable.then(|| old.producer()).ok_or(ErrorCode::PRODUCER_FENCED);
            }
            // The producer cannot know whether a failed write began a transaction.
            Phase::Empty | Phase::Complete { .. } if !may_repeat && !is_commit => {}
            _ => return Err(ErrorCode::INVALID_TXN_STATE),
        }

        let mut state = old.clone().entering(Phase::Prepared { is_commit }, now);
        if old.phase() != Phase::Ongoing {
            state.started_at = now;
        }
        let mut next = caller;
        if is_version_2 {
            (state.last_epoch, state.producer_epoch) = (caller.epoch, caller.epoch + 1);
            next = state.producer();
            if next.epoch > LAST_EPOCH {
                state.next_producer_id = new_id().ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)?;
                next = Producer { id: state.next_producer_id, epoch: 0 };
            }
        }
        self.write(&request.transactional_id, Some(&state));
        Ok(next)
    }

    /// Aborts an ongoing transaction under a new epoch, which shuts out what its producer still
    /// sends. If that producer `may_go_on`, it can ask for the new epoch.
    pub(crate) fn fence(&mut self, transactional_id: &str, may_go_on: bool, now: i64) {
        let old = self.states()[transactional_id].clone();
        let last_epoch = if may_go_on { old.producer_epoch } else { NO_EPOCH };
        let state =
            State { last_epoch, producer_epoch: old.producer_epoch.saturating_add(1), ..old };
        self.write(
            transactional_id,
            Some(&state.entering(Phase::Prepared { is_commit: false }, now)),
        );
    }

    /// Notes that an ending's markers are committed. One that is already complete is passed over.
    pub fn complete(&mut self, Ending { transactional_id, marker, .. }: &Ending, now: i64) {
        let Ok(old) = self.state(transactional_id) else { return };
        let Phase::Prepared { is_commit } = old.phase() else { return };
        if (old.producer_id, old.producer_epoch, old.number)
            != (marker.producer_id, marker.producer_epoch, marker.number)
        {
            return;
        }
        let state =
            State { topics: None, ..old.clone() }.entering(Phase::Complete { is_commit }, now);
        let state = match state.next_producer_id {
            NO_ID => state,
            next => state.under_new_id(next),
        };
        self.write(transactional_id, Some(&state));
    }
}
