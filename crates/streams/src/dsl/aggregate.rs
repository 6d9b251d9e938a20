//! Which windows a record changes, for each kind of window.

use std::sync::Arc;

use super::results::{Changes, Results};
use crate::processor::Processor;
use crate::record::Change;
use crate::state::Stamped;
use crate::window::Kind;
use crate::{Item, Record, Result, Window, Windowed, Windows};

type Add<K, V, A> = dyn Fn(&K, V, Option<A>) -> A + Send + Sync;

#[derive(Clone)]
pub(super) struct Fold<K, V, A> {
    pub(super) add: Arc<Add<K, V, A>>,
    pub(super) merge: Option<Arc<dyn Fn(A, A) -> A + Send + Sync>>,
}

impl<K, V> Fold<K, V, i64> {
    pub(super) fn count() -> Self {
        Self {
            add: Arc::new(|_, _, count| count.unwrap_or(0) + 1),
            merge: Some(Arc::new(|a, b| a + b)),
        }
    }
}

impl<K, V> Fold<K, V, V> {
    pub(super) fn reduce(combine: impl Fn(V, V) -> V + Send + Sync + 'static) -> Self {
        let combine = Arc::new(combine);
        let merge = Arc::clone(&combine);
        let add = move |_: &K, value, earlier| match earlier {
            Some(earlier) => combine(earlier, value),
            None => value,
        };
        Self { add: Arc::new(add), merge: Some(merge) }
    }
}

impl<K, V, A: Item> Fold<K, V, A> {
    pub(super) fn aggregate(
        initial: A,
        add: impl Fn(&K, V, &mut A) + Send + Sync + 'static,
    ) -> Self {
        let add = move |key: &K, value, earlier: Option<A>| {
            let mut all = earlier.unwrap_or_else(|| initial.clone());
            add(key, value, &mut all);
            all
        };
        Self { add: Arc::new(add), merge: None }
    }
}

pub(super) struct WindowedAggregate<K, V, A> {
    pub(super) windows: Windows,
    pub(super) is_null: fn(&V) -> bool,
    pub(super) fold: Fold<K, V, A>,
    pub(super) results: Results<Windowed<K>, A>,
}

type Out<'a, K, A> = Changes<'a, Windowed<K>, A>;

impl<K: Item, V: Item, A: Item> Processor<K, V> for WindowedAggregate<K, V, A> {
    type Key = Windowed<K>;
    type Value = Change<A>;

    fn process(&mut self, record: Record<K, V>, cx: &mut Out<'_, K, A>) -> Result<()> {
        let time = self.results.state.clock().max(record.timestamp);
        let open = self.windows.earliest_open_end(time);
        match self.windows.kind {
            Kind::Hopping { size, advance } => self.hop(record, size, advance, open, cx)?,
            Kind::Sliding { .. } if (self.is_null)(&record.value) => {
                cx.scope.counts.null += 1;
                return Ok(());
            }
            Kind::Sliding { size } => self.slide(&record, size, open, cx)?,
            Kind::Session { gap } => self.extend_session(record, gap, open, cx)?,
        }
        // A result that is null has not been written, and so has not moved the clock.
        if self.results.state.clock() < time {
            self.results.state.advance(time)?;
        }
        self.results.close_before(open, cx).map(drop)
    }

    /// The clock moves only if that closes something, so that an idle task has nothing to commit.
    fn advance(&mut self, time: i64, cx: &mut Out<'_, K, A>) -> Result<()> {
        let time = self.results.state.clock().max(time);
        let closed = self.results.close_before(self.windows.earliest_open_end(time), cx);
        if !matches!(closed, Ok(false)) {
            self.results.state.advance(time)?;
        }
        closed.map(drop)
    }

    fn flush(&mut self, cx: &mut Out<'_, K, A>) -> Result<()> {
        self.results.flush(cx)
    }
}

impl<K: Item, V: Item, A: Item> WindowedAggregate<K, V, A> {
    #[inline]
    fn hop(
        &mut self,
        record: Record<K, V>,
        size: i64,
        advance: i64,
        open: i64,
        cx: &mut Out<'_, K, A>,
    ) -> Result<()> {
        let (first, last) =
            ((record.timestamp - size + advance).max(0) / advance, record.timestamp / advance);
        let mut add = |record: Record<K, V>, index: i64| {
            let record = record.map(|key, value| {
                (Windowed::new(key, index * advance, index * advance + size), value)
            });
            if record.key.window.end < open {
                cx.scope.counts.late += 1;
                return Ok(());
            }
            let old = self.results.state.get_stamped(&record.key)?;
            self.add(record, old, true, cx)
        };
        (first..last).try_for_each(|index| add(record.clone(), index))?;
        add(record, last)
    }

