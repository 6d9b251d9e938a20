//! Groups and their members.

use moldau_wire::ErrorCode;
use moldau_wire::consumer_protocol::{self, Assignment, PROTOCOL_TYPE};
use moldau_wire::messages::{
    ConsumerGroupDescribeRequest, DeleteGroupsRequest, DescribeGroupsRequest, DescribedConsumer,
    DescribedMember, LeaveGroupRequest, LeavingMember, ListGroupsRequest,
};

use super::{Admin, check, only, partitions_of};
use crate::{Error, ErrorKind, Result, TopicPartition};

const CLASSIC: &str = "classic";
const CONSUMER: &str = "consumer";

/// A line in the list of groups.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupListing {
    /// Its `group.id`.
    pub name: String,
    /// As in [`Group::state`].
    pub state: String,
    /// As in [`Group::protocol`].
    pub protocol: String,
    /// As in [`Group::protocol_type`].
    pub protocol_type: String,
}

/// A group and its members.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Group {
    /// Its `group.id`.
    pub name: String,
    /// `Empty`, `PreparingRebalance`, `CompletingRebalance` or `Stable`. Under the consumer protocol
    /// the two in between are `Assigning` and `Reconciling`.
    pub state: String,
    /// Its `group.protocol`: `classic` or `consumer`.
    pub protocol: String,
    /// `consumer` for consumers, and empty for a group that only keeps offsets.
    pub protocol_type: String,
    /// The assignor on which the members have agreed.
    pub assignor: String,
    /// None while the group is `Empty`.
    pub members: Vec<Member>,
    /// The id of the broker that looks after it.
    pub coordinator: i32,
}

/// A client in a group.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Member {
    /// Given by the coordinator when the member joins.
    pub id: String,
    /// The `group.instance.id` of a static member.
    pub instance_id: Option<String>,
    /// Its `client.id`.
    pub client_id: String,
    /// Where it connects from, as the coordinator sees it.
    pub host: String,
    /// Empty during a classic rebalance, and for a member that is not a consumer.
    pub partitions: Vec<TopicPartition>,
}

impl Member {
    fn new(member: DescribedMember, is_consumer: bool) -> Self {
        let assignment = consumer_protocol::decode::<Assignment>(&member.assignment).ok();
        let topics = assignment.filter(|_| is_consumer).into_iter().flat_map(|(_, it)| it.topics);
        Self {
            id: member.member_id,
            instance_id: member.group_instance_id,
            client_id: member.client_id,
            host: member.client_host,
            partitions: partitions_of(topics.map(|it| (it.name, it.partitions))),
        }
    }
}

impl From<DescribedConsumer> for Member {
    fn from(member: DescribedConsumer) -> Self {
        let topics = member.assignment.topics.into_iter();
        Self {
            id: member.member_id,
            instance_id: member.instance_id,
            client_id: member.client_id,
            host: member.client_host,
            partitions: partitions_of(topics.map(|it| (it.name, it.partitions))),
        }
    }
}

impl Admin {
    /// The groups of every broker, in order of name.
    pub async fn list_groups(&self) -> Result<Vec<GroupListing>> {
        self.retrying(|| async {
            let mut groups = Vec::new();
            for broker in self.client.fetch_metadata(Some(&[]), false).await?.brokers {
                let connection = self.client.broker(broker.node_id).await?;
                let response = connection.call(&ListGroupsRequest::default()).await?;
                check(response.error_code, "list groups", None)?;
                groups.extend(response.groups.into_iter().map(|group| GroupListing {
                    name: group.group_id,
                    state: group.group_state,
                    protocol: match group.group_type.as_str() {
                        "" => CLASSIC.to_owned(),
                        named => named.to_ascii_lowercase(),
                    },
                    protocol_type: group.protocol_type,
                }));
            }
            groups.sort_by(|a, b| a.name.cmp(&b.name));
            groups.dedup_by(|a, b| a.name == b.name);
            Ok(groups)
        })
        .await
    }

