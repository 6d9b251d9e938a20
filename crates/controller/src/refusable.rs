//! Failing a whole request, as when there is no controller or its decision was not committed.

use moldau_wire::messages::*;
use moldau_wire::{Request, Uuid};

use crate::Refusal;
use crate::duplicates::distinct;
use crate::refusal::{error_fields, outcome_response, partition_result};

pub trait Refusable: Request {
    /// The reply that fails every item of the request.
    fn refuse(&self, refusal: &Refusal) -> Self::Response;
}

/// A reply, or an item of one, with the refusal's code and message and any other fields given.
macro_rules! failed {
    ($refusal:ident, $reply:ident { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut reply = $reply { $($field: $value,)* ..Default::default() };
        (reply.error_code, reply.error_message) = ($refusal.code, Some($refusal.message.clone()));
        reply
    }};
}

impl Refusable for CreateTopicsRequest {
    fn refuse(&self, refusal: &Refusal) -> CreateTopicsResponse {
        let topics = distinct(&self.topics, |topic| topic.name.as_str()).into_iter();
        let topics = topics.map(|(topic, _)| crate::create_topics::refused(topic, refusal.clone()));
        CreateTopicsResponse { topics: topics.collect(), ..Default::default() }
    }
}

impl Refusable for DeleteTopicsRequest {
    fn refuse(&self, refusal: &Refusal) -> DeleteTopicsResponse {
        let by_name = self.topic_names.iter().map(|name| (Some(name.clone()), Uuid::ZERO));
        let by_either = self.topics.iter().map(|topic| (topic.name.clone(), topic.topic_id));
        let topics = by_name
            .chain(by_either)
            .map(|(name, id)| failed!(refusal, DeletedTopic { name: name, topic_id: id }));
        DeleteTopicsResponse { topics: topics.collect(), ..Default::default() }
    }
}

impl Refusable for CreatePartitionsRequest {
    fn refuse(&self, refusal: &Refusal) -> CreatePartitionsResponse {
        let topics = distinct(&self.topics, |topic| topic.name.as_str()).into_iter();
        let results = topics.map(|(it, _)| failed!(refusal, GrownTopic { name: it.name.clone() }));
        CreatePartitionsResponse { results: results.collect(), ..Default::default() }
    }
}

impl Refusable for AlterConfigsRequest {
    fn refuse(&self, refusal: &Refusal) -> AlterConfigsResponse {
        unaltered(self.resources.iter().map(|it| (it.resource_type, &it.resource_name)), refusal)
    }
}

impl Refusable for IncrementalAlterConfigsRequest {
    fn refuse(&self, refusal: &Refusal) -> AlterConfigsResponse {
        unaltered(self.resources.iter().map(|it| (it.resource_type, &it.resource_name)), refusal)
    }
}

fn unaltered<'a>(
    resources: impl Iterator<Item = (i8, &'a String)>,
    refusal: &Refusal,
) -> AlterConfigsResponse {
    let results = resources.map(|(kind, name)| {
        failed!(refusal, AlteredResource { resource_type: kind, resource_name: name.clone() })
    });
    AlterConfigsResponse { results: results.collect(), ..Default::default() }
}

impl Refusable for ElectLeadersRequest {
    fn refuse(&self, refusal: &Refusal) -> ElectLeadersResponse {
        let topics = self.topics.iter().flatten();
        let topics = topics.map(|it| results(&it.name, it.partitions.iter().copied(), refusal));
        ElectLeadersResponse {
            error_code: refusal.code,
            topics: topics.collect(),
            ..Default::default()
        }
    }
}

impl Refusable for AlterPartitionReassignmentsRequest {
    fn refuse(&self, refusal: &Refusal) -> AlterPartitionReassignmentsResponse {
        let topics = self
            .topics
            .iter()
            .map(|topic| results(&topic.name, topic.partitions.iter().map(|it| it.index), refusal));
        failed!(
            refusal,
            AlterPartitionReassignmentsResponse {
                allow_replication_factor_change: self.allow_replication_factor_change,
                topics: topics.collect(),
            }
        )
    }
}

