//! A segment's sparse index, by offset, position and time at once.
//!
//! The file is an 8-byte header and then entries of 24 bytes, each with its own checksum. Entries
//! stay in memory until a checkpoint writes them out, so an append never touches the file.

use bytes::{Buf, BufMut};
use moldau_wire::crc32c;
use parking_lot::Mutex;

use crate::LogError;
use crate::disk::Access;
use crate::file_cache::CachedFile;

/// The last two bytes are the format's version.
const HEADER: &[u8; 8] = b"MLDIDX\0\x01";
const ENTRY_BYTES: usize = 24;
/// Readers near the end of the log are the most common and the most hurried.
const KEPT_IN_MEMORY: usize = 8;
/// A search reads this many entries at once, when it has narrowed down to them.
const BLOCK_ENTRIES: usize = 128;

/// The start of a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) offset: i64,
    /// The largest timestamp before this batch, which unlike the batch's own never falls.
    pub(crate) max_timestamp_before: i64,
    pub(crate) position: u32,
}

impl Entry {
    fn encode(&self, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_i64(self.offset);
        out.put_i64(self.max_timestamp_before);
        out.put_u32(self.position);
        out.put_u32(crc32c(&out[start..]));
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let crc = crc32c(&bytes[..ENTRY_BYTES - 4]);
        let entry = Self {
            offset: bytes.get_i64(),
            max_timestamp_before: bytes.get_i64(),
            position: bytes.get_u32(),
        };
        (bytes.get_u32() == crc).then_some(entry)
    }
}

#[derive(Debug)]
pub(crate) struct Index {
    pub(crate) file: CachedFile,
    entries: Mutex<Entries>,
}

#[derive(Debug)]
struct Entries {
    written: usize,
    /// How many entries come before `recent`; never more than are written.
    only_on_disk: usize,
    recent: Vec<Entry>,
}

impl Index {
    /// An index whose file holds `written` entries.
    pub(crate) fn new(file: CachedFile, written: usize) -> Self {
        let entries = Entries { written, only_on_disk: written, recent: Vec::new() };
        Self { file, entries: Mutex::new(entries) }
    }

    pub(crate) fn file_size(entries: usize) -> u64 {
        (HEADER.len() + entries * ENTRY_BYTES) as u64
    }

    pub(crate) fn push(&self, entry: Entry) {
        self.entries.lock().recent.push(entry);
    }

    /// Makes the first `count` entries durable. Callers take turns.
    pub(crate) fn persist(&self, count: usize) -> Result<(), LogError> {
        let entries = self.entries.lock();
        let (written, skipped) = (entries.written, entries.only_on_disk);
        if count <= written {
            return Ok(());
        }
        let unwritten = entries.recent[written - skipped..count - skipped].to_vec();
        drop(entries);

        let (file, position, mut bytes) = match written {
            0 => (self.file.create()?, 0, HEADER.to_vec()),
            _ => (self.file.get(Access::Blocking)?, Self::file_size(written), Vec::new()),
        };
        unwritten.iter().for_each(|entry| entry.encode(&mut bytes));
        (self.file.write_at(&*file, position, [&bytes, &[]]))
            .and_then(|()| file.sync())
            .map_err(|source| self.file.error("write", source))?;

        let mut entries = self.entries.lock();
        let forgotten = (count - skipped).saturating_sub(KEPT_IN_MEMORY);
        entries.recent = entries.recent[forgotten..].to_vec();
        entries.only_on_disk += forgotten;
        entries.written = count;
        Ok(())
    }

    /// The last entry that `is_before` the goal. It must hold for a prefix of the entries.
    pub(crate) fn last(
        &self,
        is_before: impl Fn(&Entry) -> bool,
        access: Access,
    ) -> Result<Option<Entry>, LogError> {
        Ok(self.last_numbered(is_before, access)?.map(|(_, entry)| entry))
    }

    /// Like [`Self::last`], with the number of entries that come before it.
    pub(crate) fn last_numbered(
        &self,
        is_before: impl Fn(&Entry) -> bool,
        access: Access,
    ) -> Result<Option<(usize, Entry)>, LogError> {
        let entries = self.entries.lock();
        if let Some(found) = entries.recent.partition_point(&is_before).checked_sub(1) {
            return Ok(Some((entries.only_on_disk + found, entries.recent[found])));
        }
        let count = entries.only_on_disk;
        drop(entries);
        if count == 0 { Ok(None) } else { self.search_file(count, is_before, access) }
    }

    /// A damaged entry counts as lying beyond the goal: the answer is then early, never wrong.
    fn search_file(
        &self,
        count: usize,
        is_before: impl Fn(&Entry) -> bool,
        access: Access,
    ) -> Result<Option<(usize, Entry)>, LogError> {
        let file = self.file.get(access)?;
        let mut block = [0; BLOCK_ENTRIES * ENTRY_BYTES];
        let mut in_block = 0..0;
        let (mut low, mut high, mut best) = (0, count, None);
        while low < high {
            let middle = low.midpoint(high);
            if !in_block.contains(&middle) {
                in_block = if high - low <= BLOCK_ENTRIES { low..high } else { middle..middle + 1 };
                let bytes = &mut block[..in_block.len() * ENTRY_BYTES];
                file.read_at(Self::file_size(in_block.start), bytes, access)
                    .map_err(|source| self.file.error("read", source))?;
            }
            let entry = Entry::decode(&block[(middle - in_block.start) * ENTRY_BYTES..]);
            match entry.filter(&is_before) {
                Some(entry) => (low, best) = (middle + 1, Some((middle, entry))),
                None => high = middle,
            }
        }
        Ok(best)
    }
}
