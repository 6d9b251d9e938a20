//! Posts files of schema changes to the registry, and holds its verdicts against theirs.
//!
//! A file is an array of `{description, original_schema, update_schema, compatible}`. Protobuf
//! schemas are strings and may come with `…_references` and `…_dependencies`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::http::Api;
use crate::services::{Services, items};

pub(super) fn run(services: &Services, directory: &Path) -> Result<()> {
    let (mut count, mut wrong) = (0, Vec::new());
    for file in fs::read_dir(directory).with_context(|| directory.display().to_string())? {
        let file = file?;
        for case in items(&serde_json::from_slice(&fs::read(file.path())?)?) {
            count += 1;
            let verdict = judge(&services.registry, &format!("case-{count}"), case);
            if !verdict.as_ref().is_ok_and(|it| it["is_compatible"] == case["compatible"]) {
                let name = file.file_name();
                wrong.push(format!("{}: {}: {verdict:?}", name.display(), case["description"]));
            }
        }
    }
    let summary =
        format!("{} of {count} verdicts are right\n{}", count - wrong.len(), wrong.join("\n"));
    ensure!(count > 0 && wrong.len() * 50 <= count, summary);
    println!("{}", summary.trim_end());
    Ok(())
}

fn judge(registry: &Api, subject: &str, case: &Value) -> Result<Value> {
    registry.post(
        &format!("/subjects/{subject}/versions"),
        &side(registry, subject, case, "original")?,
    )?;
    let update = side(registry, subject, case, "update")?;
    registry
        .post(&format!("/compatibility/subjects/{subject}/versions/latest?verbose=true"), &update)
}

/// The body that stands for one of a case's schemas, once what it imports is registered.
fn side(registry: &Api, subject: &str, case: &Value, side: &str) -> Result<Value> {
    let Some(text) = case[format!("{side}_schema")].as_str() else {
        return Ok(
            json!({"schemaType": "JSON", "schema": case[format!("{side}_schema")].to_string()}),
        );
    };
    let mut references = Vec::new();
    for import in items(&case[format!("{side}_dependencies")]) {
        let subject = format!("{subject}-{side}-{}", references.len());
        let body = json!({"schemaType": "PROTOBUF", "schema": import["dependency"]});
        registry.post(&format!("/subjects/{subject}/versions"), &body)?;
        references.push(json!({"name": import["name"], "subject": subject, "version": 1}));
    }
    Ok(json!({"schemaType": "PROTOBUF", "schema": text, "references": references}))
}
