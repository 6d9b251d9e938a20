//! What statements mean, as cases that are short to write.
//!
//! A record is `TOPIC KEY VALUE`, perhaps with `@TIME`. Its JSON has no blanks, and single quotes for double ones.

use moldau_sql::{Function, Functions, cases};
use serde_json::{Value, json};

const SOURCES: &str =
    "CREATE STREAM s (k INT KEY, a INT, b STRING) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='JSON');
    CREATE STREAM r (k INT KEY, c INT) WITH (KAFKA_TOPIC='r', VALUE_FORMAT='JSON');
    CREATE TABLE t (k INT PRIMARY KEY, d INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');
    CREATE TABLE u (k INT PRIMARY KEY, e INT) WITH (KAFKA_TOPIC='u', FORMAT='JSON');";

fn records(text: &str) -> String {
    let record = |line: &str| {
        let (record, time) = line
            .split_once('@')
            .map_or((line, String::new()), |it| (it.0, format!(",'timestamp':{}", it.1)));
        let [topic, key, value] = Vec::from_iter(record.split_whitespace())[..] else {
            panic!("{line}")
        };
        format!("{{'topic':'{topic}','key':{key},'value':{value}{time}}}").replace('\'', "\"")
    };
    Vec::from_iter(text.split(';').map(record)).join(",")
}

#[track_caller]
fn run(statement: &str, rest: &str) {
    let file =
        format!(r#"{{"tests": [{{"statements": {}, {rest}}}]}}"#, json!([SOURCES, statement]));
    let twice = Function::scalar("TWICE", "(INT) INT", "", |it| Ok((2 * it.int(0)).into()));
    assert_eq!(
        cases::read(file.as_bytes()).unwrap()[0].run(&Functions::built_in().with(twice)),
        Ok(()),
        "{statement}"
    );
}

#[track_caller]
fn gives(statement: &str, inputs: &str, outputs: &str) {
    run(
        statement,
        &format!(r#""inputs": [{}], "outputs": [{}]"#, records(inputs), records(outputs)),
    );
}

#[test]
fn a_stream_is_filtered_rekeyed_and_exploded() {
    gives(
        "CREATE STREAM o AS SELECT k, twice(a) x, a, b, a + 1 FROM s WHERE b LIKE 'x%';",
        "s 1 {'a':2,'b':'xy'}; s 2 {'a':3}; s 3 null",
        "O 1 {'X':4,'A':2,'B':'xy','KSQL_COL_0':3}",
    );
    gives(
        "CREATE STREAM o AS SELECT * FROM s PARTITION BY b;",
        "s 1 {'a':2,'b':'x'}; s 1 null",
        "O 'x' {'A':2,'K':1}; O null null",
    );
    gives(
        "CREATE STREAM o AS SELECT k, EXPLODE(SPLIT(b, '-')) p, EXPLODE(ARRAY[a]) q FROM s;",
        "s 1 {'a':2,'b':'x-y'}",
        "O 1 {'P':'x','Q':2}; O 1 {'P':'y','Q':null}",
    );
    gives(
        "CREATE STREAM o WITH (TIMESTAMP='at') AS SELECT k, ROWTIME + a at FROM s;",
        "s 1 {'a':2}@5; s 1 {'a':-9}@5",
        "O 1 {'AT':7}@7",
    );
}

#[test]
fn a_column_that_no_query_uses_is_not_read() {
    gives(
        "CREATE STREAM o AS SELECT k, b FROM s;",
        "s 1 {'a':'no_number','b':'x'}",
        "O 1 {'B':'x'}",
    );
    gives(
        "CREATE STREAM o AS SELECT k, a FROM s;",
        "s 1 {'a':'no_number'}; s 2 {'a':1}",
        "O 2 {'A':1}",
    );
}

#[test]
fn groups_follow_streams_tables_and_windows() {
    gives(
        "CREATE TABLE o AS SELECT b, SUM(a) n FROM s GROUP BY b HAVING SUM(a) < 3;",
        "s 1 {'a':2,'b':'x'}; s 1 {'a':2}; s 1 {'a':2,'b':'x'}",
        "O 'x' {'N':2}; O 'x' null",
    );
    gives(
        "CREATE TABLE o AS SELECT d, COUNT(*) n FROM t GROUP BY d;",
        "t 1 {'d':5}; t 1 {'d':6}",
        "O 5 {'N':1}; O 5 {'N':0}; O 6 {'N':1}",
    );
    let (inputs, select) = (
        "s 1 {}@0; s 1 {}@1500; s 1 {}@900; s 1 {}@9000",
        "CREATE TABLE o AS SELECT k, COUNT(*) n, WINDOWEND e FROM s WINDOW",
    );
    gives(
        &format!("{select} TUMBLING (SIZE 1 SECOND, GRACE PERIOD 1 SECOND) GROUP BY k EMIT FINAL;"),
        inputs,
        "O 1 {'N':2,'E':1000}; O 1 {'N':1,'E':2000}",
    );
    gives(
        &format!("{select} SESSION (1 SECOND, GRACE PERIOD 1 SECOND) GROUP BY k EMIT FINAL;"),
        inputs,
        "O 1 {'N':3,'E':1500}",
    );
}

#[test]
fn each_kind_of_join_finds_its_partners() {
    gives(
        "CREATE STREAM o AS SELECT a, e FROM s LEFT JOIN u ON a = u.k;",
        "u 2 {'e':7}; s 1 {'a':2}; s 1 {'a':3}",
        "O 2 {'E':7}; O 3 {'E':null}",
    );
    gives(
        "CREATE STREAM o AS SELECT ROWKEY, a, c FROM s FULL JOIN r WITHIN 1 SECOND ON s.k = r.k;",
        "s 1 {'a':2}; r 1 {'c':3}",
        "O 1 {'A':2,'C':null}; O 1 {'A':2,'C':3}",
    );
    gives(
        "CREATE TABLE o AS SELECT t.k, e FROM t JOIN u ON d = u.k;",
        "t 1 {'d':2}; u 2 {'e':7}; u 2 null",
        "O 1 {'E':7}; O 1 null",
    );
    gives(
        "CREATE STREAM o AS SELECT u.k, a, e FROM s JOIN t ON s.k = t.k JOIN u ON d = u.k;",
        "u 2 {'e':7}; t 1 {'d':2}; s 1 {'a':0}",
        "O 2 {'A':0,'E':7}",
    );
    gives(
        "SET 'sql.portable'='false'; CREATE STREAM o AS SELECT x.k, y.a FROM s x JOIN s y WITHIN 1 SECOND ON x.a = y.k PARTITION BY x.k;",
        "s 1 {'a':9}; s 2 {'a':1}",
        "O 2 {'Y_A':9}",
    );
}

#[test]
fn every_format_carries_its_columns_there_and_back() {
    for format in ["JSON", "JSON_SR", "AVRO", "PROTOBUF", "PROTOBUF_NOSR", "DELIMITED"] {
        let script = format!(
            "CREATE STREAM m WITH (FORMAT='{format}') AS SELECT a, b, CAST(k AS DECIMAL(4, 2)) n, FROM_UNIXTIME(k) at FROM s PARTITION BY a, b;
             CREATE STREAM o WITH (FORMAT='JSON') AS SELECT * FROM m;"
        );
        gives(&script, "s 1 {'a':2,'b':'x,y'}", "O {'A':2,'B':'x,y'} {'N':1.00,'AT':1}");
    }
}

#[test]
fn what_cannot_work_is_refused() {
    for statement in [
        "CREATE TABLE o AS SELECT b, a, COUNT(*) FROM s GROUP BY b;",
        "CREATE TABLE o AS SELECT d, MAX(k) FROM t GROUP BY d;",
        "CREATE STREAM o AS SELECT k, COUNT(*) FROM s GROUP BY k;",
        "CREATE STREAM o AS SELECT * FROM s JOIN r ON s.k = r.k;",
        "CREATE STREAM o AS SELECT * FROM s JOIN t ON b = t.k;",
        "CREATE STREAM o AS SELECT * FROM s x JOIN s y WITHIN 1 SECOND ON x.k = y.k;",
        "CREATE STREAM o AS SELECT * FROM s ORDER BY a;",
        "CREATE TABLE o AS SELECT d, COUNT(*) FROM t GROUP BY d; CREATE OR REPLACE TABLE o AS SELECT d, COUNT(*) FROM t WHERE d > 0 GROUP BY d;",
        "CREATE STREAM o AS SELECT a, k FROM s PARTITION BY a; CREATE OR REPLACE STREAM o AS SELECT -a a, k FROM s PARTITION BY -a;",
        "INSERT INTO s SELECT * FROM s;",
        "INSERT INTO t (d) VALUES (1);",
        "CREATE OR REPLACE STREAM r (k INT KEY, c STRING) WITH (KAFKA_TOPIC='r', VALUE_FORMAT='JSON');",
    ] {
        run(statement, r#""expectedException": {}"#);
    }
}

#[test]
fn no_shuffle_of_a_statement_panics() {
    let text = "CREATE TABLE o WITH ( FORMAT = 'AVRO' ) AS SELECT s . k , * , ROWKEY , WINDOWSTART w , SUM ( a ) , EXPLODE ( ARRAY [ b ] ) , NULL FROM s \
        LEFT JOIN t ON a = t . k FULL JOIN r WITHIN 1 DAY ON r . k = d WINDOW SESSION ( 1 HOUR ) WHERE a IN ( 1 ) GROUP BY s . k HAVING COUNT ( * ) > 0 EMIT FINAL";
    let (mut random, functions) = (fastrand::Rng::with_seed(1), Functions::built_in());
    let mut refused = 0;
    for _ in 0..1500 {
        let mut words = Vec::from_iter(text.split_whitespace());
        for _ in 0..random.usize(1..4) {
            let start = random.usize(..words.len());
            let other = Some(words[random.usize(..words.len())]).filter(|_| random.bool());
            words.splice(start..words.len().min(start + random.usize(1..12)), other);
        }
        let file: Value =
            json!({"tests": [{"statements": [SOURCES, words.join(" ")], "expectedException": {}}]});
        refused += usize::from(
            cases::read(file.to_string().as_bytes()).unwrap()[0].run(&functions).is_ok(),
        );
    }
    assert!(refused > 1000);
}
