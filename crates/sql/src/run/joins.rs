//! Brings equal keys to the same partition, and joins them there.

use std::sync::Arc;

use moldau_formats::serializers::Part;
use moldau_streams::{Builder, Data, Format, Table};

use super::Job;
use super::reading::read;
use super::step::{Rows, step};
use crate::codec::{Codec, with_window};
use crate::error::Result;
use crate::plan::{Formula, Join, JoinKind};
use crate::row::{Key, Row};
use crate::source::WindowKind;
use crate::world::SharedSchemas;

/// The rows so far.
pub(super) struct Flow {
    rows: Content,
    /// The codec by whose bytes they are in their partitions, or `None` for the internal one.
    placed_by: Option<Arc<Codec>>,
    window: Option<WindowKind>,
    /// Of its store and its repartition topic, should it need them.
    name: String,
}

#[expect(
    clippy::large_enum_variant,
    reason = "there is one for each source, and only while the topology is built"
)]
enum Content {
    /// A stream, or a table's changes that have no store yet.
    Rows(Rows),
    Table(Table<Key, Row>),
}

pub(super) fn joined(builder: &Builder, job: &Arc<Job>, schemas: &SharedSchemas) -> Result<Flow> {
    let source = |index: usize| -> Result<Flow> {
        let input = &job.plan.inputs[index];
        let (rows, placed_by) = (
            Content::Rows(read(builder, input, job, schemas)?),
            Some(Codec::new(&input.source, Part::Key, schemas)),
        );
        Ok(Flow { rows, placed_by, window: input.source.window, name: format!("source-{index}") })
    };
    (1..).zip(&job.plan.joins).try_fold(source(0)?, |left, (index, it)| {
        Ok(join([left, source(index)?], it, format!("join-{index}"), job))
    })
}

impl Flow {
    /// For a guess at a key's partition. A key with a schema would have to be registered for that.
    pub(super) fn guesser(&self) -> Format<Key> {
        self.placed_by
            .as_ref()
            .filter(|_| self.is_placed_reliably())
            .map_or_else(Key::format, |it| it.keys(None))
    }

    fn partitioner(&self) -> Format<Key> {
        self.placed_by.as_ref().map_or_else(|| self.stored_keys(), |it| it.keys(self.window))
    }

    fn stored_keys(&self) -> Format<Key> {
        with_window(Key::format(), self.window)
    }

    pub(super) fn into_rows(self) -> Rows {
        let keys = self.stored_keys();
        match self.rows {
            Content::Rows(rows) => rows,
            Content::Table(table) => {
                table.to_stream().map_values(|it| it.unwrap_or(Row::TOMBSTONE))
            }
        }
        .with_formats(keys, Row::format())
    }

    pub(super) fn into_table(self) -> Table<Key, Row> {
        if let Content::Table(table) = self.rows {
            return table;
        }
        let name = self.name.clone();
        self.into_rows()
            .map_values(|it| Some(it).filter(|it| !it.is_tombstone))
            .named(&name)
            .to_table()
    }

    /// The bytes of a key with a schema have that schema's id, so two topics never agree on them.
    fn is_placed_reliably(&self) -> bool {
        self.placed_by.as_ref().is_none_or(|it| !it.encoding.format.has_registry())
    }

    fn is_placed_by(&self, codec: Option<&Codec>) -> bool {
        let style = |it: &Codec| {
            (
                it.encoding.clone(),
                (!it.is_bare() && it.encoding.format != crate::source::Format::Kafka)
                    .then(|| it.columns.clone()),
            )
        };
        self.placed_by.as_deref().map(style) == codec.map(style)
    }

    fn moved(self, key: Option<&Formula>, placed_by: Option<Arc<Codec>>, job: &Arc<Job>) -> Self {
        let target = Self { placed_by: placed_by.clone(), ..self };
        let (window, name, partitioner) =
            (target.window, target.name.clone(), target.partitioner());
        let mut rows = target.into_rows();
        if let Some(key) = key.cloned() {
            let job = Arc::clone(job);
            rows = step(&rows, "join key", move |record, cx| match record.value.is_tombstone {
                true => Ok(()),
                false => cx
                    .forward(record.map(|_, row| (job.key(std::slice::from_ref(&key), &row), row))),
            });
        }
        let rows = rows.with_formats(partitioner, Row::format()).named(&name).repartition(None);
        Self { rows: Content::Rows(rows), placed_by, window, name }
    }
}

