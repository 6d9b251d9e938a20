//! The SQL service and its shell. What each statement means is tested in the `sql` crate.

mod access;
mod cluster;
mod queries;
mod shell;
mod statements;

use moldau_testkit::TestNode;
use serde_json::{Value, json};

use crate::cluster::probe::until;
use crate::http::{Api, spell};

const QUICK: [(&str, &str); 5] = [
    ("sql.listeners", "http://127.0.0.1:0"),
    ("registry.listeners", "http://127.0.0.1:0"),
    ("sql.default.commit.interval.ms", "20"),
    ("sql.session.timeout.ms", "6000"),
    ("group.initial.rebalance.delay.ms", "0"),
];
const RIDES: &str = "CREATE STREAM rides (id INT KEY, city STRING, fare INT) WITH (KAFKA_TOPIC='rides', VALUE_FORMAT='JSON', PARTITIONS=4);";
const FARES: &str = "CREATE TABLE fares AS SELECT city, SUM(fare) total FROM rides GROUP BY city;";

struct Sql(Api);

fn start(settings: &[(&str, &str)]) -> (TestNode, Sql) {
    let node = TestNode::start_with(&[&QUICK[..], settings].concat());
    let sql = Sql(Api::new(node.service_url("sql")));
    (node, sql)
}

fn rides(all: &[(i32, &str, i32)]) -> String {
    all.iter()
        .map(|(id, city, fare)| format!("INSERT INTO rides VALUES ({id}, '{city}', {fare});"))
        .collect()
}

impl Sql {
    fn post(&self, route: &str, text: &str) -> Value {
        let (_, reply) = self.0.text(&format!("POST /{route} {}", json!({"ksql": text})));
        serde_json::from_str(&reply).unwrap_or_else(|_| panic!("{text}: {reply}"))
    }

    /// Returns the last entity.
    #[track_caller]
    fn run(&self, script: &str) -> Value {
        let reply = self.post("ksql", script);
        reply
            .as_array()
            .unwrap_or_else(|| panic!("{script}: {reply}"))
            .last()
            .cloned()
            .unwrap_or_default()
    }

    #[track_caller]
    fn refuses(&self, script: &str, code: u32, part: &str) {
        let reply = self.post(if script.starts_with("SELECT") { "query" } else { "ksql" }, script);
        assert!(
            reply["error_code"] == code && reply["message"].as_str().unwrap().contains(part),
            "{script:.200}: {reply:.500}"
        );
    }

    /// Or the error.
    fn rows(&self, query: &str) -> Value {
        let reply = self.post("query", query);
        let rows = reply.as_array().map(|all| {
            all.iter()
                .filter_map(|it| it.get("errorMessage").or(it.pointer("/row/columns")))
                .cloned()
                .collect()
        });
        rows.unwrap_or(reply)
    }

    /// `expected` has single quotes for double ones.
    #[track_caller]
    fn until_rows(&self, query: &str, expected: &str) {
        let expected: Value = spell(expected).parse().unwrap();
        until(|| self.rows(query), |it| *it == expected);
    }
}
