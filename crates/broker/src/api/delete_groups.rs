//! DeleteGroups: removes empty groups with their offsets.

use std::collections::BTreeSet;

use moldau_auth::acl::Operation;
use moldau_wire::messages::{DeleteGroupsRequest, DeleteGroupsResponse, DeletedGroup};

use super::{Context, Handler};

impl Handler for DeleteGroupsRequest {
    async fn handle(self, cx: &mut Context) -> DeleteGroupsResponse {
        let mut response = DeleteGroupsResponse::default();
        for id in BTreeSet::from_iter(self.groups) {
            let deleted = cx.ask_group(Operation::Delete, &id, |shard, turn| {
                shard.delete_group(turn.waiter, &id)
            });
            let deleted = deleted.await.unwrap_or_else(|error_code| DeletedGroup {
                group_id: id.clone(),
                error_code,
                error_message: None,
            });
            cx.audit_outcome(deleted.error_code, || format!("deleted group {id}"));
            response.results.push(deleted);
        }
        response
    }
}
