//! The Elasticsearch sink, on OpenSearch.

use anyhow::Result;
use reqwest::Method;
use serde_json::{Value, json};

use super::files::values;
use super::servers::Outside;
use super::{Stage, write};
use crate::http::Api;
use crate::interop::check::{eventually, same, same_items};
use crate::interop::target::Target;
use crate::services::items;

pub(super) fn run(stage: &mut Stage) -> Result<()> {
    let mut server = Outside::opensearch()?;
    let api = Api::at(server.address)?;
    eventually(|| api.get("/_cluster/health?wait_for_status=yellow"))?;
    let sink = json!({"connector.class": "io.confluent.connect.elasticsearch.ElasticsearchSinkConnector",
        "connection.url": api.url, "type.name": "kafka-connect"});
    keys_deletes_and_refusals(stage, &api, &sink)?;
    a_schema_becomes_a_mapping(stage, &api, &sink)?;
    it_backs_off_while_the_server_says_429(stage, &api, &sink)?;

    stage.create_topic("in", 3)?;
    stage.put(
        "sink",
        &sink,
        json!({"topics": "in", "key.ignore": true, "tasks.max": 2, "max.retries": 1}),
    )?;
    let input = stage.aim_at("in");
    let feed = |number| write(&input, &format!("{number}|{}", json!({"n": number})));
    let total = stage.ordeal(&mut server, feed, || Ok(documents(&api, "in")?.len()))?;
    let mut numbers =
        Vec::from_iter(documents(&api, "in")?.iter().filter_map(|it| it["_source"]["n"].as_u64()));
    numbers.sort_unstable();
    same_items(&numbers, &Vec::from_iter(0..total as u64))
}

fn keys_deletes_and_refusals(stage: &Stage, api: &Api, sink: &Value) -> Result<()> {
    write(
        &stage.aim_at("Stock"),
        "a|{\"n\":1}\nb|{\"n\":2}\nc|{\"n\":\"many\"}\na|{\"n\":3}\nb|\nd|no object\n",
    )?;
    stage.put("stock", sink, json!({"topics": "Stock", "behavior.on.null.values": "delete", "errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dead"}))?;
    eventually(|| same(values(&stage.aim_at("dead"))?, [r#"{"n":"many"}"#]))?;
    let mut found = Vec::from_iter(
        documents(api, "stock")?.iter().map(|it| json!([it["_id"], it["_version"], it["_source"]])),
    );
    found.sort_by_key(Value::to_string);
    same(found, [json!(["a", 3, {"n": 3}]), json!(["d", 5, {"value": "no object"}])])
}

fn a_schema_becomes_a_mapping(stage: &Stage, api: &Api, sink: &Value) -> Result<()> {
    let fields = json!([{"field": "at", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"}, {"field": "n", "type": "int16"}]);
    let value = json!({"schema": {"type": "struct", "fields": fields}, "payload": {"at": 1_700_000_000_123_u64, "n": 7}});
    write(&stage.aim_at("typed"), &format!("k|{value}"))?;
    stage.put("typed", sink, json!({"topics": "typed", "value.converter": "json"}))?;
    eventually(|| same(documents(api, "typed")?.len(), 1))?;
    same(
        &api.get("/typed/_mapping")?["typed"]["mappings"]["properties"],
        &json!({"at": {"type": "date"}, "n": {"type": "short"}}),
    )
}

/// An index with this block answers 429, as it does on a full disk.
fn it_backs_off_while_the_server_says_429(stage: &Stage, api: &Api, sink: &Value) -> Result<()> {
    let block = |path, is_on| {
        api.json(
            Method::PUT,
            path,
            json!({"settings": {"index.blocks.read_only_allow_delete": is_on}}).to_string(),
        )
    };
    block("/busy", true)?;
    write(&stage.aim_at("busy"), "k|{}")?;
    stage.put(
        "busy",
        sink,
        json!({"topics": "busy", "max.retries": 2, "errors.tolerance": "all"}),
    )?;
    eventually(|| {
        same(
            stage
                .worker
                .api
                .get("/connectors/busy/status")?
                .to_string()
                .contains("TOO_MANY_REQUESTS"),
            true,
        )
    })?;
    block("/busy/_settings", false)?;
    eventually(|| same(documents(api, "busy")?.len(), 1))?;
    stage.worker.api.json(Method::DELETE, "/connectors/busy", String::new()).map(drop)
}

fn documents(api: &Api, index: &str) -> Result<Vec<Value>> {
    api.get(&format!("/{index}/_refresh"))?;
    Ok(items(&api.get(&format!("/{index}/_search?size=10000&version=true"))?["hits"]["hits"])
        .into())
}
