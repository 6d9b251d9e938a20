//! Which partition a record goes to.

use std::fmt;
use std::sync::Arc;

use super::Record;

/// How partitions are chosen for records that name none.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Partitioning {
    /// Keys go by [`partition_for_key`]. Other records fill a batch of one partition, then the next.
    Sticky,
    /// Keys go by [`partition_for_key`]. Other records take the partitions in turn.
    RoundRobin,
    /// For records with and without keys.
    Custom(Arc<dyn Partitioner>),
}

/// A rule of your own, such as a closure. It runs under the producer's lock, so it must be quick and
/// must not use the producer. It is asked again if a record has had to wait.
pub trait Partitioner: Send + Sync {
    /// A partition from 0 to below `partition_count`.
    fn partition(&self, record: &Record<'_>, partition_count: i32) -> i32;
}

impl<F: Fn(&Record<'_>, i32) -> i32 + Send + Sync> Partitioner for F {
    fn partition(&self, record: &Record<'_>, partition_count: i32) -> i32 {
        self(record, partition_count)
    }
}

impl fmt::Debug for dyn Partitioner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Partitioner")
    }
}

/// The partition that Java's producer gives `key`.
#[inline]
pub fn partition_for_key(key: &[u8], partition_count: i32) -> i32 {
    (murmur2(key) & i32::MAX) % partition_count.max(1)
}

/// 32-bit MurmurHash2, with Kafka's seed.
fn murmur2(bytes: &[u8]) -> i32 {
    const SEED: u32 = 0x9747_b28c;
    let scramble = |word: u32| word.wrapping_mul(0x5bd1_e995);
    let (words, tail) = bytes.as_chunks::<4>();
    let mut hash = words.iter().fold(SEED ^ bytes.len() as u32, |hash, word| {
        let word = scramble(u32::from_le_bytes(*word));
        scramble(hash) ^ scramble(word ^ word >> 24)
    });
    if !tail.is_empty() {
        hash = scramble(hash ^ tail.iter().rfold(0, |word, &byte| word << 8 | u32::from(byte)));
    }
    hash = scramble(hash ^ hash >> 13);
    (hash ^ hash >> 15) as i32
}

#[cfg(test)]
mod tests {
    #[test]
    fn murmur2_gives_the_values_that_java_does() {
        for (key, hash) in [
            ("", 275_646_681),
            ("21", -973_932_308),
            ("abc", 479_470_107),
            ("foobar", -790_332_482),
            ("a-little-bit-long-string", -985_981_536),
            ("a-little-bit-longer-string", -1_486_304_829),
        ] {
            assert_eq!(super::murmur2(key.as_bytes()), hash, "{key:?}");
        }
    }
}
