//! Replies, errors, TLS and stopping.

use std::net::TcpStream;
use std::time::Duration;

use moldau_config::{ConfigMap, SecurityConfig};
use moldau_net::TlsClient;
use moldau_service::Listener;
use moldau_testkit::Authority;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::shop::{PATIENCE, Shop, Staff, assert_refused, endpoint, request, rest, send, summary};

#[test]
fn every_error_has_a_code_and_a_message() {
    let shop = Shop::open(Staff::NoLogin, |_| {});
    let own = shop.ask("GET /items/7", &[], "");
    assert_eq!(own, r#"404 {"error_code":40401,"message":"no item 7"}"#);
    assert_refused(&shop.ask("GET /items/x", &[], ""), 400, "Cannot parse `x`");
    assert_refused(&shop.ask("GET /nothing", &[], ""), 404, "/openapi.json");
    assert_refused(&shop.ask("POST /echo", &[], "{"), 400, "line 1 column 1");

    let reply = rest(send(&shop.address, &request("DELETE /me", &[], "")));
    assert_refused(&summary(&reply), 405, "Method Not Allowed");
    for header in ["allow: GET", "content-type: application/json", "options: nosniff"] {
        assert!(reply.contains(header), "{reply}");
    }
}

#[test]
fn json_may_come_as_an_editor_saves_it() {
    let shop = Shop::open(Staff::NoLogin, |_| {});
    assert_eq!(shop.ask("POST /echo", &[], "\u{feff}{ \"a\": 1 }\r\n"), r#"200 {"a":1}"#);
}

#[test]
fn a_panic_fails_its_request_and_not_even_its_connection() {
    let shop = Shop::open(Staff::NoLogin, |_| {});
    let both = format!("GET /bug HTTP/1.1\r\n\r\n{}", request("GET /me", &[], ""));
    let replies = rest(send(&shop.address, &both));
    let (first, second) = replies.split_at(replies.rfind("HTTP/1.1").unwrap());
    assert_refused(&summary(first), 500, "please report it");
    assert_eq!(summary(second), "200 anybody");
    assert!(!moldau_service::is_service_thread());
}

#[test]
fn the_description_says_which_routes_need_a_login() {
    let shop = Shop::open(Staff::OnlyAlice, |_| {});
    let api: Value = serde_json::from_str(&shop.ask("GET /openapi.json", &[], "")[4..]).unwrap();
    assert_eq!(api["info"]["title"], "Moldau shop");
    assert_eq!(api["paths"]["/me"]["get"]["security"], json!([{ "basic": [] }, { "bearer": [] }]));
    assert_eq!(api["components"]["securitySchemes"]["bearer"]["scheme"], "bearer");
    assert_eq!(
        api["components"]["schemas"]["ApiError"]["required"],
        json!(["error_code", "message"])
    );
    assert!(!api["paths"]["/items/{id}"]["get"].as_object().unwrap().contains_key("security"));
}

#[test]
fn a_stop_closes_idle_connections_and_answers_the_request_under_way() {
    let Shop { server, address, news, release } = Shop::open(Staff::NoLogin, |_| {});
    let idle = send(&address, "");
    let busy = send(&address, "GET /wait HTTP/1.1\r\n\r\n");
    news.recv_timeout(PATIENCE).unwrap();
    let stopping = std::thread::spawn(move || drop(server));
    assert_eq!(rest(idle), "");
    release.notify_one();
    assert_eq!(summary(&rest(busy)), "200 done");
    stopping.join().unwrap();
    assert!(TcpStream::connect(address).is_err());
}

#[test]
fn a_stop_does_not_wait_for_ever() {
    let shop = Shop::open(Staff::NoLogin, |it| it.stop_time = Duration::from_millis(10));
    let busy = send(&shop.address, "GET /wait HTTP/1.1\r\n\r\n");
    shop.news.recv_timeout(PATIENCE).unwrap();
    std::thread::spawn(move || drop(shop.server));
    assert_eq!(rest(busy), "");
}

#[tokio::test]
async fn tls_is_served_and_a_handshake_that_never_comes_is_given_up() {
    let authority = Authority::new();
    let security = SecurityConfig::from_values(&ConfigMap::from([
        ("ssl.keystore.location".into(), authority.issue("shop", &["127.0.0.1"])),
        ("ssl.truststore.location".into(), authority.truststore()),
    ]));
    let security = security.unwrap();
    let listener = || Listener::bind(&endpoint("HTTPS"), &security).unwrap();

    let shop = Shop::open_at(listener(), Staff::NoLogin, |_| {});
    let tcp = tokio::net::TcpStream::connect(&shop.address).await.unwrap();
    let mut tls = TlsClient::new(&security).unwrap().connect(tcp, "127.0.0.1").await.unwrap();
    tls.write_all(request("GET /me", &[], "").as_bytes()).await.unwrap();
    tls.flush().await.unwrap();
    let mut reply = String::new();
    tls.read_to_string(&mut reply).await.unwrap();
    assert_eq!(summary(&reply), "200 anybody");

    let brisk = |it: &mut moldau_service::Limits| it.header_time = Duration::from_millis(10);
    let shop = Shop::open_at(listener(), Staff::NoLogin, brisk);
    assert_eq!(rest(send(&shop.address, "")), "");
}
