//! The rights that each request takes. Where several rules have one API, each is enough.

use std::fmt::Debug;
use std::ops::RangeInclusive;

use moldau_auth::acl::Operation::*;
use moldau_auth::acl::Permission;
use moldau_auth::acl::ResourceType::{self, *};
use moldau_wire::batch::BatchBuilder;
use moldau_wire::compression::Codec;
use moldau_wire::messages::*;
use moldau_wire::schema::Api;
use moldau_wire::{Float, Request, Uuid};

use super::{Right, acl};
use crate::client::Client;
use crate::requests::{TOPIC, batch, fetch_request, produce_request};

pub(super) const GROUP: &str = "billing";
pub(super) const TRANSACTION: &str = "transfer";

/// Takes a version and the topic's id, and gives the reply as `Debug` prints it.
type Call = Box<dyn Fn(&mut Client, i16, Uuid) -> String>;

pub(super) struct Rule {
    pub(super) api: Api,
    pub(super) versions: RangeInclusive<i16>,
    /// All of these.
    pub(super) needs: &'static [Right],
    pub(super) call: Call,
    /// What a listing leaves out in place of an error.
    pub(super) lists: Option<&'static str>,
    /// The type of resource whose error code a denial has, if not that of the missing right.
    pub(super) denied_as: Option<ResourceType>,
    /// What the audit log says of the allowed request.
    pub(super) audited: Option<&'static str>,
}

impl Rule {
    fn versions(self, versions: RangeInclusive<i16>) -> Self {
        Self { versions, ..self }
    }

    fn since(self, first: i16) -> Self {
        Self { versions: first..=*self.versions.end(), ..self }
    }

    fn lists(self, name: &'static str) -> Self {
        Self { lists: Some(name), ..self }
    }

    fn denied_as(self, kind: ResourceType) -> Self {
        Self { denied_as: Some(kind), ..self }
    }

    fn audited(self, change: &'static str) -> Self {
        Self { audited: Some(change), ..self }
    }
}

fn rule<R: Request<Response: Debug>>(
    needs: &'static [Right],
    request: impl Fn(Uuid) -> R + 'static,
) -> Rule {
    let call: Call =
        Box::new(move |client, version, id| format!("{:?}", client.call_at(version, &request(id))));
    Rule {
        api: R::API,
        versions: R::API.versions,
        needs,
        call,
        lists: None,
        denied_as: None,
        audited: None,
    }
}

/// A message with these fields, and defaults for the rest. `[..]` makes a list of one.
macro_rules! new {
    ([$($item:tt)+]) => { vec![new!($($item)+)] };
    ($message:ident $(, $field:ident: $value:expr)*) => {{
        #[allow(clippy::needless_update, clippy::useless_conversion)]
        let message = $message { $($field: $value.into(),)* ..Default::default() };
        message
    }};
}

pub(super) fn all() -> Vec<Rule> {
    [open(), topics(), settings(), groups(), transactions(), cluster(), access()]
        .into_iter()
        .flatten()
        .collect()
}

fn open() -> Vec<Rule> {
    vec![
        rule(&[], |_| new!(ApiVersionsRequest)),
        rule(&[], |_| new!(DescribeClusterRequest)),
        rule(&[], |_| new!(SaslHandshakeRequest)),
        rule(&[], |_| new!(SaslAuthenticateRequest)),
    ]
}

pub(super) fn create(names: &[&str]) -> CreateTopicsRequest {
    let topic =
        |name: &&str| new!(NewTopic, name: *name, num_partitions: 1, replication_factor: 1i16);
    new!(CreateTopicsRequest, topics: Vec::from_iter(names.iter().map(topic)))
}

fn produce(topic_id: Uuid) -> ProduceRequest {
    let mut request = produce_request(TOPIC, -1, &batch("a"));
    request.topics[0].topic_id = topic_id;
    request
}

