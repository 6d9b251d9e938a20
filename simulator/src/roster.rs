//! Who was in the group, as its coordinators saw it after each write. It tells a member that has
//! been evicted, and may not know it, from one that the coordinator still counts on.

use crate::Tally;
use crate::history::{Entry, History};
use crate::outcome::{CONVERSIONS, REBALANCES};

/// Orders what coordinators do: a leader epoch, then an id from the world.
pub(crate) type Stamp = (i32, u64);

/// The group as an admin client is shown it.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Description {
    pub(crate) is_classic: bool,
    pub(crate) state: String,
    pub(crate) members: Vec<String>,
    /// When the latest rebalance began, and its epoch, if the group is stable.
    pub(crate) last_rebalance: Option<(i64, i32)>,
}

pub(crate) struct Sighting {
    pub(crate) stamp: Stamp,
    /// The end of the coordinator's log. The sighting counts if this is ever committed.
    pub(crate) last_record: (i64, Entry),
    pub(crate) group: Description,
}

#[derive(Default)]
pub(crate) struct Roster(pub(crate) Vec<Sighting>);

impl Roster {
    fn committed<'a>(&'a self, offsets: &'a History) -> impl Iterator<Item = &'a Sighting> {
        self.0.iter().filter(|it| offsets.holds(it.last_record.0, &it.last_record.1))
    }

    pub(crate) fn has_evicted(&self, member_id: &str, since: Stamp, offsets: &History) -> bool {
        let mut later = self.committed(offsets).filter(|it| it.stamp > since);
        later.any(|it| !it.group.members.iter().any(|id| id == member_id))
    }

    pub(crate) fn count(&self, offsets: &History, tally: &mut Tally) {
        let (mut last_rebalance, mut before) = (None, None::<&Description>);
        for Sighting { group, .. } in self.committed(offsets) {
            if group.last_rebalance > last_rebalance {
                last_rebalance = group.last_rebalance;
                tally.add(REBALANCES[usize::from(!group.is_classic)], 1);
            }
            // It was running if someone is a member on both sides.
            if let Some(old) = before.replace(group)
                && old.is_classic != group.is_classic
                && old.members.iter().any(|id| group.members.contains(id))
            {
                tally.add(CONVERSIONS[usize::from(!group.is_classic)], 1);
            }
        }
    }
}
