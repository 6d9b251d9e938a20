//! How users, ACLs and quotas are stored.

use bytes::Bytes;
use moldau_auth::acl::{Acl, Operation, PatternType, Permission, ResourceType};
use moldau_auth::sasl::{ScramCredential, ScramHash};
use moldau_wire::{Float, wire_structs};

use super::{MetadataRecord, RecordError};
use crate::{QuotaEntity, QuotaName, QuotaValues};

wire_structs! {
    pub(super) struct StoredAcl {
        resource_type: i8,
        pattern_type: i8,
        name: String,
        principal: String,
        host: String,
        operation: i8,
        permission: i8,
    }
    pub(super) struct StoredCredential {
        user: String,
        hash: i8,
        /// Null removes it.
        keys: Option<StoredKeys>,
    }
    pub(super) struct StoredKeys {
        salt: Bytes,
        iterations: u32,
        stored_key: Bytes,
        server_key: Bytes,
    }
    pub(super) struct StoredQuotas {
        user: Option<StoredQuotaName>,
        client_id: Option<StoredQuotaName>,
        values: Vec<StoredQuota>,
    }
    pub(super) struct StoredQuotaName {
        /// Null for the default.
        name: Option<String>,
    }
    pub(super) struct StoredQuota {
        key: String,
        value: Float,
    }
}

fn known<T>(what: &'static str, code: i8, parse: fn(i8) -> Option<T>) -> Result<T, RecordError> {
    parse(code).ok_or(RecordError::UnknownCode { what, code })
}

impl From<Acl> for StoredAcl {
    fn from(acl: Acl) -> Self {
        Self {
            resource_type: acl.resource_type as i8,
            pattern_type: acl.pattern_type as i8,
            name: acl.name,
            principal: acl.principal,
            host: acl.host,
            operation: acl.operation as i8,
            permission: acl.permission as i8,
        }
    }
}

impl TryFrom<StoredAcl> for Acl {
    type Error = RecordError;

    fn try_from(stored: StoredAcl) -> Result<Self, RecordError> {
        Ok(Self {
            resource_type: known("resource type", stored.resource_type, ResourceType::from_code)?,
            pattern_type: known("pattern type", stored.pattern_type, PatternType::from_code)?,
            name: stored.name,
            principal: stored.principal,
            host: stored.host,
            operation: known("operation", stored.operation, Operation::from_code)?,
            permission: known("permission", stored.permission, Permission::from_code)?,
        })
    }
}

impl StoredCredential {
    pub(super) fn new(user: String, hash: ScramHash, credential: Option<ScramCredential>) -> Self {
        let keys = credential.map(|it| StoredKeys {
            salt: it.salt.into(),
            iterations: it.iterations,
            stored_key: it.stored_key.into(),
            server_key: it.server_key.into(),
        });
        Self { user, hash: hash as i8, keys }
    }
}

impl TryFrom<StoredCredential> for MetadataRecord {
    type Error = RecordError;

    fn try_from(
        StoredCredential { user, hash, keys }: StoredCredential,
    ) -> Result<Self, RecordError> {
        let credential = keys.map(|it| ScramCredential {
            salt: it.salt.into(),
            iterations: it.iterations,
            stored_key: it.stored_key.into(),
            server_key: it.server_key.into(),
        });
        Ok(Self::Credential { user, hash: known("hash", hash, ScramHash::from_code)?, credential })
    }
}

impl StoredQuotas {
    pub(super) fn new(entity: QuotaEntity, values: QuotaValues) -> Self {
        let store = |name| match name {
            QuotaName::Default => StoredQuotaName { name: None },
            QuotaName::Named(name) => StoredQuotaName { name: Some(name) },
        };
        Self {
            user: entity.user.map(store),
            client_id: entity.client_id.map(store),
            values: values.into_iter().map(|(key, value)| StoredQuota { key, value }).collect(),
        }
    }
}

impl From<StoredQuotas> for MetadataRecord {
    fn from(StoredQuotas { user, client_id, values }: StoredQuotas) -> Self {
        let load = |StoredQuotaName { name }| name.map_or(QuotaName::Default, QuotaName::Named);
        Self::Quotas {
            entity: QuotaEntity { user: user.map(load), client_id: client_id.map(load) },
            values: values.into_iter().map(|StoredQuota { key, value }| (key, value)).collect(),
        }
    }
}
