//! A table of keys and values that lie side by side in one buffer.
//!
//! Adding a row allocates nothing, and a pass over the newest rows reads memory in order. Rows are
//! removed only many at a time, which renumbers the others.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Of a row, beside its bytes: its place in the list, and its slot in a table that is partly empty.
const OVERHEAD: usize = 48;

/// Each row carries a `Note` of its owner's.
#[derive(Default)]
pub(super) struct Rows<Note> {
    bytes: Vec<u8>,
    /// Of those, what rows have left behind as they grew.
    abandoned: usize,
    list: Vec<Row<Note>>,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

struct Row<Note> {
    start: usize,
    key_length: u16,
    has_value: bool,
    value_length: u32,
    /// For the value, which follows the key.
    room: u32,
    note: Note,
}

impl<Note> Row<Note> {
    fn key<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.start..][..self.key_length.into()]
    }

    fn value_start(&self) -> usize {
        self.start + usize::from(self.key_length)
    }
}

impl<Note> Rows<Note> {
    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    pub(super) fn footprint(&self) -> usize {
        self.bytes.len() + self.len() * OVERHEAD
    }

    /// The part of the footprint that belongs to no row.
    pub(super) fn abandoned(&self) -> usize {
        self.abandoned
    }

    pub(super) fn footprint_of(&self, number: u32) -> usize {
        let row = &self.list[number as usize];
        OVERHEAD + usize::from(row.key_length) + row.room as usize
    }

    #[inline]
    pub(super) fn find(&self, key: &[u8]) -> Option<u32> {
        self.numbers.find(self.hasher.hash_one(key), |&it| self.key(it) == key).copied()
    }

    /// A row without a value, for a key that is not there and whose length fits 16 bits.
    #[inline]
    pub(super) fn add(&mut self, key: &[u8], note: Note) -> u32 {
        let (start, key_length) = (self.bytes.len(), key.len() as u16);
        self.bytes.extend_from_slice(key);
        self.list.push(Row { start, key_length, has_value: false, value_length: 0, room: 0, note });
        let number = self.len() as u32 - 1;
        self.enter(number);
        number
    }

    fn enter(&mut self, number: u32) {
        let hash = |it: &u32| self.hasher.hash_one(self.list[*it as usize].key(&self.bytes));
        self.numbers.insert_unique(hash(&number), number, hash);
    }

    #[inline]
    pub(super) fn key(&self, number: u32) -> &[u8] {
        self.list[number as usize].key(&self.bytes)
    }

    #[inline]
    pub(super) fn value(&self, number: u32) -> Option<&[u8]> {
        let row = &self.list[number as usize];
        row.has_value.then(|| &self.bytes[row.value_start()..][..row.value_length as usize])
    }

    pub(super) fn note(&self, number: u32) -> &Note {
        &self.list[number as usize].note
    }

    pub(super) fn note_mut(&mut self, number: u32) -> &mut Note {
        &mut self.list[number as usize].note
    }

    pub(super) fn remove_value(&mut self, number: u32) {
        self.list[number as usize].has_value = false;
    }

    /// The value becomes `head` and `tail` together.
    #[inline]
    pub(super) fn set_value(&mut self, number: u32, head: &[u8], tail: &[u8]) {
        let (row, length) = (&mut self.list[number as usize], head.len() + tail.len());
        if length > row.room as usize {
            if row.value_start() + row.room as usize != self.bytes.len() {
                let key = row.start..row.value_start();
                self.abandoned += key.len() + row.room as usize;
                row.start = self.bytes.len();
                self.bytes.extend_from_within(key);
            }
            // So that a value that keeps growing leaves few copies behind.
            row.room = (length as u32).next_multiple_of(8).max(row.room + row.room / 2);
            self.bytes.resize(row.value_start() + row.room as usize, 0);
        }
        let value = &mut self.bytes[row.value_start()..][..length];
        value[..head.len()].copy_from_slice(head);
        value[head.len()..].copy_from_slice(tail);
        (row.has_value, row.value_length) = (true, length as u32);
    }

    /// Keeps the rows that `stays` picks. It is told the number that each would get.
    pub(super) fn retain(&mut self, mut stays: impl FnMut(u32, &mut Note) -> bool) {
        let (mut bytes, mut count) = (Vec::new(), 0);
        self.list.retain_mut(|row| {
            let is_kept = stays(count, &mut row.note);
            if is_kept {
                row.room = if row.has_value {
                    row.value_length.next_multiple_of(8).min(row.room)
                } else {
                    0
                };
                let old = row.start..row.value_start() + row.room as usize;
                row.start = bytes.len();
                bytes.extend_from_slice(&self.bytes[old]);
                count += 1;
            }
            is_kept
        });
        (self.bytes, self.abandoned) = (bytes, 0);
        // The table would only grow back to its size, unless that is far above what it has had.
        self.numbers = HashTable::with_capacity(self.numbers.len());
        self.list.shrink_to(self.numbers.capacity());
        (0..count).for_each(|number| self.enter(number));
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn values_that_grow_shrink_and_go_stay_with_their_keys() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut rows, mut model) = (Rows::<u8>::default(), BTreeMap::new());
        for step in 0..5000 {
            let id = random.u8(..40);
            let (key, value) = (vec![id; id.into()], vec![step as u8; random.usize(..70)]);
            let number = rows.find(&key).unwrap_or_else(|| rows.add(&key, id));
            if step % 7 == 0 {
                rows.remove_value(number);
                model.insert(key, None);
            } else {
                let (head, tail) = value.split_at(value.len() / 3);
                rows.set_value(number, head, tail);
                model.insert(key, Some(value));
            }
            if step % 100 == 0 {
                rows.retain(|_, id| *id % 3 != 0);
                model.retain(|key, _| key.len() % 3 != 0);
            }
            let each = (0..rows.len() as u32).map(|it| rows.footprint_of(it));
            assert_eq!(each.sum::<usize>() + rows.abandoned(), rows.footprint());
            assert_eq!(rows.len(), model.len());
            for (key, value) in &model {
                assert_eq!(rows.value(rows.find(key).unwrap()), value.as_deref(), "step {step}");
            }
        }
    }
}
