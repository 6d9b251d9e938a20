//! Joins of two streams, whose records meet if they are close in time.

use std::sync::Arc;
use std::time::Duration;

use super::results::RESULTS_A_STEP;
use super::{Side, Stream};
use crate::processor::{Context, Processor, Setup};
use crate::state::{Shape, State, Store, StoreId};
use crate::window::millis;
use crate::{Data, Item, Record, Result, Windowed};

/// How far from a record of the left stream those of the right one may lie.
#[derive(Debug, Clone, Copy)]
pub struct JoinWindow {
    before: i64,
    after: i64,
    grace: i64,
    is_eager: bool,
}

impl JoinWindow {
    /// So far either way, ends included.
    pub fn within(distance: Duration) -> Self {
        Self::between(distance, distance)
    }

    /// From `before` the left record to `after` it.
    pub fn between(before: Duration, after: Duration) -> Self {
        Self { before: millis(before), after: millis(after), grace: 0, is_eager: false }
    }

    /// How much longer a record waits for partners that are late. None by default.
    #[must_use]
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace: millis(grace), ..self }
    }

    /// A left or outer join reports a record without a partner at once, and again with each that comes later.
    #[must_use]
    pub fn eager(self) -> Self {
        Self { is_eager: true, ..self }
    }
}

type Join<L, R, O> = Arc<dyn Fn(Option<L>, Option<R>) -> Option<O> + Send + Sync>;

impl<K: Data, V: Data> Stream<K, V> {
    /// A result for each pair with one key within the window, at the later one's time. Both streams
    /// need the same number of partitions.
    pub fn join<R: Data, O: Item>(
        &self,
        other: &Stream<K, R>,
        window: JoinWindow,
        join: impl Fn(V, R) -> O + Send + Sync + 'static,
    ) -> Stream<K, O> {
        self.join_keeping(
            [false, false],
            other,
            window,
            Arc::new(move |left, right| Some(join(left?, right?))),
        )
    }

    /// The same, and one for each left record that has found no partner once its window has closed.
    pub fn left_join<R: Data, O: Item>(
        &self,
        other: &Stream<K, R>,
        window: JoinWindow,
        join: impl Fn(V, Option<R>) -> O + Send + Sync + 'static,
    ) -> Stream<K, O> {
        self.join_keeping(
            [true, false],
            other,
            window,
            Arc::new(move |left, right| Some(join(left?, right))),
        )
    }

    /// The same for the records of both sides.
    pub fn outer_join<R: Data, O: Item>(
        &self,
        other: &Stream<K, R>,
        window: JoinWindow,
        join: impl Fn(Option<V>, Option<R>) -> O + Send + Sync + 'static,
    ) -> Stream<K, O> {
        self.join_keeping(
            [true, true],
            other,
            window,
            Arc::new(move |left, right| Some(join(left, right))),
        )
    }

    fn join_keeping<R: Data, O: Item>(
        &self,
        keeps: [bool; 2],
        other: &Stream<K, R>,
        window: JoinWindow,
        join: Join<V, R, O>,
    ) -> Stream<K, O> {
        let name = self.next.name_for(&self.builder, "join");
        let (left_name, right_name) = (format!("{name}-left"), format!("{name}-right"));
        // A side that moves takes the other's format, so that equal keys meet.
        let keys = if self.is_rekeyed && !other.is_rekeyed {
            other.key_format()
        } else {
            self.key_format()
        };
        let left = Self { keys: Some(keys.clone()), ..self.clone() };
        let right = Stream { keys: Some(keys), next: self.next.clone(), ..other.clone() };
        let mirrored = JoinWindow { before: window.after, after: window.before, ..window };
        let halves =
            (left.half(&left_name, window, keeps[0]), right.half(&right_name, mirrored, keeps[1]));
        let stores = [halves.0.ids(), halves.1.ids()].concat();
        let both = left.in_key_partitions(&left_name).beside(&right.in_key_partitions(&right_name));
        both.process_values("join", &stores, move |setup| {
            Ok(WindowJoin {
                left: halves.0.open(setup)?,
                right: halves.1.open(setup)?,
                join: join.clone(),
            })
        })
    }

    fn half(&self, name: &str, window: JoinWindow, is_kept: bool) -> Half<Store<Windowed<K>, V>> {
        let ((keys, values), span) = (self.formats(), window.before + window.after);
        let store = |name: &str, shape| {
            self.next.place(Store::shaped(name, shape, keys.clone(), values.clone()))
        };
        let shape = Shape {
            width: (4 * span).max(1),
            retention: Some(span.max(window.before.max(window.after) + 1) + window.grace),
        };
        let lonely =
            (is_kept && !window.is_eager).then(|| store(&format!("{name}-lonely"), Shape::AGENDA));
        Half { seen: store(name, shape), lonely, is_kept, window }
    }
}

/// One side's stores. A row's window ends at its record's time, and starts at a serial number.
struct Half<S> {
    seen: S,
    /// Those without a partner so far, if they are to be reported.
    lonely: Option<S>,
    /// Whether its records count without a partner.
    is_kept: bool,
    /// Where its records' partners lie.
    window: JoinWindow,
}

type Open<K, V> = Half<State<Windowed<K>, V>>;

