//! Converters, transforms, and what becomes of bad records.

use std::collections::BTreeMap;

use super::{Site, records};
use crate::cluster::probe::until;
use crate::http::Api;

const SINK: &str = "connector.class=FileStreamSink file=~/out topics=t value.converter=json value.converter.schemas.enable=false";

#[test]
fn a_bad_record_fails_its_task_until_it_is_tolerated_and_then_is_a_dead_letter() {
    let site = Site::start();
    site.write("t", &["1", "k|{oops", "3"]);
    site.put("out", SINK);
    site.until_trace("out", "offset 1 of t-0: the value converter: this is not JSON");
    site.until_committed("out", 1);
    site.put("out", &format!("{SINK} errors.tolerance=all errors.deadletterqueue.topic.name=dead errors.deadletterqueue.context.headers.enable=true"));
    site.until_file("out", "1\n3\n");
    site.until_values("dead", &["{oops"]);
    let letter = records(site.node.bootstrap_servers(), "dead").remove(0);
    let headers = BTreeMap::from_iter(letter.headers.into_iter().map(|(name, value)| {
        [name, value.unwrap()].map(|it| String::from_utf8(it).unwrap()).into()
    }));
    let facts = ["topic", "offset", "connector.name", "stage"]
        .map(|it| &*headers[&format!("__connect.errors.{it}")]);
    assert_eq!((facts, letter.key), (["t", "1", "out", "VALUE_CONVERTER"], Some(b"k".into())));
}

#[test]
fn a_failed_task_starts_again_by_itself() {
    let site = Site::start();
    site.write("t", &["1"]);
    site.put("out", &SINK.replace("~/out", "~/later/out"));
    site.until_trace("out", "does not exist");
    std::fs::create_dir(site.path("later")).unwrap();
    site.until_file("later/out", "1\n");
    assert!(site.until_state("out", "RUNNING").get("trace").is_none());
}

#[test]
fn a_predicate_guards_its_transform() {
    let site = Site::start();
    site.write("t", &["{'a':1}", "k|-", "{'a':2}"]);
    site.put("out", &format!(
        "{SINK} transforms=drop,at transforms.drop.type=Filter transforms.drop.predicate=gone predicates=gone predicates.gone.type=RecordIsTombstone
         transforms.at.type=InsertField$Value transforms.at.offset.field=at transforms.at.predicate=gone transforms.at.negate=true"
    ));
    site.until_file("out", "{\"a\":1,\"at\":0}\n{\"a\":2,\"at\":2}\n");
}

#[test]
fn each_format_of_the_registry_goes_there_and_back() {
    let site = Site::start_with(&[("registry.listeners", "http://127.0.0.1:0")]);
    std::fs::write(site.path("in"), "a\n").unwrap();
    for format in ["avro", "protobuf", "json-schema"] {
        site.put(&format!("to-{format}"), &format!(
            "connector.class=FileStreamSource file=~/in topic={format} value.converter={format} topic.creation.default.partitions=2
             transforms=h transforms.h.type=HoistField$Value transforms.h.field=line"
        ));
        site.put(format, &format!("connector.class=FileStreamSink file=~/{format} topics={format} value.converter={format}"));
    }
    ["avro", "protobuf", "json-schema"]
        .iter()
        .for_each(|it| site.until_file(it, "{\"line\":\"a\"}\n"));
    Api::new(site.node.service_url("registry"))
        .check("GET /subjects/protobuf-value/versions/1 => 200 {'schemaType':'PROTOBUF'}");
    assert_eq!(
        crate::cli_admin::report(&site.node, "topic describe avro")["partitions"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
}

#[test]
fn a_registry_that_is_down_costs_no_record_even_if_errors_are_tolerated() {
    let (site, closed) =
        (Site::start(), std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    site.write("t", &["\0\0\0\0\u{1}x"]);
    site.put("out", &format!("connector.class=FileStreamSink file=~/out topics=t errors.tolerance=all value.converter=avro value.converter.schema.registry.url={closed}"));
    site.until_trace("out", "cannot use the Schema Registry");
    until(
        || site.api.json("GET /connectors/out/offsets").to_string(),
        |it| !it.contains("\"kafka_offset\":1"),
    );
}
