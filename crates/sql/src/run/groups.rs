//! Aggregates. Only their arguments are repartitioned, and a group's entry has each one's state.

use std::sync::Arc;

use moldau_expr::Aggregate;
use moldau_formats::Value;
use moldau_streams::Data;

use super::joins::Flow;
use super::step::{Rows, step};
use super::{Job, Kept, KeptIn, before_grouping, changes};
use crate::plan::Grouping;
use crate::row::{Key, Row};
use crate::source::SourceKind;

const NAME: &str = "aggregate";

#[derive(Clone)]
struct Calls(Arc<[Aggregate]>);

impl Calls {
    #[inline]
    fn apply(
        &self,
        arguments: &Row,
        states: &mut Row,
        change: impl Fn(&Aggregate, &mut Value, &[Value]),
    ) {
        let mut rest = &arguments.values[..];
        for (call, state) in self.0.iter().zip(&mut states.values) {
            change(call, state, rest.split_off(..call.arguments.len()).unwrap_or_default());
        }
    }

    fn merge(&self, mut earlier: Row, later: Row) -> Row {
        self.0
            .iter()
            .zip(&mut earlier.values)
            .zip(later.values)
            .for_each(|((call, state), later)| call.merge(state, later));
        earlier
    }
}

pub(super) fn aggregate(flow: Flow, grouping: &Grouping, job: &Arc<Job>) -> (Rows, Option<Kept>) {
    let calls = Calls(grouping.calls.iter().map(|it| it.1.clone()).collect());
    let (own, keys, for_arguments, for_adding, initial) = (
        Arc::clone(job),
        grouping.keys.clone(),
        calls.clone(),
        calls.clone(),
        Row::from(vec![Value::Null; calls.0.len()]),
    );
    let regroup = move |row: &Row| {
        let arguments = for_arguments.0.iter().flat_map(|it| &it.arguments);
        (
            own.group_key(&keys, row),
            Row::from(own.evaluate(|faults| {
                Vec::from_iter(arguments.map(|it| it.value(&row.values, faults)))
            })),
        )
    };
    let add = move |_: &Key, arguments: Row, states: &mut Row| {
        for_adding.apply(&arguments, states, Aggregate::add)
    };
    if job.plan.inputs[0].source.kind == SourceKind::Table {
        let own = Arc::clone(job);
        let groups = flow
            .into_table()
            .filter(move |_, row| own.passes(row))
            .named(NAME)
            .group_by(move |_, row| regroup(&row));
        let table = groups.aggregate(initial, add, move |_, arguments, states| {
            calls.apply(&arguments, states, Aggregate::subtract)
        });
        return (
            changes(&table, job, |key| key),
            Some(Kept { store: KeptIn::Plain(table.store()), partitioner: Key::format() }),
        );
    }
    let partitioner = if grouping.is_in_place { flow.guesser() } else { Key::format() };
    let regrouped = step(&before_grouping(flow.into_rows(), job), "group by", move |record, cx| {
        let grouped = (!record.value.is_tombstone).then(|| record.map(|_, row| regroup(&row)));
        grouped.filter(|it| !it.key.is_null()).map_or(Ok(()), |it| cx.forward(it))
    });
    let regrouped = regrouped.with_formats(Key::format(), Row::format());
    let groups =
        if grouping.is_in_place { regrouped } else { regrouped.named(NAME).repartition(None) }
            .named(NAME)
            .group_by_key();
    let (results, store) = match grouping.window {
        Some((_, windows)) => {
            let table = groups.windowed_by(windows).aggregate_sessions(
                initial,
                add,
                move |earlier, later| calls.merge(earlier, later),
            );
            (changes(&table, job, Key::from), KeptIn::Windowed(table.store()))
        }
        None => {
            let table = groups.aggregate(initial, add);
            (changes(&table, job, |key| key), KeptIn::Plain(table.store()))
        }
    };
    (results, Some(Kept { store, partitioner }))
}
