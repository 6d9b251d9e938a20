//! InitProducerId: a producer takes over a transactional id, or asks for its own next epoch.

use moldau_wire::messages::InitProducerIdRequest;
use moldau_wire::{ErrorCode, MAX_STRING_BYTES};

use crate::records::{LAST_EPOCH, NO_EPOCH, NO_ID, Phase, State};
use crate::{Producer, Shard};

impl Shard {
    /// `new_id` gives a producer id that nobody has had, if one is at hand.
    pub fn init_producer(
        &mut self,
        request: &InitProducerIdRequest,
        new_id: impl FnOnce() -> Option<i64>,
        now: i64,
    ) -> Result<Producer, ErrorCode> {
        let id = request.transactional_id.as_deref().unwrap_or_default();
        let timeout_ms = request.transaction_timeout_ms;
        if id.is_empty() || id.len() > MAX_STRING_BYTES {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        if !(1..=self.config.max_timeout_ms).contains(&timeout_ms) {
            return Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT);
        }
        let new_id = || new_id().ok_or(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
        let caller = Producer { id: request.producer_id, epoch: request.producer_epoch };
        let is_newcomer = caller.id == NO_ID;

        let state = match self.state(id).ok() {
            None => State { producer_id: new_id()?, ..State::default() },
            Some(old) => {
                let is_retry = old.is_successor_of(caller);
                if !(is_newcomer || is_retry || caller == old.producer()) {
                    return Err(ErrorCode::PRODUCER_FENCED);
                }
                match old.phase() {
                    Phase::Ongoing if is_retry => return Err(ErrorCode::PRODUCER_FENCED),
                    Phase::Ongoing => {
                        self.fence(id, !is_newcomer, now);
                        return Err(ErrorCode::CONCURRENT_TRANSACTIONS);
                    }
                    Phase::Prepared { .. } => return Err(ErrorCode::CONCURRENT_TRANSACTIONS),
                    Phase::Empty | Phase::Complete { .. } => {}
                }
                let last_epoch = if is_newcomer { NO_EPOCH } else { caller.epoch };
                let old = State { last_epoch, ..old.clone() };
                match old.producer_epoch.checked_add(i16::from(!is_retry)) {
                    Some(producer_epoch @ ..=LAST_EPOCH) => State { producer_epoch, ..old },
                    _ => old.under_new_id(new_id()?),
                }
            }
        };
        let state = State { timeout_ms, started_at: -1, ..state }.entering(Phase::Empty, now);
        self.write(id, Some(&state));
        Ok(state.producer())
    }
}

impl State {
    pub(crate) fn under_new_id(self, producer_id: i64) -> Self {
        let previous_producer_id = self.producer_id;
        Self {
            producer_id,
            producer_epoch: 0,
            previous_producer_id,
            next_producer_id: NO_ID,
            ..self
        }
    }
}
