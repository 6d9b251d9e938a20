//! The console over plain HTTP. What takes a browser is among the interop tests.

mod rights;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use moldau_client::producer::{Producer, Record};
use moldau_testkit::TestNode;
use serde_json::Value;

use crate::cli_admin::report;
use crate::cluster::probe::until;
use crate::connect::write;
use crate::http::{Api, block_on};
use crate::node::assert_contains;

fn start(settings: &[(&str, &str)]) -> (TestNode, Api) {
    let node =
        TestNode::start_with(&[&[("console.listeners", "http://127.0.0.1:0")], settings].concat());
    let api = Api::new(node.service_url("console"));
    (node, api)
}

/// The offsets of the records that a search shows, and its last words.
fn search(api: &Api, query: &str) -> (Vec<String>, String) {
    let (_, events) = api.text(&format!("GET /messages/search?name=t&{}", query.replace(' ', "+")));
    let offsets = events
        .split("offset=")
        .skip(1)
        .filter_map(|it| it.split('\\').next())
        .map(String::from)
        .collect();
    (offsets, events.trim_end().rsplit("data: ").next().unwrap().into())
}

#[test]
fn a_filter_finds_fields_of_any_type_and_says_when_it_does_not_fit() {
    let (node, api) = start(&[]);
    write(
        node.bootstrap_servers(),
        "t",
        &[
            "a|{'fare':5,'at':{'city':'Brno'}}",
            "b|{'fare':12.5,'tags':['x']}",
            "a|plain",
            "c|{'fare':'none'}",
            "d|-",
        ],
    );
    for (filter, expected) in [
        ("fare > 6", &["1"][..]),
        ("at->city = 'Brno' OR value LIKE 'pl%25'", &["0", "2"]),
        ("key = 'a' AND fare IS NULL", &["2"]),
        ("tags[1] = 'x'", &["1"]),
        ("ROWOFFSET = 4", &["4"]),
    ] {
        assert_eq!(search(&api, &format!("from=oldest&filter={filter}")).0, expected, "{filter}");
    }
    assert_contains(&search(&api, "filter=fare > 6").1, "does not fit some");
    assert_contains(&search(&api, "filter=lne(key) > 1").1, "did you mean LEN?");
    assert_eq!(search(&api, "from=offset&at=3").0, ["3", "4"]);
}

