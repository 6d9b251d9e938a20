//! Incremental fetch sessions: the broker remembers a reader's partitions, so that requests and
//! replies name only those that have changed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use moldau_wire::messages::{DivergingEpoch, FetchPartition, FetchRequest, FetchedPartition};
use moldau_wire::{ErrorCode, Uuid};
use parking_lot::{Mutex, MutexGuard};

use crate::view::TopicRef;

const FIRST_WITH_TOPIC_IDS: i16 = 13;
const NO_SESSION: i32 = 0;
const OPENING_EPOCH: i32 = 0;
const CLOSING_EPOCH: i32 = -1;
/// A session gives way to a new one only after this long without use.
const MIN_IDLE: Duration = Duration::from_secs(120);
/// Over all sessions. Beyond it, readers fall back to full requests.
const MAX_PARTITIONS: usize = 500_000;

type Key = (TopicRef<Arc<str>>, i32);

#[derive(Debug, Clone)]
pub(super) struct Wanted {
    pub(super) topic: TopicRef<Arc<str>>,
    pub(super) ask: FetchPartition,
}

#[derive(Debug, Default)]
pub(crate) struct FetchSessions(Mutex<Cache>);

#[derive(Debug, Default)]
struct Cache {
    slots: HashMap<i32, Slot>,
    partitions: usize,
}

#[derive(Debug)]
struct Slot {
    session: Arc<Mutex<Session>>,
    partitions: usize,
    last_used: Instant,
}

#[derive(Debug, Default)]
struct Session {
    next_epoch: i32,
    uses_topic_ids: bool,
    partitions: HashMap<Key, Remembered>,
    next_turn: u64,
}

#[derive(Debug)]
struct Remembered {
    ask: FetchPartition,
    /// Partitions are read in this order. One that returned data goes last, so that none starves.
    turn: u64,
    /// The high watermark and log start that the reader was last told.
    told: Option<(i64, i64)>,
}

/// One request, with all that its session adds to it.
pub(super) struct Fetch {
    pub(super) session_id: i32,
    pub(super) wanted: Vec<Wanted>,
    session: Option<Arc<Mutex<Session>>>,
}

impl FetchSessions {
    pub(super) fn open(
        &self,
        request: &FetchRequest,
        version: i16,
        max_sessions: usize,
    ) -> Result<Fetch, ErrorCode> {
        let uses_topic_ids = version >= FIRST_WITH_TOPIC_IDS;
        let mut sent = Vec::new();
        for topic in &request.topics {
            let name = topic_ref(&topic.name, topic.topic_id, uses_topic_ids);
            sent.extend(topic.partitions.iter().map(|&ask| Wanted { topic: name.clone(), ask }));
        }
        if ![OPENING_EPOCH, CLOSING_EPOCH].contains(&request.session_epoch) {
            return self.resume(request, uses_topic_ids, sent);
        }
        if request.session_id != NO_SESSION {
            self.0.lock().remove(request.session_id);
        }
        let mut fetch = Fetch { session_id: NO_SESSION, wanted: sent, session: None };
        if request.session_epoch == OPENING_EPOCH && !fetch.wanted.is_empty() {
            let mut session = Session { next_epoch: 1, uses_topic_ids, ..Default::default() };
            session.remember(fetch.wanted.clone());
            let wanted = session.wanted();
            if let Some((session_id, session)) = self.0.lock().admit(session, max_sessions) {
                fetch = Fetch { session_id, wanted, session: Some(session) };
            }
        }
        Ok(fetch)
    }

    fn resume(
        &self,
        request: &FetchRequest,
        uses_topic_ids: bool,
        sent: Vec<Wanted>,
    ) -> Result<Fetch, ErrorCode> {
        let session_id = request.session_id;
        let shared = self.0.lock().slots.get(&session_id).map(|slot| Arc::clone(&slot.session));
        let shared = shared.ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
        let mut session = shared.lock();
        if session.next_epoch != request.session_epoch {
            return Err(ErrorCode::INVALID_FETCH_SESSION_EPOCH);
        }
        if session.uses_topic_ids != uses_topic_ids {
            return Err(ErrorCode::FETCH_SESSION_TOPIC_ID_ERROR);
        }
        session.next_epoch = session.next_epoch.checked_add(1).unwrap_or(1);
        session.remember(sent);
        for topic in &request.forgotten_topics {
            let name = topic_ref(&topic.name, topic.topic_id, uses_topic_ids);
            for &index in &topic.partitions {
                session.partitions.remove(&(name.clone(), index));
            }
        }
        let wanted = session.wanted();
        drop(session);

        self.0.lock().resize(session_id, wanted.len())?;
        let session_id = if wanted.is_empty() { NO_SESSION } else { session_id };
        Ok(Fetch { session_id, wanted, session: Some(shared) })
    }
}

