//! Consumer groups, their members, and how far they lag.

use moldau_client::TopicPartition;
use moldau_client::admin::{Group, Member, OffsetAt};
use moldau_service::Json;
use serde_json::{Value, json};
use utoipa_axum::routes;

use super::Reply;
use super::resource::{Cluster, Place, constant};
use crate::Routes;
use crate::refusal::{Refusal, Result, refuse};

pub(super) fn all() -> Routes {
    let of_one = Routes::default()
        .routes(routes!(get))
        .routes(routes!(consumers))
        .routes(routes!(consumer))
        .routes(routes!(assignments))
        .routes(routes!(assignment))
        .routes(routes!(lags))
        .routes(routes!(lag))
        .routes(routes!(lag_summary));
    Routes::default().routes(routes!(list)).nest("/consumer-groups/{group}", of_one)
}

struct Lag<'a> {
    partition: TopicPartition,
    committed: i64,
    end: i64,
    owner: Option<&'a Member>,
}

impl Lag<'_> {
    fn records(&self) -> i64 {
        (self.end - self.committed).max(0)
    }
}

impl Cluster {
    async fn group(&self) -> Result<Group> {
        Ok(self.admin().describe_group(self.in_path("group")).await?)
    }

    fn place_of(&self, group: &Group) -> Place {
        self.place().child("consumer-groups", "consumer_group_id", &*group.name)
    }

    fn member<'a>(&self, group: &'a Group) -> Result<(&'a Member, Place)> {
        let id = self.in_path("consumer");
        let found = group.members.iter().find(|it| it.id == id);
        let member = found.ok_or_else(|| refuse(404, format!("the group has no member {id:?}")))?;
        Ok((member, self.place_of(group).child("consumers", "consumer_id", id)))
    }

    fn names(&self, partition: &TopicPartition) -> bool {
        *partition.topic == *self.in_path("topic")
            && partition.partition.to_string() == self.in_path("partition")
    }

    /// Of the partitions for which the group has committed.
    async fn lags<'a>(&self, group: &'a Group) -> Result<Vec<Lag<'a>>> {
        let committed = self.admin().committed_offsets(&group.name).await?;
        let ends = self
            .admin()
            .list_offsets(&Vec::from_iter(committed.keys().cloned()), OffsetAt::Latest)
            .await?;
        let owners = group
            .members
            .iter()
            .flat_map(|member| member.partitions.iter().map(move |it| (it, member)));
        let owners = std::collections::BTreeMap::from_iter(owners);
        let lags = committed.into_iter().filter_map(|(partition, committed)| {
            Some(Lag {
                end: *ends.get(&partition)?,
                owner: owners.get(&partition).copied(),
                partition,
                committed,
            })
        });
        Ok(lags.collect())
    }
}

fn describe(call: &Cluster, group: &Group) -> Value {
    let place = call.place_of(group);
    place.resource(
        "KafkaConsumerGroup",
        json!({
            "is_simple": group.protocol_type.is_empty(),
            "partition_assignor": group.assignor,
            "state": constant(&group.state),
            "type": group.protocol.to_uppercase(),
            "coordinator": call.place().broker(group.coordinator).link(),
            "consumers": place.link_to("consumers"),
            "lag_summary": place.link_to("lag-summary"),
        }),
    )
}

fn describe_member(group: &Place, member: &Member) -> Value {
    let place = group.child("consumers", "consumer_id", &*member.id);
    let fields = json!({"instance_id": member.instance_id, "client_id": member.client_id, "assignments": place.link_to("assignments")});
    place.resource("KafkaConsumer", fields)
}

fn lag_place(group: &Place, id: &TopicPartition) -> Place {
    group.child("lags", "topic_name", &*id.topic).partition(id.partition)
}

fn describe_assignment(
    call: &Cluster,
    group: &Group,
    member: &Place,
    id: &TopicPartition,
) -> Value {
    let partition = call.place().topic(&id.topic).partition(id.partition).link();
    let fields =
        json!({"partition": partition, "lag": lag_place(&call.place_of(group), id).link()});
    member
        .child("assignments", "topic_name", &*id.topic)
        .partition(id.partition)
        .resource("KafkaConsumerAssignment", fields)
}

fn describe_lag(group: &Place, lag: &Lag<'_>) -> Value {
    lag_place(group, &lag.partition).resource(
        "KafkaConsumerLag",
        json!({
            "current_offset": lag.committed,
            "log_end_offset": lag.end,
            "lag": lag.records(),
            "consumer_id": lag.owner.map_or("", |it| &it.id),
            "instance_id": lag.owner.and_then(|it| it.instance_id.as_ref()),
            "client_id": lag.owner.map_or("", |it| &it.client_id),
        }),
    )
}

