//! Reads batch headers straight from a broker's files, sharing no code with the broker.

use std::fs;

use anyhow::{Context, Result};

use super::broker::Broker;
use super::client::CODECS;

/// The codec of each record of a partition of the test's topic, in the order of their offsets.
pub(super) fn codecs(broker: &Broker, partition: u32) -> Result<Vec<&'static str>> {
    let mut codecs = Vec::new();
    for segment in broker.segments(partition)? {
        let file = fs::read(&segment)?;
        let mut rest = &file[..];
        while !rest.is_empty() {
            let (codec, count) = take_batch(&mut rest)
                .with_context(|| format!("{} holds more than whole batches", segment.display()))?;
            codecs.extend(std::iter::repeat_n(codec, count));
        }
    }
    Ok(codecs)
}

/// Steps over one batch, and returns its codec and its number of records.
fn take_batch(bytes: &mut &[u8]) -> Option<(&'static str, usize)> {
    const LENGTH_AT: usize = 8;
    const LOW_ATTRIBUTES_AT: usize = 22;
    const COUNT_AT: usize = 57;
    let number_at = |bytes: &[u8], at: usize| {
        Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    };

    let batch = bytes.split_off(..LENGTH_AT + 4 + number_at(bytes, LENGTH_AT)?)?;
    let codec = CODECS.get(usize::from(batch.get(LOW_ATTRIBUTES_AT)? & 0b111))?;
    Some((codec, number_at(batch, COUNT_AT)?))
}
