//! Statements with one answer, and the life of a persistent query.

use serde_json::json;

use super::{FARES, RIDES, Sql, rides, start};
use crate::cluster::probe::until;
use crate::connect::{values, write};
use crate::http::{Api, is_part};

#[test]
fn a_query_goes_on_through_a_pause_a_replacement_and_a_restart_and_leaves_nothing_behind() {
    let (mut node, sql) = start(&[]);
    let created = sql.run(&format!("{RIDES} {} {FARES}", rides(&[(1, "Brno", 5)])));
    assert_eq!(
        (&created["commandId"], &created["commandStatus"]["queryId"]),
        (&json!("table/`FARES`/create"), &json!("CTAS_FARES_0"))
    );
    sql.0.check("GET /status/table/fares/create => 200 {'status':'SUCCESS'}");
    sql.until_rows("SELECT * FROM fares;", "[['Brno',5]]");
    assert_eq!(
        sql.run(&format!("PAUSE CTAS_FARES_0; {} SHOW QUERIES;", rides(&[(2, "Brno", 1)])))["queries"]
            [0]["state"],
        "PAUSED"
    );
    sql.until_rows("SELECT * FROM fares;", "[['Brno',5]]");
    sql.run("RESUME ALL;");
    sql.until_rows("SELECT * FROM fares;", "[['Brno',6]]");

    sql.refuses(
        "CREATE OR REPLACE TABLE fares AS SELECT city, MAX(fare) total FROM rides GROUP BY city;",
        40001,
        "aggregates differ",
    );
    sql.run("CREATE OR REPLACE TABLE fares AS SELECT city, SUM(fare) total, SUM(fare) * 2 twice FROM rides WHERE fare > 5 GROUP BY city;");
    node.stop();
    node.restart();
    let sql = Sql(Api::new(node.service_url("sql")));
    sql.run(&rides(&[(3, "Brno", 2), (4, "Brno", 10)]));
    sql.until_rows("SELECT * FROM fares;", "[['Brno',16,32]]");

    sql.refuses("DROP STREAM rides;", 40001, "in use by CTAS_FARES_0");
    sql.run("DROP TABLE fares DELETE TOPIC;");
    let is_left = |topics: &String| topics.contains("FARES");
    until(|| sql.run("SHOW ALL TOPICS;")["topics"].to_string(), |it| !is_left(it));
    until(|| node.data_dir().join("sql").read_dir().unwrap().count(), |it| *it == 0);
}

#[test]
fn an_error_says_where_and_what_to_do() {
    let (node, sql) = start(&[]);
    write(node.bootstrap_servers(), "clicks", &["{}"]);
    sql.run(RIDES);
    sql.refuses(
        "SELECT id,\n  cty FROM rides;",
        40001,
        "line 2, column 3: there is no column CTY; did you mean CITY?",
    );
    sql.refuses("SELECT * FROM ridse;", 40001, "did you mean RIDES?");
    sql.refuses(
        "SELECT * FROM clicks;",
        40001,
        "CREATE STREAM CLICKS (column TYPE, …) WITH (KAFKA_TOPIC='clicks'",
    );
    sql.refuses("SELECT ucas(city) FROM rides;", 40001, "did you mean UCASE?");
    sql.refuses(" SELECT * FROM rides;", 40002, "/query");
    sql.refuses(&format!("SELECT {}1 FROM rides;", "(".repeat(100_000)), 40001, "line 1");
    sql.refuses(&format!("SELECT 1{} FROM rides;", "+1".repeat(100_000)), 40001, "line 1");
    sql.refuses("CREATE TYPE t AS INT; SHOW STRAEMS;", 40001, "STREAMS");
    assert_eq!(sql.run("SHOW TYPES;")["types"], json!({}));
    sql.refuses(
        "ASSERT TOPIC 'rides' WITH (PARTITIONS=3) TIMEOUT 1 MILLISECONDS;",
        41700,
        "not as described",
    );
    assert_eq!(
        sql.post("ksql", "SHOW TYPES; DROP TABLE rides;")["entities"][0]["@type"],
        "type_list"
    );
}

