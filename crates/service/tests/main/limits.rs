//! Peers that are slow, or want too much.

use std::io::{Read, Write};
use std::time::{Duration, Instant};

use crate::shop::{PATIENCE, Shop, Staff, assert_refused, request, rest, send, summary};

const BRIEF: Duration = Duration::from_millis(50);

#[test]
fn a_connection_too_many_is_closed_until_another_ends() {
    let shop = Shop::open(Staff::NoLogin, |it| it.connections = 2);
    let [first, mut second, third] = [(); 3].map(|()| send(&shop.address, ""));
    assert_eq!(rest(third), "");
    drop(first);

    let deadline = Instant::now() + PATIENCE;
    let asking = request("GET /me", &[], "");
    while !send(&shop.address, &asking).read(&mut [0]).is_ok_and(|count| count == 1) {
        assert!(Instant::now() < deadline, "its place was never given back");
    }
    second.write_all(asking.as_bytes()).unwrap();
    assert_eq!(summary(&rest(second)), "200 anybody");
}

#[test]
fn headers_have_a_size() {
    let shop = Shop::open(Staff::NoLogin, |it| it.header_bytes = 1000);
    let with = |bytes| shop.ask("GET /me", &[&format!("X: {}", "x".repeat(bytes))], "");
    assert_eq!(with(800), "200 anybody");
    assert_eq!(with(1000), "431 ");
}

#[test]
fn a_body_has_a_size_whether_it_is_announced_or_not() {
    const MOST: usize = 3 << 20;
    let shop = Shop::open(Staff::NoLogin, |it| it.body_bytes = MOST);
    let most = "x".repeat(MOST);
    assert_eq!(shop.ask("POST /count", &[], &most), format!("200 {MOST}"));

    let start = "POST /count HTTP/1.1\r\nConnection: close\r\n";
    for too_much in [
        format!("Content-Length: {}\r\n\r\n", MOST + 1),
        format!("Transfer-Encoding: chunked\r\n\r\n{MOST:x}\r\n{most}\r\n1\r\nx\r\n0\r\n\r\n"),
    ] {
        let reply = rest(send(&shop.address, &format!("{start}{too_much}")));
        assert_refused(&summary(&reply), 413, &format!("more than {MOST} bytes"));
    }
}

#[test]
fn json_has_a_depth_to_which_strings_add_nothing() {
    let shop = Shop::open(Staff::NoLogin, |it| it.json_depth = 3);
    let deepest = r#"[[],{"a":["\"[[[{","\\"]},[]]"#;
    assert_eq!(shop.ask("POST /echo", &[], deepest), format!("200 {deepest}"));
    for too_deep in [r#"["\\",[{"a":[]}]]"#, &"[".repeat(100_000)] {
        assert_refused(&shop.ask("POST /echo", &[], too_deep), 400, "deeper than 3 levels");
    }
}

#[test]
fn silence_and_unfinished_headers_end_the_connection() {
    let shop = Shop::open(Staff::NoLogin, |it| it.header_time = BRIEF);
    for start in ["", "GET /me HTTP/1.1\r\nX: "] {
        assert_eq!(rest(send(&shop.address, start)), "");
    }
}

#[test]
fn a_body_that_trickles_is_given_up() {
    let shop = Shop::open(Staff::NoLogin, |it| it.body_time = BRIEF);
    let mut tcp = send(&shop.address, "POST /count HTTP/1.1\r\nContent-Length: 100000\r\n\r\n");
    let mut drip = tcp.try_clone().unwrap();
    std::thread::spawn(move || {
        while drip.write_all(b"x").is_ok() {
            std::thread::sleep(BRIEF / 10);
        }
    });
    let mut reply = String::new();
    // The drip may end it with a reset.
    _ = tcp.read_to_string(&mut reply);
    assert_refused(&summary(&reply), 408, "did not arrive within 50ms");
}

#[test]
fn a_handler_that_never_answers_is_given_up() {
    let shop = Shop::open(Staff::NoLogin, |it| it.reply_time = BRIEF);
    assert_refused(&shop.ask("GET /wait", &[], ""), 503, "no answer within 50ms");
}

#[test]
fn a_reply_streams_past_the_time_for_its_start() {
    let shop = Shop::open(Staff::NoLogin, |it| it.reply_time = BRIEF);
    let mut tcp = send(&shop.address, &request("GET /endless", &[], ""));
    tcp.read_exact(&mut [0]).unwrap();
    std::thread::sleep(BRIEF * 2);
    // More than the sockets' buffers hold.
    tcp.read_exact(&mut vec![0; 32 << 20]).unwrap();
}

#[test]
fn a_peer_that_never_reads_is_given_up() {
    let shop = Shop::open(Staff::NoLogin, |it| it.stall_time = BRIEF);
    let _deaf = send(&shop.address, &request("GET /endless", &[], ""));
    shop.news.recv_timeout(PATIENCE).unwrap();
}
