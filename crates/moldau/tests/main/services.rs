//! Which services a process runs, and as whom they act.

use std::net::TcpListener;
use std::process::Command;

use moldau_testkit::{Authority, TestNode};

use crate::cli_admin::{moldau, stdout};
use crate::http::Api;
use crate::node::{Node, assert_contains, refusal};
use crate::registry::SERVICES;
use crate::rest::{in_format, reader};

#[test]
fn a_plain_node_runs_both_and_counts_their_requests() {
    let mut node = Node::start(&["--ephemeral"]);
    in_format(&Api::new(node.service_url("REST Proxy")), "avro")
        .check("POST /topics/t {'value_schema':`'int'`,'records':[{'value':1}]} => 200");
    Api::new(node.service_url("Schema Registry"))
        .check("GET /subjects => 200 ['t-value']\n GET /subjects/x/versions => 40401");
    let (_, page) = Api::new(node.admin_url()).text("GET /metrics");
    assert_contains(&page, "moldau_http_requests_total{service=\"registry\",status=\"4xx\"} 1\n");
    node.stop();
}

#[test]
fn services_are_chosen_by_name_or_left_out_by_process_roles() {
    let node = Node::start(&["--ephemeral", "--services", "Broker, rest"]);
    assert!(!node.output().contains("Schema Registry"));
    assert_contains(&node.log(), "`registry.listeners` has no effect");
    in_format(&Api::new(node.service_url("REST Proxy")), "avro")
        .check("POST /consumers/g {'format':'avro'} => 42205 schema.registry.url");
    let node = Node::start(&["--ephemeral", "--set", "process.roles=broker,controller"]);
    assert!(!node.output().contains("REST Proxy"));

    assert_contains(&refusal(&["--services", "registry"]), "--bootstrap-server");
    assert_contains(
        &refusal(&["--services", "broker", "--bootstrap-server", "a:1"]),
        "without a broker",
    );
    assert_contains(
        &refusal(&["--ephemeral", "--set", "rest.client.sasl.pasword=sesame"]),
        "the nearest is `sasl.password`",
    );
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let listener = format!("rest.listeners=http://{}", busy.local_addr().unwrap());
    assert_contains(&refusal(&["--ephemeral", "--set", &listener]), "--set rest.listeners=");
}

#[test]
fn a_busy_default_port_costs_only_its_service() {
    let host = format!("127.{}.{}.8", fastrand::u8(1..), fastrand::u8(..));
    let _busy = TcpListener::bind((&*host, 8081)).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_moldau"));
    command.args(["serve", "--ephemeral", "--host", &host]).env_clear();
    let mut node = Node::spawn(command);
    node.wait_until_ready();
    assert_contains(&node.log(), "this node has no Schema Registry");
    assert_eq!(node.service_url("REST Proxy"), format!("http://{host}:8082"));
}

#[test]
fn without_a_broker_they_serve_another_cluster_and_outlast_it() {
    let mut cluster = TestNode::start();
    let mut alone = Node::start(&["--bootstrap-server", cluster.bootstrap_servers()]);
    let (registry, rest) =
        (Api::new(alone.service_url("Schema Registry")), Api::new(alone.service_url("REST Proxy")));
    in_format(&rest, "avro")
        .check("POST /topics/t {'value_schema':`'int'`,'records':[{'value':1}]} => 200");
    cluster.stop();
    registry.check("GET /subjects/t-value/versions/latest => 200 {'id':1}\n POST /subjects/t-value/versions {'schema':`'int'`} => 200 {'id':1}");
    Api::new(alone.admin_url())
        .check("GET /readyz => 200\n GET /metrics => 200\n PUT /log-level {'level':'warn'} => 200");
    cluster.restart();
    registry.check("POST /subjects/t-value/versions {'schema':`'long'`} => 200 {'id':2}");
    reader(&rest, "avro", "t").check("GET /records?timeout=20000 => 200 [{'value':1}]");
    alone.stop();
}

