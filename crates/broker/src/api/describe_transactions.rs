//! DescribeTransactions: the last transaction of each id.

use std::time::Duration;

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
                repeats.admit(id)?;
                ask(&cx.node, cx.waiter, id, Duration::ZERO, |shard, _| shard.describe(id)).await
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