    /// `earlier` is what the window holds without the record, which is news unless it `is_known`.
    #[inline]
    fn add(
        &mut self,
        record: Record<Windowed<K>, V>,
        earlier: Option<Stamped<A>>,
        is_known: bool,
        cx: &mut Out<'_, K, A>,
    ) -> Result<()> {
        let time = earlier.as_ref().map_or(0, |it| it.timestamp).max(record.timestamp);
        let earlier = earlier.map(|it| it.value);
        let old = is_known.then(|| earlier.clone()).flatten();
        let change = |it: &Windowed<K>, value| Change {
            old,
            new: Some((self.fold.add)(&it.key, value, earlier)),
        };
        self.results.set(record.at(time).map_value(change), cx)
    }

    /// The contents of a sliding window change only where one begins. So a new window holds what the
    /// nearest one before it holds, unless all of that one's records, the newest included, are earlier.
    fn slide(
        &mut self,
        record: &Record<K, V>,
        size: i64,
        open: i64,
        cx: &mut Out<'_, K, A>,
    ) -> Result<()> {
        let time = record.timestamp;
        if time + 1 + size < open {
            cx.scope.counts.late += 1;
            return Ok(());
        }
        let near = self.results.state.ending_in(&record.key, time - size..=time + 1 + size)?;
        let exists = |start: i64| near.iter().any(|it| it.0.start == start);
        let at_or_before = |start: i64| near.iter().rfind(|it| it.0.start <= start).map(|it| &it.1);
        let contents = |start: i64| at_or_before(start).filter(|it| it.timestamp >= start).cloned();
        let key = |start: i64| Windowed::new(record.key.clone(), start, start + size);

        let earliest = (time - size).max(0);
        let after_previous = at_or_before(earliest).map(|it| it.timestamp + 1);
        let known = near.iter().map(|it| it.0.start);
        let mut starts = Vec::from_iter(
            known.chain(after_previous).filter(|it| (earliest + 1..=time).contains(it)),
        );
        starts.push(earliest);
        starts.sort_unstable();
        starts.dedup();
        for start in starts {
            if start + size < open {
                cx.scope.counts.late += 1;
            } else {
                self.add(
                    record.sibling(key(start), record.value.clone()),
                    contents(start),
                    exists(start),
                    cx,
                )?;
            }
        }
        match contents(time + 1).filter(|_| !exists(time + 1)) {
            Some(later) => {
                let change = Change { old: None, new: Some(later.value) };
                self.results.set(record.sibling(key(time + 1), change).at(later.timestamp), cx)
            }
            None => Ok(()),
        }
    }

    fn extend_session(
        &mut self,
        record: Record<K, V>,
        gap: i64,
        open: i64,
        cx: &mut Out<'_, K, A>,
    ) -> Result<()> {
        let time = record.timestamp;
        let touched = self.results.state.windows(&record.key, time - gap..=time + gap)?;
        let whole = touched.iter().fold(Window { start: time, end: time }, |all, (one, _)| {
            Window { start: all.start.min(one.start), end: all.end.max(one.end) }
        });
        if whole.end < open {
            cx.scope.counts.late += 1;
            return Ok(());
        }
        let merge = self.fold.merge.as_deref().expect("checked as the topology was built");
        let earlier = touched.iter().map(|it| it.1.value.clone()).reduce(merge);
        // As in Kafka Streams, only a session of one instant is updated in place.
        let is_in_place = whole.start == whole.end;
        for (window, old) in touched.into_iter().filter(|_| !is_in_place) {
            let gone = Change { old: Some(old.value), new: None };
            self.results.set(
                record.sibling(Windowed { key: record.key.clone(), window }, gone).at(window.end),
                cx,
            )?;
        }
        let record =
            record.at(whole.end).map(|key, value| (Windowed { key, window: whole }, value));
        self.add(record, earlier.map(|value| Stamped { value, timestamp: 0 }), is_in_place, cx)
    }
}
