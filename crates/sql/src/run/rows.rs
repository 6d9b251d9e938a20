//! What a plan's steps do to one row.

use std::fmt::Display;
use std::mem::take;
use std::sync::Arc;

use moldau_expr::{Expr, Faults};
use moldau_formats::Value;

use crate::error::Error;
use crate::plan::{Formula, Origin, Plan};
use crate::properties::{Properties, STOPS_AT_BAD_TIME};
use crate::row::{Key, Row};

/// Is told of each value that could not be worked out, and of each row that was left out.
pub(crate) type Report = Arc<dyn Fn(&dyn Display) + Send + Sync>;

pub(crate) struct Job {
    pub(crate) plan: Plan,
    pub(super) stops_at_bad_time: bool,
    report: Report,
    /// For each result, the slot that it can be moved out of, since no later result needs that.
    moves: Vec<Option<usize>>,
}

impl Job {
    pub(crate) fn new(plan: Plan, properties: &Properties, report: Report) -> Self {
        let mut needed = std::collections::BTreeSet::new();
        let mut moves = Vec::from_iter(plan.results.iter().rev().map(|it| {
            let own = it.expr.slot().filter(|it| !needed.contains(it));
            needed.extend(it.expr.parts().filter_map(Expr::slot));
            own
        }));
        moves.reverse();
        Self { plan, stops_at_bad_time: properties.flag(&STOPS_AT_BAD_TIME), report, moves }
    }

    #[inline]
    pub(super) fn evaluate<T>(&self, work: impl FnOnce(&Faults) -> T) -> T {
        let faults = Faults::default();
        let outcome = work(&faults);
        faults.take().inspect(|it| (self.report)(it));
        outcome
    }

    pub(super) fn bad_time(&self, error: Error) -> moldau_streams::Result<()> {
        if self.stops_at_bad_time {
            return Err(error.into());
        }
        (self.report)(&format_args!("a result is left out: {error}"));
        Ok(())
    }

    /// By WHERE.
    #[inline]
    pub(crate) fn passes(&self, row: &Row) -> bool {
        self.plan.filter.as_ref().is_none_or(|it| {
            !row.is_tombstone && self.evaluate(|faults| it.code.holds(&row.values, faults))
        })
    }

    #[inline]
    pub(super) fn key(&self, parts: &[Formula], row: &Row) -> Key {
        self.evaluate(|faults| {
            Key::new(parts.iter().map(|it| it.code.value(&row.values, faults)).collect())
        })
    }

    /// Of a tombstone's, each part is null that does not follow from its old one.
    pub(super) fn new_key(&self, parts: &[Formula], row: &Row) -> Key {
        let is_of_key = |slot| {
            self.plan
                .inputs
                .iter()
                .flat_map(|it| &it.slots)
                .any(|it| it.1 == slot && matches!(it.0, Origin::Key(_)))
        };
        let is_known = |it: &Formula| {
            !row.is_tombstone || it.expr.parts().filter_map(Expr::slot).all(is_of_key)
        };
        self.evaluate(|faults| {
            Key::new(
                parts
                    .iter()
                    .map(|it| {
                        if is_known(it) { it.code.value(&row.values, faults) } else { Value::Null }
                    })
                    .collect(),
            )
        })
    }

    /// A row with a null in its group's key belongs to none.
    #[inline]
    pub(super) fn group_key(&self, parts: &[Formula], row: &Row) -> Key {
        let key = self.key(parts, row);
        if key.values.is_empty() || key.values.contains(&Value::Null) {
            (self.report)(&"a row is left out: an expression of GROUP BY is null");
            return Key::default();
        }
        key
    }

    /// The arrays go in step, and one that has ended gives nulls.
    pub(crate) fn explode(&self, row: &Row) -> impl Iterator<Item = Row> {
        let all = self.plan.explosions.iter().filter(|_| !row.is_tombstone);
        let items = |it: &Formula| {
            if let Value::Array(items) = self.evaluate(|faults| it.code.value(&row.values, faults))
            {
                items
            } else {
                Vec::new()
            }
        };
        let mut arrays = Vec::from_iter(all.map(|it| (it.0, items(&it.1).into_iter())));
        (0..arrays.iter().map(|it| it.1.len()).max().unwrap_or(0)).map(move |_| {
            let mut row = row.clone();
            arrays
                .iter_mut()
                .for_each(|(slot, items)| row.values[*slot] = items.next().unwrap_or_default());
            row
        })
    }

    #[inline]
    pub(crate) fn select(&self, mut row: Row) -> Row {
        if row.is_tombstone {
            return Row::TOMBSTONE;
        }
        self.evaluate(|faults| {
            let each = self.plan.results.iter().zip(&self.moves);
            Vec::from_iter(each.map(|(it, moved)| {
                if let Some(slot) = moved {
                    take(&mut row.values[*slot])
                } else {
                    it.code.value(&row.values, faults)
                }
            }))
            .into()
        })
    }

    /// The one row that aggregates without a GROUP BY give when no row has come.
    pub(crate) fn result_of_nothing(&self) -> Option<Row> {
        let grouping = self
            .plan
            .grouping
            .as_ref()
            .filter(|it| it.is_whole && it.window.is_none() && it.having.is_none())?;
        Some(self.result(&Key::new(vec![1.into()]), vec![Value::Null; grouping.calls.len()].into()))
    }

    /// What a client is shown of a row that is gone: those columns that its key has.
    pub(crate) fn deletion(&self, key: &Key) -> Row {
        let bound = |it: &Formula| match (
            it.expr.slot().filter(|_| self.plan.grouping.is_some()),
            key.window,
        ) {
            (Some(0), Some(window)) => window.start.into(),
            (Some(1), Some(window)) => window.end.into(),
            _ => Value::Null,
        };
        let values = self
            .plan
            .repeats
            .iter()
            .zip(&self.plan.results)
            .map(|(repeats, it)| repeats.map_or_else(|| bound(it), |it| key.get(it)));
        Row { values: values.collect(), is_tombstone: true }
    }

    /// Whether a table that is kept may have entries that are not in the result.
    pub(super) fn has_condition(&self) -> bool {
        self.plan.grouping.as_ref().map_or(self.plan.filter.is_some(), |it| it.having.is_some())
    }

    pub(crate) fn keeps(&self, key: &Key, kept: &Row) -> bool {
        match &self.plan.grouping {
            Some(grouping) => grouping.having.as_ref().is_none_or(|it| {
                self.evaluate(|faults| {
                    it.code.holds(&self.widened(key, kept.clone()).values, faults)
                })
            }),
            None => self.passes(kept),
        }
    }

    /// The row of the result for an entry of the table that is kept.
    #[inline]
    pub(crate) fn result(&self, key: &Key, kept: Row) -> Row {
        self.select(self.widened(key, kept))
    }

    #[inline]
    fn widened(&self, key: &Key, kept: Row) -> Row {
        let Some(grouping) = &self.plan.grouping else { return kept };
        let bounds = key.window.map(|it| [it.start.into(), it.end.into()]).unwrap_or_default();
        let results =
            grouping.calls.iter().zip(kept.values).map(|(call, state)| call.1.result(state));
        Vec::from_iter(bounds.into_iter().chain(key.values.iter().cloned()).chain(results)).into()
    }
}