fn results(name: &str, indexes: impl Iterator<Item = i32>, refusal: &Refusal) -> TopicResults {
    let partitions = indexes.map(|index| partition_result(index, Err(refusal.clone())));
    TopicResults { name: name.into(), partitions: partitions.collect() }
}

impl Refusable for ListPartitionReassignmentsRequest {
    fn refuse(&self, refusal: &Refusal) -> ListPartitionReassignmentsResponse {
        failed!(refusal, ListPartitionReassignmentsResponse { topics: Vec::new() })
    }
}

impl Refusable for PlanMovesRequest {
    fn refuse(&self, refusal: &Refusal) -> PlanMovesResponse {
        failed!(refusal, PlanMovesResponse { moves: Vec::new() })
    }
}

impl Refusable for AlterNodeRequest {
    fn refuse(&self, refusal: &Refusal) -> OutcomeResponse {
        outcome_response(refusal)
    }
}

impl Refusable for UnregisterBrokerRequest {
    fn refuse(&self, refusal: &Refusal) -> OutcomeResponse {
        outcome_response(refusal)
    }
}

impl Refusable for DescribeQuorumRequest {
    fn refuse(&self, refusal: &Refusal) -> DescribeQuorumResponse {
        let topics = self.topics.iter().map(|topic| {
            let partitions = topic.partitions.iter().map(|partition| {
                failed!(refusal, DescribedQuorum { index: partition.index, leader_id: -1 })
            });
            DescribedQuorumTopic { name: topic.name.clone(), partitions: partitions.collect() }
        });
        failed!(refusal, DescribeQuorumResponse { topics: topics.collect() })
    }
}

impl Refusable for DescribeAclsRequest {
    fn refuse(&self, refusal: &Refusal) -> DescribeAclsResponse {
        failed!(refusal, DescribeAclsResponse { resources: Vec::new() })
    }
}

impl Refusable for CreateAclsRequest {
    fn refuse(&self, refusal: &Refusal) -> CreateAclsResponse {
        let (error_code, error_message) = error_fields(Err(refusal.clone()));
        let results = vec![CreatedAcl { error_code, error_message }; self.creations.len()];
        CreateAclsResponse { results, ..Default::default() }
    }
}

impl Refusable for DeleteAclsRequest {
    fn refuse(&self, refusal: &Refusal) -> DeleteAclsResponse {
        let results = vec![failed!(refusal, DeletedAcls { acls: Vec::new() }); self.filters.len()];
        DeleteAclsResponse { results, ..Default::default() }
    }
}

impl Refusable for DescribeUserScramCredentialsRequest {
    fn refuse(&self, refusal: &Refusal) -> DescribeUserScramCredentialsResponse {
        let users = self.users.iter().flatten();
        let results = users.map(|it| failed!(refusal, DescribedUser { user: it.name.clone() }));
        failed!(refusal, DescribeUserScramCredentialsResponse { results: results.collect() })
    }
}

impl Refusable for AlterUserScramCredentialsRequest {
    fn refuse(&self, refusal: &Refusal) -> AlterUserScramCredentialsResponse {
        let changes = crate::users::changes(self);
        let users = distinct(&changes, |change| change.user).into_iter();
        let results = users.map(|(it, _)| failed!(refusal, AlteredUser { user: it.user.into() }));
        AlterUserScramCredentialsResponse { results: results.collect(), ..Default::default() }
    }
}

impl Refusable for DescribeClientQuotasRequest {
    fn refuse(&self, refusal: &Refusal) -> DescribeClientQuotasResponse {
        failed!(refusal, DescribeClientQuotasResponse { entries: None })
    }
}

impl Refusable for AlterClientQuotasRequest {
    fn refuse(&self, refusal: &Refusal) -> AlterClientQuotasResponse {
        let entries = self.entries.iter();
        let entries =
            entries.map(|it| failed!(refusal, AlteredQuota { entity: it.entity.clone() }));
        AlterClientQuotasResponse { entries: entries.collect(), ..Default::default() }
    }
}
