//! The `Authorization` header.

use std::time::{Duration, Instant};

use crate::shop::{Shop, Staff, assert_refused, basic, request, rest, send, summary};

#[test]
fn a_password_or_a_token_names_the_person() {
    let shop = Shop::open(Staff::OnlyAlice, |_| {});
    for header in [&basic("alice:sé:cret"), "Authorization: bEARER  t0ken"] {
        assert_eq!(shop.ask("GET /me", &[header], ""), "200 alice");
    }
    let later = shop.ask("GET /me", &["Authorization: Bearer later"], "");
    assert_refused(&later, 503, "cannot check the login: no broker");
}

#[test]
fn without_credentials_the_caller_is_asked_before_a_body_is_read() {
    let shop = Shop::open(Staff::OnlyAlice, |_| {});
    let reply = rest(send(&shop.address, "POST /echo HTTP/1.1\r\nContent-Length: 9\r\n\r\n"));
    assert_refused(&summary(&reply), 401, "this needs a login");
    assert!(reply.contains("www-authenticate: Basic") && reply.contains("authenticate: Bearer"));

    for header in ["Authorization: Basic !", "Authorization: Digest x", &basic("alice")] {
        assert_refused(&shop.ask("GET /me", &[header], ""), 401, "this needs a login");
    }
    assert!(shop.ask("GET /items/1", &[], "").contains("no item 1"));
}

#[test]
fn a_failure_is_answered_late_and_holds_up_nobody_else() {
    const DELAY: Duration = Duration::from_millis(200);
    let shop = Shop::open(Staff::OnlyAlice, |it| it.failed_login_delay = DELAY);
    let began = Instant::now();
    assert_refused(&shop.ask("GET /me", &[&basic("alice:guess")], ""), 401, "has failed");
    assert!(began.elapsed() >= DELAY);

    let shop = Shop::open(Staff::OnlyAlice, |it| it.failed_login_delay = DELAY * 1000);
    let waiting = send(&shop.address, &request("GET /me", &[&basic("alice:guess")], ""));
    assert_eq!(shop.ask("GET /me", &[&basic("alice:sé:cret")], ""), "200 alice");
    drop(waiting);
}