    /// Fails with [`ErrorCode::GROUP_ID_NOT_FOUND`] if there is no such group.
    pub async fn describe_group(&self, name: &str) -> Result<Group> {
        let is_missing = |error: &Error| error.code() == Some(ErrorCode::GROUP_ID_NOT_FOUND);
        let missing = match self.describe_classic_group(name).await {
            Err(error) if is_missing(&error) => error,
            described => return described,
        };
        match self.describe_consumer_group(name).await {
            Err(error) if error.kind() == ErrorKind::Protocol => Err(missing),
            // It may have turned classic in between.
            Err(error) if is_missing(&error) => self.describe_classic_group(name).await,
            described => described,
        }
    }

    async fn describe_consumer_group(&self, name: &str) -> Result<Group> {
        let request =
            ConsumerGroupDescribeRequest { group_ids: vec![name.into()], ..Default::default() };
        self.retrying(|| async {
            let coordinator = self.client.find_coordinator(name).await?;
            let group = only(self.client.broker(coordinator).await?.call(&request).await?.groups)?;
            let doing = format!("describe group {name:?}");
            check(group.error_code, &doing, group.error_message.as_deref())?;
            Ok(Group {
                name: group.group_id,
                state: group.group_state,
                protocol: CONSUMER.to_owned(),
                protocol_type: PROTOCOL_TYPE.to_owned(),
                assignor: group.assignor,
                members: group.members.into_iter().map(Member::from).collect(),
                coordinator,
            })
        })
        .await
    }

    async fn describe_classic_group(&self, name: &str) -> Result<Group> {
        let request = DescribeGroupsRequest { groups: vec![name.into()], ..Default::default() };
        let attempt = || async {
            let coordinator = self.client.find_coordinator(name).await?;
            let group = only(self.client.broker(coordinator).await?.call(&request).await?.groups)?;
            // Older brokers call a group that they do not know dead.
            let is_dead = !group.error_code.is_error() && group.group_state == "Dead";
            let code = if is_dead { ErrorCode::GROUP_ID_NOT_FOUND } else { group.error_code };
            let detail = group.error_message.as_deref().or(is_dead.then_some("it does not exist"));
            Error::check(code, format!("describe group {name:?}"), detail)?;
            Ok((group, coordinator))
        };
        let (group, coordinator) = self.retrying(attempt).await?;
        let is_consumer = group.protocol_type == PROTOCOL_TYPE;
        Ok(Group {
            name: group.group_id,
            state: group.group_state,
            protocol: CLASSIC.to_owned(),
            protocol_type: group.protocol_type,
            assignor: group.protocol_name,
            members: group.members.into_iter().map(|each| Member::new(each, is_consumer)).collect(),
            coordinator,
        })
    }

    /// Deletes a group that has no members, with its offsets.
    pub async fn delete_group(&self, name: &str) -> Result<()> {
        let request = DeleteGroupsRequest { groups: vec![name.into()] };
        self.retrying(|| async {
            let deleted = only(self.coordinator(name).await?.call(&request).await?.results)?;
            let doing = format!("delete group {name:?}");
            check(deleted.error_code, &doing, deleted.error_message.as_deref())
        })
        .await
    }

    /// Frees the partitions of a static member without waiting for its session to time out.
    pub async fn remove_static_member(&self, group: &str, instance_id: &str) -> Result<()> {
        let member = LeavingMember {
            group_instance_id: Some(instance_id.into()),
            reason: Some("removed by an administrator".into()),
            ..Default::default()
        };
        let request = LeaveGroupRequest {
            group_id: group.into(),
            members: vec![member],
            ..Default::default()
        };
        let doing = format!("remove {instance_id:?} from group {group:?}");
        self.retrying(|| async {
            let response = self.coordinator(group).await?.call(&request).await?;
            check(response.error_code, &doing, None)?;
            let code = only(response.members)?.error_code;
            let unknown = (code == ErrorCode::UNKNOWN_MEMBER_ID).then_some("it is not a member");
            check(code, &doing, unknown)
        })
        .await
    }
}
