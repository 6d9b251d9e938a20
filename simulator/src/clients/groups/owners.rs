//! Never two owners for a partition, and in the end exactly one.

use crate::Breach;
use crate::catalog::{NAMES, Partitions};
use crate::plan::Kind;
use crate::roster::Stamp;
use crate::world::World;

impl World {
    /// For a member that is about to use these partitions.
    pub(super) fn check_owners(&mut self, number: usize, granted: &Partitions, stamp: Stamp) {
        let (members, offsets) =
            (&self.clients.members, &self.histories[self.plan.topic_of(Kind::Offsets)]);
        let is_evicted =
            |it: usize, since| self.roster.has_evicted(&members[it].id, since, offsets);
        let others = members.iter().enumerate().filter(|(other, _)| *other != number);
        let owners = others.flat_map(|(other, it)| it.owned.iter().map(move |it| (other, it)));
        let mut overlaps = 0;
        for (other, (partition, &since)) in owners.filter(|(_, it)| granted.contains(it.0)) {
            if !is_evicted(other, since) && !is_evicted(number, stamp) {
                let detail =
                    format!("member {number} gets {partition:?}, which {other} still uses");
                return self.fail(Breach::TwoOwners, detail);
            }
            overlaps += 1;
        }
        self.tally.add("partitions taken from an evicted member", overlaps);
    }

    /// What shows that the group has not settled, if anything does. The cluster must be healthy.
    pub(crate) fn unsettled(&mut self) -> Option<String> {
        let pid = self.pid(self.state(self.plan.topic_of(Kind::Offsets)).leader);
        let Some(place) = pid.and_then(|pid| self.coordinating(pid, Kind::Offsets)) else {
            return Some("the group has no coordinator".into());
        };
        let mut group = self.describe_group(place);
        let running = || self.clients.members.iter().enumerate().filter(|(_, it)| it.is_running);
        let mut ids: Vec<_> = running().map(|(_, member)| member.id.clone()).collect();
        ids.sort();
        group.members.sort();
        if group.state != "Stable" || group.members != ids {
            return Some(format!("the running members are {ids:?}, and the group is {group:?}"));
        }
        self.topics.partitions().find_map(|partition| {
            let readers = running().filter(|(_, it)| NAMES[..it.topics].contains(&partition.0));
            let readers: Vec<_> = readers.map(|(number, _)| number).collect();
            let owners = running().filter(|(_, it)| it.owned.contains_key(&partition));
            let owners: Vec<_> = owners.map(|(number, _)| number).collect();
            let is_right = match owners[..] {
                [] => readers.is_empty(),
                [owner] => readers.contains(&owner),
                _ => false,
            };
            (!is_right).then(|| format!("{partition:?} is owned by {owners:?} of {readers:?}"))
        })
    }
}