/// The consumer groups.
#[utoipa::path(get, path = "/consumer-groups")]
async fn list(call: Cluster) -> Reply {
    let mut described = Vec::new();
    for listed in call
        .admin()
        .list_groups()
        .await?
        .iter()
        .filter(|it| ["", "consumer"].contains(&&*it.protocol_type))
    {
        match call.admin().describe_group(&listed.name).await.map_err(Refusal::from) {
            Err(gone) if gone.code() == 404 => {}
            group => described.push(describe(&call, &group?)),
        }
    }
    Ok(call.place().list("consumer-groups", "KafkaConsumerGroup", described))
}

/// One group.
#[utoipa::path(get, path = "")]
async fn get(call: Cluster) -> Reply {
    Ok(Json(describe(&call, &call.group().await?)))
}

/// A group's members.
#[utoipa::path(get, path = "/consumers")]
async fn consumers(call: Cluster) -> Reply {
    let group = call.group().await?;
    let place = call.place_of(&group);
    Ok(place.list(
        "consumers",
        "KafkaConsumer",
        group.members.iter().map(|it| describe_member(&place, it)),
    ))
}

/// One member.
#[utoipa::path(get, path = "/consumers/{consumer}")]
async fn consumer(call: Cluster) -> Reply {
    let group = call.group().await?;
    Ok(Json(describe_member(&call.place_of(&group), call.member(&group)?.0)))
}

/// A member's partitions.
#[utoipa::path(get, path = "/consumers/{consumer}/assignments")]
async fn assignments(call: Cluster) -> Reply {
    let group = call.group().await?;
    let (member, place) = call.member(&group)?;
    let described =
        member.partitions.iter().map(|it| describe_assignment(&call, &group, &place, it));
    Ok(place.list("assignments", "KafkaConsumerAssignment", described))
}

/// One of a member's partitions.
#[utoipa::path(get, path = "/consumers/{consumer}/assignments/{topic}/partitions/{partition}")]
async fn assignment(call: Cluster) -> Reply {
    let group = call.group().await?;
    let (member, place) = call.member(&group)?;
    let found = member
        .partitions
        .iter()
        .find(|it| call.names(it))
        .map(|it| describe_assignment(&call, &group, &place, it));
    found.map(Json).ok_or_else(|| refuse(404, "the member does not have that partition"))
}

/// The lag of each partition for which the group has committed, the greatest first.
#[utoipa::path(get, path = "/lags")]
async fn lags(call: Cluster) -> Reply {
    let group = call.group().await?;
    let (place, mut lags) = (call.place_of(&group), call.lags(&group).await?);
    lags.sort_by_key(|it| -it.records());
    Ok(place.list("lags", "KafkaConsumerLag", lags.iter().map(|it| describe_lag(&place, it))))
}

/// The lag of one partition.
#[utoipa::path(get, path = "/lags/{topic}/partitions/{partition}")]
async fn lag(call: Cluster) -> Reply {
    let group = call.group().await?;
    let found = call.lags(&group).await?.into_iter().find(|it| call.names(&it.partition));
    let found =
        found.ok_or_else(|| refuse(404, "the group has committed nothing for that partition"))?;
    Ok(Json(describe_lag(&call.place_of(&group), &found)))
}

/// The sum of the lags, and the greatest.
#[utoipa::path(get, path = "/lag-summary")]
async fn lag_summary(call: Cluster) -> Reply {
    let group = call.group().await?;
    let (place, lags) = (call.place_of(&group), call.lags(&group).await?);
    let worst = lags
        .iter()
        .max_by_key(|it| it.records())
        .ok_or_else(|| refuse(404, "the group has committed nothing"))?;
    let Lag { partition, owner, .. } = worst;
    Ok(Json(place.part("lag-summary").resource(
        "KafkaConsumerGroupLagSummary",
        json!({
            "max_lag": worst.records(),
            "total_lag": lags.iter().map(Lag::records).sum::<i64>(),
            "max_lag_topic_name": *partition.topic,
            "max_lag_partition_id": partition.partition,
            "max_lag_consumer_id": owner.map_or("", |it| &it.id),
            "max_lag_instance_id": owner.and_then(|it| it.instance_id.as_ref()),
            "max_lag_client_id": owner.map_or("", |it| &it.client_id),
            "max_lag_consumer": owner.map(|it| place.child("consumers", "consumer_id", &*it.id).link()),
            "max_lag_partition": call.place().topic(&partition.topic).partition(partition.partition).link(),
        }),
    )))
}
