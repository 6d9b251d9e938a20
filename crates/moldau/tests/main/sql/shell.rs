//! `moldau sql`, without a terminal.

use std::fs;
use std::process::{Command, Output};

use super::{RIDES, start};
use crate::node::assert_contains;

const CASES: &str = include_str!("../../../../../examples/sql/fares.json");

fn shell(arguments: &[&str]) -> (bool, String) {
    let Output { status, stdout, stderr } =
        Command::new(env!("CARGO_BIN_EXE_moldau")).arg("sql").args(arguments).output().unwrap();
    (status.success(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn a_script_keeps_its_variables_and_stops_at_its_first_error_with_that_line() {
    let ((node, _), directory) = (start(&[]), tempfile::tempdir().unwrap());
    let (file, url) = (directory.path().join("a.sql"), node.service_url("sql"));
    let lines = [
        "\u{feff}-- A comment; with a semicolon",
        RIDES,
        "DEFINE fare = '7';",
        "INSERT INTO rides VALUES (1, '${city}', ${fare});",
        "SELECT * FROM rides;",
        " SELECT no FROM rides; DROP STREAM rides;",
    ];
    fs::write(&file, lines.join("\r\n")).unwrap();
    let (is_success, text) =
        shell(&["--url", url, "-d", "city=a'\u{1b}b", "-f", file.to_str().unwrap()]);
    assert!(!is_success);
    assert_contains(&text.replace(' ', ""), "1|a'\\u{1b}b|7\n(1row)\nerror:line6,column9:");
    assert_eq!(
        shell(&[
            "--url",
            url,
            "--json",
            "-e",
            "SELECT id, CAST(fare AS DECIMAL(3, 2)) f FROM rides"
        ]),
        (true, "{\"ID\":1,\"F\":7.00}\n".into())
    );
    assert_contains(
        &shell(&[
            "--url",
            url,
            "-e",
            "SHOW STREAMS; DESCRIBE rides EXTENDED; DESCRIBE FUNCTION len;",
        ])
        .1,
        "LEN(STRING) -> INT",
    );
}

#[test]
fn a_case_fails_if_any_part_of_it_is_wrong() {
    let directory = tempfile::tempdir().unwrap();
    let run = |text: &str| {
        fs::write(directory.path().join("cases.JSON"), text).unwrap();
        shell(&["test", directory.path().to_str().unwrap()])
    };
    let (is_success, text) = run(&format!("\u{feff}{}", CASES.replace('\n', "\r\n")));
    assert!(is_success && text.ends_with("\n3 passed, 0 failed\n"), "{text}");
    for (right, wrong) in [
        (r#""TOTAL": 12.50"#, r#""TOTAL": 12.5"#),
        (r#""start": 60000"#, r#""start": 0"#),
        ("TOTAL DECIMAL(6, 2)", "TOTAL DOUBLE"),
        ("SELECT fare FROM", "SELECT fare, city FROM"),
        ("CREATE STREAM plain", "SHOW STREAMS; CREATE STREAM plain"),
        (r#""tests""#, r#""test""#),
    ] {
        let (is_success, text) = run(&CASES.replace(right, wrong));
        assert!(
            !is_success && text.starts_with("FAILED") && text.ends_with(" failed\n"),
            "{wrong}: {text}"
        );
    }
}
