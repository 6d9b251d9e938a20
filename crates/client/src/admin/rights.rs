//! What the caller itself may do.

use std::time::Duration;

use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DescribeClusterRequest, DescribeGroupsRequest, MetadataRequest, MetadataRequestTopic,
    OPERATIONS_NOT_REQUESTED,
};

use super::{Admin, Operation, ResourceType, check, only};
use crate::{Error, ErrorKind, Result};

/// Later versions say nothing of a group that is missing or not classic.
const DESCRIBES_ANY_GROUP: i16 = 5;

impl Admin {
    /// What this client's principal may do to a topic, a group or the cluster, whose `name` is
    /// ignored. The resource need not exist. Brokers show nothing to one who may not describe it.
    pub async fn authorized_operations(
        &self,
        kind: ResourceType,
        name: &str,
    ) -> Result<Vec<Operation>> {
        let doing = format!("ask for the rights on {kind} {name:?}");
        let attempt = || async {
            let (code, bits) = match kind {
                ResourceType::Topic => self.rights_on_topic(name).await?,
                ResourceType::Group => self.rights_on_group(name).await?,
                ResourceType::Cluster => self.rights_on_cluster().await?,
                _ => {
                    let cause = "brokers tell only those on a topic, a group or the cluster";
                    return Err(Error::new(ErrorKind::Invalid, format!("cannot {doing}: {cause}")));
                }
            };
            check(code, &doing, None).map(|()| bits)
        };
        let bits = match self.retrying(attempt).await {
            Err(error) if error.is_denied() => 0,
            Ok(OPERATIONS_NOT_REQUESTED) => {
                let message = format!("cannot {doing}: the broker does not tell; upgrade it");
                return Err(Error::new(ErrorKind::Protocol, message));
            }
            outcome => outcome?,
        };
        Ok(Operation::VALUES.iter().copied().filter(|&it| bits & (1 << it as i8) != 0).collect())
    }

    async fn rights_on_topic(&self, name: &str) -> Result<(ErrorCode, i32)> {
        let topic = MetadataRequestTopic { name: Some(name.into()), ..Default::default() };
        let request = MetadataRequest {
            topics: Some(vec![topic]),
            allow_auto_topic_creation: false,
            include_topic_authorized_operations: true,
            ..Default::default()
        };
        let topic = only(self.responsive_broker().await?.call(&request).await?.topics)?;
        let is_missing = topic.error_code == ErrorCode::UNKNOWN_TOPIC_OR_PARTITION;
        let code = if is_missing { ErrorCode::NONE } else { topic.error_code };
        Ok((code, topic.authorized_operations))
    }

    async fn rights_on_group(&self, name: &str) -> Result<(ErrorCode, i32)> {
        let groups = vec![name.into()];
        let request = DescribeGroupsRequest { groups, include_authorized_operations: true };
        let coordinator = self.coordinator(name).await?;
        let response =
            coordinator.call_up_to(&request, DESCRIBES_ANY_GROUP, Duration::ZERO).await?;
        only(response.groups).map(|group| (group.error_code, group.authorized_operations))
    }

    async fn rights_on_cluster(&self) -> Result<(ErrorCode, i32)> {
        let request = DescribeClusterRequest {
            include_cluster_authorized_operations: true,
            ..Default::default()
        };
        let response = self.responsive_broker().await?.call(&request).await?;
        Ok((response.error_code, response.cluster_authorized_operations))
    }
}
