//! DescribeGroups, ListGroups and DeleteGroups.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DeletedGroup, DescribedGroup, ListGroupsRequest, ListGroupsResponse, ListedGroup,
};

use crate::classic::Phase;
use crate::offsets::offset_tombstones;
use crate::{Effects, Record, Shard};

const CLASSIC: &str = "classic";
const CONSUMER: &str = "consumer";

impl<W> Shard<W> {
    /// One group of a DescribeGroups request. The caller fills in `authorized_operations`.
    pub fn describe_group(&self, waiter: W, version: i16, group_id: &str) -> Effects<W> {
        let mut described = DescribedGroup { group_id: group_id.to_owned(), ..Default::default() };
        if let Some(group) = self.classic.get(group_id) {
            group.describe(self.cx.store(), &mut described);
        } else if self.cx.store().group(group_id).is_some_and(|it| !it.consumers.exists()) {
            described.group_state = Phase::Empty.name().to_owned();
        } else {
            described.group_state = "Dead".to_owned();
            if version >= 6 {
                described.error_code = ErrorCode::GROUP_ID_NOT_FOUND;
                described.error_message = Some(match self.consumers.get(group_id) {
                    Some(_) => format!("Group {group_id:.1000} is not a classic group."),
                    None => format!("Group {group_id:.1000} not found."),
                });
            }
        }
        Effects::reply(waiter, described)
    }

    /// This shard's part of a ListGroups response.
    pub fn list_groups(&self, waiter: W, request: &ListGroupsRequest) -> Effects<W> {
        let (states, types) = (&request.states_filter, &request.types_filter);
        let is_wanted = |group: &ListedGroup| {
            let (state, kind) = (&group.group_state, &group.group_type);
            (states.is_empty() || states.iter().any(|it| it.trim().eq_ignore_ascii_case(state)))
                && (types.is_empty() || types.iter().any(|it| it.eq_ignore_ascii_case(kind)))
        };
        let groups = self.cx.store().groups().map(|(id, stored)| {
            let (group_type, protocol_type, state) = match self.classic.get(id) {
                Some(group) => (CLASSIC, group.protocol_type(), group.phase().name()),
                None if stored.consumers.exists() => (CONSUMER, CONSUMER, stored.consumers.state()),
                None => (CLASSIC, "", Phase::Empty.name()),
            };
            ListedGroup {
                group_id: id.to_owned(),
                protocol_type: protocol_type.to_owned(),
                group_state: state.to_owned(),
                group_type: group_type.to_owned(),
            }
        });
        let groups = groups.filter(is_wanted);
        Effects::reply(
            waiter,
            ListGroupsResponse { groups: groups.collect(), ..Default::default() },
        )
    }

    /// One group of a DeleteGroups request: removes it with its offsets, if it is empty.
    pub fn delete_group(&mut self, waiter: W, group_id: &str) -> Effects<W> {
        let error_code = match self.cx.store().group(group_id) {
            None => ErrorCode::GROUP_ID_NOT_FOUND,
            Some(_) if !self.is_empty_group(group_id) => ErrorCode::NON_EMPTY_GROUP,
            Some(group) => {
                let mut tombstones = offset_tombstones(group_id, &group.offsets, |_, _, _| true);
                let pending = self.cx.store().pending().of_group(group_id);
                tombstones.extend(
                    pending.map(|(topic, index)| Record::offset(group_id, topic, index, None)),
                );
                tombstones.into_iter().for_each(|tombstone| self.cx.write(tombstone));
                self.remove_group(group_id);
                ErrorCode::NONE
            }
        };
        let result =
            DeletedGroup { group_id: group_id.to_owned(), error_code, ..Default::default() };
        self.finish(waiter, result)
    }

    pub(crate) fn is_empty_group(&self, group_id: &str) -> bool {
        self.classic.get(group_id).is_none_or(|group| group.phase() == Phase::Empty)
            && self.consumers.get(group_id).is_none_or(|group| group.stored(&self.cx).is_empty())
    }

    /// False only if it is certain that no member reads `topic`.
    pub(crate) fn may_read(&self, group_id: &str, topic: &str) -> bool {
        self.classic.get(group_id).is_some_and(|group| group.may_read(topic))
            || self.consumers.get(group_id).is_some_and(|group| group.may_read(&self.cx, topic))
    }

    /// Ends an empty group whose offsets are gone.
    pub(crate) fn remove_group(&mut self, group_id: &str) {
        self.cx.erase_history(group_id);
        self.consumers.erase(&mut self.cx, group_id);
        self.classic.remove(group_id);
        self.cx.write(Record::group(group_id, None));
    }
}
