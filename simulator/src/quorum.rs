//! The metadata log, and the controller's office: one decision at a time, each on all the earlier
//! ones. A deposed controller's last proposal may or may not be committed, and gets no reply.

use std::collections::VecDeque;

use moldau_controller::{Controller, Facts, Proposal, TICK_MS};
use moldau_metadata::{Image, MetadataRecord, NO_LEADER, Partition};

use crate::network::{Host, QUORUM};
use crate::outcome::ELECTIONS;
use crate::plan::TopicNo;
use crate::world::{Event, World, note};

type Decision = Box<dyn FnOnce(&mut Controller, Facts<'_>) -> Proposal<Event>>;

#[derive(Default)]
pub(crate) struct Quorum {
    /// Of all that is committed.
    pub(crate) image: Image,
    pub(crate) index: u64,
    term: u64,
    /// `None` during an outage.
    controller: Option<Controller>,
    waiting: VecDeque<Decision>,
    proposed: Option<Proposal<Event>>,
}

impl Quorum {
    pub(crate) fn is_idle(&self) -> bool {
        self.proposed.is_none() && self.waiting.is_empty()
    }

    pub(crate) fn note_alive(&mut self, node_id: i32, epoch: i64, now: i64) {
        if let Some(controller) = &mut self.controller {
            controller.note_alive(node_id, epoch, now);
        }
    }
}

impl World {
    /// As committed.
    pub(crate) fn state(&self, topic: TopicNo) -> &Partition {
        let topic = self.quorum.image.topic(self.plan.topics[topic].name);
        &topic.expect("the topics are created first").partitions[0]
    }

    pub(crate) fn seat_controller(&mut self) {
        self.quorum.controller = Some(Controller::new(self.now, self.rng.u64(..)));
        note!(self, "a new controller takes over");
        self.tick_controller(self.quorum.term);
    }

    pub(crate) fn depose_controller(&mut self, outage_ms: i64) {
        if self.quorum.controller.take().is_none() {
            return;
        }
        note!(self, "FAULT the controller is deposed, and there is none for {outage_ms} ms");
        self.tally.add("deposed controllers", 1);
        self.quorum.term += 1;
        self.quorum.waiting.clear();
        let in_doubt = self.quorum.proposed.take();
        self.after(outage_ms, move |world| {
            match in_doubt {
                Some(proposal) if world.rng.bool() => world.commit(&proposal.records),
                Some(_) => world.tally.add("lost proposals", 1),
                None => {}
            }
            world.seat_controller();
        });
    }

    fn tick_controller(&mut self, term: u64) {
        if term == self.quorum.term {
            self.decide(Controller::tick, |_, ()| {});
            self.after(TICK_MS, move |world| world.tick_controller(term));
        }
    }

    /// Sends a request to the controller; sometimes twice, as when the controller has changed.
    pub(crate) fn ask_controller(
        &mut self,
        from: Host,
        arrive: impl FnOnce(&mut Self) + Clone + 'static,
    ) {
        if self.mishap(3) {
            let again = arrive.clone();
            self.within(0..=1000, move |world| world.send(from, QUORUM, again));
        }
        self.send(from, QUORUM, arrive);
    }

    /// Runs `then` with the decision's reply, if and when its records are committed.
    pub(crate) fn decide<R: 'static>(
        &mut self,
        decision: impl FnOnce(&mut Controller, Facts<'_>) -> Proposal<R> + 'static,
        then: impl FnOnce(&mut Self, R) + 'static,
    ) {
        if self.quorum.controller.is_some() {
            self.quorum.waiting.push_back(Box::new(|controller, facts| {
                let Proposal { records, reply } = decision(controller, facts);
                Proposal {
                    records,
                    reply: Box::new(|world: &mut Self| then(world, reply)) as Event,
                }
            }));
            self.take_turns();
        }
    }

    fn take_turns(&mut self) {
        while self.quorum.proposed.is_none()
            && let Some(controller) = &mut self.quorum.controller
            && let Some(decision) = self.quorum.waiting.pop_front()
        {
            let facts =
                Facts { image: &self.quorum.image, settings: &self.settings, now: self.now };
            let proposal = decision(controller, facts);
            if proposal.records.is_empty() {
                (proposal.reply)(self);
            } else {
                self.propose(proposal);
            }
        }
    }

    fn propose(&mut self, proposal: Proposal<Event>) {
        self.quorum.proposed = Some(proposal);
        if self.mishap(2) {
            let outage_ms = self.rng.i64(10..500);
            return self.depose_controller(outage_ms);
        }
        let (term, slowest) = (self.quorum.term, if self.mishap(3) { 700 } else { 20 });
        self.within(1..=slowest, move |world| {
            if let Some(proposal) = world.quorum.proposed.take_if(|_| term == world.quorum.term) {
                world.commit(&proposal.records);
                (proposal.reply)(world);
                world.take_turns();
            }
        });
    }

    fn commit(&mut self, records: &[MetadataRecord]) {
        let before = self.quorum.image.clone();
        let batch = MetadataRecord::encode_batch(records);
        self.quorum.image.replay_batch(&batch).expect("the controller's records fit its image");
        self.quorum.index += 1;
        records.iter().for_each(|record| self.observe(&before, record));
        self.node_ids().for_each(|id| self.publish(id));
    }

    /// Sends a node the newest image. It skips those that are lost or overtaken.
    pub(crate) fn publish(&mut self, node: i32) {
        let Some(pid) = self.pid(node) else { return };
        let (index, image) = (self.quorum.index, self.quorum.image.clone());
        if self.process(pid).index < index {
            let slowest = if self.mishap(10) { 1500 } else { 5 };
            let delay = self.rng.i64(0..slowest);
            self.reply(QUORUM, pid, move |world| {
                world.in_process(pid, delay, move |world| world.apply_image(pid, index, image));
            });
        }
    }

    fn observe(&mut self, before: &Image, record: &MetadataRecord) {
        let index = self.quorum.index;
        match record {
            MetadataRecord::Node(node) => {
                note!(self, "#{index} node {} is {:?}, epoch {}", node.id, node.status, node.epoch);
            }
            MetadataRecord::Partition { topic_id, state, .. } => {
                let topic = self.quorum.image.topic_by_id(*topic_id).cloned();
                let name = topic.as_ref().map_or("", |topic| &topic.name);
                note!(self, "#{index} {name}: {}", describe(state));
                let Some(old) = before.topic_by_id(*topic_id).map(|it| &it.partitions[0]) else {
                    return;
                };
                let is_elected = state.leader != old.leader && state.leader != NO_LEADER;
                let was_suspect = is_elected && old.suspect.contains(&state.leader);
                let has_moved = old.reassignment.is_some() && state.reassignment.is_none();
                self.tally.add(ELECTIONS, is_elected.into());
                self.tally.add("elections of a suspect", was_suspect.into());
                self.tally.add("moves ended", has_moved.into());
            }
            _ => {}
        }
    }
}

pub(crate) fn describe(state: &Partition) -> String {
    let Partition { leader, leader_epoch, partition_epoch, isr, replicas, .. } = state;
    let mut text =
        format!("{leader} leads {isr:?} of {replicas:?}, epochs {leader_epoch}/{partition_epoch}");
    for (name, list) in [("eligible", &state.eligible), ("suspect", &state.suspect)] {
        if !list.is_empty() {
            text += &format!(", {name} {list:?}");
        }
    }
    if let Some(moving) = &state.reassignment {
        text += &format!(", moving from {:?} to {:?}", moving.from, moving.to);
    }
    text
}
