//! Which topics a group's subscriptions stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use moldau_wire::{Pattern, Uuid};

use super::Consumers;
use super::records::MemberValue;
use crate::Catalog;

#[derive(Default)]
pub(super) struct Topics {
    /// What the rest was worked out from.
    catalog: Arc<Catalog>,
    /// Each of the members' patterns, with the names that it matches.
    patterns: BTreeMap<String, (Pattern, BTreeSet<Arc<str>>)>,
    /// The partitions of each subscribed topic that exists.
    sizes: BTreeMap<Uuid, i32>,
    is_current: bool,
}

impl Topics {
    pub(super) fn subscriptions_changed(&mut self) {
        self.is_current = false;
    }

    /// Returns a hash of the topics and their sizes, unless nothing can have changed.
    pub(super) fn refresh(&mut self, group: &Consumers, catalog: &Arc<Catalog>) -> Option<i64> {
        let has_new_catalog = !Arc::ptr_eq(&self.catalog, catalog);
        if self.is_current && !has_new_catalog {
            return None;
        }
        self.patterns.retain(|text, _| group.patterns().count(text) > 0);
        for (pattern, matches) in self.patterns.values_mut().filter(|_| has_new_catalog) {
            // Matching is the costly part, so each name gets it once.
            let new_names = catalog.names().filter(|name| self.catalog.topic(name).is_none());
            matches.retain(|name| catalog.topic(name).is_some());
            matches.extend(new_names.filter(|name| pattern.matches(name)).cloned());
        }
        for (text, _) in group.patterns().iter() {
            if !self.patterns.contains_key(text)
                && let Ok(pattern) = Pattern::new(text)
            {
                let matches = catalog.names().filter(|it| pattern.matches(it)).cloned().collect();
                self.patterns.insert(text.clone(), (pattern, matches));
            }
        }
        let named = group.topics().iter().map(|(name, _)| name.as_str());
        let matched = self.patterns.values().flat_map(|(_, names)| names).map(|name| &**name);
        let topics = named.chain(matched).filter_map(|name| catalog.topic(name));
        self.sizes = topics.map(|topic| (topic.id, topic.partitions)).collect();
        (self.catalog, self.is_current) = (Arc::clone(catalog), true);
        Some(self.hash())
    }

    /// FNV-1a, but 0 for no topics. It is stored, so it must be the same in every release.
    fn hash(&self) -> i64 {
        let sizes = self.sizes.iter();
        let bytes = sizes.flat_map(|(id, size)| {
            id.as_u128().to_be_bytes().into_iter().chain(size.to_be_bytes())
        });
        bytes.fold(0, |hash, byte| (hash ^ i64::from(byte)).wrapping_mul(0x100_0000_01b3))
    }

    pub(super) fn sizes(&self) -> &BTreeMap<Uuid, i32> {
        &self.sizes
    }

    pub(super) fn of_member(&self, member: &MemberValue) -> BTreeSet<Uuid> {
        let matched = member.pattern().and_then(|text| self.patterns.get(text));
        let matched = matched.into_iter().flat_map(|(_, names)| names).map(|name| &**name);
        let names = member.topics.iter().map(String::as_str).chain(matched);
        names.filter_map(|name| Some(self.catalog.topic(name)?.id)).collect()
    }

    pub(super) fn includes(&self, group: &Consumers, name: &str) -> bool {
        let matches = |text: &String| match self.patterns.get(text) {
            Some((pattern, _)) => pattern.matches(name),
            None => Pattern::new(text).is_ok_and(|pattern| pattern.matches(name)),
        };
        group.topics().count(name) > 0 || group.patterns().iter().any(|(text, _)| matches(text))
    }
}
