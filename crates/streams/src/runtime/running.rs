//! A task with its queued input, which it takes in the order of the timestamps.

use std::collections::VecDeque;

use moldau_client::TopicPartition;
use moldau_client::consumer::{Commit, ConsumedRecord, Control, Records};

use crate::task::Task;
use crate::{Error, ErrorKind, Result};

/// An input that waits for another is paused at so many bytes, and resumed at half.
const MAX_QUEUED_BYTES: usize = 4 << 20;
/// Of a queued record, beside its key and value.
const OVERHEAD: usize = 48;
/// Before the stream time, in the metadata of a committed offset.
const STREAM_TIME: &str = "moldau-streams 1 time=";

pub(super) struct Running {
    pub(super) task: Task,
    inputs: Vec<Input>,
    /// An earlier attempt has failed there, so this one stops short of it.
    stop_at: Option<Failure>,
    pub(super) stopped_by: Option<Error>,
    has_reported: bool,
}

/// What has left a task's state and outputs half changed.
#[derive(Clone)]
pub(super) struct Failure {
    pub(super) error: Error,
    /// The input and the offset, unless it was a timer or a flush.
    pub(super) record: Option<(usize, i64)>,
}

struct Input {
    /// Where an input has fewer partitions than the task's others, it may lack this one.
    partition: Option<TopicPartition>,
    queue: VecDeque<(Records, usize)>,
    /// Of the first run.
    taken: usize,
    queued_bytes: usize,
    /// Of the first record, once it is loaded.
    time: Option<i64>,
    /// The offset past all that has been queued.
    end: i64,
    committed: Option<i64>,
    /// The brokers had no more, when it was last asked.
    is_caught_up: bool,
    is_paused: bool,
}

pub(super) fn stream_time_in(commit: &Commit) -> Option<i64> {
    commit
        .metadata
        .strip_prefix(STREAM_TIME)?
        .parse()
        .ok()
        .filter(|it| *it <= crate::window::MAX_TIME)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, record: None }
    }
}

impl Input {
    #[inline]
    fn first(&self) -> Option<ConsumedRecord<'_>> {
        self.queue.front()?.0.get(self.taken)
    }

    #[inline]
    fn pop(&mut self) {
        (self.taken, self.time) = (self.taken + 1, None);
        if let Some((_, bytes)) = self.queue.pop_front_if(|it| it.0.len() == self.taken) {
            (self.taken, self.queued_bytes) = (0, self.queued_bytes - bytes);
        }
    }

    fn next_offset(&self) -> i64 {
        self.first().map_or(self.end, |it| it.offset())
    }
}

impl Running {
    /// `starts` has, for each of the task's topics, its partition, first offset and committed offset.
    pub(super) fn new(
        task: Task,
        starts: Vec<Option<(TopicPartition, i64, Option<i64>)>>,
        stop_at: Option<Failure>,
    ) -> Self {
        let input = |start: Option<(TopicPartition, i64, Option<i64>)>| Input {
            end: start.as_ref().map_or(0, |it| it.1),
            committed: start.as_ref().and_then(|it| it.2),
            is_caught_up: start.is_none(),
            partition: start.map(|it| it.0),
            queue: VecDeque::new(),
            taken: 0,
            queued_bytes: 0,
            time: None,
            is_paused: true,
        };
        let stopped_by =
            stop_at.as_ref().filter(|it| it.record.is_none()).map(|it| it.error.clone());
        Self {
            task,
            inputs: starts.into_iter().map(input).collect(),
            stop_at,
            stopped_by,
            has_reported: false,
        }
    }

    pub(super) fn enqueue(&mut self, partition: &TopicPartition, run: Records) {
        let input = self.inputs.iter_mut().find(|it| it.partition.as_ref() == Some(partition));
        let Some(input) = input.filter(|_| !run.is_empty()) else { return };
        let length = |it: Option<&[u8]>| it.map_or(0, <[u8]>::len);
        let bytes = run.iter().map(|it| OVERHEAD + length(it.key()) + length(it.value())).sum();
        input.end = run.get(run.len() - 1).map_or(input.end, |it| it.offset() + 1);
        input.queued_bytes += bytes;
        input.queue.push_back((run, bytes));
    }

