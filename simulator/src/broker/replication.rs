//! Followers' fetches, at both ends. A follower takes only the reply to its latest fetch, as if
//! each had its own connection; a leader may get the earlier ones late.

use moldau_metadata::NO_LEADER;
use moldau_replica::{News, cuts_log};
use moldau_wire::messages::{FollowerPosition, ReplicaId, ReplicaNews};

use super::partition::Place;
use crate::outcome::TRUNCATIONS;
use crate::plan::pick;
use crate::world::{World, note};
use crate::{Breach, Bug};

/// A follower that has heard nothing for this long fetches again.
const PATIENCE_MS: i64 = 400;
/// How long a new high watermark waits for records to travel with.
const PAUSE_MS: i64 = 60;

#[derive(Default)]
pub(super) struct Fetches {
    /// As a follower: its latest fetch, and when that was sent.
    latest: (u64, i64),
    /// As a leader: those that wait for news.
    parked: Vec<Fetch>,
    has_timer: bool,
}

#[derive(Clone, Copy)]
struct Fetch {
    id: u64,
    from: Place,
    follower: ReplicaId,
    position: FollowerPosition,
}

impl World {
    pub(super) fn fetch_when_overdue(&mut self, place: Place) {
        if self.held(place).fetches.latest.1 + PATIENCE_MS <= self.now {
            self.fetch(place);
        }
        let due_in = self.held(place).fetches.latest.1 + PATIENCE_MS - self.now;
        self.at_place(place, due_in, move |world| world.fetch_when_overdue(place));
    }

    pub(super) fn on_news(&mut self, place: Place) {
        self.look_at_parked(place, false);
        self.fetch(place);
    }

    pub(super) fn fetch(&mut self, place: Place) {
        let (id, now, node_id) = (self.new_id(), self.now, place.pid.node);
        let held = self.held(place);
        held.fetches.latest = (id, now);
        let leader = held.replica.state().leader;
        let Some(position) = held.replica.position(leader).filter(|_| leader != NO_LEADER) else {
            return;
        };
        held.wake_on_news();
        let epoch = self.process(place.pid).epoch.expect("it registers before it opens a log");
        let fetch = Fetch { id, from: place, follower: ReplicaId { node_id, epoch }, position };
        self.request(node_id, leader, move |world, pid| {
            let Some(at) = world.place(pid, place.topic) else { return };
            let is_older = |old: &Fetch| old.follower.node_id == node_id && old.id < id;
            world.held(at).fetches.parked.retain(|old| !is_older(old));
            world.look(at, fetch, false);
        });
    }

    fn look_at_parked(&mut self, place: Place, has_waited: bool) {
        for fetch in std::mem::take(&mut self.held(place).fetches.parked) {
            self.look(place, fetch, has_waited);
        }
    }

    fn look(&mut self, place: Place, fetch: Fetch, has_waited: bool) {
        let Fetch { follower, position, .. } = fetch;
        let (told, now) = (self.falsify(place, fetch), self.now);
        self.held(place).wake_on_news();
        let served = self.change(place, |replica| replica.serve_follower(follower, &told, now));
        let is_settled = served.is_none() || position.high_watermark >= position.end_offset;
        let is_worth_sending = |it: &News| {
            it.is_urgent || (has_waited && it.news.high_watermark > position.high_watermark)
        };
        if let Some(News { news, records, .. }) = served.filter(is_worth_sending) {
            let max_bytes = pick(&mut self.rng, &[1, 300, 1 << 20, 1 << 20]);
            let records =
                records.map(|reader| reader.read(max_bytes).expect("the log can be read"));
            return self.reply(place.pid.node, fetch.from.pid, move |world| {
                world.take_news(fetch, &news, &records.unwrap_or_default());
            });
        }
        let fetches = &mut self.held(place).fetches;
        fetches.parked.push(fetch);
        if !is_settled && !std::mem::replace(&mut fetches.has_timer, true) {
            self.at_place(place, PAUSE_MS, move |world| {
                world.held(place).fetches.has_timer = false;
                world.look_at_parked(place, true);
            });
        }
    }

    /// The position as the leader is told it: the true one, unless a bug is planted.
    fn falsify(
        &mut self,
        place: Place,
        Fetch { follower, position, .. }: Fetch,
    ) -> FollowerPosition {
        if self.has_bug(Bug::EarlyHighWatermark) {
            let (now, log) = (self.now, self.held(place).replica.log());
            let (last_epoch, end_offset) = (log.last_epoch(), log.end_offset());
            let ahead = FollowerPosition { last_epoch, end_offset, ..position };
            self.change(place, |replica| replica.serve_follower(follower, &ahead, now));
        }
        if self.has_bug(Bug::SkippedTruncation)
            && let Some(last_epoch) =
                self.held(place).replica.log().epochs().at(position.end_offset - 1)
        {
            return FollowerPosition { last_epoch, ..position };
        }
        position
    }

    fn take_news(
        &mut self,
        Fetch { id, from: place, .. }: Fetch,
        news: &ReplicaNews,
        records: &[u8],
    ) {
        if self.place(place.pid, place.topic) != Some(place)
            || self.held(place).fetches.latest.0 != id
        {
            return;
        }
        let (node, name, now) = (place.pid.node, self.plan.topics[place.topic].name, self.now);
        let old_end = self.held(place).replica.log().end_offset();
        if let Err(error) = self.change(place, |replica| replica.follow(news, records, now)) {
            return self.judge(place.topic, node, Err((Breach::Failure, error.to_string())));
        }
        let end = self.held(place).replica.log().end_offset();
        if end < old_end {
            note!(self, "node {node} truncates {name} from {old_end} to {end}");
            self.tally.add(TRUNCATIONS, 1);
        } else if cuts_log(news) && end > old_end {
            note!(self, "node {node} starts {name} over at {}", news.start_offset);
            self.tally.add("logs started over", 1);
        }
        self.fetch(place);
    }
}
