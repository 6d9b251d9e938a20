//! DescribeUserScramCredentials and AlterUserScramCredentials.

use std::collections::BTreeMap;

use moldau_auth::acl::Operation;
use moldau_auth::sasl::ScramHash;
use moldau_controller::{Refusable, describe_users};
use moldau_wire::messages::*;

use super::{Context, Handler};

impl Handler for DescribeUserScramCredentialsRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        match cx.admit(Operation::Describe) {
            Ok(()) => describe_users(&cx.node.view.load().image, &self),
            Err(refusal) => self.refuse(&refusal),
        }
    }
}

impl Handler for AlterUserScramCredentialsRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        let reply = cx.change_access(Operation::Alter, &self).await;
        let deleted = self.deletions.iter().map(|it| (&it.name, ("deleted", it.mechanism)));
        let set = self.upsertions.iter().map(|it| (&it.name, ("set", it.mechanism)));
        let changes: BTreeMap<_, _> = deleted.chain(set).collect();
        for AlteredUser { user, error_code, .. } in &reply.results {
            let Some(&(verb, mechanism)) = changes.get(user) else { continue };
            let mechanism = match ScramHash::from_code(mechanism) {
                Some(ScramHash::Sha256) => "SCRAM-SHA-256",
                Some(ScramHash::Sha512) => "SCRAM-SHA-512",
                None => continue,
            };
            cx.audit_outcome(*error_code, || format!("{verb} the {mechanism} password of {user}"));
        }
        reply
    }
}