    /// After each poll: notes where the consumer stands, and has it fetch only what there is room for.
    pub(super) fn observe(&mut self, consumer: &Control) {
        for input in &mut self.inputs {
            let Some(partition) = &input.partition else { continue };
            input.end = consumer.position(partition).unwrap_or(input.end);
            input.is_caught_up = !input.is_paused && consumer.lag(partition) == Some(0);
            let room = if input.is_paused { MAX_QUEUED_BYTES / 2 } else { MAX_QUEUED_BYTES };
            let is_full = input.queued_bytes > room || self.stopped_by.is_some();
            if std::mem::replace(&mut input.is_paused, is_full) != is_full {
                // It fails only if the partition is lost, which is reported next.
                _ = if is_full { consumer.pause(partition) } else { consumer.resume(partition) };
            }
        }
    }

    /// Processes one record. False if it has to wait for more: an empty input whose next record is
    /// on its way may be the earliest.
    #[inline]
    pub(super) fn step(&mut self) -> Result<bool, Failure> {
        if self.stopped_by.is_some() {
            return Ok(false);
        }
        if self.task.has_backlog() {
            return Ok(self.task.work_off().map(|()| true)?);
        }
        let mut earliest = None;
        for (index, input) in self.inputs.iter_mut().enumerate() {
            match (input.time, input.first()) {
                (Some(_), _) => {}
                (None, None) if input.is_caught_up => continue,
                (None, None) => return Ok(false),
                (None, Some(record)) => match self.task.load(index, &record.into()) {
                    Ok(Some(time)) => input.time = Some(time),
                    Ok(None) => {
                        input.pop();
                        return Ok(true);
                    }
                    // Reading has changed nothing, so there is nothing to take back.
                    Err(error) if error.kind() == ErrorKind::Record => {
                        self.stopped_by = Some(error);
                        return Ok(false);
                    }
                    Err(error) => return Err(error.into()),
                },
            }
            earliest = earliest.into_iter().chain(input.time.map(|it| (it, index))).min();
        }
        let Some((time, index)) = earliest else { return Ok(false) };
        let input = &mut self.inputs[index];
        let record = input.first().expect("it is loaded");
        let place = Some((index, record.offset()));
        if let Some(failure) = self.stop_at.as_ref().filter(|it| it.record == place) {
            self.stopped_by = Some(failure.error.clone());
            return Ok(false);
        }
        let outcome = self.task.process(index, (record.offset(), time), || record.into());
        input.pop();
        outcome.map(|()| true).map_err(|error| Failure { error, record: place })
    }

    pub(super) fn tick(&mut self, wall_time: i64) -> Result<()> {
        let is_caught_up = self.inputs.iter().all(|it| it.is_caught_up && it.queue.is_empty());
        if self.stopped_by.is_some() { Ok(()) } else { self.task.tick(wall_time, is_caught_up) }
    }

    /// One that was stopped from its start holds nothing back, and its flush may be what has failed.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.stop_at.as_ref().is_some_and(|it| it.record.is_none()) {
            Ok(())
        } else {
            self.task.flush()
        }
    }

    pub(super) fn has_advanced(&self) -> bool {
        self.inputs
            .iter()
            .any(|it| it.partition.is_some() && it.committed != Some(it.next_offset()))
    }

    pub(super) fn offsets(&self) -> impl Iterator<Item = (TopicPartition, Commit)> {
        let note = format!("{STREAM_TIME}{}", self.task.stream_time());
        self.inputs.iter().filter_map(move |it| {
            Some((it.partition.clone()?, Commit::at(it.next_offset()).with_metadata(&*note)))
        })
    }

    /// Why it has stopped, once.
    pub(super) fn take_unreported(&mut self) -> Option<Error> {
        self.stopped_by.clone().filter(|_| !std::mem::replace(&mut self.has_reported, true))
    }

    pub(super) fn note_commit(&mut self) {
        self.inputs.iter_mut().for_each(|it| it.committed = Some(it.next_offset()));
    }
}
