//! The layer that a task works on: all changes since the last commit, and recently read rows.

use std::cell::{Cell, RefCell};
use std::ops::Bound;
use std::rc::Rc;
use std::sync::Arc;

use fjall::Slice;

use super::base::Change;
use super::layout::{time_at, unstamp, window_of};
use super::pages::{Entries, Read, Span, is_empty};
use super::rows::Rows;
use super::sorted::SortedKeys;
use super::{Base, Checkpoint};
use crate::Result;

/// Of a change, beside its row: its place in the lists, and then in a batch for the disk.
const CHANGE_OVERHEAD: usize = 144;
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
    /// A row without a value says that there is none.
    rows: Rows<Note>,
    /// The numbers of rows, in the order of their first change.
    changed: Vec<u32>,
    /// Roughly what the rows that are [`Use::Spent`] take.
    spent_bytes: usize,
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

#[derive(Default)]
struct Note {
    /// Its index in `changed`.
    ticket: Option<u32>,
    may_be_in_base: bool,
    used: Use,
}

/// How well a row has earned its place, unless it is changed.
#[derive(Clone, Copy, Default, PartialEq)]
enum Use {
    /// Only written, or deleted.
    #[default]
    Spent,
    BeforeLastEviction,
    Lately,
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

impl Cache {
    pub(crate) fn open(base: Arc<Base>, meter: &Meter) -> Result<SharedCache> {
        let highest = base.last_key()?;
        Ok(Rc::new(RefCell::new(Self {
            checkpoint: base.checkpoint(),
            inherited: highest.clone(),
            latest_end: i64::MIN,
            highest,
            base,
            rows: Rows::default(),
            changed: Vec::new(),
            spent_bytes: 0,
            sorted: SortedKeys::default(),
            bytes: 0,
            meter: Rc::clone(meter),
            timeline: Timeline::new((0, 0)),
        })))
    }

    fn may_be_in_base(&self, key: &[u8]) -> bool {
        self.highest.as_deref().is_some_and(|highest| key <= highest)
    }

    fn update_meter(&mut self) {
        let bytes = self.rows.footprint() + self.changed.len() * CHANGE_OVERHEAD;
        self.meter.set(self.meter.get() + bytes - std::mem::replace(&mut self.bytes, bytes));
    }

    #[inline]
    pub(super) fn get(&mut self, key: &[u8]) -> Result<Option<&[u8]>> {
        let number = match self.rows.find(key) {
            Some(number) => number,
            None if !self.may_be_in_base(key) || key.len() > MAX_KEY_BYTES => return Ok(None),
            None => self.load(key)?,
        };
        self.rows.note_mut(number).used = Use::Lately;
        Ok(self.rows.value(number))
    }

    fn load(&mut self, key: &[u8]) -> Result<u32> {
        let value = self.base.get(key)?;
        let number =
            self.rows.add(key, Note { may_be_in_base: value.is_some(), ..Note::default() });
        value.inspect(|it| self.rows.set_value(number, it, &[]));
        self.update_meter();
        Ok(number)
    }

    /// Takes a value with its timestamp. Returns a number that this key keeps until the next
    /// commit. They count from 0.
    #[inline]
    pub(super) fn put(&mut self, key: &[u8], value: Option<(i64, &[u8])>) -> usize {
        let number = self.rows.find(key).unwrap_or_else(|| {
            self.rows.add(key, Note { may_be_in_base: self.may_be_in_base(key), ..Note::default() })
        });
        match value {
            Some((timestamp, value)) => {
                self.rows.set_value(number, &timestamp.to_be_bytes(), value)
            }
            None => self.rows.remove_value(number),
        }
        let ticket = *self.rows.note_mut(number).ticket.get_or_insert_with(|| {
            self.changed.push(number);
            self.changed.len() as u32 - 1
        });
        self.update_meter();
        ticket as usize
    }

    /// Takes a record of the changelog. One without a usable key cannot be ours, and is passed over.
    #[inline]
    pub(crate) fn replay(&mut self, key: Option<&[u8]>, value: Option<&[u8]>, timestamp: i64) {
        if let Some(key) = key.filter(|it| it.len() <= MAX_KEY_BYTES) {
            self.put(key, value.map(|it| (timestamp, it)));
        }
    }

