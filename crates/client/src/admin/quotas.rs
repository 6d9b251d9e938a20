//! The rates that users and clients are held to.

use std::collections::BTreeMap;
use std::fmt;

use moldau_wire::Float;
use moldau_wire::messages::{
    AlterClientQuotasRequest, DescribeClientQuotasRequest, DescribedQuota, QuotaAlteration,
    QuotaEntityPart, QuotaOperation,
};

use super::{Admin, check, only};
use crate::Result;

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";

/// Whom quotas are set for: a user, a client id, or a user's clients with that id.
///
/// A client is held to the closest that has a quota of the kind: its user by name, the default
/// user, no user; and within each, its client id by name, the default one, none.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct QuotaEntity {
    /// Without `User:`.
    pub user: Option<QuotaName>,
    /// A client's `client.id`.
    pub client_id: Option<QuotaName>,
}

/// One part of a [`QuotaEntity`]. A `&str` converts to a named one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum QuotaName {
    /// Each one that has no quota of its own, apart from the others.
    Default,
    /// This one.
    Named(String),
}

/// What a quota limits, on each broker apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum QuotaKind {
    /// Bytes a second.
    Produce,
    /// Bytes a second.
    Fetch,
    /// The time spent on requests, in percent of one thread.
    Request,
}

/// An entity and its quotas.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Quotas {
    /// Whom they are set for.
    pub entity: QuotaEntity,
    /// Never empty.
    pub limits: BTreeMap<QuotaKind, f64>,
}

impl QuotaEntity {
    /// All of a user's clients together.
    pub fn user(name: impl Into<QuotaName>) -> Self {
        Self { user: Some(name.into()), client_id: None }
    }

    /// All clients with this id together, whoever their users are.
    pub fn client_id(id: impl Into<QuotaName>) -> Self {
        Self { user: None, client_id: Some(id.into()) }
    }

    /// Those of a user's clients that have this id.
    pub fn user_and_client_id(name: impl Into<QuotaName>, id: impl Into<QuotaName>) -> Self {
        Self { user: Some(name.into()), client_id: Some(id.into()) }
    }

    fn parts(&self) -> impl Iterator<Item = QuotaEntityPart> {
        let both = [(USER, self.user.clone()), (CLIENT_ID, self.client_id.clone())];
        both.into_iter().filter_map(|(entity_type, name)| {
            let name = match name? {
                QuotaName::Default => None,
                QuotaName::Named(name) => Some(name),
            };
            Some(QuotaEntityPart { entity_type: entity_type.into(), name })
        })
    }
}

impl fmt::Display for QuotaEntity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts().map(|QuotaEntityPart { entity_type, name }| match name {
            Some(name) => format!("{entity_type} {name:?}"),
            None => format!("the default {entity_type}"),
        });
        f.write_str(&Vec::from_iter(parts).join(" with "))
    }
}

impl From<&str> for QuotaName {
    fn from(name: &str) -> Self {
        Self::Named(name.into())
    }
}

impl QuotaKind {
    /// Every kind that this client knows.
    pub const VALUES: &[Self] = &[Self::Produce, Self::Fetch, Self::Request];

    /// Kafka's name for it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
            Self::Request => "request_percentage",
        }
    }
}

impl Admin {
    /// In order of entity. Apache Kafka's quotas on IP addresses and on controller mutations are
    /// left out.
    pub async fn list_quotas(&self) -> Result<Vec<Quotas>> {
        let request = DescribeClientQuotasRequest::default();
        let attempt = || async {
            let response = self.controller().await?.call(&request).await?;
            check(response.error_code, "list quotas", response.error_message.as_deref())?;
            Ok(response.entries.unwrap_or_default())
        };
        let mut all = Vec::from_iter(self.retrying(attempt).await?.into_iter().filter_map(quotas));
        all.sort_by(|a, b| a.entity.cmp(&b.entity));
        Ok(all)
    }

    /// Sets all of these or none, and leaves the entity's other quotas as they are. Each is above
    /// 0, and bytes are whole.
    pub async fn set_quotas(
        &self,
        entity: &QuotaEntity,
        limits: &[(QuotaKind, f64)],
    ) -> Result<()> {
        let changes = limits.iter().map(|&(kind, limit)| operation(kind, Some(limit)));
        self.alter_quotas(entity, changes.collect(), &format!("set quotas for {entity}")).await
    }

    /// One that is not set is no error.
    pub async fn delete_quotas(&self, entity: &QuotaEntity, kinds: &[QuotaKind]) -> Result<()> {
        let changes = kinds.iter().map(|&kind| operation(kind, None));
        self.alter_quotas(entity, changes.collect(), &format!("delete quotas of {entity}")).await
    }

    async fn alter_quotas(
        &self,
        entity: &QuotaEntity,
        operations: Vec<QuotaOperation>,
        doing: &str,
    ) -> Result<()> {
        let entries = vec![QuotaAlteration { entity: entity.parts().collect(), operations }];
        let request = AlterClientQuotasRequest { entries, validate_only: false };
        self.retrying(|| async {
            let result = only(self.controller().await?.call(&request).await?.entries)?;
            check(result.error_code, doing, result.error_message.as_deref())
        })
        .await
    }
}

fn operation(kind: QuotaKind, limit: Option<f64>) -> QuotaOperation {
    let value = Float(limit.unwrap_or_default());
    QuotaOperation { key: kind.key().into(), value, remove: limit.is_none() }
}

fn quotas(found: DescribedQuota) -> Option<Quotas> {
    let mut entity = QuotaEntity { user: None, client_id: None };
    for QuotaEntityPart { entity_type, name } in found.entity {
        let name = Some(name.map_or(QuotaName::Default, QuotaName::Named));
        match entity_type.as_str() {
            USER => entity.user = name,
            CLIENT_ID => entity.client_id = name,
            _ => return None,
        }
    }
    let limits = BTreeMap::from_iter(QuotaKind::VALUES.iter().filter_map(|&kind| {
        Some((kind, found.values.iter().find(|it| it.key == kind.key())?.value.0))
    }));
    (!limits.is_empty()).then_some(Quotas { entity, limits })
}
