//! Groups of a stream's records, and their aggregates.

use std::sync::Arc;
use std::time::Duration;

use super::aggregate::{Fold, WindowedAggregate};
use super::results::Stores;
use super::stream::Choices;
use super::table::rule;
use super::{Stream, Table};
use crate::record::Change;
use crate::state::{Shape, Store};
use crate::window::Kind;
use crate::{Data, Error, Format, Item, Record, Windowed, Windows};

/// A stream's records by key, on their way to an aggregate. Null keys are left out. So are null
/// values, except by tumbling, hopping and session windows, as in Kafka Streams.
#[derive(Clone)]
pub struct Grouped<K, V> {
    records: Stream<K, V>,
    name: String,
    choices: Choices,
    is_null: fn(&V) -> bool,
}

/// The same by key and window.
#[derive(Clone)]
pub struct WindowedGroups<K, V>(Grouped<K, V>, Windows);

/// What a record of a [cogroup](Grouped::cogroup) does to the aggregate.
#[derive(Clone)]
pub struct Step<K, A> {
    apply: Arc<Apply<K, A>>,
    is_of_null: bool,
}

type Apply<K, A> = dyn Fn(&K, &mut A) + Send + Sync;

impl<K, A> Step<K, A> {
    /// To be handed to `aggregate`.
    pub fn apply(key: &K, step: Self, aggregate: &mut A) {
        (step.apply)(key, aggregate);
    }
}

impl<K: Data, V: Data> Stream<K, V> {
    /// Groups by the present key, and repartitions if a step has changed that.
    pub fn group_by_key(&self) -> Grouped<K, V> {
        let name = self.next.name_for(&self.builder, "group");
        let present = self.value_step("group", |it, cx| {
            let is_null = it.key.is_null();
            cx.scope.counts.null += u64::from(is_null);
            if is_null { Ok(()) } else { cx.forward(it) }
        });
        let records = Self { values: self.values.clone(), ..present }.in_key_partitions(&name);
        Grouped { records, name, choices: self.next.clone(), is_null: V::is_null }
    }
}

impl<K: Item, V: Data> Stream<K, V> {
    /// Groups by a new key, through a repartition topic.
    pub fn group_by<K2: Data>(
        &self,
        key: impl Fn(&K, &V) -> K2 + Send + Sync + 'static,
    ) -> Grouped<K2, V> {
        Stream { next: self.next.clone(), ..self.select_key(key) }.group_by_key()
    }
}

impl<K: Data, V: Item> Grouped<K, V> {
    /// Gives the aggregate that follows a name of its own. Each needs one if several follow.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// Keeps that aggregate's stores in memory.
    #[must_use]
    pub fn in_memory(&self) -> Self {
        Self { choices: Choices { name: None, is_in_memory: true }, ..self.clone() }
    }

    /// Divides each group by time.
    pub fn windowed_by(&self, windows: Windows) -> WindowedGroups<K, V> {
        WindowedGroups(self.clone(), windows)
    }

    /// The number of each key's records.
    pub fn count(&self) -> Table<K, i64> {
        self.fold("count", i64::format(), Fold::count())
    }

