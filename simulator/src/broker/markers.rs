//! Carrying a decided transaction's marker to its partitions, at both ends.

use std::cell::RefCell;
use std::rc::Rc;

use moldau_wire::ErrorCode;
use moldau_wire::batch::{Marker, NO_NUMBER};

use super::Pid;
use crate::Bug;
use crate::network::{Answer, Route};
use crate::plan::{Kind, TopicNo};
use crate::world::World;

impl World {
    /// One round. `then` gets the partitions that have to be tried again.
    pub(super) fn send_markers(
        &mut self,
        pid: Pid,
        mut marker: Marker,
        topics: Vec<TopicNo>,
        then: impl FnOnce(&mut Self, Vec<TopicNo>) + 'static,
    ) {
        if topics.is_empty() {
            return then(self, topics);
        }
        if self.has_bug(Bug::UnnumberedMarker) {
            marker.number = NO_NUMBER;
        }
        // The last call to end is left with the only reference.
        let round = Rc::new((RefCell::new(Vec::new()), then));
        for (topic, round) in std::iter::zip(&topics, std::iter::repeat_n(round, topics.len())) {
            let topic = *topic;
            let route = Route::between(pid, self.leader_known_to(pid, topic));
            let serve =
                move |world: &mut Self, at, answer| world.write_marker(at, topic, &marker, answer);
            self.call(route, serve, move |world, outcome| {
                round.0.borrow_mut().extend(outcome.err().map(|_| topic));
                if let Some((unmarked, then)) = Rc::into_inner(round) {
                    then(world, unmarked.into_inner());
                }
            });
        }
    }

    fn write_marker(&mut self, pid: Pid, topic: TopicNo, marker: &Marker, answer: Answer<()>) {
        let not_leader = ErrorCode::NOT_LEADER_OR_FOLLOWER;
        let Some(place) = self.place(pid, topic) else { return answer(self, Err(not_leader)) };
        let now = self.now;
        let end = match self.plan.topics[topic].kind {
            Kind::Offsets => self.mark_offsets(pid, marker),
            _ => self.change(place, |it| it.append_marker(marker, now)).map(|(end, is_written)| {
                self.tally.add("repeated markers", (!is_written).into());
                end
            }),
        };
        match end {
            Err(code) => answer(self, Err(code)),
            Ok(end) => self.when_committed(place, end, move |world, is_committed| {
                answer(world, is_committed.then_some(()).ok_or(not_leader));
            }),
        }
    }
}
