//! The S3 and HDFS sinks. Python's libraries read what they write.

use anyhow::{Context, Result};
use reqwest::Method;
use serde_json::{Value, json};

use super::servers::{Outside, PASSWORD};
use super::{Stage, write};
use crate::command::Run;
use crate::http::Api;
use crate::interop::check::{PATIENCE, eventually, same, same_items};
use crate::interop::setup;
use crate::interop::target::Target;
use crate::server::free_address;

/// The arguments of `read_lake.py`, less the last part of the directory.
struct Reader(&'static str, String, &'static str);

pub(super) fn s3(stage: &mut Stage) -> Result<()> {
    let filer = free_address()?;
    let (server, api) = (Outside::seaweedfs(filer)?, Api::at(filer)?);
    eventually(|| api.json(Method::PUT, "/buckets/lake/.first", "{}".into()))?;
    let sink = json!({"connector.class": "io.confluent.connect.s3.S3SinkConnector", "store.url": format!("http://{}", server.address),
        "s3.bucket.name": "lake", "aws.access.key.id": "ann", "aws.secret.access.key": PASSWORD});
    test(stage, server, &sink, &Reader("filer", api.url, "/buckets/lake"))
}

pub(super) fn hdfs(stage: &mut Stage) -> Result<()> {
    let web = free_address()?;
    let server = Outside::hdfs(web)?;
    let sink = json!({"connector.class": "io.confluent.connect.hdfs.HdfsSinkConnector", "hdfs.url": format!("hdfs://{}", server.address)});
    test(stage, server, &sink, &Reader("webhdfs", format!("http://{web}"), ""))
}

fn test(stage: &mut Stage, mut server: Outside, sink: &Value, reader: &Reader) -> Result<()> {
    typed_formats(stage, sink, reader)?;
    stage.create_topic("in", 2)?;
    // Files are cut by the clock, and so differently after each kill.
    stage.put("sink", sink, json!({"topics": "in", "tasks.max": 2, "format.class": "JsonFormat", "flush.size": 25, "rotate.schedule.interval.ms": 700,
        "partitioner.class": "FieldPartitioner", "partition.field.name": "rest", "value.converter": "json", "value.converter.schemas.enable": false}))?;
    let input = stage.aim_at("in");
    let feed = |number: usize| {
        write(&input, &format!("{number}|{}", json!({"n": number, "rest": number % 3})))
    };
    let total = stage.ordeal(&mut server, feed, || Ok(reader.read("topics/in")?.len()))?;
    let records = reader.read("topics/in")?;
    let mut found = Vec::from_iter(
        records
            .iter()
            .map(|(path, it)| (it["n"].as_u64(), path.split('/').nth(1).map(String::from))),
    );
    found.sort();
    same_items(
        &found,
        &Vec::from_iter((0..total as u64).map(|it| (Some(it), Some(format!("rest={}", it % 3))))),
    )
}

fn typed_formats(stage: &Stage, sink: &Value, reader: &Reader) -> Result<()> {
    let fields = json!([
        {"field": "at", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"},
        {"field": "day", "type": "int32", "name": "org.apache.kafka.connect.data.Date"},
        {"field": "price", "type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
        {"field": "tags", "type": "array", "optional": true, "items": {"type": "string", "optional": true}},
        {"field": "place", "type": "struct", "optional": true, "fields": [{"field": "lat", "type": "double"}]},
    ]);
    let parts = [
        (json!(["ä", null]), json!({"lat": 50.5})),
        (json!([]), json!(null)),
        (json!(null), json!(null)),
    ];
    let line = |(tags, place): &(Value, Value)| {
        let payload =
            json!({"at": 86_400_123, "day": -1, "price": 12.34, "tags": tags, "place": place});
        format!(
            "k|{}\n",
            json!({"schema": {"type": "struct", "fields": fields}, "payload": payload})
        )
    };
    write(&stage.aim_at("typed"), &String::from_iter(parts.iter().map(line)))?;
    let row = |(tags, place): &(Value, Value)| json!({"at": "1970-01-02 00:00:00.123000+00:00", "day": "1969-12-31", "price": "12.34", "tags": tags, "place": place});
    for format in ["Avro", "Parquet"] {
        stage.put(format, sink, json!({"topics": "typed", "topics.dir": format, "format.class": format!("{format}Format"), "flush.size": 3, "value.converter": "json",
            "avro.codec": "deflate", "partitioner.class": "DailyPartitioner", "timestamp.extractor": "RecordField", "timestamp.field": "at"}))?;
        let found = eventually(|| {
            Some(reader.read(format)?).filter(|it| !it.is_empty()).context("no file is there")
        })?;
        same(found[0].0.starts_with("/typed/year=1970/month=01/day=02/typed+0+0000000000"), true)?;
        same_items(
            &Vec::from_iter(found.into_iter().map(|it| it.1)),
            &Vec::from_iter(parts.iter().map(row)),
        )?;
    }
    Ok(())
}

impl Reader {
    /// Each record with its file's path.
    fn read(&self, directory: &str) -> Result<Vec<(String, Value)>> {
        let mut python = setup::python_driver("python/read_lake.py")?;
        let lines =
            python.args([self.0, &self.1, &format!("{}/{directory}", self.2)]).run(PATIENCE)?;
        lines
            .lines()
            .filter_map(|it| it.split_once('\t'))
            .map(|(path, it)| Ok((path.into(), it.parse()?)))
            .collect()
    }
}