#[test]
fn what_there_is_can_be_listed_and_described() {
    let (_node, sql) = start(&[]);
    sql.run(&format!("{RIDES} {FARES} CREATE TYPE spot AS ARRAY<DOUBLE>; ALTER STREAM rides ADD COLUMN start spot; ALTER SYSTEM 'num.stream.threads'='2';"));
    for (statement, part) in [
        (
            "SHOW TABLES",
            json!({"tables": [{"name": "FARES", "keyFormat": "KAFKA", "isWindowed": false}]}),
        ),
        (
            "SHOW TOPICS EXTENDED",
            json!({"topics": [{"name": "FARES"}, {"name": "rides", "replicaInfo": [1, 1, 1, 1]}]}),
        ),
        (
            "DESCRIBE rides",
            json!({"sourceDescription": {"fields": [{"type": "KEY"}, {}, {}, {"schema": {"memberSchema": {"type": "DOUBLE"}}}], "sourceConstraints": ["FARES"]}}),
        ),
        (
            "EXPLAIN CTAS_FARES_0",
            json!({"queryDescription": {"sources": ["RIDES"], "sinks": ["FARES"], "state": "RUNNING"}}),
        ),
        (
            "EXPLAIN SELECT id FROM rides WHERE fare > 1",
            json!({"queryDescription": {"executionPlan": "READ STREAM RIDES [ID, FARE]\nWHERE (FARE > 1)\nSELECT ID AS ID"}}),
        ),
        ("DESCRIBE FUNCTION ucase", json!({"functions": [{"returnType": "STRING"}]})),
        ("DEFINE a = 'b'; SHOW VARIABLES", json!({"variables": [{"name": "A", "value": "b"}]})),
        (
            "SET 'some.other.key'='1'; SHOW TYPES",
            json!({"warnings": [{"message": "the property some.other.key has no effect in Moldau"}]}),
        ),
        (
            "CREATE STREAM IF NOT EXISTS rides (a INT) WITH (KAFKA_TOPIC='x')",
            json!({"@type": "warning_entity"}),
        ),
        (
            "ASSERT NOT EXISTS SCHEMA SUBJECT 'rides-value'",
            json!({"@type": "assert_schema", "exists": false}),
        ),
    ] {
        let entity = sql.run(statement);
        assert!(is_part(&part, &entity), "{statement}: {entity}");
    }
    assert!(
        sql.run("SHOW PROPERTIES")["properties"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == "num.stream.threads" && it["value"] == "2")
    );
    sql.0.check("GET /healthcheck => 200 {'isHealthy':true}\nGET /info => 200 {'KsqlServerInfo':{'ksqlServiceId':'default_'}}");
}

#[test]
fn connectors_are_managed_through_the_worker_beside_it() {
    let root = tempfile::tempdir().unwrap();
    let (_node, sql) = start(&[
        ("connect.listeners", "http://127.0.0.1:0"),
        ("connect.file.roots", root.path().to_str().unwrap()),
    ]);
    std::fs::write(root.path().join("in"), "{\"fare\": 3}\n").unwrap();
    let class = "org.apache.kafka.connect.file.FileStreamSourceConnector";
    let create = |kind: &str| {
        format!(
            "CREATE {kind} CONNECTOR c WITH ('connector.class'='{class}', 'file'='{}/in', 'topic'='rides');",
            root.path().display()
        )
    };
    sql.refuses(&create("SINK"), 40001, "write CREATE SOURCE CONNECTOR");
    sql.run(&format!("{RIDES} {}", create("SOURCE")));
    sql.until_rows("SELECT fare FROM rides;", "[[3]]");
    until(|| sql.run("DESCRIBE CONNECTOR c;")["sources"][0]["name"].clone(), |it| *it == "RIDES");
    assert_eq!(sql.run("SHOW SOURCE CONNECTORS;")["connectors"][0]["className"], class);
    assert_eq!(sql.run("DROP CONNECTOR c; SHOW CONNECTORS;")["connectors"], json!([]));
}

/// As the first release has written them.
const STORED: [&str; 3] = [
    "source/S|{'version':1,'entry':SOURCE}",
    "counter/queries|{'version':1,'entry':1}",
    "query/Q|{'version':1,'entry':{'id':'Q','number':0,'kind':'Create','text':'CREATE STREAM o AS SELECT CAST(v AS T) * ${n} v FROM s;','variables':{'N':'2'},\
        'types':{'T':'BIGINT'},'properties':{'commit.interval.ms':'20'},'sources':[SOURCE],'sink':SINK,'is_paused':false}}",
];
const SOURCE: &str = "{'name':'S','kind':'STREAM','topic':'s','columns':[{'name':'V','ty':'INTEGER','role':'Value'}],'key':{'format':'KAFKA'},\
    'value':{'format':'DELIMITED','delimiter':';'},'window':null,'timestamp':null,'is_read_only':false,'statement':''}";

#[test]
fn version_1_of_the_command_topic_runs_and_a_later_one_stops_all_changes() {
    let (node, sql) = start(&[]);
    let (servers, sink) = (
        node.bootstrap_servers(),
        SOURCE.replace("'S'", "'O'").replace("'s'", "'o'").replace("INTEGER", "BIGINT"),
    );
    sql.run("CREATE TYPE unused AS INT;");
    write(servers, "s", &["21"]);
    write(servers, "o", &["0"]);
    let stored = STORED.map(|it| it.replace("SOURCE", SOURCE).replace("SINK", &sink));
    write(servers, "_moldau-sql-default_commands", &stored.each_ref().map(String::as_str));
    until(|| values(servers, "o"), |it| *it == ["0", "42"]);
    write(servers, "_moldau-sql-default_commands", &["source/NEW|{'version':2,'entry':{}}"]);
    sql.refuses("DROP TYPE unused;", 40001, "upgrade this node");
    sql.0.check("GET /healthcheck => 200 {'isHealthy':false}");
}
