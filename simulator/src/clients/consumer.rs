//! A consumer that reads from any replica in sync, and now and then from the start again.

use std::collections::BTreeSet;

use moldau_wire::messages::AbortedTransaction;

use crate::Bug;
use crate::broker::Pid;
use crate::history::{Entry, Role, parse};
use crate::network::CLIENTS;
use crate::plan::{TopicNo, pick};
use crate::world::World;

pub(super) struct Consumer {
    pub(super) topic: TopicNo,
    pub(super) served_at: i64,
    offset: i64,
    reads_committed: bool,
}

/// Each transactional record of one reply, and whether a `read_committed` client shows it.
fn filter(found: &[(i64, Entry)], mut aborted: Vec<AbortedTransaction>) -> Vec<(i64, bool)> {
    aborted.sort_by_key(|it| -it.first_offset);
    let (mut aborting, mut records) = (BTreeSet::new(), Vec::new());
    for &(offset, ref entry) in found {
        while let Some(begun) = aborted.pop_if(|it| it.first_offset <= offset) {
            aborting.insert(begun.producer_id);
        }
        match entry.role {
            Role::Transactional { producer_id } => {
                records.push((offset, !aborting.contains(&producer_id)));
            }
            Role::Marker { producer_id, is_commit: false } => _ = aborting.remove(&producer_id),
            Role::Marker { .. } | Role::Plain => {}
        }
    }
    records
}

impl World {
    pub(super) fn start_consumer(&mut self, topic: TopicNo, reads_committed: bool) {
        self.clients.consumers.push(Consumer { topic, served_at: 0, offset: 0, reads_committed });
        self.consume(self.clients.consumers.len() - 1);
    }

    fn consume(&mut self, number: usize) {
        if self.chance(1) {
            self.clients.consumers[number].offset = 0;
        }
        let Consumer { topic, offset, .. } = self.clients.consumers[number];
        if let Some(state) = self.look_up(topic).filter(|state| !state.isr.is_empty()) {
            let node = pick(&mut self.rng, &state.isr);
            self.request(CLIENTS, node, move |world, pid| {
                world.serve_consumer(pid, number, offset)
            });
        }
        self.within(10..=400, move |world| world.consume(number));
    }

    fn serve_consumer(&mut self, pid: Pid, number: usize, wanted: i64) {
        let Consumer { topic, reads_committed, .. } = self.clients.consumers[number];
        let Some(next) = self.serve_fetch(pid, topic, wanted, reads_committed) else { return };
        self.send(pid.node, CLIENTS, move |world| {
            let consumer = &mut world.clients.consumers[number];
            if consumer.offset == wanted {
                (consumer.offset, consumer.served_at) = (next, world.now);
            }
        });
    }

    pub(crate) fn read_all_committed(&mut self, node: i32, topic: TopicNo) {
        let (pid, mut offset) = (self.pid(node).expect("every node is active"), 0);
        while let Some(next) = self.serve_fetch(pid, topic, offset, true) {
            offset = next;
        }
    }

    /// The broker's end of Fetch, which returns the next offset if there was anything to read.
    /// What leaves the broker counts as seen.
    fn serve_fetch(
        &mut self,
        pid: Pid,
        topic: TopicNo,
        wanted: i64,
        reads_committed: bool,
    ) -> Option<i64> {
        let is_stable = reads_committed && !self.has_bug(Bug::IgnoredStableOffset);
        let lists_aborts = !self.has_bug(Bug::IgnoredAborts);
        let max_bytes = pick(&mut self.rng, &[300, 2000, 2000]);
        let replica = &self.process(pid).held.get(&topic)?.replica;
        replica.check_in_sync(-1).ok()?;
        let offset = wanted.max(replica.log().start_offset());
        let reader = if is_stable { replica.stable_reader(offset) } else { replica.reader(offset) };
        let bytes = reader.ok()??.read(max_bytes).expect("the log can be read");
        let (found, next) = parse(&bytes, &(offset..i64::MAX));
        let mut aborted = replica.aborts().overlapping(offset..next);
        aborted.retain(|_| lists_aborts);
        let filtered = if reads_committed { filter(&found, aborted) } else { Vec::new() };
        let [read, skipped] = match replica.is_leader() {
            true => ["records read from leaders", "aborted records skipped on leaders"],
            false => ["records read from followers", "aborted records skipped on followers"],
        };
        self.tally.add(read, found.len() as u64);
        self.tally.add(skipped, filtered.iter().filter(|(_, is_shown)| !is_shown).count() as u64);
        let history = &mut self.histories[topic];
        let verdict = history.witness_all(offset..next, found).and_then(|()| {
            filtered.into_iter().try_for_each(|(at, is_shown)| history.check_filtered(at, is_shown))
        });
        self.judge(topic, pid.node, verdict);
        (next > offset).then_some(next)
    }
}
