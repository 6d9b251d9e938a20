//! Aggregates of a table, from which a row's old value is taken out again.

use std::sync::Arc;

use super::stream::Choices;
use super::table::rule;
use super::{Stream, Table, packed};
use crate::record::Change;
use crate::state::Store;
use crate::{Data, Format, Item, Record};

/// A table's rows under new keys, on their way to an aggregate.
#[derive(Clone)]
pub struct GroupedTable<K, V> {
    changes: Stream<K, Change<V>>,
    name: String,
    choices: Choices,
}

impl<K: Item, V: Item> Table<K, V> {
    /// Regroups the rows through a repartition topic. A row whose new key is null is left out.
    pub fn group_by<K2: Data + PartialEq, V2: Data>(
        &self,
        each: impl Fn(&K, V) -> (K2, V2) + Send + Sync + 'static,
    ) -> GroupedTable<K2, V2> {
        let name = self.choices().name_for(&self.changes.builder, "group");
        let regrouped = self.changes.step("group", move |record, cx| {
            let (change, rest) = record.split();
            let Change { old, new } = change.map(|it| {
                let row = Some(each(&rest.key, it)).filter(|it| !it.0.is_null());
                cx.scope.counts.null += u64::from(row.is_none());
                row
            });
            let mut send = |key, old, new| cx.forward(rest.sibling(key, Change { old, new }));
            match (old, new) {
                (Some(old), Some(new)) if old.0 == new.0 => send(new.0, Some(old.1), Some(new.1)),
                (old, new) => {
                    old.map_or(Ok(()), |(key, value)| send(key, Some(value), None))?;
                    new.map_or(Ok(()), |(key, value)| send(key, None, Some(value)))
                }
            }
        });
        let changes = regrouped.through(&name, (K2::format(), change_format(V2::format())), None);
        GroupedTable { changes, name, choices: self.choices().clone() }
    }
}

fn change_format<V: Item>(values: Format<V>) -> Format<Change<V>> {
    let writer = values.clone();
    packed::format(
        move |topic, from| {
            Ok(Change { old: from.field(topic, &values)?, new: from.field(topic, &values)? })
        },
        move |topic, it, to| {
            [&it.old, &it.new].into_iter().try_for_each(|it| to.field(topic, &writer, it.as_ref()))
        },
    )
}

impl<K: Data, V: Data> GroupedTable<K, V> {
    /// Gives the aggregate that follows a name of its own. Each needs one if several follow.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        Self { name: name.into(), ..self.clone() }
    }

    /// The number of rows under each key.
    pub fn count(&self) -> Table<K, i64> {
        self.aggregate(0, |_, _, count| *count += 1, |_, _, count| *count -= 1)
    }

    /// Each key's values, combined by `add`, of which `subtract` is the inverse.
    pub fn reduce(
        &self,
        add: impl Fn(V, V) -> V + Send + Sync + 'static,
        subtract: impl Fn(V, V) -> V + Send + Sync + 'static,
    ) -> Table<K, V> {
        let add = move |_: &K, value, all| match all {
            Some(all) => add(all, value),
            None => value,
        };
        self.fold(add, move |_, value, all| subtract(all, value))
    }

    /// Each key starts as `initial`. When a row changes, `subtract` gets its old value and then `add`
    /// its new one.
    pub fn aggregate<A: Data>(
        &self,
        initial: A,
        add: impl Fn(&K, V, &mut A) + Send + Sync + 'static,
        subtract: impl Fn(&K, V, &mut A) + Send + Sync + 'static,
    ) -> Table<K, A> {
        let add = super::aggregate::Fold::aggregate(initial, add).add;
        self.fold(
            move |key, value, all| add(key, value, all),
            move |key, value, mut all| {
                subtract(key, value, &mut all);
                all
            },
        )
    }

    fn fold<A: Data>(
        &self,
        add: impl Fn(&K, V, Option<A>) -> A + Send + Sync + 'static,
        subtract: impl Fn(&K, V, A) -> A + Send + Sync + 'static,
    ) -> Table<K, A> {
        let (store, both) =
            (self.choices.place(Store::key_value(&self.name)), Arc::new((add, subtract)));
        self.changes.tabulate("aggregate", store, &[], move |_| {
            let both = Arc::clone(&both);
            Ok(rule(move |record: Record<K, Change<V>>, results, cx| {
                let old = results.state.get_stamped(&record.key)?;
                let (time, old) = (
                    old.as_ref().map_or(0, |it| it.timestamp).max(record.timestamp),
                    old.map(|it| it.value),
                );
                let change = |key: &K, row: Change<V>| {
                    let without = match (old.clone(), row.old) {
                        (Some(all), Some(value)) => Some(both.1(key, value, all)),
                        (all, _) => all,
                    };
                    let new = match row.new {
                        Some(value) => Some(both.0(key, value, without)),
                        None => without,
                    };
                    Change { old, new }
                };
                results.set(record.at(time).map_value(change), cx)
            }))
        })
    }
}
