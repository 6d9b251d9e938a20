//! What an instance's threads tell its handle, and how they are told to stop.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::watch;

use super::TaskState;
use crate::state::Base;
use crate::{Counts, Error, ErrorKind, Result, TaskId};

#[derive(Default)]
pub(super) struct Board {
    status: Mutex<Status>,
    failure: watch::Sender<Option<Error>>,
    is_stopping: watch::Sender<bool>,
}

#[derive(Default)]
pub(super) struct Status {
    pub(super) counts: Counts,
    pub(super) threads: BTreeMap<usize, Holdings>,
    /// By sub-topology.
    pub(super) task_counts: Vec<i32>,
    pub(super) endpoints: BTreeMap<TaskId, Option<String>>,
    pub(super) globals: BTreeMap<String, Arc<Base>>,
}

#[derive(Default)]
pub(super) struct Holdings {
    pub(super) tasks: Vec<(TaskId, TaskState)>,
    /// That can be queried, by store and partition.
    pub(super) bases: Vec<(String, i32, Arc<Base>)>,
}

impl Board {
    pub(super) fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock()
    }

    pub(super) fn fail(&self, error: Error) {
        tracing::error!("{error}");
        self.failure.send_modify(|first| _ = first.get_or_insert(error));
    }

    pub(super) fn failure(&self) -> Option<Error> {
        self.failure.borrow().clone()
    }

    pub(super) async fn failed(&self) -> Error {
        _ = self.failure.subscribe().wait_for(Option::is_some).await;
        self.failure().expect("just seen")
    }

    pub(super) fn stop(&self) {
        self.is_stopping.send_replace(true);
    }

    pub(super) fn is_stopping(&self) -> bool {
        *self.is_stopping.borrow()
    }

    pub(super) async fn stopping(&self) {
        _ = self.is_stopping.subscribe().wait_for(|it| *it).await;
    }

    /// The life of a thread. When one ends, so do the others.
    pub(super) fn see_through(&self, work: impl FnOnce() -> Result<()>) {
        let bug = |_| {
            Err(Error::of(
                ErrorKind::State,
                "a thread has panicked; please report it, with the log",
            ))
        };
        catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(bug)
            .unwrap_or_else(|error| self.fail(error));
        self.stop();
    }
}
