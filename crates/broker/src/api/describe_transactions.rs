//! DescribeTransactions: the last transaction of each id.

use std::time::Duration;

use moldau_auth::acl::{Operation, ResourceType};
use moldau_wire::messages::{
    DescribeTransactionsRequest, DescribeTransactionsResponse, DescribedTransaction,
};

use super::repeats::Repeats;
use super::{Context, Handler};
use crate::coordinator::transactions::ask;

impl Handler for DescribeTransactionsRequest {
    async fn handle(self, cx: &mut Context) -> DescribeTransactionsResponse {
        let (mut response, mut repeats) = (DescribeTransactionsResponse::default(), Repeats::new());
        for id in &self.transactional_ids {
            let described = async {
                cx.require(Operation::Describe, ResourceType::TransactionalId, id)?;
                repeats.admit(id)?;
                let mut described =
                    ask(&cx.node, cx.waiter, id, Duration::ZERO, |shard, _| shard.describe(id))
                        .await?;
                described.topics.retain(|topic| cx.sees_topic(&topic.name));
                Ok(described)
            };
            response.transactions.push(described.await.unwrap_or_else(|error_code| {
                DescribedTransaction {
                    error_code,
                    transactional_id: id.clone(),
                    ..Default::default()
                }
            }));
        }
        response
    }
}