    /// Each key's values, combined from first to last.
    pub fn reduce(&self, combine: impl Fn(V, V) -> V + Send + Sync + 'static) -> Table<K, V>
    where
        V: Data,
    {
        self.fold("reduce", self.records.formats().1, Fold::reduce(combine))
    }

    /// Each key starts as `initial`, and `add` takes in each of its values.
    pub fn aggregate<A: Data>(
        &self,
        initial: A,
        add: impl Fn(&K, V, &mut A) + Send + Sync + 'static,
    ) -> Table<K, A> {
        self.fold("aggregate", A::format(), Fold::aggregate(initial, add))
    }

    /// Begins one aggregate of several streams. Add the others with [`and`](Grouped::and), and end
    /// with `aggregate(initial, Step::apply)`, with windows or without.
    pub fn cogroup<A: Item>(
        &self,
        add: impl Fn(&K, &V, &mut A) + Send + Sync + 'static,
    ) -> Grouped<K, Step<K, A>> {
        let (add, is_null) = (Arc::new(add), self.is_null);
        let records = self.records.value_step("cogroup", move |it, cx| {
            let add = Arc::clone(&add);
            cx.forward(it.map_value(|_, value| Step {
                is_of_null: is_null(&value),
                apply: Arc::new(move |key, all| add(key, &value, all)),
            }))
        });
        Grouped {
            records,
            name: self.name.clone(),
            choices: self.choices.clone(),
            is_null: |it| it.is_of_null,
        }
    }

    fn fold<A: Item>(&self, kind: &str, values: Format<A>, fold: Fold<K, V, A>) -> Table<K, A> {
        let store = self.choices.place(Store::key_value_with(
            &self.name,
            self.records.key_format(),
            values,
        ));
        let is_null = self.is_null;
        self.records.tabulate(kind, store, &[], move |_| {
            let fold = fold.clone();
            Ok(rule(move |record: Record<K, V>, results, cx| {
                if is_null(&record.value) {
                    cx.scope.counts.null += 1;
                    return Ok(());
                }
                let old = results.state.get_stamped(&record.key)?;
                let (time, old) = (
                    old.as_ref().map_or(0, |it| it.timestamp).max(record.timestamp),
                    old.map(|it| it.value),
                );
                let change =
                    |key: &K, value| Change { new: Some((fold.add)(key, value, old.clone())), old };
                results.set(record.at(time).map_value(change), cx)
            }))
        })
    }
}

impl<K: Data, A: Item> Grouped<K, Step<K, A>> {
    /// With one more stream, which needs the same number of partitions.
    pub fn and<V: Item>(
        &self,
        other: &Grouped<K, V>,
        add: impl Fn(&K, &V, &mut A) + Send + Sync + 'static,
    ) -> Self {
        let records = self.records.merge(&other.cogroup(add).records);
        records.builder.edit(|graph| graph.copartitioned.push(records.nodes.clone()));
        Self { records, ..self.clone() }
    }
}

impl<K: Data, V: Item> WindowedGroups<K, V> {
    /// The number of records of each key and window.
    pub fn count(&self) -> Table<Windowed<K>, i64> {
        self.fold("count", i64::format(), Fold::count())
    }

    /// Their values, combined in the order in which they came.
    pub fn reduce(
        &self,
        combine: impl Fn(V, V) -> V + Send + Sync + 'static,
    ) -> Table<Windowed<K>, V>
    where
        V: Data,
    {
        self.fold("reduce", self.0.records.formats().1, Fold::reduce(combine))
    }

    /// Each starts as `initial`, and `add` takes in each of its values. Not for sessions.
    pub fn aggregate<A: Data>(
        &self,
        initial: A,
        add: impl Fn(&K, V, &mut A) + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        self.fold("aggregate", A::format(), Fold::aggregate(initial, add))
    }

    /// The same for sessions. When a record bridges two, `merge` takes the later into the earlier.
    pub fn aggregate_sessions<A: Data>(
        &self,
        initial: A,
        add: impl Fn(&K, V, &mut A) + Send + Sync + 'static,
        merge: impl Fn(A, A) -> A + Send + Sync + 'static,
    ) -> Table<Windowed<K>, A> {
        self.fold(
            "aggregate",
            A::format(),
            Fold { merge: Some(Arc::new(merge)), ..Fold::aggregate(initial, add) },
        )
    }

    fn fold<A: Item>(
        &self,
        kind: &str,
        values: Format<A>,
        fold: Fold<K, V, A>,
    ) -> Table<Windowed<K>, A> {
        let Self(Grouped { records, name, choices, is_null }, windows) = self.clone();
        let keys = records.key_format();
        let timed =
            |size: i64| Format::time_windowed(keys.clone(), Duration::from_millis(size as u64));
        // Past its end, a window is kept for late records, and for those that start from it.
        let (width, needed, public_keys) = match windows.kind {
            Kind::Hopping { size, advance } => (advance, size, timed(size)),
            Kind::Sliding { size } => (2 * size, 2 * size + 2, timed(size)),
            Kind::Session { gap } => (2 * gap, gap + 1, Format::session_windowed(keys.clone())),
        };
        windows.check().unwrap_or_else(|mistake| records.builder.refuse(mistake));
        if matches!(windows.kind, Kind::Session { .. }) && fold.merge.is_none() {
            records.builder.refuse(Error::invalid("sessions can merge; use `aggregate_sessions`"));
        }
        let shape = Shape {
            width: width.max(1),
            retention: Some(windows.retention.max(needed + windows.grace)),
        };
        let store = |name: &str, shape| {
            choices.place(Store::shaped(name, shape, keys.clone(), values.clone()))
        };
        let agenda = windows.is_final.then(|| store(&format!("{name}-open"), Shape::AGENDA));
        let stores = Stores { table: store(&name, shape), agenda };
        let table = stores.table.clone();
        let changes = records.process(kind, &stores.ids(), move |setup| {
            Ok(WindowedAggregate {
                windows,
                is_null,
                fold: fold.clone(),
                results: stores.open(setup)?,
            })
        });
        Table::in_store(Stream { keys: Some(public_keys), is_rekeyed: false, ..changes }, table)
    }
}
