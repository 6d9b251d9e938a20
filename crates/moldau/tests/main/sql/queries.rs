//! Push and pull queries, and streams of inserts.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{FARES, RIDES, Sql, rides, start};
use crate::cluster::probe::until;
use crate::connect::{values, write};
use crate::http::block_on;

/// A push query that has begun, line by line.
struct Open(reqwest::Response, String);

impl Open {
    fn new(sql: &Sql, query: &str) -> (Self, Value) {
        let request = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap()
            .post(format!("{}/query-stream", sql.0.url));
        let mut open = Self(
            block_on(async { request.body(json!({"sql": query}).to_string()).send().await })
                .unwrap(),
            String::new(),
        );
        let header = open.next().unwrap();
        (open, header)
    }

    fn next(&mut self) -> Option<Value> {
        while !self.1.contains('\n') {
            self.1 += str::from_utf8(&block_on(self.0.chunk()).unwrap()?).unwrap();
        }
        Some(self.1.drain(..=self.1.find('\n').unwrap()).as_str().parse().unwrap())
    }
}

#[test]
fn a_push_query_counts_from_now_on_in_a_source_named_stream_until_it_is_closed() {
    let (_node, sql) = start(&[]);
    sql.run("CREATE STREAM stream (x STRING) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON', PARTITIONS=1); INSERT INTO stream VALUES ('a');");
    let (mut open, header) =
        Open::new(&sql, "SELECT x, count(*) FROM stream GROUP BY x EMIT CHANGES;");
    assert_eq!(
        (&header["columnNames"], &header["columnTypes"]),
        (&json!(["X", "KSQL_COL_0"]), &json!(["STRING", "BIGINT"]))
    );
    for count in 1..=2 {
        sql.run("INSERT INTO stream VALUES ('a');");
        assert_eq!(open.next().unwrap(), json!(["a", count]));
    }
    assert_eq!(sql.run("SHOW QUERIES;")["queries"][0]["id"], header["queryId"]);
    let close = format!("POST /close-query {}", json!({"queryId": header["queryId"]}));
    assert_eq!((sql.0.text(&close).0, open.next()), (200, None));
    until(|| sql.0.text(&close).0, |it| *it == 400);
}

#[test]
fn a_push_query_that_joins_knows_the_whole_table() {
    let (_node, sql) = start(&[]);
    sql.run(&format!("{RIDES} CREATE TABLE cities (name STRING PRIMARY KEY, land STRING) WITH (KAFKA_TOPIC='cities', FORMAT='JSON', PARTITIONS=4);"));
    sql.run(&format!("INSERT INTO cities VALUES ('Brno', 'CZ'); {}", rides(&[(1, "Brno", 1)])));
    let (mut open, _) = Open::new(
        &sql,
        "SELECT id, land FROM rides JOIN cities ON city = name EMIT CHANGES LIMIT 1;",
    );
    sql.run(&rides(&[(2, "Linz", 1), (3, "Brno", 1)]));
    assert_eq!([open.next(), open.next()], [Some(json!([3, "CZ"])), None]);
}

#[test]
fn a_client_that_reads_nothing_holds_up_nobody_and_takes_one_of_the_places() {
    let (node, sql) = start(&[("sql.max.push.queries", "2")]);
    sql.run(RIDES);
    write(node.bootstrap_servers(), "rides", &["{'fare':1}"; 20]);
    let flood = "SET 'auto.offset.reset'='earliest'; SELECT LPAD('', 9999, 'x'), EXPLODE(GENERATE_SERIES(1, 500)) FROM rides EMIT CHANGES;";
    let stuck = Open::new(&sql, flood);
    sql.until_rows("SELECT SUM(fare) FROM rides;", "[[20]]");
    let _second = until(
        || Open::new(&sql, "SELECT * FROM rides EMIT CHANGES;"),
        |it| it.1["queryId"].is_string(),
    );
    sql.refuses("SELECT * FROM rides EMIT CHANGES;", 40003, "sql.max.push.queries");
    drop(stuck);
    sql.until_rows("SELECT COUNT(*) FROM rides;", "[[20]]");
}

