//! Which offset here a record from there has got.

const MAX_RANGES: usize = 2048;
const RANGES_STORED: usize = 8;

/// Runs of records that have no gap on either side, in order.
#[derive(Default)]
pub(super) struct Ranges(Vec<Range>);

#[derive(Clone, Copy)]
struct Range {
    original: i64,
    copy: i64,
    length: i64,
}

impl Ranges {
    /// Reads what [`latest`](Self::latest) gives.
    pub(super) fn parse(text: &str) -> Self {
        let range = |text: &str| {
            let mut numbers = text
                .split(':')
                .map(|it| it.parse().ok().filter(|it| (0..i64::MAX / 2).contains(it)));
            Some(Range {
                original: numbers.next()??,
                copy: numbers.next()??,
                length: numbers.next()??,
            })
        };
        Self(text.split(',').filter_map(range).collect())
    }

    pub(super) fn latest(&self) -> String {
        let latest = &self.0[self.0.len().saturating_sub(RANGES_STORED)..];
        Vec::from_iter(latest.iter().map(|it| format!("{}:{}:{}", it.original, it.copy, it.length)))
            .join(",")
    }

    pub(super) fn add(&mut self, original: i64, copy: i64) {
        // The other topic has started again.
        if self.0.last().is_some_and(|it| original < it.original + it.length) {
            self.0.clear();
        }
        match self.0.last_mut() {
            Some(last)
                if (last.original + last.length, last.copy + last.length) == (original, copy) =>
            {
                last.length += 1
            }
            _ => self.0.push(Range { original, copy, length: 1 }),
        }
        if self.0.len() > MAX_RANGES {
            let mut index = 0_usize..;
            self.0.retain(|_| index.next().is_some_and(|it| it % 2 == 0 || it > MAX_RANGES / 2));
        }
    }

    /// For a reader whose next record there is `offset`. Where ranges have been forgotten it is too
    /// early, and never too late.
    pub(super) fn translate(&self, offset: i64) -> Option<i64> {
        let range = self.0.iter().rfind(|it| it.original <= offset)?;
        Some(range.copy + range.length.min(offset - range.original))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reader_never_skips_a_record_and_near_the_end_repeats_none() {
        let (mut random, mut ranges, mut pairs) =
            (fastrand::Rng::with_seed(1), Ranges::default(), vec![(0, 0)]);
        for _ in 0..20_000 {
            let (original, copy) = pairs[pairs.len() - 1];
            ranges.add(original, copy);
            pairs.push((
                original + 1 + i64::from(random.u8(..8) == 0),
                copy + 1 + i64::from(random.u8(..8) == 0),
            ));
        }
        let stored = Ranges::parse(&ranges.latest());
        for (index, pair) in pairs.windows(2).enumerate().rev().skip(1) {
            let ([(read, copy), (_, next_copy)], is_recent) = ([pair[0], pair[1]], index > 19_995);
            let translated = ranges.translate(read + 1).unwrap();
            assert!(translated <= next_copy && (translated > copy || index < 18_000), "{index}");
            assert!(!is_recent || stored.translate(read + 1) == Some(translated));
        }
        assert!(ranges.0.len() <= MAX_RANGES);
    }
}
