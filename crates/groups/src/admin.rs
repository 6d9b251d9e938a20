//! DescribeGroups, ListGroups and DeleteGroups.

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DeletedGroup, DescribedGroup, ListGroupsRequest, ListGroupsResponse, ListedGroup,
};

use crate::classic::{ClassicGroup, Phase};
use crate::offsets::offset_tombstones;
use crate::{Effects, Record, Shard};

const CLASSIC: &str = "classic";

impl<W> Shard<W> {
    /// One group of a DescribeGroups request. The caller fills in `authorized_operations`.
    pub fn describe_group(&self, waiter: W, version: i16, group_id: &str) -> Effects<W> {
        let mut described = DescribedGroup { group_id: group_id.to_owned(), ..Default::default() };
        if let Some(group) = self.classic.get(group_id) {
            group.describe(self.cx.store(), &mut described);
        } else if self.cx.store().group(group_id).is_some() {
            described.group_state = Phase::Empty.name().to_owned();
        } else {
            described.group_state = "Dead".to_owned();
            if version >= 6 {
                described.error_code = ErrorCode::GROUP_ID_NOT_FOUND;
                described.error_message = Some(format!("Group {group_id} not found."));
            }
        }
        Effects::reply(waiter, described)
    }

    /// This shard's part of a ListGroups response.
    pub fn list_groups(&self, waiter: W, request: &ListGroupsRequest) -> Effects<W> {
        let (states, types) = (&request.states_filter, &request.types_filter);
        let type_wanted = types.is_empty() || types.iter().any(|t| t.eq_ignore_ascii_case(CLASSIC));
        let wanted_phases: Vec<Phase> = Phase::ALL
            .into_iter()
            .filter(|phase| {
                let named = |state: &String| state.trim().eq_ignore_ascii_case(phase.name());
                type_wanted && (states.is_empty() || states.iter().any(named))
            })
            .collect();
        let groups = self.cx.store().groups().filter_map(|(id, _)| {
            let group = self.classic.get(id);
            let phase = group.map_or(Phase::Empty, ClassicGroup::phase);
            wanted_phases.contains(&phase).then(|| ListedGroup {
                group_id: id.to_owned(),
                protocol_type: group.map_or("", ClassicGroup::protocol_type).to_owned(),
                group_state: phase.name().to_owned(),
                group_type: CLASSIC.to_owned(),
            })
        });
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
                let mut tombstones = offset_tombstones(group_id, &group.offsets, |_, _| true);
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
    }

    /// Ends an empty group whose offsets are gone.
    pub(crate) fn remove_group(&mut self, group_id: &str) {
        self.classic.remove(group_id);
        self.cx.write(Record::group(group_id, None));
    }
}
