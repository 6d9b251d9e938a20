//! The rates that clients are held to.

use std::collections::BTreeMap;
use std::sync::Arc;

use imbl::OrdMap;
use moldau_wire::Float;

/// One entity's quotas, by Kafka's key.
pub type QuotaValues = BTreeMap<String, Float>;

/// Whom quotas are set for. At least one part is there.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QuotaEntity {
    pub user: Option<QuotaName>,
    pub client_id: Option<QuotaName>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum QuotaName {
    /// Each one that has no quota of its own, apart from the others.
    Default,
    Named(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum QuotaKind {
    Produce,
    Fetch,
    Request,
}

impl QuotaKind {
    pub const ALL: [Self; 3] = [Self::Produce, Self::Fetch, Self::Request];

    pub fn key(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
            Self::Request => "request_percentage",
        }
    }
}

/// A clone takes constant time.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Quotas(OrdMap<QuotaEntity, Arc<QuotaValues>>);

impl Quotas {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&QuotaEntity, &QuotaValues)> {
        self.0.iter().map(|(entity, values)| (entity, &**values))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(&self, entity: &QuotaEntity) -> Option<&QuotaValues> {
        self.0.get(entity).map(Arc::as_ref)
    }

    /// Takes constant time, so it may say no of equal ones that were built apart.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.0.ptr_eq(&other.0)
    }

    /// The quota that binds a client, and the entity that it is set for, in Kafka's order: a named
    /// user, the default user, no user; and within each a named client, the default client, none.
    pub fn binding(
        &self,
        kind: QuotaKind,
        user: &str,
        client_id: &str,
    ) -> Option<(QuotaEntity, f64)> {
        let choices =
            |name: &str| [Some(QuotaName::Named(name.to_owned())), Some(QuotaName::Default), None];
        let mut entities = choices(user).into_iter().flat_map(|user| {
            choices(client_id).map(|client_id| QuotaEntity { user: user.clone(), client_id })
        });
        entities.find_map(|entity| {
            let rate = self.of(&entity)?.get(kind.key())?.0;
            Some((entity, rate))
        })
    }

    pub(crate) fn set(&mut self, entity: QuotaEntity, values: QuotaValues) {
        if values.is_empty() {
            self.0.remove(&entity);
        } else {
            self.0.insert(entity, Arc::new(values));
        }
    }
}