fn topics() -> Vec<Rule> {
    let fetch = |topic_id| {
        let mut request = fetch_request(TOPIC, 0);
        request.topics[0].topic_id = topic_id;
        request
    };
    let epochs = |_| {
        let topics =
            new!([LeaderEpochTopic, name: TOPIC, partitions: new!([LeaderEpochPartition])]);
        new!(OffsetForLeaderEpochRequest, topics: topics)
    };
    let delete = |_| {
        let topics = new!([TopicToDelete, name: TOPIC.to_owned()]);
        new!(DeleteTopicsRequest, topics: topics, topic_names: [TOPIC.into()], timeout_ms: 60_000)
    };
    vec![
        rule(&[(Write, Topic)], produce),
        rule(&[(Read, Topic)], fetch),
        rule(&[(Describe, Topic)], |_| {
            let topics = new!([ListOffsetsTopic, name: TOPIC, partitions: new!([ListOffsetsPartition])]);
            new!(ListOffsetsRequest, topics: topics)
        }),
        rule(&[(Describe, Topic)], |_| {
            new!(MetadataRequest, topics: new!([MetadataRequestTopic, name: TOPIC.to_owned()]))
        }),
        rule(&[(Describe, Topic)], |_| new!(MetadataRequest, topics: None)).since(1).lists(TOPIC),
        rule(&[(Describe, Topic)], |_| {
            new!(DescribeTopicPartitionsRequest, topics: new!([TopicToDescribe, name: TOPIC]))
        }),
        rule(&[(Describe, Topic)], |_| new!(DescribeTopicPartitionsRequest)).lists(TOPIC),
        rule(&[(Describe, Topic)], epochs),
        rule(&[(ClusterAction, Cluster)], epochs).denied_as(Topic),
        rule(&[(Read, Topic)], |_| {
            new!(DescribeProducersRequest, topics: new!([TopicPartitions, name: TOPIC, partitions: [0]]))
        }),
        rule(&[(Create, Topic)], |_| create(&[TOPIC])),
        rule(&[(Create, Cluster)], |_| create(&["new"])).denied_as(Topic)
            .audited("created topic new"),
        rule(&[(Alter, Topic)], |_| {
            let topics = new!([TopicToGrow, name: TOPIC, count: 2, assignments: None]);
            new!(CreatePartitionsRequest, topics: topics, timeout_ms: 60_000)
        })
        .audited("grew topic orders to 2 partitions"),
        rule(&[(Delete, Topic)], |_| {
            let partitions = new!([DeleteRecordsPartition, offset: 1]);
            new!(DeleteRecordsRequest, topics: new!([DeleteRecordsTopic, name: TOPIC, partitions: partitions]))
        })
        .audited("deleted the records of orders-0 before offset 1"),
        rule(&[(Delete, Topic)], delete).audited("deleted topic orders"),
        rule(&[(Delete, Cluster)], delete).denied_as(Topic)
            .audited("deleted topic orders"),
    ]
}

fn settings() -> Vec<Rule> {
    let mut rules = vec![rule(&[(DescribeConfigs, Cluster)], |_| new!(ListConfigResourcesRequest))];
    let resources: [(&[Right], &[Right], _, _, _); 3] = [
        (
            &[(DescribeConfigs, Topic)],
            &[(AlterConfigs, Topic)],
            resource_type::TOPIC,
            TOPIC,
            "retention.ms",
        ),
        (
            &[(DescribeConfigs, Group)],
            &[(AlterConfigs, Group)],
            resource_type::GROUP,
            GROUP,
            "consumer.session.timeout.ms",
        ),
        (
            &[(DescribeConfigs, Cluster)],
            &[(AlterConfigs, Cluster)],
            resource_type::BROKER,
            "1",
            "message.max.bytes",
        ),
    ];
    for (to_see, to_alter, kind, name, key) in resources {
        let value = || Some("50000".to_owned());
        rules.extend([
            rule(to_see, move |_| {
                let resources = new!([ResourceToDescribe, resource_type: kind, resource_name: name]);
                new!(DescribeConfigsRequest, resources: resources)
            }),
            rule(to_alter, move |_| {
                let configs = new!([ConfigChange, name: key, value: value()]);
                let resources = new!([ResourceToChange, resource_type: kind, resource_name: name, configs: configs]);
                new!(IncrementalAlterConfigsRequest, resources: resources)
            })
            .audited("=50000"),
            rule(to_alter, move |_| {
                let resources = new!([ResourceToReplace, resource_type: kind, resource_name: name]);
                new!(AlterConfigsRequest, resources: resources)
            })
            .audited("replaced the settings of"),
        ]);
    }
    rules
}

pub(super) fn commit(topic_id: Uuid) -> OffsetCommitRequest {
    let partitions = new!([OffsetCommitPartition]);
    let topics = new!([OffsetCommitTopic, name: TOPIC, topic_id: topic_id, partitions: partitions]);
    new!(OffsetCommitRequest, group_id: GROUP, topics: topics)
}

pub(super) fn join(topics: &[&str]) -> ConsumerGroupHeartbeatRequest {
    ConsumerGroupHeartbeatRequest {
        subscribed_topics: Some(topics.iter().map(|&name| name.into()).collect()),
        owned: Some(Vec::new()),
        ..new!(ConsumerGroupHeartbeatRequest, group_id: GROUP, member_id: "a", rebalance_timeout_ms: 60_000)
    }
}

