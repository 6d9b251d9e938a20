//! Looking at the group through its coordinator, for the checks.

use moldau_groups::{Effects, Reply};
use moldau_wire::ErrorCode;
use moldau_wire::messages::{DescribeRebalancesResponse, DescribedConsumerGroup, DescribedGroup};

use super::Waiter;
use crate::broker::Place;
use crate::clients::GROUP;
use crate::history::read_log;
use crate::roster::{Description, Sighting};
use crate::world::{World, note};

fn read<R: TryFrom<Reply>>(operation: impl FnOnce(Waiter) -> Effects<Waiter>) -> R {
    let (_, reply) = operation(Box::new(|_, _| {})).replies.remove(0);
    R::try_from(reply).ok().expect("an operation has one kind of reply")
}

impl World {
    pub(crate) fn describe_group(&mut self, place: Place) -> Description {
        let shard = self.group_shard(place);
        let group: DescribedConsumerGroup = read(|it| shard.describe_consumer_group(it, GROUP));
        let is_classic = group.error_code != ErrorCode::NONE;
        let (state, members) = if is_classic {
            let group: DescribedGroup = read(|it| shard.describe_group(it, 5, GROUP));
            (group.group_state, group.members.into_iter().map(|it| it.member_id).collect())
        } else {
            (group.group_state, group.members.into_iter().map(|it| it.member_id).collect())
        };
        let history = (state == "Stable")
            .then(|| read::<DescribeRebalancesResponse>(|it| shard.describe_rebalances(it, GROUP)));
        let last = history.and_then(|mut it| it.rebalances.pop());
        let last_rebalance = last.map(|it| (it.started_at_ms, it.epoch));
        Description { is_classic, state, members, last_rebalance }
    }

    pub(super) fn sight_group(&mut self, place: Place) {
        let (id, replica) = (self.new_id(), &self.held(place).replica);
        let (stamp, end) = ((replica.leader_epoch(), id), replica.log().end_offset());
        let Some(last_record) = read_log(replica.log(), (end - 1).max(0)..end).pop() else {
            return;
        };
        let group = self.describe_group(place);
        if self.roster.0.last().is_none_or(|last| last.group != group) {
            note!(self, "  node {} has, at offset {end}, {group:?}", place.pid.node);
        }
        self.roster.0.push(Sighting { stamp, last_record, group });
    }
}
