//! From a plan to a topology of the streams library.

mod groups;
mod joins;
mod kept;
mod reading;
mod rows;
mod step;
mod times;

use std::sync::Arc;

use moldau_formats::serializers::Part;
use moldau_streams::{Builder, Data, Record, Table, Topology};

use self::joins::Flow;
pub(crate) use self::kept::{Kept, KeptIn};
pub(crate) use self::reading::Reader;
pub(crate) use self::rows::{Job, Report};
use self::step::{Rows, step};
pub(crate) use self::times::TimeReader;
use crate::codec::Codec;
use crate::error::Result;
use crate::row::{Key, Row};
use crate::source::{Source, SourceKind};
use crate::world::SharedSchemas;

/// Where the results go.
pub(crate) enum Ending {
    Topic(Arc<Source>),
    /// A tombstone's row is empty.
    Function(Arc<dyn Fn(Key, Row) -> Result<()> + Send + Sync>),
    /// They are only kept.
    Nowhere,
}

pub(crate) struct Runnable {
    pub(crate) topology: Topology,
    pub(crate) job: Arc<Job>,
    /// If the result is a table.
    pub(crate) kept: Option<Kept>,
}

pub(crate) fn build(job: Job, schemas: &SharedSchemas, ending: Ending) -> Result<Runnable> {
    let (builder, job) = (Builder::new(), Arc::new(job));
    let flow = joins::joined(&builder, &job, schemas)?;
    let (results, kept) = match (&job.plan.grouping, job.plan.kind) {
        (Some(grouping), _) => groups::aggregate(flow, grouping, &job),
        (None, SourceKind::Table) => table_results(flow, &job),
        (None, SourceKind::Stream) => {
            let own = Arc::clone(&job);
            let select = move |record: Record<Key, Row>, cx: &mut step::Out<'_>| {
                cx.forward(record.map(|key, row| (key, own.select(row))))
            };
            (step(&before_grouping(flow.into_rows(), &job), "select", select), None)
        }
    };
    match ending {
        Ending::Topic(sink) => write(&results, &sink, schemas, &job)?,
        Ending::Function(take) => {
            step(&results, "results", move |record, _| Ok(take(record.key, record.value)?));
        }
        Ending::Nowhere => {}
    }
    Ok(Runnable { topology: builder.build()?, job, kept })
}

/// A stream's steps between its joins and its groups.
fn before_grouping(mut rows: Rows, job: &Arc<Job>) -> Rows {
    if job.plan.filter.is_some() {
        let job = Arc::clone(job);
        rows = rows.filter(move |_, row| job.passes(row));
    }
    if let Some(key) = job.plan.new_key.clone() {
        let job = Arc::clone(job);
        rows = step(&rows, "partition by", move |record, cx| {
            cx.forward(record.map(|_, row| (job.new_key(&key, &row), row)))
        });
    }
    if !job.plan.explosions.is_empty() {
        let job = Arc::clone(job);
        rows = step(&rows, "table functions", move |it, cx| {
            job.explode(&it.value).try_for_each(|row| cx.forward(it.sibling(it.key.clone(), row)))
        });
    }
    rows
}

fn table_results(flow: Flow, job: &Arc<Job>) -> (Rows, Option<Kept>) {
    let (partitioner, table) = (flow.guesser(), flow.into_table());
    (
        changes(&table, job, |key| key),
        Some(Kept { store: KeptIn::Plain(table.store()), partitioner }),
    )
}

/// Only the condition has to see a row's old value too.
fn changes<K: Data>(table: &Table<K, Row>, job: &Arc<Job>, plain: fn(K) -> Key) -> Rows {
    let (for_filter, job) = (Arc::clone(job), Arc::clone(job));
    let table = if job.has_condition() {
        &table.filter(move |key, row| for_filter.keeps(&plain(key.clone()), row))
    } else {
        table
    };
    table.to_stream().map(move |key, row| {
        let key = plain(key);
        let row = row.map_or(Row::TOMBSTONE, |it| job.result(&key, it));
        (key, row)
    })
}

fn write(results: &Rows, sink: &Source, schemas: &SharedSchemas, job: &Arc<Job>) -> Result<()> {
    let mut results = results.clone();
    if let Some(times) = TimeReader::of(sink, None)? {
        let job = Arc::clone(job);
        results = step(&results, "timestamp", move |record, cx| match times.read(&record) {
            Ok(time) => cx.forward(record.at(time)),
            Err(error) => job.bad_time(error),
        });
    }
    let (keys, values) =
        (Codec::new(sink, Part::Key, schemas), Codec::new(sink, Part::Value, schemas));
    results.with_formats(keys.keys(sink.window), values.rows(Vec::new(), 0)).to(&sink.topic);
    Ok(())
}
