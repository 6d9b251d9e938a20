//! A table, and its conversions from and to a stream.

use std::sync::Arc;

use super::Stream;
use super::results::{Changes, Results, Stores};
use super::stream::Choices;
use crate::processor::{Processor, Setup};
use crate::record::Change;
use crate::state::{Shape, Stamped, Store, StoreId};
use crate::{Data, Format, Item, Record, Result};

/// The latest value of each key. Steps that follow it see its updates.
#[derive(Clone)]
pub struct Table<K, V> {
    pub(super) changes: Stream<K, Change<V>>,
    pub(super) values: Option<Format<V>>,
    pub(super) lookup: Lookup<K, V>,
    /// Unless it is worked out from another table's.
    pub(super) store: Option<Store<K, V>>,
    /// How a windowed table's rows are stored, and expire.
    pub(super) layout: Option<(Format<K>, Shape)>,
}

pub(super) type Getter<K, V> = Box<dyn FnMut(&K) -> Result<Option<Stamped<V>>>>;
type Open<K, V> = dyn Fn(&Setup<'_>) -> Result<Getter<K, V>> + Send + Sync;

/// How a join reads a table's rows.
#[derive(Clone)]
pub(super) struct Lookup<K, V> {
    pub(super) store: StoreId,
    pub(super) open: Arc<Open<K, V>>,
}

/// A processor whose results are a table.
pub(super) struct Tabulate<K, V, F> {
    results: Results<K, V>,
    each: F,
}

impl<K: Item, V: Item, I, F> Processor<K, I> for Tabulate<K, V, F>
where
    F: FnMut(Record<K, I>, &mut Results<K, V>, &mut Changes<'_, K, V>) -> Result<()> + 'static,
{
    type Key = K;
    type Value = Change<V>;

    #[inline]
    fn process(&mut self, record: Record<K, I>, cx: &mut Changes<'_, K, V>) -> Result<()> {
        (self.each)(record, &mut self.results, cx)
    }

    fn flush(&mut self, cx: &mut Changes<'_, K, V>) -> Result<()> {
        self.results.flush(cx)
    }
}

/// Only helps the compiler with the closure's lifetimes.
pub(super) fn rule<K, I, V, F>(each: F) -> F
where
    F: FnMut(Record<K, I>, &mut Results<K, V>, &mut Changes<'_, K, V>) -> Result<()>,
{
    each
}

impl<K: Data, I: Item> Stream<K, I> {
    /// A table in `store`, which the rule that `make` returns keeps up to date. It may `read` others.
    pub(super) fn tabulate<V: Item, F>(
        &self,
        name: &str,
        store: Store<K, V>,
        read: &[StoreId],
        make: impl Fn(&Setup<'_>) -> Result<F> + Send + Sync + 'static,
    ) -> Table<K, V>
    where
        F: FnMut(Record<K, I>, &mut Results<K, V>, &mut Changes<'_, K, V>) -> Result<()> + 'static,
    {
        let stores = Stores::plain(store.clone());
        let changes = self.process_values(name, &[&stores.ids(), read].concat(), move |setup| {
            Ok(Tabulate { results: stores.open(setup)?, each: make(setup)? })
        });
        Table::in_store(changes, store)
    }
}

impl<K: Item, V: Item> Results<K, V> {
    /// Sets or deletes a row, whatever it was.
    pub(super) fn replace(
        &mut self,
        record: Record<K, Option<V>>,
        cx: &mut Changes<'_, K, V>,
    ) -> Result<()> {
        let old = self.state.get(&record.key)?;
        self.set(record.map_value(|_, new| Change { old, new }), cx)
    }
}

impl<K: Data, V: Data> Stream<K, Option<V>> {
    /// Takes each record as the new value of its key, and `None` as its deletion. For a stream that
    /// has no deletions, put `map_values(Some)` first.
    pub fn to_table(&self) -> Table<K, V> {
        let name = self.next.name_for(&self.builder, "table");
        let values = self.values.clone().map_or_else(V::format, Format::from_nullable);
        let store = self.next.place(Store::key_value_with(&name, self.key_format(), values));
        self.in_key_partitions(&name).tabulate("table", store, &[], |_| {
            Ok(rule(|record: Record<K, Option<V>>, results, cx| {
                if record.key.is_null() {
                    cx.scope.counts.null += 1;
                    return Ok(());
                }
                results.replace(record, cx)
            }))
        })
    }
}

impl<K: Item, V: Item> Table<K, V> {
    pub(super) fn in_store(changes: Stream<K, Change<V>>, store: Store<K, V>) -> Self {
        let (own, layout) =
            (store.clone(), store.declaration().shape.map(|it| (store.keys.clone(), it)));
        let open = move |setup: &Setup<'_>| {
            let mut state = setup.open(&own)?;
            Ok(Box::new(move |key: &K| state.get_stamped(key)) as Getter<K, V>)
        };
        let lookup = Lookup { store: store.id(), open: Arc::new(open) };
        Self { changes, values: Some(store.values.clone()), lookup, store: Some(store), layout }
    }

    /// Its updates, with `None` for a deletion, which a topic gets as a null value.
    pub fn to_stream(&self) -> Stream<K, Option<V>> {
        let updates =
            self.changes.value_step("to stream", |it, cx| cx.forward(it.map_value(|_, it| it.new)));
        Stream { values: self.values.clone().map(Format::nullable), ..updates }
    }

    /// Its updates without the deletions.
    pub fn updates(&self) -> Stream<K, V> {
        let updates = self.changes.value_step("updates", |it, cx| {
            let (change, rest) = it.split();
            change.new.map_or(Ok(()), |new| cx.forward(rest.map_value(|_, ()| new)))
        });
        Stream { values: self.values.clone(), ..updates }
    }

    /// The rows for which `keep` holds. One for which it ceases to hold is deleted.
    pub fn filter(&self, keep: impl Fn(&K, &V) -> bool + Send + Sync + 'static) -> Self {
        let kept =
            self.derive("filter", true, move |key, value| keep(key, &value).then_some(value));
        Self { values: self.values.clone(), ..kept }
    }

    /// With new values. `each` is asked again for old values and for look-ups, so it must always
    /// give the same answer.
    pub fn map_values<V2: Item>(
        &self,
        each: impl Fn(&K, V) -> V2 + Send + Sync + 'static,
    ) -> Table<K, V2> {
        self.derive("map values", false, move |key, value| Some(each(key, value)))
    }

    /// For the stores, repartition topics and sinks that follow.
    #[must_use]
    pub fn with_formats(&self, keys: Format<K>, values: Format<V>) -> Self {
        Self {
            changes: Stream { keys: Some(keys), ..self.changes.clone() },
            values: Some(values),
            ..self.clone()
        }
    }

    /// Names the stores and the repartition topics of the step that follows directly.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        Self { changes: self.changes.named(name), ..self.clone() }
    }

    /// Keeps that step's stores in memory.
    #[must_use]
    pub fn in_memory(&self) -> Self {
        Self { changes: self.changes.in_memory(), ..self.clone() }
    }

    pub(super) fn choices(&self) -> &Choices {
        &self.changes.next
    }

    fn derive<V2: Item>(
        &self,
        name: &str,
        is_quiet: bool,
        each: impl Fn(&K, V) -> Option<V2> + Send + Sync + 'static,
    ) -> Table<K, V2> {
        let (each, open) = (Arc::new(each), self.lookup.open.clone());
        let for_changes = Arc::clone(&each);
        let changes = self.changes.value_step(name, move |it, cx| {
            let derived = it.map_value(|key, change| change.map(|value| for_changes(key, value)));
            if is_quiet && derived.value.is_empty() { Ok(()) } else { cx.forward(derived) }
        });
        let open = move |setup: &Setup<'_>| {
            let (mut get, each) = (open(setup)?, Arc::clone(&each));
            let derived = move |key: &K| {
                Ok(get(key)?.and_then(|it| {
                    Some(Stamped { value: each(key, it.value)?, timestamp: it.timestamp })
                }))
            };
            Ok(Box::new(derived) as Getter<K, V2>)
        };
        let lookup = Lookup { store: self.lookup.store.clone(), open: Arc::new(open) };
        Table { changes, values: None, lookup, store: None, layout: self.layout.clone() }
    }
}

impl<K: Data, V: Item> Table<K, V> {
    /// A store for rows that have this table's keys.
    pub(super) fn store_for<V2: Item>(&self, name: &str, values: Format<V2>) -> Store<K, V2> {
        let (keys, shape) = self
            .layout
            .clone()
            .map_or_else(|| (self.changes.key_format(), None), |it| (it.0, Some(it.1)));
        self.choices()
            .place(Store::key_value_with(name, keys, values).declaring(|it| it.shape = shape))
    }
}

impl<K: Data, V: Data> Table<K, V> {
    /// Its store, for [queries](crate::Streams::view). A filtered or mapped table has none, and gets
    /// one by this call; so make the call once, and before `build`.
    pub fn store(&self) -> Store<K, V> {
        self.store.clone().unwrap_or_else(|| {
            let name = self.choices().name_for(&self.changes.builder, "table");
            let store = self.store_for(&name, self.value_format());
            self.changes.tabulate("table", store.clone(), &[], |_| {
                Ok(rule(|it, results, cx| results.set(it, cx)))
            });
            store
        })
    }

    pub(super) fn value_format(&self) -> Format<V> {
        self.values.clone().unwrap_or_else(V::format)
    }
}
