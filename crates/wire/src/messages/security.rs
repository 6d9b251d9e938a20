//! Logging in, and the users, ACLs and quotas that an operator sets.

use bytes::Bytes;

use crate::{ErrorCode, Float, wire_structs};

wire_structs! {
    pub struct SaslHandshakeRequest {
        mechanism: String,
    }
    pub struct SaslHandshakeResponse {
        error_code: ErrorCode,
        mechanisms: Vec<String>,
    }

    pub struct SaslAuthenticateRequest {
        auth_bytes: Bytes,
    }
    pub struct SaslAuthenticateResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        auth_bytes: Bytes,
        /// 0 if the session does not end.
        session_lifetime_ms: i64 [1..],
    }

    /// As a filter of DeleteAcls too. A null matches everything.
    pub struct DescribeAclsRequest {
        resource_type: i8,
        resource_name: Option<String>,
        pattern_type: i8 = 3,
        principal: Option<String>,
        host: Option<String>,
        operation: i8,
        permission: i8,
    }
    pub struct DescribeAclsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        resources: Vec<ResourceAcls>,
    }
    pub struct ResourceAcls {
        resource_type: i8,
        resource_name: String,
        pattern_type: i8 = 3,
        acls: Vec<AclEntry>,
    }
    pub struct AclEntry {
        principal: String,
        host: String,
        operation: i8,
        permission: i8,
    }

    pub struct CreateAclsRequest {
        creations: Vec<AclCreation>,
    }
    pub struct AclCreation {
        resource_type: i8,
        resource_name: String,
        pattern_type: i8 = 3,
        principal: String,
        host: String,
        operation: i8,
        permission: i8,
    }
    pub struct CreateAclsResponse {
        throttle_time_ms: i32,
        results: Vec<CreatedAcl>,
    }
    pub struct CreatedAcl {
        error_code: ErrorCode,
        error_message: Option<String>,
    }

    pub struct DeleteAclsRequest {
        filters: Vec<DescribeAclsRequest>,
    }
    pub struct DeleteAclsResponse {
        throttle_time_ms: i32,
        results: Vec<DeletedAcls>,
    }
    pub struct DeletedAcls {
        error_code: ErrorCode,
        error_message: Option<String>,
        acls: Vec<DeletedAcl>,
    }
    pub struct DeletedAcl {
        error_code: ErrorCode,
        error_message: Option<String>,
        resource_type: i8,
        resource_name: String,
        pattern_type: i8 = 3,
        principal: String,
        host: String,
        operation: i8,
        permission: i8,
    }

    pub struct DescribeClientQuotasRequest {
        components: Vec<QuotaFilter>,
        /// Leaves out entities with a part that no component names.
        strict: bool,
    }
    pub struct QuotaFilter {
        entity_type: String,
        match_type: i8,
        name: Option<String>,
    }
    pub struct DescribeClientQuotasResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        entries: Option<Vec<DescribedQuota>>,
    }
    pub struct DescribedQuota {
        entity: Vec<QuotaEntityPart>,
        values: Vec<QuotaValue>,
    }
    pub struct QuotaEntityPart {
        entity_type: String,
        /// Null for the default.
        name: Option<String>,
    }
    pub struct QuotaValue {
        key: String,
        value: Float,
    }

    pub struct AlterClientQuotasRequest {
        entries: Vec<QuotaAlteration>,
        validate_only: bool,
    }
    pub struct QuotaAlteration {
        entity: Vec<QuotaEntityPart>,
        operations: Vec<QuotaOperation>,
    }
    pub struct QuotaOperation {
        key: String,
        value: Float,
        remove: bool,
    }
    pub struct AlterClientQuotasResponse {
        throttle_time_ms: i32,
        entries: Vec<AlteredQuota>,
    }
    pub struct AlteredQuota {
        error_code: ErrorCode,
        error_message: Option<String>,
        entity: Vec<QuotaEntityPart>,
    }

    pub struct DescribeUserScramCredentialsRequest {
        /// Null or empty for all.
        users: Option<Vec<UserName>>,
    }
    pub struct UserName {
        name: String,
    }
    pub struct DescribeUserScramCredentialsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        results: Vec<DescribedUser>,
    }
    pub struct DescribedUser {
        user: String,
        error_code: ErrorCode,
        error_message: Option<String>,
        credentials: Vec<DescribedCredential>,
    }
    pub struct DescribedCredential {
        mechanism: i8,
        iterations: i32,
    }

    pub struct AlterUserScramCredentialsRequest {
        deletions: Vec<CredentialDeletion>,
        upsertions: Vec<CredentialUpsertion>,
    }
    pub struct CredentialDeletion {
        name: String,
        mechanism: i8,
    }
    pub struct CredentialUpsertion {
        name: String,
        mechanism: i8,
        iterations: i32,
        salt: Bytes,
        salted_password: Bytes,
    }
    pub struct AlterUserScramCredentialsResponse {
        throttle_time_ms: i32,
        results: Vec<AlteredUser>,
    }
    pub struct AlteredUser {
        user: String,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}

impl QuotaFilter {
    pub const EXACT: i8 = 0;
    pub const DEFAULT: i8 = 1;
    pub const ANY: i8 = 2;
}
