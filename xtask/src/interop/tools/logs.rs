//! The tools that look at files: `kafka-log-dirs.sh` and `kafka-dump-log.sh`.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{produce, run};
use crate::command::Run;
use crate::interop::broker::Broker;
use crate::interop::check::{PATIENCE, eventually, same, same_items};
use crate::interop::client::{CODECS, Client, Content};
use crate::interop::{kcat, setup};
use crate::kafka;

pub(super) fn log_dirs(broker: &mut Broker) -> Result<()> {
    broker.create_topic(1, &[])?;
    produce(broker, "none", 0..10)?;
    let mut size = 0;
    for segment in broker.segments(0)? {
        size += segment.metadata()?.len();
    }

    let output = run(broker, "log-dirs", "--describe --topic-list NAME")?;
    let report: Value = serde_json::from_str(output.last().context("no report")?)?;
    let partition = json!({"partition": "NAME-0", "size": size, "offsetLag": 0, "isFuture": false});
    let dir = json!({"logDir": broker.server.data_dir(), "error": null, "partitions": [partition]});
    same(report, json!({"version": 1, "brokers": [{"broker": 1, "logDirs": [dir]}]}))
}

pub(super) fn dump_log(broker: &mut Broker) -> Result<()> {
    broker.create_topic(1, &[])?;
    dump_every_codec(broker, None)
}

/// The topic's `compression.type` wins over the producer's.
pub(super) fn dump_recompressed_log(broker: &mut Broker) -> Result<()> {
    broker.create_topic(1, &[("compression.type", "snappy")])?;
    dump_every_codec(broker, Some("snappy"))
}

fn dump_every_codec(broker: &Broker, stored_as: Option<&str>) -> Result<()> {
    let mut expected = Vec::new();
    for codec in CODECS {
        let records = compressible(codec, 3);
        Client::Kcat.produce(broker, codec, &records)?;
        for record in records {
            expected.push(Dumped::new(expected.len() as i64, stored_as.unwrap_or(codec), &record));
        }
    }
    same_items(&dump(broker)?, &expected)
}

pub(super) fn dump_compacted_log(broker: &mut Broker) -> Result<()> {
    let eager =
        [("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    broker.create_topic(1, &eager)?;
    let old = compressible("old", 5);
    let new = compressible("new", 2);
    // The segment being written is never compacted, so one more record has to close it.
    let last = Content::new("last", "record");
    Client::Kcat.produce(broker, "lz4", &old)?;
    Client::Kcat.produce(broker, "zstd", &new)?;
    Client::Kcat.produce(broker, "none", std::slice::from_ref(&last))?;

    let expected = [
        Dumped::new(2, "lz4", &old[2]),
        Dumped::new(3, "lz4", &old[3]),
        Dumped::new(4, "lz4", &old[4]),
        Dumped::new(5, "zstd", &new[0]),
        Dumped::new(6, "zstd", &new[1]),
        Dumped::new(7, "none", &last),
    ];
    eventually(|| {
        let offsets = Vec::from_iter(kcat::read_all(broker)?.iter().map(|record| record.offset));
        same(offsets, expected.each_ref().map(|record| record.offset))?;
        same_items(&dump(broker)?, &expected)
    })
}

fn compressible(word: &str, count: u32) -> Vec<Content> {
    (0..count).map(|n| Content::new(format!("k{n}"), format!("{n}{}", word.repeat(100)))).collect()
}

#[derive(Debug, PartialEq)]
struct Dumped {
    offset: i64,
    codec: String,
    content: Content,
}

impl Dumped {
    fn new(offset: i64, codec: &str, content: &Content) -> Self {
        Self { offset, codec: codec.to_owned(), content: content.clone() }
    }
}

/// The records that the tool finds in partition 0. Every batch must pass its checksum.
fn dump(broker: &Broker) -> Result<Vec<Dumped>> {
    let files = Vec::from_iter(broker.segments(0)?.iter().map(|file| file.display().to_string()));
    let mut tool = kafka::tool("dump-log")?;
    setup::start_jvm_quickly(&mut tool);
    let output = tool.args(["--print-data-log", "--files", &files.join(",")]).run(PATIENCE)?;

    let mut records = Vec::new();
    let mut codec = "";
    for line in output.lines() {
        if line.starts_with("baseOffset:") {
            ensure!(field(line, "isvalid:")? == "true", "a bad checksum in `{line}`");
            codec = field(line, "compresscodec:")?;
        } else if line.starts_with("| ") {
            let content = Content::new(field(line, "key:")?, field(line, "payload:")?);
            records.push(Dumped::new(field(line, "offset:")?.parse()?, codec, &content));
        } else {
            let heading = line.starts_with("Dumping ") || line.starts_with("Log starting offset: ");
            ensure!(heading, "dump-log complains: {line}");
        }
    }
    Ok(records)
}

fn field<'a>(line: &'a str, label: &str) -> Result<&'a str> {
    let mut words = line.split(' ').skip_while(|word| *word != label);
    words.nth(1).with_context(|| format!("no `{label}` in `{line}`"))
}