#[test]
fn a_pull_query_looks_up_scans_sorts_and_groups() {
    let (_node, sql) = start(&[]);
    sql.run(&format!(
        "{RIDES} {FARES} {}",
        rides(&[(1, "Brno", 5), (2, "Linz", 7), (3, "Brno", 4), (4, "Wien", 1)])
    ));
    sql.until_rows("SELECT * FROM fares ORDER BY total DESC LIMIT 2;", "[['Brno',9],['Linz',7]]");
    sql.until_rows("SELECT total FROM fares WHERE city IN ('Wien', 'Graz');", "[[1]]");
    sql.until_rows(
        "SELECT city, MAX(fare) FROM rides GROUP BY city HAVING COUNT(*) = 1 ORDER BY 1;",
        "[['Linz',7],['Wien',1]]",
    );
    sql.until_rows("SELECT id FROM rides WHERE fare > 1 ORDER BY -fare;", "[[2],[1],[3]]");
    assert_eq!(
        sql.post("query", "SELECT * FROM fares LIMIT 0;")[0]["header"]["schema"],
        "`CITY` STRING KEY, `TOTAL` INTEGER"
    );
    sql.until_rows("SELECT COUNT(*) FROM rides WHERE fare > 99;", "[[0]]");
    sql.refuses(
        "SELECT EXPLODE(GENERATE_SERIES(1, 200001)) FROM rides;",
        50000,
        "more than 200000 rows",
    );
    sql.until_rows("PRINT rides FROM BEGINNING LIMIT 0;", "[]");
    assert!(
        sql.rows("PRINT 'FARES' FROM BEGINNING LIMIT 1;")[0][2]
            .as_str()
            .unwrap()
            .starts_with(r#"{"TOTAL":"#)
    );
}

#[test]
fn a_key_is_found_in_a_partition_where_it_does_not_belong() {
    let (node, sql) = start(&[]);
    sql.run("CREATE SOURCE TABLE t (k STRING PRIMARY KEY, v INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON', PARTITIONS=4);");
    write(node.bootstrap_servers(), "t", &["a|{'v':1}", "b|{'v':2}", "c|{'v':3}", "c|-"]);
    sql.until_rows("SELECT * FROM t WHERE k IN ('a', 'b', 'c') ORDER BY k;", "[['a',1],['b',2]]");
}

#[test]
fn an_unreadable_record_is_skipped_counted_and_logged_without_its_contents() {
    let (node, sql) = start(&[]);
    sql.run(&format!("{RIDES} {FARES}"));
    write(
        node.bootstrap_servers(),
        "rides",
        &["{'city':'A','fare':'secret'}", "{", "{'city':'A','fare':2}"],
    );
    sql.until_rows("SELECT * FROM fares;", "[['A',2]]");
    until(
        || sql.run("DESCRIBE fares EXTENDED;")["sourceDescription"]["errorStats"].clone(),
        |it| *it == "unreadable: 2  failed: 0",
    );
    let log = until(
        || values(node.bootstrap_servers(), "default_ksql_processing_log"),
        |it| it.len() == 2,
    );
    assert!(
        log[0].contains("offset 0 of rides-0")
            && log[0].contains("FARE")
            && !log[0].contains("secret"),
        "{log:?}"
    );
}

#[test]
fn a_stream_of_inserts_is_acknowledged_up_to_its_first_bad_row() {
    let (_node, sql) = start(&[]);
    sql.run(RIDES);
    let (_, acks) = sql.0.text("POST /inserts-stream {\"target\":\"rides\"}\r\n{\"id\":1,\"CITY\":\"Brno\"}\r\n{\"id\":2,\"cty\":1}\n{\"id\":3}");
    let acks = Vec::from_iter(acks.lines().map(|it| it.parse::<Value>().unwrap()));
    assert_eq!(
        (acks.len(), &acks[0], &acks[1]["seq"]),
        (2, &json!({"status": "ok", "seq": 0}), &json!(1))
    );
    assert!(acks[1]["message"].as_str().unwrap().ends_with("did you mean CITY?"));
    sql.until_rows("SELECT * FROM rides;", "[[1,'Brno',null]]");
}

#[test]
fn joins_and_aggregates_over_four_partitions_end_as_a_model_does() {
    let (_node, sql) = start(&[]);
    let declare = |what: &str, name: &str, columns: &str, format: &str| {
        format!(
            "CREATE {what} {name} ({columns}) WITH (KAFKA_TOPIC='{name}', {format}, PARTITIONS=4);"
        )
    };
    sql.run(&[
        declare("TABLE", "cars", "id INT PRIMARY KEY, depot INT", "VALUE_FORMAT='JSON'"),
        declare("TABLE", "tanks", "id INT PRIMARY KEY, litres INT", "FORMAT='AVRO'"),
        declare("TABLE", "depots", "id INT PRIMARY KEY, land INT", "FORMAT='JSON'"),
        declare("STREAM", "trips", "car INT, km INT", "VALUE_FORMAT='PROTOBUF'"),
        declare("STREAM", "fines", "car INT, sum INT", "VALUE_FORMAT='DELIMITED'"),
        "CREATE TABLE by_key AS SELECT cars.id id, depot, litres FROM cars JOIN tanks ON cars.id = tanks.id;
         CREATE TABLE by_land AS SELECT land, COUNT(*) n FROM cars JOIN depots ON depot = depots.id GROUP BY land HAVING COUNT(*) > 0;
         CREATE TABLE pairs AS SELECT t.car car, SUM(km * sum) n FROM trips t JOIN fines f WITHIN 1 HOUR ON t.car = f.car GROUP BY t.car;".into(),
    ].concat());
    let (mut random, mut script, mut tables) =
        (fastrand::Rng::with_seed(7), String::new(), [(); 3].map(|()| BTreeMap::new()));
    let mut sums = [(); 2].map(|()| BTreeMap::<i32, i32>::new());
    for _ in 0..150 {
        let (which, key, value) = (random.usize(..5), random.i32(1..12), random.i32(1..12));
        script += &format!(
            "INSERT INTO {} VALUES ({key}, {value});",
            ["cars", "tanks", "depots", "trips", "fines"][which]
        );
        match which {
            0..3 => _ = tables[which].insert(key, value),
            _ => *sums[which - 3].entry(key).or_default() += value,
        }
    }
    sql.run(&script);
    let ([cars, tanks, depots], mut lands) = (tables, BTreeMap::<i32, i32>::new());
    cars.values()
        .filter_map(|it| depots.get(it))
        .for_each(|it| *lands.entry(*it).or_default() += 1);
    let by_key =
        Vec::from_iter(cars.iter().filter_map(|(id, depot)| Some([id, depot, tanks.get(id)?])));
    let pairs =
        Vec::from_iter(sums[0].iter().filter_map(|(car, km)| Some([*car, km * sums[1].get(car)?])));
    assert!(by_key.len() > 5 && pairs.len() > 5);
    for (table, expected) in [
        ("by_key", json!(by_key)),
        ("by_land", json!(Vec::from_iter(lands))),
        ("pairs", json!(pairs)),
    ] {
        sql.until_rows(&format!("SELECT * FROM {table} ORDER BY 1;"), &expected.to_string());
    }
}

impl std::fmt::Debug for Open {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.1)
    }
}