fn join(sides: [Flow; 2], join: &Join, name: String, job: &Arc<Job>) -> Flow {
    let staying = sides.iter().zip(join.is_keyed).find(|it| it.1 && it.0.is_placed_reliably());
    let (mut placed_by, window, [left, right]) =
        (staying.and_then(|it| it.0.placed_by.clone()), sides[0].window, sides);
    let place = |flow: Flow, side: usize, codec: &Option<Arc<Codec>>| match join.is_keyed[side]
        && flow.is_placed_by(codec.as_deref())
    {
        true => flow,
        false => {
            flow.moved(Some(&join.keys[side]).filter(|_| !join.is_keyed[side]), codec.clone(), job)
        }
    };
    let rows = if matches!(join.kind, JoinKind::ForeignKey) {
        placed_by.clone_from(&left.placed_by);
        let codec = right.placed_by.clone().filter(|_| right.is_placed_reliably());
        Content::Table(by_foreign_key(left, place(right, 1, &codec), join, &name, job))
    } else {
        by_key(place(left, 0, &placed_by), place(right, 1, &placed_by), join, &name)
    };
    let rows = match (rows, join.key_slot) {
        (rows, None) => rows,
        (Content::Rows(rows), Some(slot)) => {
            Content::Rows(rows.try_map_values(move |key, row| Ok(with_key(row, slot, key))))
        }
        (Content::Table(table), Some(slot)) => Content::Table(
            table
                .map_values(move |key, row| with_key(row, slot, key))
                .named(&format!("{name}-keyed")),
        ),
    };
    Flow { rows, placed_by, window, name }
}

fn with_key(mut row: Row, slot: usize, key: &Key) -> Row {
    row.values[slot] = key.get(0);
    row
}

/// Each side has filled slots of its own.
fn overlay(left: Option<Row>, right: Option<Row>) -> Row {
    match (left, right) {
        (Some(mut left), Some(right)) => {
            left.values
                .iter_mut()
                .zip(right.values)
                .filter(|it| !it.1.is_null())
                .for_each(|(slot, value)| *slot = value);
            left
        }
        (left, right) => left.or(right).unwrap_or_default(),
    }
}

fn by_key(left: Flow, right: Flow, join: &Join, name: &str) -> Content {
    let (inner, outer) =
        (|left, right| overlay(Some(left), Some(right)), |kept, other| overlay(Some(kept), other));
    match join.kind {
        JoinKind::Streams(within) => {
            let (left, right, window) =
                (left.into_rows().named(name), right.into_rows().named(name), within.window());
            Content::Rows(match join.keeps {
                [false, false] => left.join(&right, window, inner),
                [true, false] => left.left_join(&right, window, outer),
                [false, true] => right.left_join(&left, window, outer),
                [true, true] => left.outer_join(&right, window, overlay),
            })
        }
        JoinKind::Lookup if join.keeps[0] => {
            Content::Rows(left.into_rows().left_join_table(&right.into_table(), outer))
        }
        JoinKind::Lookup => Content::Rows(left.into_rows().join_table(&right.into_table(), inner)),
        JoinKind::Tables | JoinKind::ForeignKey => {
            let (left, right, name) =
                (left.into_table(), right.into_table(), format!("{name}-result"));
            Content::Table(match join.keeps {
                [false, false] => left.named(&name).join(&right, inner),
                [true, false] => left.named(&name).left_join(&right, outer),
                [false, true] => right.named(&name).left_join(&left, outer),
                [true, true] => left.named(&name).outer_join(&right, overlay),
            })
        }
    }
}

fn by_foreign_key(
    left: Flow,
    right: Flow,
    join: &Join,
    name: &str,
    job: &Arc<Job>,
) -> Table<Key, Row> {
    let (job, formula, partitioner) = (Arc::clone(job), join.keys[0].clone(), right.partitioner());
    let (left, right) = (
        left.into_table().named(&format!("{name}-result")),
        right.into_table().with_formats(partitioner, Row::format()),
    );
    let foreign_key = move |_: &Key, row: &Row| {
        Some(job.key(std::slice::from_ref(&formula), row)).filter(|it| !it.is_null())
    };
    match join.keeps[0] {
        true => {
            left.left_join_foreign(&right, foreign_key, |left, right| overlay(Some(left), right))
        }
        false => {
            left.join_foreign(&right, foreign_key, |left, right| overlay(Some(left), Some(right)))
        }
    }
}