#[test]
fn pages_of_records_follow_each_other_and_a_download_has_all() {
    let (node, api) = start(&[]);
    write(node.bootstrap_servers(), "t", &["{'n':1.50}"; 70]);
    let numbers = |range: std::ops::Range<i32>| Vec::from_iter(range.map(|it| it.to_string()));
    let (first, words) = search(&api, "from=oldest");
    assert!(first == numbers(0..50) && words.contains("cursor=0%3A50"), "{first:?} {words}");
    assert_eq!(search(&api, "from=oldest&cursor=0:50").0, numbers(50..70));
    assert_eq!(search(&api, "").0[0], "69");
    let (_, lines) = api.text("GET /messages/download?name=t");
    assert!(lines.lines().count() == 70 && lines.contains(r#""value":{"n":1.50}"#), "{lines:.300}");
}

#[test]
fn harm_takes_a_yes_from_the_console_s_own_page() {
    let (node, api) = start(&[]);
    write(node.bootstrap_servers(), "t", &["a"]);
    let is_there = || api.text("GET /topic?name=t").0 == 200;
    assert_contains(&api.text("POST /topic?name=t do=delete").1, "Delete the topic?");
    assert_eq!(
        api.with("origin", "http://elsewhere.test")
            .text("POST /topic?name=t do=delete&confirmed=yes")
            .0,
        403
    );
    assert!(api.text("GET /topic?name=t&do=delete&confirmed=yes").0 == 200 && is_there());
    api.text("POST /topic?name=t do=delete&confirmed=yes");
    assert!(!is_there());
}

#[test]
fn a_form_that_fails_keeps_what_was_typed_and_a_service_that_is_down_costs_only_its_page() {
    let closed =
        format!("http://{}", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    let (_node, api) = start(&[("console.sql.url", &closed)]);
    let (status, page) = api.text("POST /topics/new name=%22%3E%3Cb&settings=a%3D1");
    assert!(
        status == 400
            && page.contains(r#"value="&quot;&gt;&lt;b""#)
            && page.contains("a=1</textarea>"),
        "{page}"
    );
    for (path, status, words) in [
        ("sql", 503, "The SQL service is down"),
        ("connect", 503, "add connect to --services"),
        ("", 200, "The SQL service is down"),
        ("flow", 200, "Create a topic"),
        ("none", 404, "no such page"),
    ] {
        let page = api.text(&format!("GET /{path}"));
        assert!(page.0 == status && page.1.contains(words), "{path}: {page:?}");
    }
}

#[test]
fn the_flow_names_a_producer_by_its_client_id_and_a_group_with_its_lag() {
    let (node, api) = start(&[]);
    write(node.bootstrap_servers(), "t", &["a", "b", "c"]);
    report(&node, "group reset readers --topic t --to-offset 1 --execute");
    let page = api.text("GET /flow").1;
    ["node producer", ">readers<", "2 behind"].iter().for_each(|it| assert_contains(&page, it));
}

#[test]
fn a_webhook_hears_of_growing_lag_and_of_its_end() {
    let hook = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook", hook.local_addr().unwrap());
    let (node, api) = start(&[
        ("console.alert.webhook.url", &url),
        ("console.alert.delay.ms", "0"),
        ("console.alert.lag.records", "2"),
        ("console.alert.disk.percent", "100"),
    ]);
    let hear = || {
        let (mut reader, mut length) = (BufReader::new(hook.accept().unwrap().0), 0);
        for line in reader.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()) {
            length = line.strip_prefix("content-length: ").map_or(length, |it| it.parse().unwrap());
        }
        let body: Value = serde_json::from_reader(reader.by_ref().take(length)).unwrap();
        reader.get_mut().write_all(b"HTTP/1.1 204 OK\r\nconnection: close\r\n\r\n").unwrap();
        ["status", "kind", "subject"].map(|it| body["alerts"][0][it].as_str().unwrap().to_owned())
    };
    write(node.bootstrap_servers(), "t", &["a"]);
    report(&node, "group reset readers --topic t --to-earliest --execute");
    until(|| api.text("GET /groups").1, |it| it.contains("readers"));
    write(node.bootstrap_servers(), "t", &["b"]);
    assert_eq!(hear(), ["firing", "lag", "readers"]);
    report(&node, "group reset readers --topic t --to-latest --execute");
    assert_eq!(hear(), ["resolved", "lag", "readers"]);
}

#[test]
fn a_dead_letter_goes_back_to_where_connect_says_and_not_its_producer() {
    let (node, api) = start(&[]);
    block_on(async {
        let client = moldau_client::Client::connect(node.bootstrap_servers()).await.unwrap();
        let producer = Producer::new(&client, Default::default()).unwrap();
        let origin = "__connect.errors.topic";
        let letter = Record::to("dead").header(origin, "forged").header(origin, "true-origin");
        producer.send(letter).await.unwrap().await.unwrap();
    });
    let (_, question) = api.text("POST /message do=send-back&name=dead&partition=0&offset=0");
    assert_contains(&question, "written to <b>true-origin</b>");
}

#[test]
fn a_connector_keeps_what_its_form_cannot_show() {
    let (node, api) = start(&[("connect.listeners", "http://127.0.0.1:0")]);
    let connect = Api::new(node.service_url("connect"));
    let servers = node.bootstrap_servers();
    let config = serde_json::json!({
        "connector.class": "MirrorSource", "source.cluster.bootstrap.servers": servers, "topics": "a",
        "source.cluster.alias": "own", "note": "two\nlines", "blank": "",
    });
    connect.json(&format!("PUT /connectors/m/config {config}"));
    api.text(&format!(
        "POST /connect/new?name=m set:connector.class=MirrorSource&set:name=m&set:topics=b&set:source.cluster.alias=own\
         &set:source.cluster.bootstrap.servers={servers}&other+settings=note%3Dtwo+lines"
    ));
    connect.check(r"GET /connectors/m/config => 200 {'topics':'b','note':'two\nlines','blank':''}");
    assert_contains(&api.text("GET /connector?name=m%09").1, "or have a tab");
}
