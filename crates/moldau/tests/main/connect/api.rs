//! The REST API and the command line; secrets and rights.

use std::fs;

use serde_json::json;

use super::Site;
use crate::cli_admin::{assert_fails, moldau, report, stdout};
use crate::cluster::probe::until;
use crate::http::Api;
use crate::node::{Node, assert_contains};

#[test]
fn nothing_is_created_before_the_first_connector() {
    let site = Site::start();
    site.api.check(
        "GET /connectors => 200 []
         GET /connectors/x/status => 404 no connector
         GET /connectors/x/topics => 200 {'x':{'topics':[]}}
         PUT /connectors/x/topics/reset => 202
         POST /connectors {'name':'x'} => 400 config
         POST /connectors {'name':'x','config':{'connector.class':'io.debezium.connector.mysql.MySqlConnector'}} => 400 Java connectors
         GET /health => 200",
    );
    assert_eq!(
        (report(&site.node, "topic list"), report(&site.node, "group list")),
        (json!([]), json!([]))
    );
}

#[test]
fn a_sink_is_paused_stopped_rewound_and_deleted() {
    let site = Site::start();
    site.write("t", &["a", "b"]);
    site.put("a%20b", "connector.class=FileStreamSink file=~/out topics=t");
    site.until_committed("a%20b", 2);
    let api = site.api.under("/connectors/a%20b");
    until(|| api.json("GET /topics"), |it| *it == json!({"a b": {"topics": ["t"]}}));
    api.check("DELETE /offsets => 400 is not stopped\n PUT /pause => 202");
    site.until_state("a%20b", "PAUSED");
    api.check(
        "PUT /stop => 204
         GET /status => 200 {'connector':{'state':'STOPPED'},'tasks':[]}
         PATCH /offsets {'offsets':[{'partition':{'kafka_topic':'t'},'offset':null}]} => 400 kafka_partition
         PATCH /offsets {'offsets':[{'partition':{'kafka_topic':'t','kafka_partition':0},'offset':{'kafka_offset':1}}]} => 200
         PUT /resume => 202",
    );
    site.until_file("out", "a\nb\nb\n");
    api.check("PUT /stop => 204\n DELETE /offsets => 200\n GET /offsets => 200 {'offsets':[]}\n PUT /resume => 202");
    site.until_file("out", "a\nb\nb\na\nb\n");
    site.api.check("DELETE /connectors/a%20b => 204\n GET /connectors?expand=status => 200 {}");
    until(|| report(&site.node, "group list").to_string(), |it| it.matches("Stable").count() == 1);
}

