//! Which topics a group's subscriptions stand for.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::sync::Arc;

use moldau_auth::Principal;
use moldau_auth::acl::Caller;
use moldau_wire::{Pattern, PatternError, Uuid};

use super::Consumers;
use super::records::MemberValue;
use crate::Catalog;

type Names = BTreeSet<Arc<str>>;

#[derive(Default)]
pub(super) struct Topics {
    /// What the rest was worked out from.
    catalog: Arc<Catalog>,
    patterns: BTreeMap<String, Result<Matches, PatternError>>,
    /// Under ACLs, the matches that each may describe.
    visible: BTreeMap<Watcher, Names>,
    /// The partitions of each subscribed topic that exists.
    sizes: BTreeMap<Uuid, i32>,
    is_current: bool,
}

/// A pattern, with the names that it matches.
pub(super) struct Matches {
    pattern: Pattern,
    names: Names,
}

/// Members that have the same pattern, and that no ACL can tell apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Watcher {
    user: Option<String>,
    host: String,
    pattern: String,
}

impl Topics {
    pub(super) fn subscriptions_changed(&mut self) {
        self.is_current = false;
    }

    /// Returns a hash of the topics, their sizes and who sees them, unless nothing can have changed.
    pub(super) fn refresh(&mut self, group: &Consumers, catalog: &Arc<Catalog>) -> Option<i64> {
        let has_new_catalog = !Arc::ptr_eq(&self.catalog, catalog);
        if self.is_current && !has_new_catalog {
            return None;
        }
        self.patterns.retain(|text, _| group.patterns().count(text) > 0);
        self.visible.retain(|watcher, _| group.watchers().count(watcher) > 0);
        if has_new_catalog && !self.patterns.is_empty() {
            self.follow(catalog);
        }
        self.catalog = Arc::clone(catalog);
        self.resolve_newcomers(group);

        let matched: Vec<_> = match catalog.acls() {
            Some(_) => self.visible.values().collect(),
            None => self.patterns.values().flatten().map(|matches| &matches.names).collect(),
        };
        let named = group.topics().iter().map(|(name, _)| name.as_str());
        let matched = matched.into_iter().flatten().map(|name| &**name);
        let topics = named.chain(matched).filter_map(|name| catalog.topic(name));
        self.sizes = topics.map(|topic| (topic.id, topic.partitions)).collect();
        self.is_current = true;
        Some(self.hash())
    }

    /// Matching and asking the ACLs are the costly parts, so only new names get them.
    fn follow(&mut self, catalog: &Catalog) {
        let is_new = |name: &&Arc<str>| self.catalog.topic(name).is_none();
        let new_names: Vec<_> = catalog.names().filter(is_new).collect();
        for outcome in self.patterns.values_mut() {
            if let Ok(matches) = outcome {
                matches.names.retain(|name| catalog.topic(name).is_some());
                if let Err(error) = matches.add(new_names.iter().copied()) {
                    *outcome = Err(error);
                }
            }
        }
        if catalog.acls() != self.catalog.acls() {
            self.visible.clear();
        }
        for (watcher, visible) in &mut self.visible {
            let matched = names_in(&self.patterns, &watcher.pattern);
            visible.retain(|name| matched.contains(name));
            let new = new_names.iter().copied().filter(|name| matched.contains(*name));
            visible.extend(watcher.sees(catalog, new));
        }
    }

    fn resolve_newcomers(&mut self, group: &Consumers) {
        for (text, _) in group.patterns().iter() {
            if !self.patterns.contains_key(text) {
                self.patterns.insert(text.clone(), Matches::new(text, &self.catalog));
            }
        }
        for (watcher, _) in group.watchers().iter().take_while(|_| self.catalog.acls().is_some()) {
            if !self.visible.contains_key(watcher) {
                let matched = names_in(&self.patterns, &watcher.pattern).iter();
                self.visible.insert(watcher.clone(), watcher.sees(&self.catalog, matched));
            }
        }
    }

