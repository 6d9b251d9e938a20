//! What a person who has logged in may see and do.

use moldau_testkit::TestNode;
use reqwest::redirect::Policy;
use reqwest::{Client, Response};

use super::start;
use crate::cli_admin::{moldau, stdout};
use crate::cluster::probe::until;
use crate::http::{Api, block_on};
use crate::node::{PATIENCE, assert_contains};

const LOGINS: [(&str, &str); 5] = [
    ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
    ("sasl.enabled.mechanisms", "PLAIN"),
    ("sasl.jaas.config", r#"PlainLoginModule required user_root="open" user_ann="open";"#),
    ("authorizer.class.name", "standard"),
    ("super.users", "User:root"),
];

fn as_root(node: &TestNode, line: &str) {
    let login = "-X security.protocol=SASL_PLAINTEXT -X sasl.mechanism=PLAIN -X sasl.username=root -X sasl.password=open";
    stdout(&mut moldau(node, &format!("{line} {login}")));
}

fn browser() -> Client {
    Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .redirect(Policy::none())
        .timeout(PATIENCE)
        .build()
        .unwrap()
}

/// Returns the session's cookie.
fn log_in(api: &Api, user: &str) -> String {
    let form =
        browser().post(format!("{}/login", api.url)).body(format!("user={user}&password=open"));
    let reply = block_on(async { form.send().await.unwrap() });
    reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
}

#[test]
fn one_who_may_describe_the_cluster_sees_only_the_groups_that_they_may_describe() {
    let (node, api) = start(&LOGINS);
    as_root(&node, "topic create t");
    for group in ["open-group", "secret-group"] {
        as_root(&node, &format!("group reset {group} --topic t --to-earliest --execute"));
    }
    for resource in ["--cluster", "--topic t", "--group open-group"] {
        as_root(&node, &format!("acl allow ann --operation describe {resource}"));
    }
    let [root, ann] = ["root", "ann"].map(|it| api.with("cookie", log_in(&api, it)));
    until(|| root.text("GET /groups").1, |it| it.contains("secret-group"));
    let page = ann.text("GET /groups").1;
    assert!(page.contains("open-group") && !page.contains("secret-group"), "{page}");
}

#[test]
fn a_registry_that_does_not_learn_who_calls_is_changed_only_by_administrators() {
    let other = TestNode::start_with(&[("registry.listeners", "http://127.0.0.1:0")]);
    let (_node, api) =
        start(&[&LOGINS[..], &[("schema.registry.url", other.service_url("registry"))]].concat());
    let register = |user| {
        let form = format!("POST /schemas/new subject={user}&language=AVRO&schema=%22int%22");
        api.with("cookie", log_in(&api, user)).text(&form).1
    };
    assert_contains(&register("ann"), "needs Alter on the cluster");
    register("root");
    Api::new(other.service_url("registry")).check("GET /subjects => 200 ['root']");
}

#[test]
fn tails_are_limited_for_each_login_and_end_with_its_session() {
    let (node, api) = start(&LOGINS);
    as_root(&node, "topic create t");
    let cookie = log_in(&api, "root");
    let tail = async || -> (String, Response) {
        let request = browser().get(format!("{}/messages/search?name=t&from=live", api.url));
        let mut reply = request.header("cookie", &cookie).send().await.unwrap();
        (String::from_utf8_lossy(&reply.chunk().await.unwrap().unwrap()).into(), reply)
    };
    let mut tails = Vec::from_iter((0..9).map(|_| block_on(tail())));
    assert_contains(&tails.pop().unwrap().0, "8 of your searches");
    api.with("cookie", &cookie).text("POST /login do=leave");
    let (first_words, reply) = tails.pop().unwrap();
    assert_contains(&first_words, "Live");
    assert!(!block_on(reply.text()).unwrap_err().is_timeout());
}
