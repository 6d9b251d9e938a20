//! The faults, kept within what Moldau promises to survive. Each ends by itself.

use moldau_metadata::NO_LEADER;

use crate::Bug;
use crate::broker::Machine;
use crate::network::QUORUM;
use crate::plan::{TopicNo, pick};
use crate::world::{Phase, World, note};

impl World {
    pub(crate) fn inject_faults(&mut self) {
        if self.phase != Phase::Faults {
            return;
        }
        self.note_healed_wounds();
        let (node, ms) = (self.victim(), self.rng.i64(50..4000));
        match self.rng.u8(..100) {
            0..12 => self.crash(node),
            12..16 => self.crash_all(node, ms),
            16..30 => self.lose_power(node),
            30..35 => (node..=self.plan.nodes).chain(1..node).for_each(|id| self.wipe(id)),
            35..43 => self.freeze(node, ms),
            43..51 => self.stop(node),
            51..67 => self.cut_links(node, ms),
            67..72 => self.depose_controller(ms),
            72..77 => self.damage(node),
            _ => self.operate_cluster(),
        }
        // Faults often come in bursts, so that one strikes while another is being dealt with.
        let longest = if self.chance(35) { 100 } else { self.plan.longest_lull_ms };
        self.within(0..=longest, Self::inject_faults);
    }

    /// Often a leader.
    fn victim(&mut self) -> i32 {
        let topic = self.any_topic();
        let leader = self.state(topic).leader;
        if leader != NO_LEADER && self.rng.bool() { leader } else { self.rng.i32(self.node_ids()) }
    }

    fn crash(&mut self, node: i32) {
        note!(self, "FAULT node {node} is killed");
        self.tally.add("kills", 1);
        self.kill(node);
    }

    fn crash_all(&mut self, node: i32, outage_ms: i64) {
        self.depose_controller(outage_ms / 2);
        self.tally.add("kills of all nodes", 1);
        self.node_ids().for_each(|id| self.crash(id));
        if self.plan.always_syncs {
            self.node_ids().for_each(|id| self.lose_power(id));
        } else {
            self.lose_power(node);
        }
    }

    fn lose_power(&mut self, node: i32) {
        if !self.plan.always_syncs && self.has_wounded_other_than(node) {
            return;
        }
        let survival = pick(&mut self.rng, &[0.0, 0.0, 0.5, 0.95]);
        note!(self, "FAULT node {node} loses power; unsynced pages survive at odds of {survival}");
        self.tally.add("power losses", 1);
        self.kill(node);
        let machine = &mut self.machines[node as usize - 1];
        machine.disk = machine.disk.after_power_loss(&mut self.rng, survival);
        machine.is_wounded = true;
    }

    /// Only while the other replicas hold everything, and so never two nodes at once.
    fn wipe(&mut self, node: i32) {
        let is_spare = |topic| !self.state(topic).replicas.contains(&node) || self.is_whole(topic);
        let are_all_spare = (0..self.plan.topics.len()).all(is_spare);
        if !are_all_spare || !self.quorum.is_idle() || self.has_wounded_other_than(node) {
            return;
        }
        note!(self, "FAULT node {node} loses its disk");
        self.tally.add("wiped disks", 1);
        self.kill(node);
        let mut blank = Machine { is_wounded: true, ..Machine::new(&mut self.rng) };
        if self.has_bug(Bug::TrustedWipedDisk) {
            blank.directory_id = self.machine(node).directory_id;
            blank.cleanly_stopped_epoch = self.quorum.image.node(node).map_or(-1, |it| it.epoch);
        }
        *self.machine(node) = blank;
    }

    /// Under the same conditions as a wipe, but for one partition.
    fn damage(&mut self, node: i32) {
        let topic = self.any_topic();
        let is_safe =
            self.is_whole(topic) && self.quorum.is_idle() && !self.has_wounded_other_than(node);
        let Some(pid) = self.pid(node).filter(|_| is_safe) else { return };
        if self.process(pid).frozen_until <= self.now && self.place(pid, topic).is_some() {
            let name = self.plan.topics[topic].name;
            note!(self, "FAULT node {node} finds {name} damaged");
            self.machine(node).is_wounded = true;
            self.condemn(pid, topic);
        }
    }

    /// Whether it has several replicas, all in sync and staying where they are.
    fn is_whole(&self, topic: TopicNo) -> bool {
        let state = self.state(topic);
        state.isr.len() == state.replicas.len()
            && state.reassignment.is_none()
            && state.isr.len() > 1
    }

    fn has_wounded_other_than(&self, node: i32) -> bool {
        self.node_ids().zip(&self.machines).any(|(id, machine)| id != node && machine.is_wounded)
    }

    /// A node has caught up once its new run is in sync wherever it is a replica.
    fn note_healed_wounds(&mut self) {
        for node in self.node_ids() {
            let is_back = self.running(node).is_some_and(|process| process.is_serving)
                && self.machine(node).damaged.is_empty();
            let mut states = (0..self.plan.topics.len()).map(|topic| self.state(topic));
            if is_back && states.all(|it| it.isr.contains(&node) || !it.replicas.contains(&node)) {
                self.machine(node).is_wounded = false;
            }
        }
    }

    fn freeze(&mut self, node: i32, ms: i64) {
        let Some(pid) = self.pid(node) else { return };
        note!(self, "FAULT node {node} freezes for {ms} ms");
        self.tally.add("freezes", 1);
        self.process(pid).frozen_until = self.now + ms;
    }

    fn stop(&mut self, node: i32) {
        let Some(pid) = self.pid(node) else { return };
        note!(self, "FAULT node {node} is told to stop");
        self.tally.add("controlled stops", 1);
        self.enter(pid, move |world| world.hand_over(pid));
    }

    /// Cuts each direction of each of the node's links, or not.
    fn cut_links(&mut self, node: i32, ms: i64) {
        let percent = pick(&mut self.rng, &[20, 50, 85]);
        for other in (QUORUM..=self.plan.nodes).filter(|&other| other != node) {
            for (from, to) in [(node, other), (other, node)] {
                if self.chance(percent) {
                    note!(self, "FAULT nothing gets from {from} to {to} for {ms} ms");
                    self.tally.add("one-way cuts", 1);
                    self.cut(from, to, ms);
                }
            }
        }
    }
}