    pub(crate) fn load_timeline(&mut self) -> Result<()> {
        let saved = self.get(CLOCK)?.map_or((0, 0), |it| (time_at(it, 0), time_at(it, 8)));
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
        for &number in &self.changed {
            let key = self.rows.key(number);
            if key != CLOCK && time_at(key, 0) < first_kept {
                self.rows.remove_value(number);
            }
        }
    }

    /// The records for the changelog: key, value and timestamp.
    pub(crate) fn changes(&mut self) -> impl Iterator<Item = (&[u8], Option<&[u8]>, Option<i64>)> {
        self.expire_changes();
        let now = (self.timeline.clock, self.timeline.serial);
        if std::mem::replace(&mut self.timeline.saved, now) != now {
            self.put(CLOCK, Some((now.0, &now.1.to_be_bytes())));
        }
        self.news().map(|(key, stored)| {
            let (timestamp, value) = stored.map(unstamp).unzip();
            (key, value, timestamp)
        })
    }

    /// The changes, without the rows that have come and gone since the last commit.
    fn news(&self) -> impl Iterator<Item = Change<'_>> {
        self.changed.iter().filter_map(|&number| {
            let value = self.rows.value(number);
            (value.is_some() || self.rows.note(number).may_be_in_base)
                .then(|| (self.rows.key(number), value))
        })
    }

    /// Moves the changes into the base, with the checkpoint. Rows that are only written are not kept for long.
    pub(crate) fn apply(&mut self, is_replay: bool) -> Result<()> {
        self.expire_changes();
        self.sorted = SortedKeys::default();
        let changes = Vec::from_iter(self.news());
        let added = || changes.iter().filter(|it| it.1.is_some()).map(|it| it.0);
        let latest_end = added().map(|key| window_of(key).end).fold(self.latest_end, i64::max);
        let highest = added().max().max(self.highest.as_deref()).map(Slice::new);
        self.base.apply(changes, &self.checkpoint, is_replay)?;
        (self.latest_end, self.highest) = (latest_end, highest);

        for number in self.changed.drain(..) {
            let (has_value, bytes) =
                (self.rows.value(number).is_some(), self.rows.footprint_of(number));
            let note = self.rows.note_mut(number);
            let used = if has_value { note.used } else { Use::Spent };
            *note = Note { ticket: None, may_be_in_base: has_value, used };
            self.spent_bytes += if used == Use::Spent { bytes } else { 0 };
        }
        // Only so often that it costs the same for each row, however many stay.
        if 2 * (self.spent_bytes + self.rows.abandoned()) > self.rows.footprint() {
            self.retain(|used| *used != Use::Spent);
        }
        self.update_meter();
        Ok(())
    }

    /// An estimate of what only a commit can free.
    pub(crate) fn changed_bytes(&self) -> usize {
        (self.rows.footprint() / self.rows.len().max(1) + CHANGE_OVERHEAD) * self.changed.len()
    }

    /// Forgets the unchanged rows that have not been read since the last call.
    pub(crate) fn evict(&mut self) {
        self.retain(|used| std::mem::replace(used, Use::BeforeLastEviction) == Use::Lately);
        self.changed.shrink_to_fit();
        self.update_meter();
    }

    /// Keeps the changed rows, and those that `stays` picks.
    fn retain(&mut self, stays: impl Fn(&mut Use) -> bool) {
        (self.sorted, self.spent_bytes) = (SortedKeys::default(), 0);
        self.rows.retain(|number, note| {
            note.ticket.map(|ticket| self.changed[ticket as usize] = number).is_some()
                || stays(&mut note.used)
        });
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
        for &number in &self.changed[self.sorted.len()..] {
            self.sorted.insert(self.rows.key(number), number);
        }
        let end = found.len().saturating_add(limit);
        let mut changed = self.sorted.range(span).peekable();
        let key = |number| self.rows.key(number);
        let present =
            |it| self.rows.value(it).map(|value| (Slice::new(key(it)), Slice::new(value)));
        if with_base {
            self.base.with_rows(span, |rows| -> Result<()> {
                while let Some(row) = (found.len() < end).then(|| rows.next()).flatten() {
                    let (row, mut is_replaced) = (row?, false);
                    while let Some(number) =
                        changed.next_if(|&it| *key(it) <= *row.0 && found.len() < end)
                    {
                        is_replaced = *key(number) == *row.0;
                        found.extend(present(number));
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
        self.meter.set(self.meter.get() - self.bytes);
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
