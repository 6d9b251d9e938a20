//! Joins of two tables by their keys.

use std::sync::Arc;

use super::table::rule;
use super::{Side, Table};
use crate::record::Change;
use crate::{Data, Item, Record};

impl<K: Data, V: Item> Table<K, V> {
    /// The keys that both have. Both need the same number of partitions.
    pub fn join<R: Item, O: Data>(
        &self,
        other: &Table<K, R>,
        join: impl Fn(V, R) -> O + Send + Sync + 'static,
    ) -> Table<K, O> {
        self.join_keeping([false, false], other, move |left, right| Some(join(left?, right?)))
    }

    /// The keys of this one.
    pub fn left_join<R: Item, O: Data>(
        &self,
        other: &Table<K, R>,
        join: impl Fn(V, Option<R>) -> O + Send + Sync + 'static,
    ) -> Table<K, O> {
        self.join_keeping([true, false], other, move |left, right| Some(join(left?, right)))
    }

    /// The keys of either.
    pub fn outer_join<R: Item, O: Data>(
        &self,
        other: &Table<K, R>,
        join: impl Fn(Option<V>, Option<R>) -> O + Send + Sync + 'static,
    ) -> Table<K, O> {
        self.join_keeping([true, true], other, move |left, right| {
            (left.is_some() || right.is_some()).then(|| join(left, right))
        })
    }

    /// The result has a store of its own. Its old values could not be worked out from the inputs'
    /// when both have changed at once, and an aggregate that follows would subtract the wrong ones.
    fn join_keeping<R: Item, O: Data>(
        &self,
        [keeps_left, keeps_right]: [bool; 2],
        other: &Table<K, R>,
        join: impl Fn(Option<V>, Option<R>) -> Option<O> + Send + Sync + 'static,
    ) -> Table<K, O> {
        let store =
            self.store_for(&self.choices().name_for(&self.changes.builder, "join"), O::format());
        let (left, right, join) = (self.lookup.clone(), other.lookup.clone(), Arc::new(join));
        let read = [left.store.clone(), right.store.clone()];
        self.changes.beside(&other.changes).tabulate("join", store, &read, move |setup| {
            let (mut left, mut right, join) =
                ((left.open)(setup)?, (right.open)(setup)?, Arc::clone(&join));
            Ok(rule(move |record: Record<K, Side<Change<V>, Change<R>>>, results, cx| {
                let (side, rest) = record.split();
                let (stands_alone, partner_time, joined) = match side {
                    Side::Left(own) => {
                        let partner = right(&rest.key)?;
                        let time = partner.as_ref().map(|it| it.timestamp);
                        (
                            keeps_left && !own.is_empty(),
                            time,
                            join(own.new, partner.map(|it| it.value)),
                        )
                    }
                    Side::Right(own) => {
                        let partner = left(&rest.key)?;
                        let time = partner.as_ref().map(|it| it.timestamp);
                        (
                            keeps_right && !own.is_empty(),
                            time,
                            join(partner.map(|it| it.value), own.new),
                        )
                    }
                };
                // When both rows go at once, neither finds its partner.
                let old = results.state.get(&rest.key)?;
                if !stands_alone && partner_time.is_none() && old.is_none() {
                    return Ok(());
                }
                let time = rest.timestamp.max(partner_time.unwrap_or(0));
                results.set(rest.at(time).map_value(|_, ()| Change { old, new: joined }), cx)
            }))
        })
    }
}
