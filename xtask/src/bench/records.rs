//! The batches that the benchmarks send.

use bytes::Bytes;
use fastrand::Rng;
use moldau_wire::batch::BatchBuilder;
use moldau_wire::compression::Codec;

use crate::topic::timestamp_now;

pub(super) const VALUE_BYTES: usize = 100;

/// What a batch is made of. Its records have no key, and values of [`VALUE_BYTES`].
#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub records: i64,
    pub codec: Codec,
}

pub(super) const ONE_RECORD: Recipe = Recipe { records: 1, codec: Codec::None };
pub(super) const BATCH_16_KIB: Recipe = Recipe { records: 148, codec: Codec::None };
pub(super) const BATCH_500_KIB: Recipe = Recipe { records: 4_654, codec: Codec::None };
pub(super) const BATCH_LZ4: Recipe = Recipe { records: 600, codec: Codec::Lz4 };

impl Recipe {
    /// The same bytes every time, but for the timestamp.
    pub(super) fn build(self) -> Bytes {
        let (mut batch, mut rng) = (BatchBuilder::default(), Rng::with_seed(0));
        let timestamp = timestamp_now();
        for _ in 0..self.records {
            batch.push(timestamp, None, Some(event(&mut rng).as_bytes()), &[]);
        }
        batch.finish(self.codec).into()
    }
}

/// JSON with fixed names and random values, so that it compresses as real events do.
fn event(rng: &mut Rng) -> String {
    const ACTIONS: [&str; 4] = ["view", "cart", "sale", "exit"];
    let event = format!(
        r#"{{"user":{},"action":"{}","item":"{:08x}","cents":{},"session":"{:016x}"}}"#,
        rng.u32(..1_000_000),
        ACTIONS[rng.usize(..ACTIONS.len())],
        rng.u32(..),
        rng.u32(..100_000),
        rng.u64(..),
    );
    format!("{event:VALUE_BYTES$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_have_the_sizes_that_the_table_names() {
        assert_eq!(event(&mut Rng::with_seed(1)).len(), VALUE_BYTES);
        for (recipe, kib) in [(BATCH_16_KIB, 16), (BATCH_500_KIB, 500)] {
            let size = recipe.build().len();
            assert!((kib * 1024 - 2 * VALUE_BYTES..=kib * 1024).contains(&size), "{size}");
        }
        let compressed = BATCH_LZ4.build().len();
        assert!((28_000..32_000).contains(&compressed), "{compressed}");
    }
}
