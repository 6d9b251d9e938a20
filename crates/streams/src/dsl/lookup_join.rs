//! Joins in which each record of a stream looks up a table's row. Changes of the table give no results.

use std::sync::Arc;

use super::stream::function;
use super::{GlobalTable, Stream, Table};
use crate::processor::Setup;
use crate::state::StoreId;
use crate::{Data, Item, Record, Result};

impl<K: Data, V: Data> Stream<K, V> {
    /// The records whose key the table has at their time. Both need the same number of partitions.
    pub fn join_table<R: Item, O: Item>(
        &self,
        table: &Table<K, R>,
        join: impl Fn(V, R) -> O + Send + Sync + 'static,
    ) -> Stream<K, O> {
        self.with_table(table, move |value, row| Some(join(value, row?)))
    }

    /// The same for every record, with `None` where the table lacks the key.
    pub fn left_join_table<R: Item, O: Item>(
        &self,
        table: &Table<K, R>,
        join: impl Fn(V, Option<R>) -> O + Send + Sync + 'static,
    ) -> Stream<K, O> {
        self.with_table(table, move |value, row| Some(join(value, row)))
    }

    /// The records for which the table has the row that `key` names. Nothing is repartitioned.
    pub fn join_global<G: Data, R: Item, O: Item>(
        &self,
        table: &GlobalTable<G, R>,
        key: impl Fn(&K, &V) -> G + Send + Sync + 'static,
        join: impl Fn(V, R) -> O + Send + Sync + 'static,
    ) -> Stream<K, O> {
        self.with_global(table, key, move |value, row| Some(join(value, row?)))
    }

    /// The same for every record, with `None` where the table lacks the row.
    pub fn left_join_global<G: Data, R: Item, O: Item>(
        &self,
        table: &GlobalTable<G, R>,
        key: impl Fn(&K, &V) -> G + Send + Sync + 'static,
        join: impl Fn(V, Option<R>) -> O + Send + Sync + 'static,
    ) -> Stream<K, O> {
        self.with_global(table, key, move |value, row| Some(join(value, row)))
    }

    fn with_table<R: Item, O: Item>(
        &self,
        table: &Table<K, R>,
        join: impl Fn(V, Option<R>) -> Option<O> + Send + Sync + 'static,
    ) -> Stream<K, O> {
        // In the table's format, or equal keys could go to different partitions.
        let records = match self.is_rekeyed {
            true => Self { keys: table.changes.keys.clone(), ..self.clone() }.repartition(None),
            false => self.clone(),
        };
        if self.builder.is(&table.changes.builder) {
            self.builder.edit(|graph| {
                graph.copartitioned.push([&*records.nodes, &table.changes.nodes].concat())
            });
        }
        let open = table.lookup.open.clone();
        records.look_up(table.lookup.store.clone(), join, move |setup| {
            let mut get = open(setup)?;
            Ok(move |key: &K, _: &V| {
                Ok(if key.is_null() { None } else { get(key)?.map(|it| it.value) })
            })
        })
    }

    fn with_global<G: Data, R: Item, O: Item>(
        &self,
        table: &GlobalTable<G, R>,
        key: impl Fn(&K, &V) -> G + Send + Sync + 'static,
        join: impl Fn(V, Option<R>) -> Option<O> + Send + Sync + 'static,
    ) -> Stream<K, O> {
        let (store, key) = (table.store(), Arc::new(key));
        self.look_up(store.id(), join, move |setup| {
            let (view, key) = (setup.global(&store)?, Arc::clone(&key));
            Ok(move |own: &K, value: &V| {
                Some(key(own, value))
                    .filter(|it| !it.is_null())
                    .map_or(Ok(None), |it| view.get(&it))
            })
        })
    }

    fn look_up<R, O: Item, F: FnMut(&K, &V) -> Result<Option<R>> + 'static>(
        &self,
        store: StoreId,
        join: impl Fn(V, Option<R>) -> Option<O> + Send + Sync + 'static,
        open: impl Fn(&Setup<'_>) -> Result<F> + Send + Sync + 'static,
    ) -> Stream<K, O> {
        let join = Arc::new(join);
        self.process_values("join", &[store], move |setup| {
            let (mut find, join) = (open(setup)?, Arc::clone(&join));
            Ok(function(move |record: Record<K, V>, cx| {
                let (value, rest) = record.split();
                if value.is_null() {
                    cx.scope.counts.null += 1;
                    return Ok(());
                }
                let row = find(&rest.key, &value)?;
                join(value, row).map_or(Ok(()), |joined| cx.forward(rest.map_value(|_, ()| joined)))
            }))
        })
    }
}