#[test]
fn a_caller_has_the_rights_of_its_own_user() {
    // The nodes' listener has no login, and the services must not lend that to their callers.
    let locked = [
        ("listeners", "PLAINTEXT://127.0.0.1:0,SASL_PLAINTEXT://127.0.0.1:0"),
        ("authorizer.class.name", "standard"),
        ("super.users", "User:ANONYMOUS;User:root"),
        ("initial.user", "root"),
        ("initial.password", "open"),
    ];
    let node = TestNode::start_with(&[&SERVICES[..], &locked].concat());
    stdout(moldau(&node, "user create ann --password-env NEW").env("NEW", "sesame"));
    stdout(&mut moldau(
        &node,
        "acl allow ann --producer --consumer --topic-prefix shop. --group readers",
    ));
    let (registry, rest) = (
        Api::new(node.service_url("registry")),
        in_format(&Api::new(node.service_url("rest")), "avro"),
    );
    registry.check("GET /subjects => 401");
    rest.as_user("ann", "guess").check("GET /topics => 401");
    registry
        .as_user("root", "open")
        .check("POST /subjects/pay-value/versions {'schema':`'long'`} => 200 {'id':1}");

    stdout(&mut moldau(&node, "acl allow ann --operation describe,alter-configs --topic lab"));
    registry.as_user("ann", "sesame").check(
        "PUT /mode/lab {'mode':'READONLY'} => 200
         PUT /mode/lab {'mode':'IMPORT'} => 40301",
    );
    let ann = rest.as_user("ann", "sesame");
    ann.check(
        "POST /topics/shop.a {'value_schema':`'int'`,'records':[{'value':1}]} => 200 {'value_schema_id':2}
         POST /topics/pay {'value_schema':`'long'`,'records':[{'value':1}]} => 40301
         POST /topics/shop.a {'value_schema_id':1,'records':[{'value':1}]} => 40301
         GET /topics => 200 ['shop.a']",
    );
    assert_eq!(ann.text(r#"POST /topics/pay {"records":[{}]}"#).0, 403);
    let own = reader(&Api::new(&ann.url).as_user("ann", "sesame"), "avro", "shop.a");
    own.check("GET /records?timeout=20000 => 200 [{'value':1}]");
    own.as_user("root", "open").check("GET /records => 40403");
    registry.as_user("ann", "sesame").check(
        "GET /subjects => 200 ['shop.a-value']
         GET /schemas => 200 [{'id':2}]
         GET /schemas/ids/1 => 40301
         GET /subjects/pay-value/versions/1 => 40301
         POST /subjects/shop.b/versions {'schema':`'int'`,'references':[{'name':'x','subject':'pay-value','version':1}]} => 40301
         DELETE /subjects/shop.a-value => 40301
         PUT /config/shop.a-value {'compatibility':'NONE'} => 40301
         PUT /mode {'mode':'READONLY'} => 40301
         GET /config => 200",
    );
}

#[test]
fn a_locked_node_on_its_own_gives_its_services_a_login() {
    let authority = Authority::new();
    let (keystore, truststore) = (authority.issue("node", &["127.0.0.1"]), authority.truststore());
    let tls = [
        format!("--set=ssl.keystore.location={keystore}"),
        format!("--set=ssl.truststore.location={truststore}"),
    ];
    let locked = [
        "--set=authorizer.class.name=standard",
        "--set=super.users=User:root",
        "--set=initial.user=root",
        "--set=initial.password=open",
    ];
    let start = |more: &[&str]| {
        Node::start(&[&["--ephemeral", &tls[0], &tls[1]], &locked[..], more].concat())
    };
    let node = start(&["--set=listeners=SASL_SSL://127.0.0.1:0"]);
    let rest = Api::new(node.service_url("REST Proxy")).as_user("root", "open");
    let validated = "{'topic_name':'t','configs':[{'name':'confluent.value.schema.validation','value':'true'}]}";
    crate::rest::v3::cluster(&rest).check(&format!("POST /topics {validated} => 201"));
    in_format(&rest, "avro").check("POST /topics/t {'value_schema':`'int'`,'records':[{'value':1}]} => 200 {'offsets':[{'offset':0}]}");

    let node = start(&["--set=listeners=SSL://127.0.0.1:0", "--set=ssl.client.auth=required"]);
    assert!(!node.output().contains("REST Proxy"));
    assert_contains(&node.log(), "could not tell its callers apart");
}

#[test]
fn another_registry_gets_a_callers_login_only_if_that_is_asked_for() {
    let users = [
        ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
        ("sasl.enabled.mechanisms", "PLAIN"),
        ("sasl.jaas.config", r#"PlainLoginModule required user_ann="sesame" user_svc="open";"#),
        ("authorizer.class.name", "standard"),
    ];
    let other =
        TestNode::start_with(&[&SERVICES[..], &users, &[("super.users", "User:svc")]].concat());
    let url = other.service_url("registry").replace("//", "//svc:open@");
    for (as_caller, status) in [("false", "200"), ("true", "40301")] {
        let own = [
            ("super.users", "User:ann"),
            ("schema.registry.url", &url),
            ("rest.registry.as.caller", as_caller),
        ];
        let node = TestNode::start_with(&[&SERVICES[1..], &users, &own].concat());
        in_format(&Api::new(node.service_url("rest")), "avro").as_user("ann", "sesame").check(
            &format!(
                "POST /topics/t {{'value_schema':`'int'`,'records':[{{'value':1}}]}} => {status}"
            ),
        );
    }
}
