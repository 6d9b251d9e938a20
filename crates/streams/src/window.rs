//! Spans of event time.

use std::time::Duration;

use crate::format::not_null;
use crate::{Data, Error, Format, Item, Result};

/// A hopping window may overlap so many others.
const MAX_OVERLAP: i64 = 100_000;
/// Far beyond any real span, and small enough that sums of a few cannot overflow.
pub(crate) const MAX_TIME: i64 = i64::MAX / 8;

/// In milliseconds since 1970. A tumbling or hopping window leaves out its end; the others hold it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Window {
    pub start: i64,
    pub end: i64,
}

/// The key of a windowed result.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Windowed<K> {
    pub key: K,
    pub window: Window,
}

/// How a group's records are divided by time.
#[derive(Debug, Clone, Copy)]
pub struct Windows {
    pub(crate) kind: Kind,
    pub(crate) grace: i64,
    pub(crate) retention: i64,
    pub(crate) is_final: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    Hopping { size: i64, advance: i64 },
    Sliding { size: i64 },
    Session { gap: i64 },
}

pub(crate) fn millis(span: Duration) -> i64 {
    span.as_millis().min(MAX_TIME as u128) as i64
}

impl<K> Windowed<K> {
    /// `key` from `start` to `end`.
    pub fn new(key: K, start: i64, end: i64) -> Self {
        Self { key, window: Window { start, end } }
    }
}

impl Windows {
    /// One after another, from 1970 on.
    pub fn tumbling(size: Duration) -> Self {
        Self::hopping(size, size)
    }

    /// A new one begins every `advance`, so they overlap.
    pub fn hopping(size: Duration, advance: Duration) -> Self {
        Self::of(Kind::Hopping { size: millis(size), advance: millis(advance) })
    }

    /// One for each set of records that lie within `size` of each other: a window ends at every
    /// record, and another begins just after it.
    pub fn sliding(size: Duration) -> Self {
        Self::of(Kind::Sliding { size: millis(size) })
    }

    /// A key's records belong together until it pauses for longer than `gap`.
    pub fn session(gap: Duration) -> Self {
        Self::of(Kind::Session { gap: millis(gap) })
    }

    fn of(kind: Kind) -> Self {
        Self { kind, grace: 0, retention: 0, is_final: false }
    }

    /// How long a window takes late records, once stream time has passed it. None by default.
    #[must_use]
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: millis(grace), ..self }
    }

    /// Keeps a window for queries until stream time is at least this far past its end.
    #[must_use]
    pub fn retain(self, retention: Duration) -> Self {
        Self { retention: millis(retention), ..self }
    }

    /// Gives one result for each window, when it closes, in place of every update.
    #[must_use]
    pub fn final_results(self) -> Self {
        Self { is_final: true, ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let problem = match self.kind {
            Kind::Hopping { size, advance } if !(1..=size).contains(&advance) => {
                "a window's advance must lie between a millisecond and its size"
            }
            Kind::Hopping { size, advance } if size / advance > MAX_OVERLAP => {
                "a record would fall into more than 100,000 windows; advance in larger steps"
            }
            Kind::Session { gap: 0 } => "a session's gap must be at least a millisecond",
            _ => return Ok(()),
        };
        Err(Error::invalid(problem))
    }

    /// At this stream time, a window that ends earlier than this is closed.
    pub(crate) fn earliest_open_end(&self, time: i64) -> i64 {
        time - self.grace
            + match self.kind {
                Kind::Hopping { .. } => 1,
                Kind::Sliding { .. } => 0,
                Kind::Session { gap } => -gap,
            }
    }
}

impl<K: Item> Format<Windowed<K>> {
    /// As Kafka Streams writes the key of a tumbling, hopping or sliding window: with its start.
    pub fn time_windowed(keys: Format<K>, size: Duration) -> Self {
        let size = millis(size);
        Self::with_suffix(
            keys,
            |it| [it.start],
            move |[start]| Window { start, end: start.saturating_add(size) },
        )
    }

    /// As it writes the key of a session: with its end and its start.
    pub fn session_windowed(keys: Format<K>) -> Self {
        Self::with_suffix(keys, |it| [it.end, it.start], |[end, start]| Window { start, end })
    }

    fn with_suffix<const N: usize>(
        keys: Format<K>,
        times: fn(Window) -> [i64; N],
        window: impl Fn([i64; N]) -> Window + Send + Sync + 'static,
    ) -> Self {
        let writer = keys.clone();
        let mut format = Self::custom(
            move |topic, bytes| {
                let bytes = not_null(bytes)?;
                let length = bytes.len().checked_sub(8 * N);
                let (key, suffix) =
                    bytes.split_at(length.ok_or_else(|| Error::new("the key has no window"))?);
                let times =
                    std::array::from_fn(|index| i64::from_be_bytes(suffix.as_chunks().0[index]));
                Ok(Windowed { key: keys.read(topic, Some(key))?, window: window(times) })
            },
            move |topic, value, out| {
                writer.append(topic, &value.key, out)?;
                out.extend(times(value.window).into_iter().flat_map(i64::to_be_bytes));
                Ok(true)
            },
        );
        format.window_bytes = 8 * N;
        format
    }
}

/// An aggregate's results carry the format that suits their windows. This one suits any.
impl<K: Data> Data for Windowed<K> {
    fn format() -> Format<Self> {
        Format::session_windowed(K::format())
    }

    fn is_null(&self) -> bool {
        self.key.is_null()
    }
}