fn topic_ref(name: &str, id: Uuid, uses_topic_ids: bool) -> TopicRef<Arc<str>> {
    /// One more than any topic's. Such a name is unknown however it goes on, and is kept for long.
    const LONGEST: usize = moldau_metadata::MAX_TOPIC_NAME_LEN + 4;
    match uses_topic_ids {
        true => TopicRef::Id(id),
        false => TopicRef::Name(name[..name.floor_char_boundary(LONGEST)].into()),
    }
}

impl Cache {
    fn admit(
        &mut self,
        session: Session,
        max_sessions: usize,
    ) -> Option<(i32, Arc<Mutex<Session>>)> {
        let partitions = session.partitions.len();
        while self.slots.len() >= max_sessions || self.partitions + partitions > MAX_PARTITIONS {
            let oldest = self.slots.iter().min_by_key(|(_, slot)| slot.last_used);
            let (&id, _) = oldest.filter(|(_, slot)| slot.last_used.elapsed() >= MIN_IDLE)?;
            self.remove(id);
        }
        let id = std::iter::repeat_with(|| fastrand::i32(1..))
            .find(|id| !self.slots.contains_key(id))?;
        let session = Arc::new(Mutex::new(session));
        let slot = Slot { session: Arc::clone(&session), partitions, last_used: Instant::now() };
        self.slots.insert(id, slot);
        self.partitions += partitions;
        Some((id, session))
    }

    /// Ends a session that has become empty, or too large.
    fn resize(&mut self, id: i32, partitions: usize) -> Result<(), ErrorCode> {
        let slot = self.slots.get_mut(&id).ok_or(ErrorCode::FETCH_SESSION_ID_NOT_FOUND)?;
        self.partitions = self.partitions - slot.partitions + partitions;
        (slot.partitions, slot.last_used) = (partitions, Instant::now());
        let is_too_large = self.partitions > MAX_PARTITIONS;
        if partitions == 0 || is_too_large {
            self.remove(id);
        }
        if is_too_large { Err(ErrorCode::FETCH_SESSION_ID_NOT_FOUND) } else { Ok(()) }
    }

    fn remove(&mut self, id: i32) {
        self.partitions -= self.slots.remove(&id).map_or(0, |slot| slot.partitions);
    }
}

impl Session {
    fn remember(&mut self, sent: Vec<Wanted>) {
        for Wanted { topic, ask } in sent {
            self.next_turn += 1;
            let new = Remembered { ask, turn: self.next_turn, told: None };
            self.partitions.entry((topic, ask.index)).or_insert(new).ask = ask;
        }
    }

    fn wanted(&self) -> Vec<Wanted> {
        let mut all: Vec<_> = self.partitions.iter().collect();
        all.sort_unstable_by_key(|(_, remembered)| remembered.turn);
        let wanted = |((topic, _), known): (&Key, &Remembered)| Wanted {
            topic: topic.clone(),
            ask: known.ask,
        };
        all.into_iter().map(wanted).collect()
    }
}

impl Fetch {
    pub(super) fn lock_session(&self) -> Replying<'_> {
        Replying(self.session.as_ref().map(|session| session.lock()))
    }
}

/// A session while its reply is put together.
pub(super) struct Replying<'a>(Option<MutexGuard<'a, Session>>);

impl Replying<'_> {
    /// Returns whether the reader needs this partition's reply.
    pub(super) fn note_reply(
        &mut self,
        wanted: &Wanted,
        reply: &FetchedPartition,
        has_records: bool,
    ) -> bool {
        let Some(session) = self.0.as_deref_mut() else { return true };
        let key = (wanted.topic.clone(), wanted.ask.index);
        let Some(remembered) = session.partitions.get_mut(&key) else { return true };
        if has_records {
            session.next_turn += 1;
            remembered.turn = session.next_turn;
        }
        // After an error there is nothing to compare with, so its end is news too.
        let state = (!reply.error_code.is_error())
            .then_some((reply.high_watermark, reply.log_start_offset));
        let told = std::mem::replace(&mut remembered.told, state);
        has_records
            || state.is_none()
            || state != told
            || reply.preferred_read_replica >= 0
            || reply.diverging_epoch != DivergingEpoch::default()
    }
}
