//! The layer that a task works on: all changes since the last commit, and recently read rows.

use std::cell::{Cell, RefCell};
use std::ops::Bound;
use std::rc::Rc;
use std::sync::Arc;

use fjall::Slice;
use foldhash::HashMap;

use super::layout::{stamp, time_at, unstamp, window_of};
use super::pages::{Entries, Read, Span, is_empty};
use super::sorted::SortedKeys;
use super::{Base, Checkpoint};
use crate::Result;

/// Of an entry, beside its bytes: its slot in a table that is partly empty, and its allocations.
const OVERHEAD: usize = 128;
/// Of a change, beside that: its place in the lists, and then in a batch for the disk.
const CHANGE_OVERHEAD: usize = 64;
/// The tree's own limit is a little higher.
pub(super) const MAX_KEY_BYTES: usize = 65_000;
const CLOCK: &[u8] = &[];

/// The bytes that all caches of a thread hold.
pub(crate) type Meter = Rc<Cell<usize>>;
pub(crate) type SharedCache = Rc<RefCell<Cache>>;

pub(crate) struct Cache {
    pub(crate) base: Arc<Base>,
    /// What the base will stand at once the changes are applied.
    pub(crate) checkpoint: Checkpoint,
    entries: HashMap<Slice, Entry>,
    /// In the order of their first change.
    changed: Vec<Slice>,
    /// The first so many of those, sorted. Only a scan brings it up to date.
    sorted: SortedKeys,
    /// The base has no key above this, which spares most reads of a store that grows with time.
    highest: Option<Slice>,
    /// Of a windowed store: the same when it was opened, and the latest end among the rows added since.
    inherited: Option<Slice>,
    latest_end: i64,
    bytes: usize,
    meter: Meter,
    pub(super) timeline: Timeline,
}

struct Entry {
    value: Option<Slice>,
    /// Its index in `changed`.
    ticket: Option<u32>,
    may_be_in_base: bool,
    was_read: bool,
}

/// What a windowed store keeps besides its rows.
pub(super) struct Timeline {
    /// The latest time that it has seen.
    pub(super) clock: i64,
    /// Tells apart rows of one key and time.
    pub(super) serial: i64,
    saved: (i64, i64),
    /// No row lies before this key, so a search for old ones need not pass their tombstones again.
    pub(super) oldest: Slice,
    /// The changed rows of earlier segments go at the next commit.
    first_kept: Option<i64>,
}

impl Timeline {
    fn new(saved: (i64, i64)) -> Self {
        Self { clock: saved.0, serial: saved.1, saved, oldest: Slice::new(&[0]), first_kept: None }
    }
}

fn size(key: &[u8], value: Option<&Slice>) -> usize {
    OVERHEAD + key.len() + value.map_or(0, |it| it.len())
}

impl Cache {
    pub(crate) fn open(base: Arc<Base>, meter: &Meter) -> Result<SharedCache> {
        let highest = base.last_key()?;
        Ok(Rc::new(RefCell::new(Self {
            checkpoint: base.checkpoint(),
            inherited: highest.clone(),
            latest_end: i64::MIN,
            highest,
            base,
            entries: HashMap::default(),
            changed: Vec::new(),
            sorted: SortedKeys::default(),
            bytes: 0,
            meter: Rc::clone(meter),
            timeline: Timeline::new((0, 0)),
        })))
    }

    fn may_be_in_base(&self, key: &[u8]) -> bool {
        self.highest.as_deref().is_some_and(|highest| key <= highest)
    }

    fn resize(&mut self, added: usize, freed: usize) {
        self.bytes = self.bytes + added - freed;
        self.meter.set(self.meter.get() + added - freed);
    }

    #[inline]
    pub(super) fn get(&mut self, key: &[u8]) -> Result<Option<Slice>> {
        if let Some(entry) = self.entries.get_mut(key) {
            entry.was_read = true;
            return Ok(entry.value.clone());
        }
        if !self.may_be_in_base(key) || key.len() > MAX_KEY_BYTES {
            return Ok(None);
        }
        // A copy, or it would keep its whole block of the tree in memory.
        let value = self.base.get(key)?.map(|it| Slice::new(&it));
        self.resize(size(key, value.as_ref()), 0);
        let entry = Entry {
            value: value.clone(),
            ticket: None,
            may_be_in_base: value.is_some(),
            was_read: true,
        };
        self.entries.insert(Slice::new(key), entry);
        Ok(value)
    }

