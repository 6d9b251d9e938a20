//! Each caller has the rights that the broker gives them.

use serde_json::json;

use super::{FARES, RIDES, Sql, rides, start};
use crate::cli_admin::{moldau, stdout};

#[test]
fn a_person_sees_reads_and_derives_only_what_the_acls_allow() {
    let (node, anybody) = start(&[
        ("listeners", "SASL_PLAINTEXT://127.0.0.1:0"),
        ("sasl.enabled.mechanisms", "PLAIN"),
        (
            "listener.name.sasl_plaintext.plain.sasl.jaas.config",
            r#"org.apache.kafka.common.security.plain.PlainLoginModule required username="root" password="r" user_root="r" user_ann="a";"#,
        ),
        ("authorizer.class.name", "standard"),
        ("super.users", "User:root"),
    ]);
    let [root, ann] = [("root", "r"), ("ann", "a")]
        .map(|(user, password)| Sql(anybody.0.as_user(user, password)));
    assert_eq!(anybody.0.text("GET /info").0, 401);
    root.run(&format!("{RIDES} {FARES} {}", rides(&[(1, "Brno", 5)])));
    assert_eq!(ann.run("SHOW TABLES;")["tables"], json!([]));
    for statement in [
        "SELECT * FROM fares;",
        "SELECT * FROM rides EMIT CHANGES;",
        "DESCRIBE rides;",
        "TERMINATE ALL;",
        "DROP TABLE fares;",
        "ALTER SYSTEM 'sql.portable'='false';",
        &rides(&[(2, "", 1)]),
    ] {
        ann.refuses(statement, 40301, "");
    }
    let login = "-X security.protocol=SASL_PLAINTEXT -X sasl.mechanism=PLAIN -X sasl.username=root -X sasl.password=r";
    stdout(&mut moldau(&node, &format!("acl allow ann --operation read --topic FARES {login}")));
    ann.until_rows("SELECT * FROM fares;", "[['Brno',5]]");
    ann.refuses("CREATE TABLE mine AS SELECT * FROM fares;", 40301, "MINE");
}
