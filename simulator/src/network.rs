//! Messages: delayed, overtaken, lost, and cut off in one direction.

use crate::broker::Pid;
use crate::world::World;

/// A node's id, or one of the two below.
pub(crate) type Host = i32;
pub(crate) const CLIENTS: Host = 0;
/// Wherever the active controller is.
pub(crate) const QUORUM: Host = -1;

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
