//! DescribeProducers: the idempotent producers that a partition remembers.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_controller::Refusal;
use moldau_metadata::validate_topic_name;
use moldau_replica::Replica;
use moldau_wire::ErrorCode;
use moldau_wire::messages::{
    DescribeProducersRequest, DescribeProducersResponse, PartitionProducers, TopicProducers,
};

use super::repeats::Repeats;
use super::{Context, Handler};

const NO_SUCH_TOPIC: &str = "there is no such topic";

impl Handler for DescribeProducersRequest {
    async fn handle(self, cx: &mut Context) -> DescribeProducersResponse {
        let view = cx.node.view.load();
        let mut repeats = Repeats::new();
        let mut response = DescribeProducersResponse::default();
        for topic in &self.topics {
            let admitted = validate_topic_name(&topic.name)
                .map_err(|_| Refusal::new(ErrorCode::INVALID_TOPIC_EXCEPTION, NO_SUCH_TOPIC))
                .and_then(|()| cx.admit_to(Operation::Read, ResourceType::Topic, &topic.name));
            let mut producers = |index| {
                admitted.as_ref().map_err(|refusal| refusal.code)?;
                repeats.admit((&topic.name, index))?;
                view.partition(&topic.name, index)?.inspect(Replica::active_producers)
            };
            let describe = |&index| match producers(index) {
                Ok(active_producers) => {
                    PartitionProducers { index, active_producers, ..Default::default() }
                }
                Err(error_code) => {
                    let error_message = match &admitted {
                        Ok(()) => {
                            view.image.topic(&topic.name).is_none().then(|| NO_SUCH_TOPIC.into())
                        }
                        Err(refusal) => Some(refusal.message.clone()),
                    };
                    PartitionProducers { index, error_code, error_message, ..Default::default() }
                }
            };
            let partitions = topic.partitions.iter().map(describe).collect();
            response.topics.push(TopicProducers { name: topic.name.clone(), partitions });
        }
        response
    }
}
