//! Messages: delayed, overtaken, lost, and cut off in one direction.

use std::cell::Cell;
use std::rc::Rc;

use moldau_wire::ErrorCode;

use crate::Bug;
use crate::broker::Pid;
use crate::world::World;

/// A node's id, or one of the two below.
pub(crate) type Host = i32;
pub(crate) const CLIENTS: Host = 0;
/// Wherever the active controller is.
pub(crate) const QUORUM: Host = -1;

const CALL_TIMEOUT_MS: i64 = 1000;
/// How soon a caller learns that nobody listens.
const REFUSAL_MS: i64 = 10;

/// Takes the outcome of a request.
pub(crate) type Answer<T> = Box<dyn FnOnce(&mut World, Result<T, ErrorCode>)>;

/// The way of a [`call`](World::call).
#[derive(Clone, Copy)]
pub(crate) struct Route {
    /// `None` for a client.
    from: Option<Pid>,
    /// `None` if the caller knows no leader.
    to: Option<i32>,
    pub(crate) timeout_ms: i64,
}

impl Route {
    pub(crate) fn from_client(to: Option<i32>) -> Self {
        Self { from: None, to, timeout_ms: CALL_TIMEOUT_MS }
    }

    pub(crate) fn between(from: Pid, to: Option<i32>) -> Self {
        Self { from: Some(from), ..Self::from_client(to) }
    }
}

#[derive(Default)]
pub(crate) struct Network {
    /// From, to, and until when.
    cuts: Vec<(Host, Host, i64)>,
}

impl World {
    pub(crate) fn cut(&mut self, from: Host, to: Host, ms: i64) {
        self.network.cuts.retain(|cut| cut.2 > self.now);
        self.network.cuts.push((from, to, self.now + ms));
    }

    /// How long a message takes; `None` if it never arrives.
    fn transit(&mut self, from: Host, to: Host) -> Option<i64> {
        let cut =
            self.network.cuts.iter().find(|cut| (cut.0, cut.1) == (from, to) && cut.2 > self.now);
        if let Some(&(_, _, until)) = cut {
            // TCP delivers some of what waited, once the link is back.
            return self.chance(20).then(|| until - self.now + self.rng.i64(0..200));
        }
        if self.mishap(self.plan.loss_percent) {
            return None;
        }
        let slowest = if self.mishap(1) { 1500 } else { self.plan.slowest_link_ms };
        Some(self.rng.i64(1..=slowest))
    }

    /// To the clients or the quorum.
    pub(crate) fn send(&mut self, from: Host, to: Host, arrive: impl FnOnce(&mut Self) + 'static) {
        if let Some(ms) = self.transit(from, to) {
            self.after(ms, arrive);
        }
    }

    /// To one process, as over a connection.
    pub(crate) fn reply(&mut self, from: Host, to: Pid, arrive: impl FnOnce(&mut Self) + 'static) {
        if let Some(ms) = self.transit(from, to.node) {
            self.in_process(to, ms, arrive);
        }
    }

    /// A request and its reply. `then` runs once, with REQUEST_TIMED_OUT if no reply comes in time.
    /// `serve` may run later than that, and twice.
    pub(crate) fn call<T: 'static>(
        &mut self,
        Route { from, to, timeout_ms }: Route,
        serve: impl FnOnce(&mut Self, Pid, Answer<T>) + Clone + 'static,
        then: impl FnOnce(&mut Self, Result<T, ErrorCode>) + 'static,
    ) {
        let waiting = Rc::new(Cell::new(Some(then)));
        let finish = move |world: &mut Self, outcome| {
            if let Some(then) = waiting.take() {
                then(world, outcome);
            }
        };
        let to = to.filter(|&node| self.running(node).is_some_and(|it| it.is_serving));
        let (give_up, ms) = (finish.clone(), if to.is_some() { timeout_ms } else { REFUSAL_MS });
        let give_up = move |world: &mut Self| give_up(world, Err(ErrorCode::REQUEST_TIMED_OUT));
        match from {
            Some(pid) => self.in_process(pid, ms, give_up),
            None => self.after(ms, give_up),
        }
        let Some(to) = to else { return };
        if let Some(pid) = from.filter(|pid| pid.node == to) {
            return serve(self, pid, Box::new(finish));
        }
        let host = from.map_or(CLIENTS, |pid| pid.node);
        // These need a copy to arrive at just the wrong moment.
        let wants_copies = self.has_bug(Bug::LateEndTxn) || self.has_bug(Bug::LateMemberRequest);
        if self.mishap(if wants_copies { 100 } else { 8 }) {
            let again = serve.clone();
            self.within(0..=1500, move |world| {
                world.request(host, to, |world, pid| again(world, pid, Box::new(|_, _| {})));
            });
        }
        let answer: Answer<T> = Box::new(move |world, outcome| match from {
            Some(pid) => world.reply(to, pid, move |world| finish(world, outcome)),
            None => world.send(to, CLIENTS, move |world| finish(world, outcome)),
        });
        self.request(host, to, move |world, pid| serve(world, pid, answer));
    }

    /// To whichever process runs on the node by then, if it has begun to serve.
    pub(crate) fn request(
        &mut self,
        from: Host,
        to: Host,
        arrive: impl FnOnce(&mut Self, Pid) + 'static,
    ) {
        let Some(ms) = self.transit(from, to) else { return };
        self.after(ms, move |world| {
            if let Some(pid) = world.pid(to).filter(|&pid| world.process(pid).is_serving) {
                world.enter(pid, move |world| arrive(world, pid));
            }
        });
    }
}
