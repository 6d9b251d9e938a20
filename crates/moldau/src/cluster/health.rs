//! `moldau cluster health`.

use anyhow::ensure;
use moldau_client::admin::NodeStatus;
use serde_json::{Value, json};

use super::Look;
use crate::output::{counted, fields, table};

pub(super) async fn run(look: Look) -> anyhow::Result<()> {
    let health = look.admin().await?.health().await?;
    let findings = health.findings.iter();
    let findings = findings.map(|it| finding(it.is_fault, &it.kind, &it.subject, &it.message));
    let report = json!({
        "healthy": health.is_healthy(),
        "cluster_id": health.cluster_id,
        "controller": health.controller,
        "feature_level": health.feature_level,
        "nodes": health.nodes.len(),
        "active_nodes": health.nodes.iter().filter(|it| it.status == NodeStatus::Active).count(),
        "findings": findings.collect::<Value>(),
    });
    let printed = look.output.print(&report, |report| {
        let keys = ["cluster_id", "controller", "feature_level", "nodes", "active_nodes"];
        let verdict = match health.findings.is_empty() {
            true => "Nothing is wrong, and no topic is weaker than the defaults.".into(),
            false => findings_table(&report["findings"]),
        };
        [fields(report, &keys), verdict].join("\n\n")
    });
    // First, since a closed pipe counts as success.
    let faults = health.findings.iter().filter(|it| it.is_fault).count();
    ensure!(faults == 0, "the cluster has {}", counted(faults, "fault"));
    printed
}

pub(super) fn finding(is_fault: bool, kind: &str, subject: &str, message: &str) -> Value {
    let level = if is_fault { "fault" } else { "weakness" };
    json!({ "level": level, "kind": kind, "subject": subject, "message": message })
}

pub(super) fn findings_table(findings: &Value) -> String {
    table(findings, &["level", "kind", "subject", "message"])
}
