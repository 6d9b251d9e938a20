//! `moldau schema`, and `produce` and `consume` with schemas.

use std::process::Command;

use moldau_testkit::TestNode;
use tempfile::TempDir;

use crate::cli_admin::{assert_fails, moldau, stdout};
use crate::node::assert_contains;
use crate::registry::start;

const FILES: [(&str, &str); 6] = [
    (
        "money.avsc",
        r#"{"type":"fixed","name":"Money","size":9,"logicalType":"decimal","precision":20,"scale":2}"#,
    ),
    (
        "order.json",
        "\u{feff}{\"type\":\"record\",\"name\":\"Order\",\"fields\":[\r\n{\"name\":\"sum\",\"type\":[\"null\",\"Money\"]}]}",
    ),
    ("worse.avsc", r#"{"type":"record","name":"Order","fields":[{"name":"id","type":"int"}]}"#),
    ("key.proto", "syntax = 'proto3'; message Key { int32 id = 1; }"),
    ("lines", "{\"id\":1}|{\"sum\":123456789012345678.9}\r\n\r\n{\"id\":2}|null\r\n"),
    ("bad", "{\"sum\":1}\n{\"sum\":\"much\"}\n"),
];

struct Desk(TestNode, TempDir);

impl Desk {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        FILES
            .iter()
            .for_each(|(name, text)| std::fs::write(directory.path().join(name), text).unwrap());
        let desk = Self(start(&[]).0, directory);
        desk.run("schema register money money.avsc");
        assert_eq!(
            desk.run("schema register t-value order.json --reference Money=money"),
            "Version 1 of \"t-value\" has the id 2.\n"
        );
        desk
    }

    fn command(&self, line: &str) -> Command {
        let mut command = moldau(&self.0, line);
        command.args(["--registry", self.0.service_url("registry")]).current_dir(&self.1);
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        stdout(&mut self.command(line))
    }
}

#[test]
fn schemas_are_registered_checked_shown_and_deleted() {
    let desk = Desk::new();
    assert_eq!(
        desk.run("schema list"),
        "SUBJECT  VERSION  ID  TYPE\nmoney    1        1   AVRO\nt-value  1        2   AVRO\n"
    );
    assert_contains(&desk.run("schema get t-value"), "  \"name\": \"Order\",\n");
    assert_contains(
        &desk.run("schema get --id 2 --json"),
        r#""references":[{"name":"Money","subject":"money","version":1}]"#,
    );
    let checked = desk.command("schema check t-value worse.avsc").output().unwrap();
    assert_contains(
        &String::from_utf8_lossy(&checked.stdout),
        "at /id: the writer lacks this field",
    );
    assert!(!checked.status.success());
    assert_fails(
        &mut desk.command("schema register t-value worse.avsc"),
        "READER_FIELD_MISSING_DEFAULT_VALUE",
    );
    assert_fails(&mut desk.command("schema register t-value bad"), "add --schema-type");

    assert_eq!(desk.run("schema compatibility t-value --set none"), "NONE\n");
    assert_contains(&desk.run("schema check t-value worse.avsc"), "would take it");
    assert_eq!(desk.run("schema compatibility t-value --reset"), "BACKWARD\n");
    assert_eq!(desk.run("schema mode money --set readonly --json"), "{\"mode\":\"READONLY\"}\n");
    assert_fails(&mut desk.command("schema delete t-value --permanent"), "not soft-deleted");
    assert_eq!(desk.run("schema delete t-value"), "Soft-deleted version 1 of \"t-value\".\n");
    assert_contains(&desk.run("schema list t-value --deleted"), "t-value  1");
    assert_fails(
        &mut moldau(&desk.0, "schema list --registry 127.0.0.1:1"),
        "cannot use the Schema Registry at http://127.0.0.1:1",
    );
}

#[test]
fn json_goes_in_and_comes_out_through_the_registry() {
    let desk = Desk::new();
    desk.run("produce t -f lines -K | --encode --key-schema key.proto");
    assert_eq!(
        desk.run("consume t --from-beginning -e --decode -f %k|%s|%S\\n"),
        "{\"id\":1}|{\"sum\":123456789012345678.90}|15\n{\"id\":2}||-1\n"
    );
    assert_contains(
        &desk.run("consume t --from-beginning -n 1 -d --json"),
        r#""key":{"id":1},"value":{"sum":123456789012345678.90},"#,
    );
    assert_fails(&mut desk.command("produce t -f bad --encode"), "line 2: its value: at /sum");
    assert_fails(&mut desk.command("produce u -f bad --encode"), r#""u-value" not found"#);
    desk.run("produce plain -f bad");
    assert_eq!(desk.run("consume plain --from-beginning -e --decode"), FILES[5].1);
}
