//! A consumer that reads from any replica in sync, and now and then from the start again.

use moldau_wire::ErrorCode;

use crate::broker::Pid;
use crate::history::parse;
use crate::network::CLIENTS;
use crate::plan::TopicNo;
use crate::world::World;

pub(super) struct Consumer {
    pub(super) topic: TopicNo,
    pub(super) served_at: i64,
    offset: i64,
}

impl World {
    pub(super) fn start_consumer(&mut self, topic: TopicNo) {
        self.clients.consumers.push(Consumer { topic, served_at: 0, offset: 0 });
        self.consume(self.clients.consumers.len() - 1);
    }

    fn consume(&mut self, number: usize) {
        if self.chance(1) {
            self.clients.consumers[number].offset = 0;
        }
        let Consumer { topic, offset, .. } = self.clients.consumers[number];
        if let Some(state) = self.look_up(topic).filter(|state| !state.isr.is_empty()) {
            let node = crate::plan::pick(&mut self.rng, &state.isr);
            self.request(CLIENTS, node, move |world, pid| {
                world.serve_consumer(pid, number, offset)
            });
        }
        self.within(10..=400, move |world| world.consume(number));
    }

    /// The broker's end of Fetch. What leaves the broker counts as seen.
    fn serve_consumer(&mut self, pid: Pid, number: usize, wanted: i64) {
        let topic = self.clients.consumers[number].topic;
        let Some(place) = self.place(pid, topic) else { return };
        let replica = &self.held(place).replica;
        let offset = wanted.max(replica.log().start_offset());
        let reader: Result<_, ErrorCode> =
            replica.check_in_sync(-1).and_then(|()| replica.reader(offset));
        let Ok(Some(reader)) = reader else { return };
        let what = if replica.is_leader() {
            "records read from leaders"
        } else {
            "records read from followers"
        };
        let (found, next) =
            parse(&reader.read(2000).expect("the log can be read"), &(offset..i64::MAX));
        self.tally.add(what, found.len() as u64);
        let verdict = self.histories[topic].witness_all(offset..next, found);
        self.judge(topic, pid.node, verdict);
        self.send(pid.node, CLIENTS, move |world| {
            let consumer = &mut world.clients.consumers[number];
            if consumer.offset == wanted {
                (consumer.offset, consumer.served_at) = (next, world.now);
            }
        });
    }
}
