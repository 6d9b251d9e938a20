//! Why a group rebalanced. Only Moldau keeps this.

use std::time::Duration;

use moldau_wire::messages::DescribeRebalancesRequest;

use super::{Admin, check};
use crate::Result;

/// One rebalance of a group, from the change that began it until every member had its partitions.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rebalance {
    /// In milliseconds since 1970.
    pub started_at: i64,
    /// `None` while it goes on.
    pub duration: Option<Duration>,
    /// The generation or group epoch that it led to, once it has ended.
    pub epoch: Option<i32>,
    /// How many members the group then had.
    pub members: Option<usize>,
    /// The id of the member that set it off, if one did.
    pub member: Option<String>,
    /// That member's `client.id`.
    pub client_id: Option<String>,
    /// A fixed word, such as `joined` or `session-timeout`.
    pub cause: String,
    /// The same for people, with the reason that the client gave.
    pub detail: String,
}

impl Admin {
    /// A group's latest rebalances, oldest first. Fails with
    /// [`ErrorKind::Protocol`](crate::ErrorKind::Protocol) on Apache Kafka.
    pub async fn rebalances(&self, group: &str) -> Result<Vec<Rebalance>> {
        let request = DescribeRebalancesRequest { group_id: group.into() };
        self.retrying(|| async {
            let response = self.coordinator(group).await?.call(&request).await?;
            check(response.error_code, &format!("list the rebalances of group {group:?}"), None)?;
            let rebalances = response.rebalances.into_iter().map(|it| {
                let duration = it.duration_ms.try_into().ok().map(Duration::from_millis);
                let has_member = !it.member_id.is_empty();
                Rebalance {
                    started_at: it.started_at_ms,
                    duration,
                    epoch: duration.map(|_| it.epoch),
                    members: duration.and(it.members.try_into().ok()),
                    member: has_member.then_some(it.member_id),
                    client_id: has_member.then_some(it.client_id),
                    cause: it.cause,
                    detail: it.detail,
                }
            });
            Ok(rebalances.collect())
        })
        .await
    }
}