fn groups() -> Vec<Rule> {
    const TO_READ: &[Right] = &[(Read, Group)];
    const TO_SEE: &[Right] = &[(Describe, Group)];
    let offsets = |topics: Option<Vec<OffsetFetchTopic>>| {
        let groups = new!([OffsetFetchGroup, group_id: GROUP, topics: topics.clone()]);
        new!(OffsetFetchRequest, group_id: GROUP, topics: topics, groups: groups)
    };
    vec![
        rule(TO_SEE, |_| new!(FindCoordinatorRequest, key: GROUP, keys: [GROUP.into()])),
        rule(TO_READ, |_| new!(JoinGroupRequest, group_id: GROUP)),
        rule(TO_READ, |_| new!(SyncGroupRequest, group_id: GROUP)),
        rule(TO_READ, |_| new!(HeartbeatRequest, group_id: GROUP)),
        rule(TO_READ, |_| new!(LeaveGroupRequest, group_id: GROUP)),
        rule(TO_SEE, |_| new!(DescribeGroupsRequest, groups: [GROUP.into()])),
        rule(TO_SEE, |_| new!(DescribeRebalancesRequest, group_id: GROUP)),
        rule(TO_SEE, |_| new!(ListGroupsRequest)).lists(GROUP),
        rule(&[(Describe, Cluster)], |_| new!(ListGroupsRequest)).lists(GROUP),
        rule(&[(Read, Group), (Read, Topic)], commit),
        rule(&[(Describe, Group), (Describe, Topic)], move |topic_id| {
            offsets(Some(
                new!([OffsetFetchTopic, name: TOPIC, topic_id: topic_id, partitions: [0]]),
            ))
        }),
        rule(&[(Delete, Group), (Read, Topic)], |_| {
            let topics =
                new!([OffsetDeleteTopic, name: TOPIC, partitions: new!([OffsetDeletePartition])]);
            new!(OffsetDeleteRequest, group_id: GROUP, topics: topics)
        })
        .audited("deleted the offsets of group billing in orders, partitions {0}"),
        rule(&[(Delete, Group)], |_| new!(DeleteGroupsRequest, groups: [GROUP.into()]))
            .audited("deleted group billing"),
        // The member stays, and gives the next rule an assignment to hide.
        rule(&[(Read, Group), (Describe, Topic)], |_| join(&[TOPIC])),
        rule(
            &[(Describe, Group), (Describe, Topic)],
            |_| new!(ConsumerGroupDescribeRequest, group_ids: [GROUP.into()]),
        ),
    ]
}

pub(super) fn init(id: Option<&str>) -> InitProducerIdRequest {
    new!(InitProducerIdRequest, transactional_id: id.map(str::to_owned), transaction_timeout_ms: 60_000)
}

fn partition() -> Vec<TopicIndexes> {
    new!([TopicIndexes, name: TOPIC, partitions: [0]])
}

fn transactions() -> Vec<Rule> {
    const TO_WRITE: Right = (Write, TransactionalId);
    const TO_SEE: &[Right] = &[(Describe, TransactionalId)];
    let enrol = |_| {
        let transactions =
            new!([TxnPartitions, transactional_id: TRANSACTION, topics: partition()]);
        new!(AddPartitionsToTxnRequest, transactional_id: TRANSACTION, topics: partition(), transactions: transactions)
    };
    let abort = |_| new!(WriteTxnMarkersRequest, markers: new!([TxnMarker, producer_id: 7, topics: partition()]));
    vec![
        rule(TO_SEE, |_| new!(FindCoordinatorRequest, key_type: 1i8, key: TRANSACTION, keys: [TRANSACTION.into()])).since(1),
        rule(&[TO_WRITE], |_| init(Some(TRANSACTION))),
        rule(&[(IdempotentWrite, Cluster)], |_| init(None)),
        rule(&[(Write, Topic)], |_| init(None)).denied_as(Cluster),
        rule(&[TO_WRITE, (Write, Topic)], |topic_id| {
            let mut builder = BatchBuilder::transactional(7, 0, 0);
            builder.push(0, None, None, &[]);
            let mut request = produce_request(TOPIC, -1, &builder.finish(Codec::None));
            request.topics[0].topic_id = topic_id;
            ProduceRequest { transactional_id: Some(TRANSACTION.into()), ..request }
        }),
        rule(&[TO_WRITE, (Write, Topic)], enrol).versions(0..=3),
        rule(&[(ClusterAction, Cluster)], enrol).since(4),
        rule(&[TO_WRITE, (Read, Group)], |_| new!(AddOffsetsToTxnRequest, transactional_id: TRANSACTION, group_id: GROUP)),
        rule(&[TO_WRITE, (Read, Group), (Read, Topic)], |topic_id| {
            let partitions = new!([TxnOffsetCommitPartition]);
            let topics = new!([TxnOffsetCommitTopic, name: TOPIC, topic_id: topic_id, partitions: partitions]);
            new!(TxnOffsetCommitRequest, transactional_id: TRANSACTION, group_id: GROUP, topics: topics)
        }),
        rule(&[TO_WRITE], |_| new!(EndTxnRequest, transactional_id: TRANSACTION)),
        rule(TO_SEE, |_| new!(DescribeTransactionsRequest, transactional_ids: [TRANSACTION.into()])),
        rule(TO_SEE, |_| new!(ListTransactionsRequest)).lists(TRANSACTION),
        rule(&[(Alter, Cluster)], abort).audited("aborted the transaction of producer 7 in orders"),
        rule(&[(ClusterAction, Cluster)], abort).audited("aborted the transaction of producer 7"),
    ]
}

