//! A running group changes protocol: with the first member of the new kind, and after the last.
//!
//! The record of the group's epoch decides its kind, so it is written last and deleted first.
//! A log that ends in the midst of a conversion holds a whole group of one kind or the other.

use bytes::Bytes;
use moldau_wire::consumer_protocol::{self, Assignment, PROTOCOL_TYPE};

use super::ConsumerGroup;
use super::guests::{assignment_for, guest_from, with_ids};
use super::records::{Entry, GroupEpochValue, TargetEpochValue, TargetValue};
use super::share::{Partition, Progress, Share, by_topic};
use super::stored::FIRST_EPOCH;
use crate::classic::{ClassicGroup, Member};
use crate::deadlines::Id;
use crate::history::Trigger;
use crate::records::{GroupMetadataValue, MemberMetadata};
use crate::{Catalog, Record, Shard};

impl<W> Shard<W> {
    /// Makes guests of all members. The error says what stands in the way.
    pub(super) fn convert_from_classic(&mut self, group_id: &str) -> Result<(), &'static str> {
        let (old, cx) = (self.classic.get(group_id).expect("it has members"), &mut self.cx);
        if !old.is_of_consumers() {
            return Err("its members are not consumers");
        } else if old.members().count() >= cx.config.max_consumer_group_size {
            return Err("it has group.consumer.max.size members or more");
        }
        let epoch = old.generation().max(FIRST_EPOCH);
        let mut entries = Vec::new();
        for (id, member) in old.members() {
            let assignment = old.assignment_of(cx.store(), id);
            entries.extend(entries_of(&cx.catalog, epoch, id, member, &assignment)?);
        }
        entries.push(Entry::TargetEpoch(Some(TargetEpochValue { epoch, assigned_at: 0 })));
        entries.push(Entry::GroupEpoch(Some(GroupEpochValue { epoch, topics_hash: 0 })));
        let records = entries.into_iter().map(|entry| entry.into_record(group_id));
        let records = cx.one_batch(records).map_err(|_| "its assignment is too large")?;

        self.consumers.erase(cx, group_id);
        records.into_iter().for_each(|record| cx.write(record));
        self.classic.erase(cx, group_id);
        self.consumers.insert(ConsumerGroup::resume(cx, group_id));
        Ok(())
    }

    /// `None`, and no change, unless those who stay are all guests and fit a classic group.
    pub(super) fn convert_to_classic(
        &mut self,
        group_id: &str,
        leavers: &[Id],
        trigger: Trigger<'_>,
    ) -> Option<()> {
        let cx = &mut self.cx;
        let stored = self.consumers.get(group_id)?.stored(cx);
        let staying =
            || stored.members().iter().filter(|(id, _)| leavers.binary_search(id).is_err());
        let guests: Vec<_> = staying().map(|(_, it)| it.guest.as_ref()).collect::<Option<_>>()?;
        let mut offered = guests.first()?.protocols.iter().map(|it| &it.name);
        let protocol = offered.find(|name| stored.all_guests_support(name))?;
        if guests.len() > cx.config.max_group_size {
            return None;
        }

        let members = staying().zip(guests).map(|((id, member), guest)| {
            let offer = guest.protocols.iter().find(|it| it.name == *protocol);
            MemberMetadata {
                member_id: id.to_string(),
                group_instance_id: member.instance_id.clone(),
                client_id: member.client_id.clone(),
                client_host: member.client_host.clone(),
                rebalance_timeout: member.rebalance_timeout_ms,
                session_timeout: guest.session_timeout_ms,
                subscription: offer.map(|it| it.metadata.clone()).unwrap_or_default(),
                assignment: assignment_for(&cx.catalog, guest, stored.share(id)),
            }
        });
        let generation = GroupMetadataValue {
            protocol_type: PROTOCOL_TYPE.to_owned(),
            generation: stored.epoch().epoch,
            protocol: Some(protocol.clone()),
            // This tells a new coordinator that the group has yet to rebalance.
            leader: None,
            current_state_timestamp: cx.now,
            members: members.collect(),
        };
        cx.write_bounded([Record::group(group_id, Some(&generation))]).ok()?;
        self.consumers.erase(cx, group_id);
        self.classic.insert(ClassicGroup::take_over(cx, group_id, &generation, trigger));
        Some(())
    }
}

fn entries_of(
    catalog: &Catalog,
    epoch: i32,
    id: &str,
    member: &Member,
    assignment: &Bytes,
) -> Result<[Entry; 3], &'static str> {
    let (guest, owned) = guest_from(catalog, member).ok_or("a subscription cannot be read")?;
    let assignment: Assignment = match assignment.is_empty() {
        true => Assignment::default(),
        false => consumer_protocol::decode(assignment).or(Err("an assignment cannot be read"))?.1,
    };
    if assignment.user_data.is_some_and(|data| !data.is_empty()) {
        return Err("its assignor hands out data of its own");
    }
    let assigned = with_ids(catalog, &assignment.topics);
    let since_now = |partition: &Partition| (*partition, epoch);
    // A cooperative member may still use what its last assignment left out.
    let share = Share {
        epoch,
        previous_epoch: epoch,
        progress: if owned.is_subset(&assigned) { Progress::Settled } else { Progress::Revoking },
        assigned: assigned.iter().map(since_now).collect(),
        revoking: owned.difference(&assigned).map(since_now).collect(),
    };
    Ok([
        Entry::Member(id.to_owned(), Some(guest)),
        Entry::Target(id.to_owned(), Some(TargetValue { topics: by_topic(assigned) })),
        Entry::Share(id.to_owned(), Some(share.to_value())),
    ])
}
