//! A consumer's place in its group, as a transaction cites it.

use moldau_wire::ErrorCode;

use super::Commit;
use super::Control;
use super::config::invalid;
use crate::{Error, Result, TopicPartition};

/// Who commits offsets in a transaction. By this the group refuses a member whose partitions have
/// gone to others.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupMetadata {
    /// The `group.id`.
    pub group_id: String,
    /// The generation, or the member epoch under `group.protocol=consumer`. -1 for no member.
    pub generation: i32,
    /// Empty for no member.
    pub member_id: String,
    /// The `group.instance.id` of a static member.
    pub instance_id: Option<String>,
    /// Subscribed, and no member now. A broker would take that for an outsider, and check nothing.
    is_between_memberships: bool,
}

impl GroupMetadata {
    /// For offsets that are committed from outside the group, so that nothing is checked.
    pub fn new(group_id: impl Into<String>) -> Self {
        Self {
            group_id: group_id.into(),
            generation: -1,
            member_id: String::new(),
            instance_id: None,
            is_between_memberships: false,
        }
    }

    pub(crate) fn check(&self, offsets: &[(TopicPartition, Commit)]) -> Result<()> {
        if let Some((id, Commit { offset, .. })) = offsets.iter().find(|(_, it)| it.offset < 0) {
            return Err(invalid(format!("the offset {offset} for {id} is negative")));
        }
        if self.is_between_memberships {
            return Err(no_member(&self.group_id));
        }
        Ok(())
    }
}

pub(super) fn no_member(group: &str) -> Error {
    let detail = Some("the consumer is no member now; poll, and it joins");
    Error::broker(ErrorCode::UNKNOWN_MEMBER_ID, format_args!("commit for group {group:?}"), detail)
}

impl Control {
    /// For [`send_offsets_to_transaction`](crate::producer::Producer::send_offsets_to_transaction).
    /// Take it anew after each poll. Needs `enable.auto.commit` to be off.
    pub fn group_metadata(&self) -> Result<GroupMetadata> {
        let outsider = GroupMetadata::new(self.0.config.group()?);
        if self.0.config.enable_auto_commit {
            return Err(invalid(
                "automatic commits would go past records whose transaction aborts; set \
                 `enable.auto.commit` to false",
            ));
        }
        let state = self.state();
        if state.subscription.is_none() {
            return Ok(outsider);
        }
        Ok(GroupMetadata {
            generation: state.membership.generation,
            member_id: state.membership.id.clone(),
            instance_id: self.0.config.group_instance_id.clone(),
            is_between_memberships: state.membership.generation < 0,
            ..outsider
        })
    }
}
