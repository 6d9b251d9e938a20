use std::hash::Hash;

use foldhash::HashMap;
use moldau_wire::ErrorCode;

const MAX_REPEATS: u32 = 8;

/// Keeps a small request from asking for a huge reply by naming one large thing over and over.
pub(super) struct Repeats<K>(HashMap<K, u32>);

impl<K: Eq + Hash> Repeats<K> {
    pub(super) fn new() -> Self {
        Self(HashMap::default())
    }

    pub(super) fn admit(&mut self, key: K) -> Result<(), ErrorCode> {
        let count = self.0.entry(key).or_default();
        *count += 1;
        if *count > MAX_REPEATS { Err(ErrorCode::INVALID_REQUEST) } else { Ok(()) }
    }
}
