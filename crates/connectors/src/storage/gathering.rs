//! A partition's files that are not published yet, and when they have to be.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use moldau_connect::{Config, Error, Received, Result};
use moldau_formats::{Kind, Type, Value};

use super::format::{Format, Writer};
use super::partitioner::{Partitioner, escaped, now};

/// The settings, as they bear on that.
pub(super) struct Rules {
    format: Format,
    partitioner: Partitioner,
    flush_size: usize,
    span: Option<i64>,
    schedule: Option<i64>,
    compatibility: &'static str,
    ignores_null: bool,
    topics_dir: String,
    delimiter: String,
    width: usize,
    names_last_offset: bool,
}

/// A record with its place.
pub(super) struct Entry<'a> {
    received: &'a Received,
    value: Cow<'a, Value>,
    time: i64,
    directory: String,
}

pub(super) struct Gathering {
    pub(super) offsets: Range<i64>,
    /// Which it is read from, whatever a transform calls it.
    topic: Arc<str>,
    partition: i32,
    ty: Option<Type>,
    first_time: i64,
    begun_at: i64,
    count: usize,
    /// By topic and directory.
    files: BTreeMap<(Arc<str>, String), File>,
}

struct File {
    writer: Box<dyn Writer>,
    first: i64,
    last: i64,
}

impl Rules {
    pub(super) fn new(config: &Config, names_last_offset: bool) -> Result<Self> {
        if config.text("file.delim").contains('/') {
            return Err(Error::setting("file.delim", "it cannot have a slash"));
        }
        Ok(Self {
            format: Format::new(config, !names_last_offset),
            partitioner: Partitioner::new(config)?,
            flush_size: config.count("flush.size"),
            span: config.number("rotate.interval.ms").filter(|it| *it > 0),
            schedule: config.number("rotate.schedule.interval.ms").filter(|it| *it > 0),
            compatibility: config.choice("schema.compatibility"),
            ignores_null: config.choice("behavior.on.null.values") == "ignore",
            topics_dir: config.text("topics.dir").into(),
            delimiter: config.text("file.delim").into(),
            width: config.count("filename.offset.zero.pad.width"),
            names_last_offset,
        })
    }

    /// `None` if it is to be left out.
    pub(super) fn entry<'a>(&self, received: &'a Received) -> Result<Option<Entry<'a>>> {
        match &received.record.value.value {
            Value::Null if self.ignores_null => Ok(None),
            Value::Null => {
                Err(Error::new("it is a tombstone; set `behavior.on.null.values` to ignore"))
            }
            value => {
                let time = if self.span.is_some() || self.partitioner.is_by_time() {
                    self.partitioner.time(received)?
                } else {
                    0
                };
                Ok(Some(Entry {
                    received,
                    value: Cow::Borrowed(value),
                    time,
                    directory: self.partitioner.directory(received, time)?,
                }))
            }
        }
    }
}

impl Gathering {
    pub(super) fn new(first: &Entry<'_>, rules: &Rules) -> Self {
        let Received { from, offset, record, .. } = first.received;
        let ty = record.value.ty.clone().filter(|_| rules.format.has_schema());
        Self {
            offsets: *offset..*offset,
            topic: Arc::clone(&from.topic),
            partition: from.partition,
            ty,
            first_time: first.time,
            begun_at: now(),
            count: 0,
            files: BTreeMap::new(),
        }
    }

    pub(super) fn file_count(&self) -> usize {
        self.files.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.files.values().map(|it| it.writer.bytes()).sum()
    }

    pub(super) fn is_full(&self, rules: &Rules) -> bool {
        self.count >= rules.flush_size
    }

    pub(super) fn is_overdue(&self, rules: &Rules) -> bool {
        rules.schedule.is_some_and(|it| rules.partitioner.floor(now(), it) > self.begun_at)
    }

    /// Whether the entry can join these files, for which it may be made to fit their schema.
    pub(super) fn admits(&self, entry: &mut Entry<'_>, rules: &Rules) -> bool {
        let has_moved_on = || {
            rules.partitioner.is_by_time() && !self.files.keys().any(|it| it.1 == entry.directory)
        };
        if rules.span.is_some_and(|span| {
            entry.time.saturating_sub(self.first_time) >= span || has_moved_on()
        }) {
            return false;
        }
        let own = &entry.received.record.value.ty;
        if !rules.format.has_schema() || *own == self.ty {
            return true;
        }
        // Only FORWARD may drop fields, by reading newer records with the older schema.
        let fitting =
            self.ty.as_ref().zip(own.as_ref()).filter(|(ty, own)| match rules.compatibility {
                "NONE" => false,
                "FORWARD" => true,
                _ => has_room(ty, own),
            });
        let projected =
            fitting.and_then(|(ty, _)| ty.conform(entry.value.clone().into_owned()).ok());
        projected.map(|it| entry.value = Cow::Owned(it)).is_some()
    }

    /// After an error the files are as they were.
    pub(super) fn add(
        &mut self,
        Entry { received, value, directory, .. }: Entry<'_>,
        rules: &Rules,
    ) -> Result<()> {
        let (key, offset) = ((Arc::clone(&received.record.topic), directory), received.offset);
        match self.files.get_mut(&key) {
            Some(file) => file.last = file.writer.add(&value).map(|()| offset)?,
            None => {
                let mut writer = rules.format.writer(self.ty.as_ref())?;
                writer.add(&value)?;
                self.files.insert(key, File { writer, first: offset, last: offset });
            }
        }
        (self.count, self.offsets.end) = (self.count + 1, offset + 1);
        Ok(())
    }

    /// Each file's path and bytes.
    pub(super) fn finish(self, rules: &Rules) -> Result<Vec<(String, Vec<u8>)>> {
        let Rules { topics_dir, delimiter, width, format, .. } = rules;
        let each =
            self.files.into_iter().map(|((topic, directory), File { writer, first, last })| {
                let (topic, partition, extension) =
                    (escaped(&topic), self.partition, format.extension());
                let end = if rules.names_last_offset {
                    format!("{delimiter}{last:0width$}")
                } else {
                    String::new()
                };
                let name = format!(
                    "{}{delimiter}{partition}{delimiter}{first:0width$}{end}{extension}",
                    escaped(&self.topic)
                );
                Ok((format!("{topics_dir}/{topic}/{directory}/{name}"), writer.finish()?))
            });
        each.collect()
    }
}

/// Whether `ty` has every field that `own` has.
fn has_room(ty: &Type, own: &Type) -> bool {
    match (&ty.kind, &own.kind) {
        (Kind::Struct(ty), Kind::Struct(own)) => own.fields().iter().all(|field| {
            ty.fields().iter().any(|it| it.name == field.name && has_room(&it.ty, &field.ty))
        }),
        (Kind::Array(ty), Kind::Array(own)) | (Kind::Map(_, ty), Kind::Map(_, own)) => {
            has_room(ty, own)
        }
        (Kind::Int64, Kind::Int32) | (Kind::Double, Kind::Float) => true,
        (kind, own) => kind == own,
    }
}
