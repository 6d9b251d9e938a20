//! Reading and changing settings.

use crate::{ErrorCode, wire_structs};

/// The values of `resource_type`.
pub mod resource_type {
    pub const TOPIC: i8 = 2;
    pub const BROKER: i8 = 4;
    pub const GROUP: i8 = 32;
}

wire_structs! {
    pub struct DescribeConfigsRequest {
        resources: Vec<ResourceToDescribe>,
        include_synonyms: bool,
        include_documentation: bool [3..],
    }
    pub struct ResourceToDescribe {
        resource_type: i8,
        resource_name: String,
        keys: Option<Vec<String>>,
    }
    pub struct DescribeConfigsResponse {
        throttle_time_ms: i32,
        results: Vec<DescribedResource>,
    }
    pub struct DescribedResource {
        error_code: ErrorCode,
        error_message: Option<String>,
        resource_type: i8,
        resource_name: String,
        configs: Vec<DescribedConfig>,
    }
    pub struct DescribedConfig {
        name: String,
        value: Option<String>,
        read_only: bool,
        config_source: i8 = -1,
        is_sensitive: bool,
        synonyms: Vec<ConfigSynonym>,
        config_type: i8 [3..],
        documentation: Option<String> [3..],
    }
    pub struct ConfigSynonym {
        name: String,
        value: Option<String>,
        source: i8,
    }

    pub struct AlterConfigsRequest {
        resources: Vec<ResourceToReplace>,
        validate_only: bool,
    }
    pub struct ResourceToReplace {
        resource_type: i8,
        resource_name: String,
        configs: Vec<ConfigValue>,
    }
    pub struct ConfigValue {
        name: String,
        value: Option<String>,
    }

    pub struct IncrementalAlterConfigsRequest {
        resources: Vec<ResourceToChange>,
        validate_only: bool,
    }
    pub struct ResourceToChange {
        resource_type: i8,
        resource_name: String,
        configs: Vec<ConfigChange>,
    }
    pub struct ConfigChange {
        name: String,
        operation: i8,
        value: Option<String>,
    }

    /// Answers both ways of altering.
    pub struct AlterConfigsResponse {
        throttle_time_ms: i32,
        results: Vec<AlteredResource>,
    }
    pub struct AlteredResource {
        error_code: ErrorCode,
        error_message: Option<String>,
        resource_type: i8,
        resource_name: String,
    }

    pub struct ListConfigResourcesRequest {
        /// Empty for all. Version 0 asks for client metrics.
        resource_types: Vec<i8> [1..],
    }
    pub struct ListConfigResourcesResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        resources: Vec<ListedResource>,
    }
    pub struct ListedResource {
        name: String,
        resource_type: i8 [1..] = 16,
    }
}

/// The values of `operation`.
impl ConfigChange {
    pub const SET: i8 = 0;
    pub const DELETE: i8 = 1;
    pub const APPEND: i8 = 2;
    pub const SUBTRACT: i8 = 3;
}