    /// FNV-1a, but 0 for no topics. It is stored, so it must be the same in every release.
    fn hash(&self) -> i64 {
        let sizes = self.sizes.iter().flat_map(|(id, size)| {
            id.as_u128().to_be_bytes().into_iter().chain(size.to_be_bytes())
        });
        // Those who see all are left out, so that a member's new host does not cost a rebalance.
        let partial = self.visible.iter().filter(|(_, names)| names.len() < self.sizes.len());
        let partial = partial.flat_map(|(Watcher { user, host, .. }, names)| {
            let who = user.iter().chain([host]).map(String::as_str);
            who.chain(names.iter().map(|name| &**name)).flat_map(|text| text.bytes().chain([0]))
        });
        let bytes = sizes.chain(partial);
        bytes.fold(0, |hash, byte| (hash ^ i64::from(byte)).wrapping_mul(0x100_0000_01b3))
    }

    pub(super) fn sizes(&self) -> &BTreeMap<Uuid, i32> {
        &self.sizes
    }

    pub(super) fn of_member(&self, member: &MemberValue) -> BTreeSet<Uuid> {
        let matched = match self.catalog.acls() {
            Some(_) => Watcher::of(member).and_then(|watcher| self.visible.get(&watcher)),
            None => member.pattern().map(|text| names_in(&self.patterns, text)),
        };
        let matched = matched.into_iter().flatten().map(|name| &**name);
        let names = member.topics.iter().map(String::as_str).chain(matched);
        names.filter_map(|name| Some(self.catalog.topic(name)?.id)).collect()
    }

    pub(super) fn failure_of(&self, member: &MemberValue) -> Option<&PatternError> {
        self.patterns.get(member.pattern()?)?.as_ref().err()
    }

    /// A pattern counts as matching a topic that it has yet to be held against.
    pub(super) fn may_include(&self, group: &Consumers, catalog: &Catalog, name: &str) -> bool {
        let is_new = self.catalog.topic(name).is_none() && catalog.topic(name).is_some();
        let may_match = |text: &String| match self.patterns.get(text) {
            Some(Ok(matches)) => is_new || matches.names.contains(name),
            _ => true,
        };
        group.topics().count(name) > 0 || group.patterns().iter().any(|(text, _)| may_match(text))
    }
}

/// A pattern that has failed matches nothing.
fn names_in<'a>(
    patterns: &'a BTreeMap<String, Result<Matches, PatternError>>,
    text: &str,
) -> &'a Names {
    static NONE: Names = Names::new();
    match patterns.get(text) {
        Some(Ok(matches)) => &matches.names,
        _ => &NONE,
    }
}

impl Matches {
    pub(super) fn new(text: &str, catalog: &Catalog) -> Result<Self, PatternError> {
        let mut matches = Self { pattern: Pattern::new(text)?, names: Names::new() };
        matches.add(catalog.names()).map(|()| matches)
    }

    fn add<'a>(&mut self, names: impl Iterator<Item = &'a Arc<str>>) -> Result<(), PatternError> {
        let mut matcher = self.pattern.matcher();
        for name in names {
            if matcher.matches(name)? {
                self.names.insert(Arc::clone(name));
            }
        }
        Ok(())
    }
}

impl Watcher {
    pub(super) fn of(member: &MemberValue) -> Option<Self> {
        let pattern = member.pattern()?.to_owned();
        Some(Self { user: member.user.clone(), host: member.client_host.clone(), pattern })
    }

    fn sees<'a>(&self, catalog: &Catalog, names: impl Iterator<Item = &'a Arc<str>>) -> Names {
        let caller = Caller {
            principal: self.user.as_deref().map_or_else(Principal::anonymous, Principal::user),
            host: self.host.trim_start_matches('/').parse().unwrap_or(Ipv4Addr::UNSPECIFIED.into()),
        };
        names.filter(|name| catalog.shows(&caller, name)).cloned().collect()
    }
}
