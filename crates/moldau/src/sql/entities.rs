//! The answer to a statement, for people.

use serde_json::{Value, json};

use crate::output::{fields, printable, table};

/// Those that are one list: its key, and its columns.
const LISTS: [(&str, &[&str]); 10] = [
    ("streams", &["name", "topic", "keyFormat", "valueFormat", "isWindowed"]),
    ("tables", &["name", "topic", "keyFormat", "valueFormat", "isWindowed"]),
    ("queries", &["id", "queryType", "state", "sinks", "queryString"]),
    ("properties", &["name", "value"]),
    ("functions", &["name", "type", "category"]),
    ("variables", &["name", "value"]),
    ("connectors", &["name", "type", "className", "state"]),
    ("connectorsPlugins", &["className", "type"]),
    ("sourceDescriptions", &[]),
    ("queryDescriptions", &[]),
];

fn items(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn words(text: &Value) -> String {
    Vec::from_iter(text.as_str().unwrap_or_default().lines().map(printable)).join("\n")
}

pub(super) fn text(entity: &Value) -> String {
    let body = match entity["@type"].as_str().unwrap_or_default() {
        "currentStatus" => words(&entity["commandStatus"]["message"]),
        "warning_entity" => words(&entity["message"]),
        "sourceDescription" => source(&entity["sourceDescription"]),
        "queryDescription" => query(&entity["queryDescription"]),
        "describe_function" => function(entity),
        "connector_info" => format!("Created the connector {}", words(&entity["info"]["name"])),
        "drop_connector" => format!("Dropped the connector {}", words(&entity["connectorName"])),
        "connector_description" => format!(
            "{}\n\n{}",
            fields(entity, &["connectorClass", "topics"]),
            table(&entity["status"]["tasks"], &["id", "state", "trace"])
        ),
        "terminate_query" => "Query terminated.".into(),
        "assert_topic" | "assert_schema" => "It holds.".into(),
        "type_list" => table(
            &entity["types"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, it)| json!({"name": name, "type": type_of(it)}))
                .collect(),
            &["name", "type"],
        ),
        kind @ ("kafka_topics" | "kafka_topics_extended") => {
            let row = |it: &Value| json!({"name": it["name"], "partitions": items(&it["replicaInfo"]).count(), "replicas": it["replicaInfo"][0], "consumers": it["consumerCount"], "groups": it["consumerGroupCount"]});
            table(
                &items(&entity["topics"]).map(row).collect(),
                &["name", "partitions", "replicas", "consumers", "groups"]
                    [..if kind == "kafka_topics" { 3 } else { 5 }],
            )
        }
        _ => match LISTS.iter().find(|it| entity[it.0].is_array()) {
            Some((key @ "sourceDescriptions", _)) => {
                Vec::from_iter(items(&entity[key]).map(source)).join("\n\n")
            }
            Some((key @ "queryDescriptions", _)) => {
                Vec::from_iter(items(&entity[key]).map(query)).join("\n\n")
            }
            Some((key, columns)) => table(&entity[key], columns),
            None => crate::output::json(entity),
        },
    };
    items(&entity["warnings"])
        .fold(body, |all, it| format!("{all}\nWarning: {}", words(&it["message"])))
}

fn type_of(schema: &Value) -> String {
    match words(&schema["type"]).as_str() {
        "ARRAY" => format!("ARRAY<{}>", type_of(&schema["memberSchema"])),
        "MAP" => format!("MAP<STRING, {}>", type_of(&schema["memberSchema"])),
        "STRUCT" => format!(
            "STRUCT<{}>",
            Vec::from_iter(items(&schema["fields"]).map(|it| format!(
                "{} {}",
                words(&it["name"]),
                type_of(&it["schema"])
            )))
            .join(", ")
        ),
        "DECIMAL" => format!(
            "DECIMAL({}, {})",
            schema["parameters"]["precision"], schema["parameters"]["scale"]
        ),
        simple => simple.into(),
    }
}

fn columns(description: &Value) -> String {
    let row = |it: &Value| json!({"column": it["name"], "type": type_of(&it["schema"]), "role": it["type"]});
    table(&items(&description["fields"]).map(row).collect(), &["column", "type", "role"])
}

fn source(it: &Value) -> String {
    let mut parts = vec![
        fields(
            it,
            &[
                "name",
                "type",
                "topic",
                "partitions",
                "keyFormat",
                "valueFormat",
                "windowType",
                "timestamp",
            ],
        ),
        columns(it),
    ];
    if it["extended"] == true {
        let queries =
            Value::from_iter(items(&it["writeQueries"]).chain(items(&it["readQueries"])).cloned());
        parts.extend([
            words(&it["statement"]),
            table(&queries, &["id", "state", "sinks"]),
            format!("{}  {}", words(&it["statistics"]), words(&it["errorStats"])),
        ]);
    }
    parts.join("\n\n").trim_end().into()
}

fn query(it: &Value) -> String {
    let errors =
        items(&it["queryErrors"]).map(|it| format!("Error: {}", words(&it["errorMessage"])));
    let parts = [
        fields(it, &["id", "queryType", "state", "sources", "sinks"]),
        columns(it),
        words(&it["executionPlan"]),
        words(&it["topology"]),
    ];
    Vec::from_iter(parts.into_iter().chain(errors)).join("\n\n")
}

fn function(it: &Value) -> String {
    let argument =
        |it: &Value| words(&it["type"]) + if it["isVariadic"] == true { "..." } else { "" };
    let line = |one: &Value| {
        format!(
            "\n  {}({}) -> {}",
            words(&it["name"]),
            Vec::from_iter(items(&one["arguments"]).map(argument)).join(", "),
            words(&one["returnType"])
        )
    };
    words(&it["description"]) + &String::from_iter(items(&it["functions"]).map(line))
}
