//! A replica, and what follows each change of it: waking, syncing, asking the controller, and the
//! audit of all that its high watermark has passed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Poll, Wake, Waker};

use moldau_config::TopicConfig;
use moldau_controller::change_isr;
use moldau_replica::{Mark, Replica, WaiterId};
use moldau_wire::messages::{ChangeIsrRequest, IsrChange};

use super::Pid;
use super::coordinator::Slot;
use super::replication::Fetches;
use crate::Breach;
use crate::plan::TopicNo;
use crate::world::World;

const COMMITS: WaiterId = WaiterId(0);
const NEWS: WaiterId = WaiterId(1);

/// Names one replica from its opening to its deletion or its process's end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    pub(crate) pid: Pid,
    pub(crate) topic: TopicNo,
    pub(super) opening: u64,
}

/// Is told whether its mark was committed.
type Waiting = Box<dyn FnOnce(&mut World, bool)>;

pub(crate) struct Held {
    pub(crate) replica: Replica,
    pub(super) place: Place,
    pub(super) config: Arc<TopicConfig>,
    pub(super) fetches: Fetches,
    pub(super) slot: Option<Slot>,
    pub(super) is_checkpointing: bool,
    pub(super) is_compacting: bool,
    /// The log below this has been held against the history.
    audited_to: i64,
    waiting: Vec<(Mark, Waiting)>,
    commits: Arc<Bell>,
    news: Arc<Bell>,
}

#[derive(Default)]
struct Bell(AtomicBool);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Bell {
    fn has_rung(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

impl Held {
    pub(super) fn new(place: Place, replica: Replica, config: Arc<TopicConfig>) -> Self {
        Self {
            replica,
            place,
            config,
            fetches: Fetches::default(),
            slot: None,
            is_checkpointing: false,
            is_compacting: false,
            audited_to: 0,
            waiting: Vec::new(),
            commits: Arc::default(),
            news: Arc::default(),
        }
    }

    pub(super) fn wake_on_news(&mut self) {
        self.replica.wake_on_news(NEWS, &Waker::from(Arc::clone(&self.news)));
    }
}

impl World {
    pub(crate) fn place(&mut self, pid: Pid, topic: TopicNo) -> Option<Place> {
        self.process(pid).held.get(&topic).map(|held| held.place)
    }

    pub(crate) fn held(&mut self, place: Place) -> &mut Held {
        self.process(place.pid).held.get_mut(&place.topic).expect("only an open replica acts")
    }

    /// Runs the event later, if the replica is still there.
    pub(super) fn at_place(
        &mut self,
        place: Place,
        ms: i64,
        event: impl FnOnce(&mut Self) + 'static,
    ) {
        self.in_process(place.pid, ms, move |world| {
            if world.place(place.pid, place.topic) == Some(place) {
                event(world);
            }
        });
    }

    pub(super) fn after_disk(&mut self, place: Place, event: impl FnOnce(&mut Self) + 'static) {
        let slowest = if self.mishap(1) { 1500 } else { self.plan.slowest_disk_ms };
        let ms = self.rng.i64(0..=slowest) / 2;
        self.at_place(place, ms, event);
    }

    pub(crate) fn change<T>(&mut self, place: Place, change: impl FnOnce(&mut Replica) -> T) -> T {
        let now = self.now;
        let held = self.held(place);
        let outcome = change(&mut held.replica);
        let wanted = held.replica.take_isr_change(now);
        let must_sync = held.replica.claim_sync(now);
        held.replica.take_woken().for_each(Waker::wake);
        let (has_commits, has_news) = (held.commits.has_rung(), held.news.has_rung());

        self.audit(place);
        if let Some(wanted) = wanted {
            self.ask_for_isr(place.pid, wanted);
        }
        if must_sync {
            self.sync(place);
        }
        if has_commits {
            self.at_place(place, 0, move |world| world.end_waits(place));
        }
        if has_news {
            self.at_place(place, 0, move |world| world.on_news(place));
        }
        outcome
    }

    fn audit(&mut self, Place { pid, topic, .. }: Place) {
        let process = self.machines[pid.node as usize - 1].process.as_mut();
        let Some(held) = process.and_then(|process| process.held.get_mut(&topic)) else { return };
        let (replica, history) = (&held.replica, &mut self.histories[topic]);
        let (from, to) = (held.audited_to, replica.high_watermark());
        held.audited_to = to;
        let verdict = if let Err(code) = replica.check_open() {
            Err((Breach::Failure, format!("went offline with {code}")))
        } else if to > from {
            history.note_high_watermark(replica.leader_epoch(), to);
            history.audit(replica.log(), from..to)
        } else if to < from && from > history.trimmed_to {
            Err((Breach::Lost, format!("its high watermark fell from {from} to {to}")))
        } else {
            Ok(())
        };
        self.judge(topic, pid.node, verdict);
    }

    fn ask_for_isr(&mut self, pid: Pid, change: IsrChange) {
        let epoch = self.process(pid).epoch.expect("it registers before it opens a log");
        let request = ChangeIsrRequest { node_id: pid.node, epoch, changes: vec![change] };
        self.ask_controller(pid.node, move |world| {
            world.decide(
                move |_, facts| change_isr(facts.image, facts.settings, &request),
                |_, _| {},
            );
        });
    }

    fn sync(&mut self, place: Place) {
        self.at_place(place, 0, move |world| {
            let job = world.held(place).replica.begin_sync();
            world.after_disk(place, move |world| {
                let outcome = job.run();
                world.after_disk(place, move |world| {
                    world.change(place, |replica| replica.finish_sync(outcome));
                });
            });
        });
    }

    /// Runs `then` once the mark is committed, or never can be.
    pub(crate) fn when_committed(
        &mut self,
        place: Place,
        mark: Mark,
        then: impl FnOnce(&mut Self, bool) + 'static,
    ) {
        self.poll_wait(place, mark, Box::new(then));
    }

    fn poll_wait(&mut self, place: Place, mark: Mark, then: Waiting) {
        let held = self.held(place);
        match held.replica.poll_committed(mark, COMMITS, &Waker::from(Arc::clone(&held.commits))) {
            Poll::Ready(outcome) => then(self, outcome.is_ok()),
            Poll::Pending => held.waiting.push((mark, then)),
        }
    }

    fn end_waits(&mut self, place: Place) {
        for (mark, then) in std::mem::take(&mut self.held(place).waiting) {
            self.poll_wait(place, mark, then);
        }
    }
}
