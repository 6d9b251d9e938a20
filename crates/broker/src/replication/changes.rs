//! Tells a task which of its many partitions have woken it.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use moldau_wire::messages::PartitionId;
use parking_lot::Mutex;

#[derive(Default)]
pub(super) struct Changes(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    woken: Vec<PartitionId>,
    task: Option<Waker>,
}

struct Signal(Arc<Mutex<State>>, PartitionId);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        let mut state = self.0.lock();
        state.woken.push(self.1);
        let task = state.task.take();
        drop(state);
        if let Some(task) = task {
            task.wake();
        }
    }
}

impl Changes {
    pub(super) fn waker_for(&self, partition: PartitionId) -> Waker {
        Arc::new(Signal(Arc::clone(&self.0), partition)).into()
    }

    pub(super) fn drain_into(&self, woken: &mut Vec<PartitionId>) {
        woken.append(&mut self.0.lock().woken);
    }

    /// Waits until there is something to drain. Safe to cancel.
    pub(super) async fn any(&self) {
        poll_fn(|cx| {
            let mut state = self.0.lock();
            if !state.woken.is_empty() {
                return Poll::Ready(());
            }
            state.task = Some(cx.waker().clone());
            Poll::Pending
        })
        .await;
    }
}
