//! The cluster's metadata: the records that change it, and the image that they add up to. Start
//! at [`Image::replay`].
//!
//! Decides nothing and stores nothing: the controller writes the records, and the quorum keeps them.
//!
//! Internal to Moldau: its API is not promised.

mod image;
mod model;
mod quotas;
mod record;
mod topic_name;

pub use image::{Image, ReplayError};
pub use model::{
    Cluster, Configs, Endpoint, FEATURE_LEVELS, NO_LEADER, Node, Partition, Reassignment, Status,
    Topic,
};
pub use quotas::{QuotaEntity, QuotaKind, QuotaName, QuotaValues, Quotas};
pub use record::{MetadataRecord, RecordError};
pub use topic_name::{
    InvalidTopicName, MAX_TOPIC_NAME_LEN, OFFSETS_TOPIC, TRANSACTIONS_TOPIC, collision_key,
    is_internal, validate_topic_name,
};
