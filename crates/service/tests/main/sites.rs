//! Requests that another site's page makes a browser send.

use crate::shop::{Shop, Staff};

#[track_caller]
fn check(staff: Staff, cases: &[(&str, &[&str], u16)]) {
    let shop = Shop::open(staff, |_| {});
    for &(line, headers, status) in cases {
        let answer = shop.ask(line, &[headers, &["Authorization: Bearer t0ken"]].concat(), "");
        assert_eq!(answer[..3], status.to_string(), "{line} {headers:?}: {answer}");
    }
}

#[test]
fn without_login_only_local_names_are_answered() {
    check(
        Staff::NoLogin,
        &[
            ("GET /me", &["Host: LOCALHOST"], 200),
            ("GET /me", &["Host: 127.0.0.2:9644"], 200),
            ("GET /me", &["Host: [::1]:9644"], 200),
            ("GET /me", &["Host: other.example"], 403),
            ("GET /me", &["Host: other.example", "Sec-Fetch-Site: same-origin"], 403),
            ("GET /me", &["Host: localhost.other.example"], 403),
            ("GET /me", &["Host: 127.0.0.1.other.example"], 403),
            ("GET /me", &["Host: localhost", "Host: other.example"], 403),
            ("GET http://other.example/me", &[], 403),
            ("GET /openapi.json", &["Host: other.example"], 403),
        ],
    );
}

#[test]
fn without_login_another_origin_may_not_even_read() {
    check(
        Staff::NoLogin,
        &[
            ("POST /count", &["Origin: http://localhost:80"], 200),
            ("GET /me", &["Sec-Fetch-Site: cross-site"], 200),
            ("GET /me", &["Origin: http://other.example"], 403),
            ("POST /count", &["Origin: http://localhost:81"], 403),
            ("POST /count", &["Origin: null"], 403),
            ("POST /count", &["Sec-Fetch-Site: cross-site"], 403),
        ],
    );
}

#[test]
fn with_login_another_origin_may_not_write() {
    check(
        Staff::OnlyAlice,
        &[
            ("GET /me", &["Host: shop.example", "Origin: https://other.example"], 200),
            ("POST /count", &["Host: shop.example", "Origin: https://shop.example"], 200),
            ("POST /count", &["Origin: https://proxy.example", "Sec-Fetch-Site: same-origin"], 200),
            ("POST /count", &["Host: shop.example", "Origin: https://other.example"], 403),
            ("POST /count", &["Sec-Fetch-Site: same-site"], 403),
        ],
    );
}