#[test]
fn validation_names_each_key_at_fault() {
    let site = Site::start();
    let config = site.config("name=x tasks.max=0 topic=t transforms=a transforms.a.type=Cast$Value value.converter=yaml producer.override.sasl.mechanism=PLAIN");
    let verdict =
        site.api.json(&format!("PUT /connector-plugins/FileStreamSource/config/validate {config}"));
    let faulty = verdict["configs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["value"])
        .filter(|it| it["errors"] != json!([]));
    let expected = [
        "tasks.max",
        "value.converter",
        "file",
        "transforms.a.spec",
        "producer.override.sasl.mechanism",
    ];
    assert_eq!(
        (Vec::from_iter(faulty.map(|it| it["name"].as_str().unwrap())), &verdict["error_count"]),
        (expected.into(), &json!(5))
    );
}

#[test]
fn secrets_come_only_from_within_bounds_and_are_never_shown() {
    let site = Site::start();
    fs::write(site.path("vault"), "word=sesame\n").unwrap();
    let line = "connector.class=FileStreamSource file=~/in topic=t db.password=hunter2 transforms=h transforms.h.type=InsertHeader transforms.h.header=h";
    site.put("in", &format!("{line} transforms.h.value.literal=${{file:~/vault:word}}"));
    fs::write(site.path("in"), "a\n").unwrap();
    site.until_values("t", &["a"]);
    assert_eq!(
        super::records(site.node.bootstrap_servers(), "t")[0].headers[0].1.as_deref(),
        Some(&b"sesame"[..])
    );
    for path in ["connectors?expand=info", "connectors/in/tasks", "connectors/in/config"] {
        let text = site.api.text(&format!("GET /{path}")).1;
        assert!(
            text.contains("********") && !text.contains("hunter2") && !text.contains("sesame"),
            "{text}"
        );
    }
    for (value, expected) in [
        ("${file:~/vault:word}", "found \"********\""),
        ("${env:PATH}", "--set connect.env.pattern=PATH"),
        ("${env:CONNECTOR_MISSING}", "no environment variable"),
        ("${file:/etc/passwd:root}", "is outside"),
    ] {
        assert_contains(
            &site.refusal(&format!("{line} transforms.h.value.literal=x batch.size={value}")),
            expected,
        );
    }
}

#[test]
fn a_connector_needs_its_caller_s_rights_on_all_that_it_touches() {
    let site = Site::start_with(&[
        ("listeners", "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0"),
        ("authorizer.class.name", "standard"),
        ("super.users", "User:ANONYMOUS;User:root"),
        ("initial.user", "root"),
        ("initial.password", "open"),
    ]);
    stdout(moldau(&site.node, "user create ann --password-env NEW").env("NEW", "sesame"));
    stdout(&mut moldau(&site.node, "acl allow ann --operation read,write --topic-prefix shop."));
    let status = |user, password, name: &str, line: &str| {
        let config = site.config(&format!("file=~/f {line}"));
        site.api.as_user(user, password).text(&format!("PUT /connectors/{name}/config {config}")).0
    };
    assert_eq!(status("root", "open", "pay", "connector.class=FileStreamSink topics=pay"), 201);
    assert_eq!(status("ann", "sesame", "own", "connector.class=FileStreamSink topics=shop.a"), 201);
    for (name, line) in [
        ("pay", "connector.class=FileStreamSink topics=shop.a"),
        ("x", "connector.class=FileStreamSink topics=shop.a,pay"),
        ("x", "connector.class=FileStreamSink topics.regex=shop.*"),
        ("x", "connector.class=FileStreamSink topics=shop.a errors.deadletterqueue.topic.name=pay"),
        ("x", "connector.class=FileStreamSink topics=shop.a consumer.override.group.id=billing"),
        (
            "x",
            "connector.class=FileStreamSource topic=shop.a transforms=r transforms.r.type=RegexRouter",
        ),
    ] {
        assert_eq!(status("ann", "sesame", name, line), 403, "{line}");
    }
    site.api.check("GET /connectors => 401");
    site.api.as_user("ann", "sesame").check("GET /connectors => 200 ['own']\n DELETE /connectors/pay => 403\n GET /connectors/pay/topics => 403");
}

#[test]
fn the_command_line_takes_json_and_properties_however_they_are_saved() {
    let site = Site::start();
    let connector = |line: &str| {
        let mut command = moldau(&site.node, &format!("connector {line} --url {}", site.api.url));
        command.current_dir(&site.root);
        command
    };
    let file = site.path("out").display().to_string();
    fs::write(site.path("a.json"), format!("\u{feff}{}", json!({"name": "a", "config": {"connector.class": "FileStreamSink", "topics": "t", "file": file}}))).unwrap();
    fs::write(
        site.path("b.properties"),
        format!("name = b\r\nconnector.class=FileStreamSink\r\nfile={file}\r\ntype.name=x\r\n"),
    )
    .unwrap();
    assert_contains(&stdout(&mut connector("create a.json")), "The sink a is RUNNING");
    assert_fails(&mut connector("create b.properties"), "`topics`: a sink needs either");
    let warned = connector("create b.properties topics=t").output().unwrap();
    assert_contains(&String::from_utf8_lossy(&warned.stderr), "no effect: type.name");
    stdout(&mut connector("set b type.name= topics=u"));
    assert_eq!(
        site.api.json("GET /connectors/b/config"),
        json!({"connector.class": "FileStreamSink", "file": file, "name": "b", "topics": "u"})
    );
    stdout(&mut connector("delete a"));
    assert_eq!(
        stdout(&mut connector("list")),
        "NAME  TYPE  STATE    TASKS  RUNNING  FAILED\nb     sink  RUNNING  1      1        0\n"
    );
}

#[test]
fn a_worker_s_file_is_read_as_it_is() {
    let (site, file) = (Site::start(), "worker.properties");
    let settings = "group.id=workers\nkey.converter=org.apache.kafka.connect.json.JsonConverter\nvalue.converter=org.apache.kafka.connect.json.JsonConverter\n\
        value.converter.schemas.enable=false\nconfig.storage.topic=configs\nplugin.path=/opt\ninternal.key.converter=x\nlisteners=http://127.0.0.1:0\n";
    fs::write(
        site.path(file),
        format!("bootstrap.servers={}\n{settings}", site.node.bootstrap_servers()),
    )
    .unwrap();
    let worker = Node::start_bare(&[
        "--config",
        site.path(file).to_str().unwrap(),
        "--set",
        "admin.listeners=",
    ]);
    fs::write(worker.home().join("in"), "a\n").unwrap();
    Api::new(worker.service_url("Connect API")).check("PUT /connectors/in/config {'connector.class':'FileStreamSource','topic':'t','file':'in'} => 201");
    site.until_values("t", &["'a'"]);
    assert_eq!(
        worker.log().matches("no effect in Moldau: plugin.path, internal.key.converter").count(),
        1,
        "{}",
        worker.log()
    );
    assert_contains(&report(&site.node, "topic list").to_string(), "\"configs\"");
}
