//! From a source's records to rows with the slots that a query wants.

use std::sync::Arc;

use moldau_formats::serializers::Part;
use moldau_formats::{Names, Struct, Value};
use moldau_streams::{Builder, Record};

use super::step::{Rows, step};
use super::{Job, TimeReader};
use crate::codec::Codec;
use crate::error::Result;
use crate::plan::{Input, Origin};
use crate::row::{Key, Row};
use crate::world::SharedSchemas;

/// Fills the slots that do not come from a record's value.
pub(crate) struct Reader {
    slots: Vec<(Origin, usize)>,
    of_header: Names,
}

impl Reader {
    pub(crate) fn new(input: &Input) -> Self {
        let slots =
            input.slots.iter().filter(|it| !matches!(it.0, Origin::Value(_))).cloned().collect();
        Self { slots, of_header: Names::from_iter(["KEY", "VALUE"].map(String::from)) }
    }

    /// `place` is the partition and the offset.
    #[inline]
    pub(crate) fn fill(&self, record: &mut Record<Key, Row>, place: Option<(i32, i64)>) {
        let bytes = |it: &Option<Vec<u8>>| it.clone().map(Value::Bytes).unwrap_or_default();
        for (origin, slot) in &self.slots {
            record.value.values[*slot] = match origin {
                Origin::Key(index) => record.key.get(*index),
                Origin::Value(_) => continue,
                Origin::Time => record.timestamp.into(),
                Origin::Partition => place.map(|it| it.0.into()).unwrap_or_default(),
                Origin::Offset => place.map(|it| it.1.into()).unwrap_or_default(),
                Origin::WindowStart => {
                    record.key.window.map(|it| it.start.into()).unwrap_or_default()
                }
                Origin::WindowEnd => record.key.window.map(|it| it.end.into()).unwrap_or_default(),
                Origin::Header(name) => record
                    .headers
                    .iter()
                    .rfind(|it| it.0 == *name)
                    .map(|it| bytes(&it.1))
                    .unwrap_or_default(),
                Origin::Headers => Value::Array(
                    record
                        .headers
                        .iter()
                        .map(|it| {
                            Struct::new(
                                self.of_header.clone(),
                                vec![it.0.as_str().into(), bytes(&it.1)],
                            )
                            .into()
                        })
                        .collect(),
                ),
            };
        }
    }
}

pub(super) fn read(
    builder: &Builder,
    input: &Input,
    job: &Arc<Job>,
    schemas: &SharedSchemas,
) -> Result<Rows> {
    let (source, width) = (&input.source, job.plan.width);
    let place_of =
        |index| input.slots.iter().find(|it| it.0 == Origin::Value(index)).map(|it| it.1);
    let mut places = Vec::from_iter((0..source.values().len()).map(place_of));
    let times = TimeReader::of(source, Some((&mut places, width)))?.map(Arc::new);
    let keys = Codec::new(source, Part::Key, schemas).keys(source.window);
    let values =
        Codec::new(source, Part::Value, schemas).rows(places, width + usize::from(times.is_some()));
    let mut records = moldau_streams::Source::new(&source.topic, keys, values);
    // What a source refuses is skipped. To stop instead, the step after it has to fail.
    let strict = times.clone().filter(|_| job.stops_at_bad_time);
    if let Some(times) = times {
        let is_strict = strict.is_some();
        records = records.timestamps(move |it| {
            Ok(times
                .read(it)
                .or_else(|error| if is_strict { Ok(it.timestamp) } else { Err(error) })?)
        });
    }
    let reader = Reader::new(input);
    Ok(step(&builder.stream_from(records), &source.name, move |mut record, cx| {
        strict.iter().try_for_each(|it| it.read(&record).map(drop))?;
        record.value.values.truncate(width);
        reader.fill(&mut record, cx.input().map(|it| (cx.task().partition, it.1)));
        cx.forward(record)
    }))
}
