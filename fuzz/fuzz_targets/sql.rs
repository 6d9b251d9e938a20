//! A script, which is parsed, planned over a stream and a table, and run on a record of each.

#![no_main]

use moldau_sql::{Functions, cases};
use serde_json::json;

const SOURCES: &str = "CREATE STREAM s (k INT KEY, a DECIMAL(9, 2), b STRING, c ARRAY<INT>) WITH (KAFKA_TOPIC='s', FORMAT='JSON');
    CREATE TABLE t (k INT PRIMARY KEY, d STRUCT<e BIGINT>) WITH (KAFKA_TOPIC='t', FORMAT='JSON');";

libfuzzer_sys::fuzz_target!(|script: &str| {
    let inputs = json!([
        {"topic": "t", "key": 1, "value": {"d": {"e": -1}}},
        {"topic": "s", "key": 1, "value": {"a": 1.5, "b": "žofie", "c": [1, null]}},
    ]);
    let file = json!({"tests": [{"statements": [SOURCES, script], "inputs": inputs}]}).to_string();
    let verdict = cases::read(file.as_bytes()).unwrap()[0].run(&Functions::built_in());
    assert!(!verdict.is_err_and(|it| it.contains("it has panicked")));
});