fn cluster() -> Vec<Rule> {
    const TO_SEE: &[Right] = &[(Describe, Cluster)];
    const TO_ALTER: &[Right] = &[(Alter, Cluster)];
    vec![
        rule(TO_SEE, |_| new!(DescribeLogDirsRequest, topics: None)).versions(1..=2).lists(TOPIC),
        rule(TO_SEE, |_| new!(DescribeLogDirsRequest)).since(3),
        rule(TO_SEE, |_| new!(DescribeHealthRequest)).versions(0..=0).lists("active"),
        rule(TO_SEE, |_| new!(DescribeHealthRequest)).since(1),
        rule(TO_SEE, |_| new!(DescribeQuorumRequest)),
        rule(TO_SEE, |_| new!(DescribeTrafficRequest)),
        rule(TO_SEE, |_| new!(ListPartitionReassignmentsRequest)),
        rule(TO_SEE, |_| new!(PlanMovesRequest)),
        rule(TO_ALTER, |_| new!(ImportRecordsRequest, topic: TOPIC)),
        rule(TO_ALTER, |_| new!(ElectLeadersRequest, topics: partition())),
        rule(TO_ALTER, |_| {
            let partitions = new!([PartitionToReassign, replicas: vec![1]]);
            new!(AlterPartitionReassignmentsRequest, topics: new!([TopicToReassign, name: TOPIC, partitions: partitions]))
        })
        .audited("reassigned orders-0 to [1]"),
        rule(TO_ALTER, |_| new!(UnregisterBrokerRequest, broker_id: 9)),
        rule(TO_ALTER, |_| new!(AlterNodeRequest, node_id: 1, action: AlterNodeRequest::UNCORDON)).audited("uncordoned node 1"),
    ]
}

pub(super) fn any_acl(principal: Option<&str>) -> DescribeAclsRequest {
    DescribeAclsRequest {
        resource_type: 1,
        resource_name: None,
        pattern_type: 1,
        principal: principal.map(str::to_owned),
        host: None,
        operation: 1,
        permission: 1,
    }
}

fn access() -> Vec<Rule> {
    vec![
        rule(&[(Describe, Cluster)], |_| any_acl(None)),
        rule(&[(Alter, Cluster)], |_| new!(CreateAclsRequest, creations: [acl(Permission::Allow, (Read, Topic))])).audited("created ACL"),
        rule(&[(Alter, Cluster)], |_| new!(DeleteAclsRequest, filters: [any_acl(Some("User:bob"))])),
        rule(&[(Describe, Cluster)], |_| new!(DescribeUserScramCredentialsRequest)),
        rule(&[(Alter, Cluster)], |_| {
            new!(AlterUserScramCredentialsRequest, deletions: new!([CredentialDeletion, name: "bob", mechanism: 1i8]))
        }),
        rule(&[(DescribeConfigs, Cluster)], |_| new!(DescribeClientQuotasRequest)),
        rule(&[(AlterConfigs, Cluster)], |_| {
            let entity = new!([QuotaEntityPart, entity_type: "user", name: "bob".to_owned()]);
            let operations = new!([QuotaOperation, key: "producer_byte_rate", value: Float(1024.0)]);
            new!(AlterClientQuotasRequest, entries: new!([QuotaAlteration, entity: entity, operations: operations]))
        })
        .audited("for user bob"),
    ]
}
