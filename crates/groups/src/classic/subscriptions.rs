//! Which topics a group reads, so that their offsets neither expire nor can be deleted.

use std::collections::BTreeSet;

use moldau_wire::consumer_protocol::PROTOCOL_TYPE;
use moldau_wire::{MAX_ELEMENTS, Reader};

use super::{ClassicGroup, Phase};

pub(super) enum Subscriptions {
    /// No generation has members yet, or some member's payload is not a subscription.
    Unknown,
    Topics(BTreeSet<String>),
}

impl<W> ClassicGroup<W> {
    pub(crate) fn is_of_consumers(&self) -> bool {
        self.protocol_type == PROTOCOL_TYPE
    }

    /// False only if it is certain that no member reads `topic`.
    pub(crate) fn may_read(&self, topic: &str) -> bool {
        match &self.subscriptions {
            _ if self.phase == Phase::Empty => false,
            Subscriptions::Unknown => true,
            Subscriptions::Topics(topics) => topics.contains(topic),
        }
    }

    /// Takes the subscriptions of a generation that has just begun.
    pub(super) fn read_subscriptions(&mut self) {
        self.subscriptions =
            self.subscribed_topics().map_or(Subscriptions::Unknown, Subscriptions::Topics);
    }

    fn subscribed_topics(&self) -> Option<BTreeSet<String>> {
        if !self.is_of_consumers() || self.members.is_empty() {
            return None;
        }
        let mut topics = BTreeSet::new();
        for (_, member) in self.members.iter() {
            topics.extend(topics_of(&self.metadata_of(member))?);
        }
        Some(topics)
    }
}

/// Every version of a subscription starts with its version and then its topics.
fn topics_of(subscription: &[u8]) -> Option<Vec<String>> {
    let mut reader = Reader::new(subscription, 0, false).with_element_limit(MAX_ELEMENTS);
    let _version: i16 = reader.read().ok()?;
    reader.read().ok()
}
