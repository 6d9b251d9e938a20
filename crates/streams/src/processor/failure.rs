//! What becomes of a record that cannot be read or processed.

use std::panic::{AssertUnwindSafe, catch_unwind};

use moldau_client::producer;

use super::{Context, Incoming, Scope, borrowed};
use crate::{Error, ErrorKind, Item, OnError, Result};

/// A dead letter quotes so much of its error.
const MAX_QUOTED_CHARS: usize = 1000;

impl<K: Item, V: Item> Context<'_, K, V> {
    /// For results that no input record stands for, and that will not come again: one that is skipped
    /// takes no other with it.
    pub(crate) fn each_on_its_own<T>(
        &mut self,
        rows: impl IntoIterator<Item = T>,
        mut each: impl FnMut(T, &mut Self) -> Result<()>,
    ) -> Result<()> {
        let stops = matches!(self.scope.environment.config.on_failure, OnError::Stop);
        rows.into_iter().try_for_each(|row| match guarded(|| each(row, self)) {
            Err(error) if !stops => self.scope.excuse(error, false, None),
            outcome => outcome,
        })
    }
}

impl Scope {
    /// Returns the error again unless the settings let the task go on.
    #[cold]
    pub(crate) fn excuse(
        &mut self,
        error: Error,
        is_unreadable: bool,
        record: Option<(usize, &Incoming<'_>)>,
    ) -> Result<()> {
        if error.kind() != ErrorKind::Record {
            return Err(error);
        }
        let Self { environment, counts, topics, task, .. } = self;
        let (count, policy) = match is_unreadable {
            true => (&mut counts.unreadable, &environment.config.on_unreadable),
            false => (&mut counts.failed, &environment.config.on_failure),
        };
        *count += 1;
        let place = record.map(|(input, it)| (&*topics[input], task.partition, it.offset));
        let placed = match place {
            Some((topic, partition, offset)) => {
                error.clone().within(format_args!("offset {offset} of {topic}-{partition}"))
            }
            None => error.clone().within(format_args!("task {task}")),
        };
        match policy {
            OnError::Stop => return Err(placed),
            OnError::Skip => {}
            OnError::DeadLetter(topic) => {
                let room = environment.config.max_record_bytes();
                environment.output.send(dead_letter(
                    topic,
                    &error,
                    place,
                    record.map(|it| it.1),
                    room,
                ))?;
            }
        }
        environment.config.on_skip.iter().for_each(|it| it.0(&placed));
        self.excused += 1;
        if self.excused <= 10 || self.excused.is_power_of_two() {
            tracing::warn!("skipping a record, number {} of its task: {placed}", self.excused);
        }
        Ok(())
    }
}

/// One that would be too large goes without the record, whose place it still names.
fn dead_letter<'a>(
    topic: &'a str,
    error: &Error,
    place: Option<(&str, i32, i64)>,
    record: Option<&'a Incoming<'_>>,
    room: usize,
) -> producer::Record<'a> {
    let mut letter = producer::Record::to(topic);
    let size = |it: &Incoming<'_>| {
        let headers = it
            .headers
            .iter()
            .map(|(name, value)| 10 + name.len() + value.as_ref().map_or(0, Vec::len));
        [it.key, it.value].into_iter().flatten().map(<[u8]>::len).chain(headers).sum::<usize>()
    };
    if let Some(it) = record.filter(|it| size(it) + 5 * MAX_QUOTED_CHARS < room) {
        (letter.key, letter.value, letter.headers) =
            (it.key.map(Into::into), it.value.map(Into::into), borrowed(&it.headers));
    }
    let mut facts = vec![("message", error.to_string().chars().take(MAX_QUOTED_CHARS).collect())];
    if let Some((topic, partition, offset)) = place {
        facts.extend([
            ("topic", topic.to_owned()),
            ("partition", partition.to_string()),
            ("offset", offset.to_string()),
        ]);
    }
    letter.headers.extend(facts.into_iter().map(|(name, value): (_, String)| {
        producer::RecordHeader {
            name: format!("__streams.errors.{name}").into(),
            value: Some(value.into_bytes().into()),
        }
    }));
    letter
}

/// A panic in the application's code is that record's failure.
#[inline]
pub(crate) fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text =
            panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref().copied());
        Err(Error::new(format!("it has panicked: {}", text.unwrap_or("no message"))))
    })
}
