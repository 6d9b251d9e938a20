//! ListTransactions: the transactional ids of every shard on this broker.

use moldau_auth::acl::{Operation, ResourceType};
use moldau_transactions::Filter;
use moldau_wire::messages::{ListTransactionsRequest, ListTransactionsResponse};

use super::{Context, Handler};
use crate::coordinator::transactions::list;

impl Handler for ListTransactionsRequest {
    async fn handle(self, cx: &mut Context) -> ListTransactionsResponse {
        let listed = async {
            let filter = Filter::new(self)?;
            let mut transactions = list(&cx.node, cx.waiter, &filter).await?;
            transactions.retain(|it| {
                cx.may(Operation::Describe, ResourceType::TransactionalId, &it.transactional_id)
            });
            Ok(ListTransactionsResponse {
                transactions,
                unknown_states: filter.unknown_states,
                ..Default::default()
            })
        };
        listed.await.unwrap_or_else(|error_code| ListTransactionsResponse {
            error_code,
            ..Default::default()
        })
    }
}
