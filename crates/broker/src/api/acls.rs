//! DescribeAcls, CreateAcls and DeleteAcls.

use moldau_auth::acl::{Operation, PatternType, Permission, ResourceType};
use moldau_controller::{Refusable, Refusal, describe_acls};
use moldau_wire::ErrorCode;
use moldau_wire::messages::*;

use super::{Context, Handler};

/// An ACL in words, from any of the messages that spell one out.
macro_rules! in_words {
    ($acl:ident) => {
        format!(
            "{} {} to {} from {} on {} {} {}",
            word(Permission::from_code($acl.permission)),
            word(Operation::from_code($acl.operation)),
            $acl.principal,
            $acl.host,
            word(PatternType::from_code($acl.pattern_type)),
            word(ResourceType::from_code($acl.resource_type)),
            $acl.resource_name,
        )
    };
}

impl Handler for DescribeAclsRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        match check_authorizer(cx).and_then(|()| cx.admit(Operation::Describe)) {
            Ok(()) => describe_acls(&cx.node.view.load().image, &self),
            Err(refusal) => self.refuse(&refusal),
        }
    }
}

impl Handler for CreateAclsRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        if let Err(refusal) = check_authorizer(cx) {
            return self.refuse(&refusal);
        }
        let reply = cx.change_access(Operation::Alter, &self).await;
        for (acl, result) in self.creations.iter().zip(&reply.results) {
            cx.audit_outcome(result.error_code, || format!("created ACL: {}", in_words!(acl)));
        }
        reply
    }
}

impl Handler for DeleteAclsRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        if let Err(refusal) = check_authorizer(cx) {
            return self.refuse(&refusal);
        }
        let reply = cx.change_access(Operation::Alter, &self).await;
        for (filter, result) in self.filters.iter().zip(&reply.results) {
            for acl in &result.acls {
                cx.audit(&format!("deleted ACL: {}", in_words!(acl)));
            }
            if result.error_code.is_error() {
                cx.audit_outcome(result.error_code, || format!("deleted ACLs by {filter:?}"));
            }
        }
        reply
    }
}

fn check_authorizer(cx: &Context) -> Result<(), Refusal> {
    let cause = "ACLs are off; start every node with `authorizer.class.name=standard`";
    match cx.node.policy {
        Some(_) => Ok(()),
        None => Err(Refusal::new(ErrorCode::SECURITY_DISABLED, cause)),
    }
}

fn word(known: Option<impl ToString>) -> String {
    known.map_or_else(|| "Unknown".into(), |word| word.to_string())
}
