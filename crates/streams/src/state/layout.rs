//! The bytes of stored keys and values.
//!
//! A value follows its timestamp. A windowed key is `SEGMENT LENGTH KEY END START`, where a segment
//! is a span of ends. So one key's windows lie together within a segment, and the oldest come first.
//! The empty key holds such a store's clock.

use std::ops::RangeInclusive;

use fjall::Slice;

use super::pages::{Entries, Read};
use crate::format::not_null;
use crate::{Error, Format, Item, Result, Window, Windowed};

const TIME: usize = 8;
const LENGTH: usize = 2;
/// With fewer segments left, trying each is quicker than looking for the next that is in use.
const FEW_SEGMENTS: i64 = 4;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Shape {
    /// Of a segment. It is part of the keys, so it must not depend on what a user may change freely.
    pub(crate) width: i64,
    /// `None` where the owner takes out what is due.
    pub(crate) retention: Option<i64>,
}

impl Shape {
    /// Ordered by the windows' ends alone.
    pub(crate) const AGENDA: Self = Self { width: 1, retention: None };

    pub(crate) fn scanned_by_key(retention: i64) -> Self {
        Self { width: retention.max(1), retention: Some(retention) }
    }

    pub(super) fn segment(self, time: i64) -> i64 {
        time.max(0) / self.width
    }

    pub(super) fn keys<K: Item>(self, keys: Format<K>) -> Format<Windowed<K>> {
        let writer = keys.clone();
        Format::custom(
            move |topic, bytes| {
                let bytes = not_null(bytes)?;
                let key =
                    inner_key(bytes).ok_or_else(|| Error::new("a stored key has no window"))?;
                Ok(Windowed { key: keys.read(topic, Some(key))?, window: window_of(bytes) })
            },
            move |topic, Windowed { key, window }, out| {
                out.extend(self.segment(window.end).to_be_bytes());
                out.extend([0; LENGTH]);
                let begin = out.len();
                writer.append(topic, key, out)?;
                // One that is longer is refused as a whole.
                let length = (out.len() - begin) as u16;
                out[begin - LENGTH..begin].copy_from_slice(&length.to_be_bytes());
                out.extend(
                    [window.end.max(0), window.start].into_iter().flat_map(i64::to_be_bytes),
                );
                Ok(true)
            },
        )
    }

    /// The entries of the key in `sample`, whose window does not matter, in the order of their ends.
    pub(super) fn windows(
        self,
        store: &impl Read,
        sample: &[u8],
        ends: RangeInclusive<i64>,
    ) -> Result<Entries> {
        let (mut low, mut high, mut found) = (sample.to_vec(), sample.to_vec(), Vec::new());
        let tail = sample.len() - 2 * TIME;
        for (bound, end, filler) in [(&mut low, ends.start(), 0), (&mut high, ends.end(), 0xff)] {
            bound[tail..][..TIME].copy_from_slice(&end.max(&0).to_be_bytes());
            bound[tail + TIME..].fill(filler);
        }
        let (mut segment, last) = (self.segment(*ends.start()), self.segment(*ends.end()));
        while segment <= last && !ends.is_empty() {
            if last - segment > FEW_SEGMENTS {
                let next = store.first_from(&segment.to_be_bytes())?;
                let Some(next) = next.map(|it| time_at(&it, 0)).filter(|&it| it <= last) else {
                    break;
                };
                segment = next;
            }
            low[..TIME].copy_from_slice(&segment.to_be_bytes());
            high[..TIME].copy_from_slice(&segment.to_be_bytes());
            store.scan_windows(&low, &high, &mut found)?;
            let Some(next) = segment.checked_add(1) else { break };
            segment = next;
        }
        Ok(found)
    }
}

pub(super) fn inner_key(stored: &[u8]) -> Option<&[u8]> {
    stored.get(TIME + LENGTH..stored.len().checked_sub(2 * TIME)?)
}

pub(super) fn window_of(stored: &[u8]) -> Window {
    let tail = stored.len().saturating_sub(2 * TIME);
    Window { end: time_at(stored, tail), start: time_at(stored, tail + TIME) }
}

pub(super) fn time_at(bytes: &[u8], place: usize) -> i64 {
    bytes.get(place..).and_then(|it| it.first_chunk()).map_or(0, |it| i64::from_be_bytes(*it))
}

pub(super) fn unstamp(stored: &[u8]) -> (i64, &[u8]) {
    (time_at(stored, 0), stored.get(TIME..).unwrap_or_default())
}

pub(super) fn fuse(head: &[u8], tail: &[u8]) -> Slice {
    let mut short = [0; 256];
    match short.get_mut(..head.len() + tail.len()) {
        Some(both) => {
            both[..head.len()].copy_from_slice(head);
            both[head.len()..].copy_from_slice(tail);
            Slice::new(both)
        }
        None => Slice::new(&[head, tail].concat()),
    }
}
