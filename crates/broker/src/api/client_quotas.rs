//! DescribeClientQuotas and AlterClientQuotas.

use std::collections::BTreeMap;

use moldau_auth::acl::Operation;
use moldau_controller::{Refusable, describe_client_quotas};
use moldau_wire::messages::*;

use super::{Context, Handler};

impl Handler for DescribeClientQuotasRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        match cx.admit(Operation::DescribeConfigs) {
            Ok(()) => describe_client_quotas(&cx.node.view.load().image, &self),
            Err(refusal) => self.refuse(&refusal),
        }
    }
}

impl Handler for AlterClientQuotasRequest {
    async fn handle(self, cx: &mut Context) -> Self::Response {
        let reply = cx.change_access(Operation::AlterConfigs, &self).await;
        if self.validate_only {
            return reply;
        }
        let outcomes: BTreeMap<_, _> =
            reply.entries.iter().map(|it| (key(&it.entity), it.error_code)).collect();
        for entry in self.entries.iter().filter(|entry| !entry.operations.is_empty()) {
            if let Some(&code) = outcomes.get(&key(&entry.entity)) {
                cx.audit_outcome(code, || in_words(entry));
            }
        }
        reply
    }
}

fn key(entity: &[QuotaEntityPart]) -> Vec<(&str, Option<&str>)> {
    entity.iter().map(|part| (part.entity_type.as_str(), part.name.as_deref())).collect()
}

fn in_words(entry: &QuotaAlteration) -> String {
    let parts = entry.entity.iter().map(|QuotaEntityPart { entity_type, name }| match name {
        Some(name) => format!("{entity_type} {name}"),
        None => format!("the default {entity_type}"),
    });
    let changes = entry.operations.iter().map(|QuotaOperation { key, value, remove }| {
        if *remove { format!("deleted {key}") } else { format!("set {key}={}", value.0) }
    });
    format!("{} for {}", Vec::from_iter(changes).join(", "), Vec::from_iter(parts).join(" with "))
}
