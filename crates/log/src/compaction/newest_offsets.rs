use siphasher::sip128::SipHasher13;

/// The newest offset of each key, in a table of fixed size. It keeps hashes, so long keys cost no
/// more than short ones.
#[derive(Debug)]
pub(super) struct NewestOffsets {
    hasher: SipHasher13,
    /// A hash in two words, then the offset plus one. All zeros is free, and costs no memory.
    slots: Vec<[u64; 3]>,
    room: usize,
}

impl NewestOffsets {
    pub(super) fn new(most_keys: usize, memory_bytes: usize, secret: u128) -> Self {
        let slots = most_keys.saturating_mul(2).min(memory_bytes / size_of::<[u64; 3]>()).max(2);
        let hasher = SipHasher13::new_with_key(&secret.to_le_bytes());
        // Probing slows sharply in a fuller table.
        Self { hasher, slots: vec![[0; 3]; slots], room: slots * 3 / 4 }
    }

    /// Returns false if the key is new and the table is full.
    pub(super) fn insert(&mut self, key: &[u8], offset: i64) -> bool {
        let (position, [high, low]) = self.find(key);
        if self.slots[position][2] == 0 {
            let Some(room) = self.room.checked_sub(1) else { return false };
            self.room = room;
        }
        self.slots[position] = [high, low, offset as u64 + 1];
        true
    }

    pub(super) fn has_newer(&self, key: &[u8], offset: i64) -> bool {
        self.slots[self.find(key).0][2] > offset as u64 + 1
    }

    /// The key's slot or the free one where it belongs, and its hash.
    fn find(&self, key: &[u8]) -> (usize, [u64; 2]) {
        let hash: [u64; 2] = self.hasher.hash(key).as_u64().into();
        let mut position = (hash[0] % self.slots.len() as u64) as usize;
        while self.slots[position][2] != 0 && self.slots[position][..2] != hash {
            position = (position + 1) % self.slots.len();
        }
        (position, hash)
    }
}
