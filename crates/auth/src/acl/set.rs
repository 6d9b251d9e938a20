//! All of a cluster's ACLs, found by the resource that they apply to.

use std::sync::Arc;

use imbl::OrdMap;

use super::{Acl, PatternType, ResourceType, WILDCARD};

/// Each list is sorted and not empty.
type ByName = OrdMap<Arc<str>, Arc<Vec<Acl>>>;

/// A clone takes constant time.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Acls {
    patterns: OrdMap<(ResourceType, PatternType), ByName>,
    len: usize,
}

impl Acls {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// In order.
    pub fn iter(&self) -> impl Iterator<Item = &Acl> {
        self.patterns.values().flat_map(ByName::values).flat_map(|acls| acls.iter())
    }

    pub fn contains(&self, acl: &Acl) -> bool {
        self.named(acl.resource_type, acl.pattern_type, &acl.name).binary_search(acl).is_ok()
    }

    pub fn insert(&mut self, acl: Acl) {
        let by_name = self.patterns.entry((acl.resource_type, acl.pattern_type)).or_default();
        let acls = by_name.entry(acl.name.as_str().into()).or_default();
        if let Err(at) = acls.binary_search(&acl) {
            Arc::make_mut(acls).insert(at, acl);
            self.len += 1;
        }
    }

    pub fn remove(&mut self, acl: &Acl) {
        let kind = (acl.resource_type, acl.pattern_type);
        let Some(by_name) = self.patterns.get_mut(&kind) else { return };
        let Some(acls) = by_name.get_mut(acl.name.as_str()) else { return };
        let Ok(at) = acls.binary_search(acl) else { return };
        Arc::make_mut(acls).remove(at);
        self.len -= 1;
        if acls.is_empty() {
            by_name.remove(acl.name.as_str());
        }
        if by_name.is_empty() {
            self.patterns.remove(&kind);
        }
    }

    /// Those with this name, the wildcard, or a prefix of the name.
    pub fn applying_to(&self, kind: ResourceType, name: &str) -> impl Iterator<Item = &Acl> {
        let literal = [name, WILDCARD].map(|name| self.named(kind, PatternType::Literal, name));
        literal.into_iter().chain(self.prefixes_of(kind, name)).flatten()
    }

    pub(super) fn of_type(&self, kind: ResourceType) -> impl Iterator<Item = &Acl> {
        let both =
            self.patterns.range((kind, PatternType::Literal)..=(kind, PatternType::Prefixed));
        both.flat_map(|(_, by_name)| by_name.values()).flat_map(|acls| acls.iter())
    }

    fn named(&self, kind: ResourceType, pattern: PatternType, name: &str) -> &[Acl] {
        let found = self.patterns.get(&(kind, pattern)).and_then(|by_name| by_name.get(name));
        found.map_or(&[], |acls| acls.as_slice())
    }

    /// Walks down the sorted prefixes, skipping all that part from the name where the last did.
    fn prefixes_of(&self, kind: ResourceType, mut name: &str) -> impl Iterator<Item = &[Acl]> {
        let by_name = self.patterns.get(&(kind, PatternType::Prefixed));
        std::iter::from_fn(move || {
            while !name.is_empty() {
                let (prefix, acls) = by_name?.get_prev(name)?;
                let shared = name.bytes().zip(prefix.bytes()).take_while(|(a, b)| a == b).count();
                if shared == prefix.len() {
                    name = &name[..name.floor_char_boundary(shared.saturating_sub(1))];
                    return Some(acls.as_slice());
                }
                name = &name[..name.floor_char_boundary(shared)];
            }
            None
        })
    }
}
