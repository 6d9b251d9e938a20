//! A member under the consumer protocol. Like a real one, it sends only what has changed, and
//! everything after a request that failed.

use fastrand::Rng;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    ConsumerGroupHeartbeatRequest as Request, ConsumerGroupHeartbeatResponse as Response,
    TopicIdIndexes,
};

use super::{CLIENT, GROUP, Member, Order, Protocol, REBALANCE_TIMEOUT_MS, REQUEST_TIMEOUT_MS};
use crate::Bug;
use crate::catalog::{NAMES, PATTERN, Partitions, from_lists, id_of, to_lists};
use crate::plan::pick;
use crate::roster::Stamp;
use crate::world::{World, note};

const VERSION: i16 = 1;

pub(super) struct Consumer {
    epoch: i32,
    assignor: Option<&'static str>,
    /// It subscribes to all topics by their pattern.
    likes_patterns: bool,
    /// The subscription and the partitions that the coordinator is sure to know of.
    reported: Option<(usize, Partitions)>,
}

impl Consumer {
    pub(super) fn new(rng: &mut Rng) -> Self {
        let assignor = pick(rng, &[None, None, Some("uniform"), Some("range")]);
        Self { epoch: Request::JOIN, assignor, likes_patterns: rng.bool(), reported: None }
    }
}

impl Member {
    fn consumer(&mut self) -> &mut Consumer {
        let Protocol::Consumer(it) = &mut self.protocol else { unreachable!("another protocol") };
        it
    }

    fn bare_heartbeat(&self, member_epoch: i32) -> Request {
        Request {
            group_id: GROUP.into(),
            member_id: self.id.clone(),
            member_epoch,
            instance_id: self.instance_id.clone(),
            ..Request::default()
        }
    }
}

impl World {
    pub(super) fn act_as_consumer(&mut self, number: usize) {
        let hides_owned = self.has_bug(Bug::AssumedRevocation);
        let member = self.member(number);
        let (topics, owned) = (member.topics, member.in_use());
        let reported = member.consumer().reported.take();
        let Consumer { epoch, assignor, likes_patterns, .. } = *member.consumer();
        let mut request = member.bare_heartbeat(epoch);
        if reported.is_none() {
            request.rebalance_timeout_ms = REBALANCE_TIMEOUT_MS as i32;
            request.assignor = assignor.map(Into::into);
        }
        if reported.as_ref().is_none_or(|it| it.0 != topics) {
            let (names, pattern) = match likes_patterns && topics == NAMES.len() {
                true => (Vec::new(), PATTERN),
                false => (member.subscription(), ""),
            };
            request.subscribed_topics = Some(names);
            request.subscribed_regex = Some(pattern.into());
        }
        if reported.is_none_or(|it| it.1 != owned) || hides_owned {
            let lists = to_lists(&owned).into_iter().filter(|_| !hides_owned);
            let with_id = |(name, partitions)| TopicIdIndexes { topic_id: id_of(name), partitions };
            request.owned = Some(lists.map(with_id).collect());
        }
        self.send_heartbeat(number, Order::Kept, request, move |world, outcome| match outcome {
            Some((response, stamp)) => world.heed(number, response, stamp, (topics, owned)),
            None => world.act_within(number, 150),
        });
    }

    fn heed(&mut self, number: usize, response: Response, stamp: Stamp, said: (usize, Partitions)) {
        let (code, consumer) = (response.error_code, self.member(number).consumer());
        match code {
            ErrorCode::NONE => {
                (consumer.epoch, consumer.reported) = (response.member_epoch, Some(said));
                if let Some(assignment) = response.assignment {
                    let lists =
                        assignment.topics.into_iter().map(|it| (it.topic_id, it.partitions));
                    self.accept(number, from_lists(lists), stamp);
                }
                return self.act_within(number, response.heartbeat_interval_ms.into());
            }
            // A real one ends here, and is started again.
            ErrorCode::UNRELEASED_INSTANCE_ID => {}
            ErrorCode::FENCED_INSTANCE_ID => return self.stop_member(number),
            ErrorCode::FENCED_MEMBER_EPOCH
            | ErrorCode::UNKNOWN_MEMBER_ID
            | ErrorCode::GROUP_ID_NOT_FOUND
                if consumer.epoch != Request::JOIN =>
            {
                consumer.epoch = Request::JOIN;
                self.member(number).drop_partitions();
                note!(self, "  member {number} hears {code}, and joins again");
                self.tally.add("members turned out", 1);
            }
            _ => self.refused(number, &format!("{code}: {:?}", response.error_message)),
        }
        self.act_within(number, 200);
    }

    pub(super) fn leave_as_consumer(&mut self, number: usize) {
        let steps_out = self.member(number).instance_id.is_some() && self.chance(75);
        let epoch = if steps_out { Request::STEP_OUT } else { Request::LEAVE };
        let request = self.member(number).bare_heartbeat(epoch);
        self.send_heartbeat(number, Order::Any, request, |_, _| {});
    }

    fn send_heartbeat(
        &mut self,
        number: usize,
        order: Order,
        request: Request,
        then: impl FnOnce(&mut Self, Option<(Response, Stamp)>) + 'static,
    ) {
        self.ask_coordinator(
            number,
            (order, REQUEST_TIMEOUT_MS),
            move |it, now, waiter| it.consumer_heartbeat(now, waiter, VERSION, CLIENT, &request),
            then,
        );
    }
}