    /// Returns a number that this key keeps until the next commit. They count from 0.
    #[inline]
    pub(super) fn put(&mut self, key: &[u8], value: Option<Slice>) -> usize {
        let (next, added) = (self.changed.len() as u32, size(key, value.as_ref()));
        let (ticket, freed) = match self.entries.get_mut(key) {
            Some(entry) => {
                let old = std::mem::replace(&mut entry.value, value);
                let ticket = *entry.ticket.get_or_insert_with(|| {
                    self.changed.push(Slice::new(key));
                    next
                });
                (ticket, size(key, old.as_ref()))
            }
            None => {
                let (may_be_in_base, key) = (self.may_be_in_base(key), Slice::new(key));
                self.changed.push(key.clone());
                self.entries.insert(
                    key,
                    Entry { value, ticket: Some(next), may_be_in_base, was_read: false },
                );
                (next, 0)
            }
        };
        self.resize(added + if ticket == next { CHANGE_OVERHEAD } else { 0 }, freed);
        ticket as usize
    }

    /// Takes a record of the changelog. One without a usable key cannot be ours, and is passed over.
    #[inline]
    pub(crate) fn replay(&mut self, key: Option<&[u8]>, value: Option<&[u8]>, timestamp: i64) {
        if let Some(key) = key.filter(|it| it.len() <= MAX_KEY_BYTES) {
            self.put(key, value.map(|it| stamp(timestamp, it)));
        }
    }

