//! DescribeTransactions and ListTransactions.

use std::collections::BTreeSet;

use moldau_wire::messages::{DescribedTransaction, ListTransactionsRequest, ListedTransaction};
use moldau_wire::{ErrorCode, Pattern};

use crate::Shard;
use crate::records::{PHASES, State};

/// Kafka knows these states too, and no transaction here is ever in one.
const OTHER_STATES: [&str; 2] = ["Dead", "PrepareEpochFence"];

/// What a ListTransactions request asks for.
#[derive(Debug)]
pub struct Filter {
    /// The states that it names and that do not exist.
    pub unknown_states: Vec<String>,
    states: BTreeSet<String>,
    producer_ids: BTreeSet<i64>,
    min_duration_ms: i64,
    pattern: Option<Pattern>,
}

impl Filter {
    pub fn new(request: ListTransactionsRequest) -> Result<Self, ErrorCode> {
        let pattern = request.transactional_id_pattern.filter(|pattern| !pattern.is_empty());
        let pattern = pattern.as_deref().map(Pattern::new).transpose();
        let states: BTreeSet<_> = request.states_filter.into_iter().collect();
        let known = || PHASES.iter().map(|(_, name)| name).chain(&OTHER_STATES);
        Ok(Self {
            unknown_states: states
                .iter()
                .filter(|it| !known().any(|name| name == it))
                .cloned()
                .collect(),
            states,
            producer_ids: request.producer_ids_filter.into_iter().collect(),
            min_duration_ms: request.duration_filter_ms,
            pattern: pattern.map_err(|_| ErrorCode::INVALID_REGULAR_EXPRESSION)?,
        })
    }

    fn admits(&self, state: &State, now: i64) -> bool {
        (self.states.is_empty() || self.states.contains(state.phase_name()))
            && (self.producer_ids.is_empty() || self.producer_ids.contains(&state.producer_id))
            && (self.min_duration_ms < 0 || now - state.started_at > self.min_duration_ms)
    }
}

impl Shard {
    pub fn describe(&self, transactional_id: &str) -> Result<DescribedTransaction, ErrorCode> {
        let state = self.state(transactional_id).map_err(|code| match code {
            ErrorCode::INVALID_PRODUCER_ID_MAPPING => ErrorCode::TRANSACTIONAL_ID_NOT_FOUND,
            other => other,
        })?;
        Ok(DescribedTransaction {
            error_code: ErrorCode::NONE,
            transactional_id: transactional_id.to_owned(),
            state: state.phase_name().to_owned(),
            timeout_ms: state.timeout_ms,
            start_time_ms: state.started_at,
            producer_id: state.producer_id,
            producer_epoch: state.producer_epoch,
            topics: state.topics().to_vec(),
        })
    }

    pub fn list(&self, filter: &Filter, now: i64) -> Result<Vec<ListedTransaction>, ErrorCode> {
        let mut matcher = filter.pattern.as_ref().map(Pattern::matcher);
        let mut listed = Vec::new();
        for (id, state) in self.states().iter().filter(|(_, state)| filter.admits(state, now)) {
            let matches = matcher.as_mut().map_or(Ok(true), |matcher| matcher.matches(id));
            if matches.map_err(|_| ErrorCode::INVALID_REGULAR_EXPRESSION)? {
                listed.push(ListedTransaction {
                    transactional_id: id.to_string(),
                    producer_id: state.producer_id,
                    state: state.phase_name().to_owned(),
                });
            }
        }
        Ok(listed)
    }
}