impl<K: Item, V: Item> Half<Store<Windowed<K>, V>> {
    fn ids(&self) -> Vec<StoreId> {
        [&self.seen].into_iter().chain(&self.lonely).map(Store::id).collect()
    }

    fn open(&self, setup: &Setup<'_>) -> Result<Open<K, V>> {
        let lonely = self.lonely.as_ref().map(|it| setup.open(it)).transpose()?;
        Ok(Half {
            seen: setup.open(&self.seen)?,
            lonely,
            is_kept: self.is_kept,
            window: self.window,
        })
    }
}

struct WindowJoin<K, L, R, O> {
    left: Open<K, L>,
    right: Open<K, R>,
    join: Join<L, R, O>,
}

impl<K: Data, L: Data, R: Data, O: Item> Processor<K, Side<L, R>> for WindowJoin<K, L, R, O> {
    type Key = K;
    type Value = O;

    fn process(&mut self, record: Record<K, Side<L, R>>, cx: &mut Context<'_, K, O>) -> Result<()> {
        let (side, rest) = record.split();
        self.advance(rest.timestamp, cx)?;
        let (time, Self { left, right, join }) = (self.time().max(rest.timestamp), self);
        match side {
            Side::Left(value) => left.meet(
                right,
                rest.map_value(|_, ()| value),
                time,
                |own, other| join(Some(own), other),
                cx,
            ),
            Side::Right(value) => right.meet(
                left,
                rest.map_value(|_, ()| value),
                time,
                |own, other| join(other, Some(own)),
                cx,
            ),
        }
    }

    fn advance(&mut self, time: i64, cx: &mut Context<'_, K, O>) -> Result<()> {
        let (time, Self { left, right, join }) = (self.time().max(time), self);
        left.give_up(time, |it| join(Some(it), None), cx)?;
        right.give_up(time, |it| join(None, Some(it)), cx)
    }
}

impl<K: Item, L: Item, R: Item, O> WindowJoin<K, L, R, O> {
    fn time(&self) -> i64 {
        self.left
            .seen
            .clock()
            .max(self.right.seen.clock())
            .max(self.left.given_up_at())
            .max(self.right.given_up_at())
    }
}

impl<K: Item, V: Item> Open<K, V> {
    fn given_up_at(&self) -> i64 {
        self.lonely.as_ref().map_or(0, State::clock)
    }

    /// At `time`, a record before this one can get no more partners.
    fn earliest_waiting(&self, time: i64) -> i64 {
        time - self.window.after - self.window.grace
    }

    fn give_up<O: Item>(
        &mut self,
        time: i64,
        alone: impl Fn(V) -> Option<O>,
        cx: &mut Context<'_, K, O>,
    ) -> Result<()> {
        let earliest = self.earliest_waiting(time);
        let Some(lonely) = &mut self.lonely else { return Ok(()) };
        let closed = lonely.take_before(earliest, RESULTS_A_STEP)?;
        if !closed.is_empty() {
            lonely.advance(time)?;
        }
        cx.scope.has_backlog |= closed.len() == RESULTS_A_STEP;
        cx.each_on_its_own(closed, |row, cx| {
            let (at, it) = row?;
            alone(it.value)
                .map_or(Ok(()), |joined| cx.forward(Record::new(at.key, joined, it.timestamp)))
        })
    }
}

impl<K: Data, V: Data> Open<K, V> {
    fn meet<P: Item, O: Item>(
        &mut self,
        other: &mut Open<K, P>,
        record: Record<K, V>,
        time: i64,
        join: impl Fn(V, Option<P>) -> Option<O>,
        cx: &mut Context<'_, K, O>,
    ) -> Result<()> {
        let emit = |partner: Option<P>, time: i64, cx: &mut Context<'_, K, O>| {
            let joined = join(record.value.clone(), partner);
            joined.map_or(Ok(()), |it| cx.forward(record.sibling(record.key.clone(), it).at(time)))
        };
        let own_time = record.timestamp;
        if record.value.is_null() || record.key.is_null() {
            let is_reported = self.is_kept && !record.value.is_null();
            cx.scope.counts.null += u64::from(!is_reported);
            return if is_reported { emit(None, own_time, cx) } else { Ok(()) };
        }
        let mut row = Windowed::new(record.key.clone(), self.seen.next_serial(), own_time);
        self.seen.put(&row, &record.value, own_time)?;
        let partners = other
            .seen
            .ending_in(&record.key, own_time - self.window.before..=own_time + self.window.after)?;
        cx.scope.counts.late += u64::from(own_time < self.earliest_waiting(time));
        // As in Kafka Streams, one that arrives after its window's end does not wait out the grace.
        let is_closed = own_time + self.window.after < time;
        match &mut self.lonely {
            Some(_) if partners.is_empty() && is_closed => return emit(None, own_time, cx),
            None if partners.is_empty() && self.is_kept => return emit(None, own_time, cx),
            Some(lonely) if partners.is_empty() => {
                return lonely.put(&row, &record.value, own_time);
            }
            _ => {}
        }
        for (window, partner) in partners {
            row.window = window;
            if let Some(lonely) = &mut other.lonely
                && lonely.get(&row)?.is_some()
            {
                lonely.delete(&row)?;
            }
            emit(Some(partner.value), own_time.max(partner.timestamp), cx)?;
        }
        Ok(())
    }
}