    pub(crate) fn load_timeline(&mut self) -> Result<()> {
        let saved = self.get(CLOCK)?.map_or((0, 0), |it| (time_at(&it, 0), time_at(&it, 8)));
        self.timeline = Timeline::new(saved);
        Ok(())
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Deletes up to `limit` of the base's rows in the segments before `first_kept`. Finding those among
    /// the changes would take sorting them, so they wait for the commit, which passes them all anyway.
    #[inline]
    pub(super) fn expire(&mut self, first_kept: i64, limit: usize) -> Result<()> {
        self.timeline.first_kept = Some(first_kept);
        if time_at(&self.timeline.oldest, 0) >= first_kept {
            return Ok(());
        }
        let (from, until, mut rows) = (&self.timeline.oldest, first_kept.to_be_bytes(), Vec::new());
        if self.may_be_in_base(from) {
            self.base.scan((Bound::Included(from), Bound::Excluded(&until)), limit, &mut rows)?;
        }
        self.remove_oldest(&rows, limit, &until);
        Ok(())
    }

    /// `rows` are the first `limit`, or all, before the key `until`.
    pub(super) fn remove_oldest(&mut self, rows: &Entries, limit: usize, until: &[u8]) {
        rows.iter().for_each(|(key, _)| _ = self.put(key, None));
        self.timeline.oldest = rows.get(limit - 1).map_or(Slice::new(until), |last| last.0.clone());
    }

    fn expire_changes(&mut self) {
        let Some(first_kept) = self.timeline.first_kept.take() else { return };
        let expired =
            self.changed.iter().filter(|it| ***it != *CLOCK && time_at(it, 0) < first_kept);
        let freed =
            expired.filter_map(|key| Some(self.entries.get_mut(key)?.value.take()?.len())).sum();
        self.resize(0, freed);
    }

    /// The records for the changelog: key, value and timestamp.
    pub(crate) fn changes(&mut self) -> impl Iterator<Item = (&[u8], Option<&[u8]>, Option<i64>)> {
        self.expire_changes();
        let now = (self.timeline.clock, self.timeline.serial);
        if std::mem::replace(&mut self.timeline.saved, now) != now {
            self.put(CLOCK, Some(stamp(now.0, &now.1.to_be_bytes())));
        }
        self.changed.iter().filter_map(|key| match &self.entries[key] {
            Entry { value: Some(stored), .. } => {
                let (timestamp, value) = unstamp(stored);
                Some((&**key, Some(value), Some(timestamp)))
            }
            Entry { may_be_in_base, .. } => may_be_in_base.then_some((&**key, None, None)),
        })
    }

    /// Moves the changes into the base, with the checkpoint. Rows that are only written are not kept.
    pub(crate) fn apply(&mut self, is_replay: bool) -> Result<()> {
        self.expire_changes();
        let (mut changes, mut freed) = (Vec::with_capacity(self.changed.len()), 0);
        self.sorted = SortedKeys::default();
        for key in self.changed.drain(..) {
            let Some(entry) = self.entries.get_mut(&key) else { continue };
            let (value, is_news) =
                (entry.value.clone(), entry.value.is_some() || entry.may_be_in_base);
            (entry.ticket, entry.may_be_in_base) = (None, value.is_some());
            freed += CHANGE_OVERHEAD;
            if !entry.was_read || value.is_none() {
                freed += size(&key, value.as_ref());
                self.entries.remove(&key);
            }
            if value.is_some() {
                self.latest_end = self.latest_end.max(window_of(&key).end);
                if self.highest.as_ref().is_none_or(|highest| key > *highest) {
                    self.highest = Some(key.clone());
                }
            }
            changes.extend(is_news.then_some((key, value)));
        }
        self.resize(0, freed);
        self.base.apply(changes, &self.checkpoint, is_replay)
    }

    /// An estimate of what only a commit can free.
    pub(crate) fn changed_bytes(&self) -> usize {
        self.bytes / self.entries.len().max(1) * self.changed.len()
    }

    /// Forgets the unchanged rows that have not been read since the last call.
    pub(crate) fn evict(&mut self) {
        let mut freed = 0;
        self.entries.retain(|key, entry| {
            let stays = entry.ticket.is_some() || std::mem::take(&mut entry.was_read);
            freed += if stays { 0 } else { size(key, entry.value.as_ref()) };
            stays
        });
        self.resize(0, freed);
        if self.entries.len() < self.entries.capacity() / 4 {
            self.entries.shrink_to_fit();
            self.changed.shrink_to_fit();
        }
    }

    pub(super) fn scan(&mut self, span: Span<'_>, limit: usize, found: &mut Entries) -> Result<()> {
        let with_base = match span.0 {
            Bound::Included(low) | Bound::Excluded(low) => self.may_be_in_base(low),
            Bound::Unbounded => true,
        };
        self.merge(span, limit, with_base, found)
    }

    fn merge(
        &mut self,
        span: Span<'_>,
        limit: usize,
        with_base: bool,
        found: &mut Entries,
    ) -> Result<()> {
        if is_empty(span) {
            return Ok(());
        }
        self.sorted.extend(&self.changed[self.sorted.len()..]);
        let end = found.len().saturating_add(limit);
        let mut changed = self.sorted.range(span).peekable();
        let present = |key: &Slice| Some((key.clone(), self.entries[key].value.clone()?));
        if with_base {
            self.base.with_rows(span, |rows| -> Result<()> {
                while let Some(row) = (found.len() < end).then(|| rows.next()).flatten() {
                    let (row, mut is_replaced) = (row?, false);
                    while let Some(key) = changed.next_if(|&key| *key <= row.0 && found.len() < end)
                    {
                        is_replaced = *key == row.0;
                        found.extend(present(key));
                    }
                    if !is_replaced && found.len() < end {
                        found.push(row);
                    }
                }
                Ok(())
            })?;
        }
        let room = end - found.len();
        found.extend(changed.filter_map(present).take(room));
        Ok(())
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        self.resize(0, self.bytes);
    }
}

impl Read for SharedCache {
    fn scan(&self, span: Span<'_>, limit: usize, found: &mut Entries) -> Result<()> {
        self.borrow_mut().scan(span, limit, found)
    }

    /// A join mostly looks for rows that are newer than the last commit.
    fn scan_windows(&self, low: &[u8], high: &[u8], found: &mut Entries) -> Result<()> {
        let mut cache = self.borrow_mut();
        let with_base = cache.inherited.as_deref().is_some_and(|it| low <= it)
            || window_of(low).end <= cache.latest_end && cache.may_be_in_base(low);
        cache.merge((Bound::Included(low), Bound::Included(high)), usize::MAX, with_base, found)
    }
}

#[cfg(test)]
mod tests;
