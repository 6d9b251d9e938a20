use moldau_formats::SchemaType::Json;
use moldau_formats::{Import, Schema};

use crate::{assert_error, encoded, schema};

#[test]
fn a_payload_is_held_against_its_schema_through_references() {
    let address = Import::new(
        "./address.json",
        r##"{"$ref":"#/definitions/a","definitions":{"a":{"required":["city"]}}}"##,
    );
    for dialect in [
        "http://json-schema.org/draft-04/schema#",
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2020-12/schema",
        "https://example.com/own",
    ] {
        let text = format!(
            r##"{{"$schema":"{dialect}","title":"User","properties":{{"enum":{{"$ref":"address.json"}},"boss":{{"$ref":"#"}},"age":{{"minimum":0}}}}}}"##
        );
        let schema = Schema::parse_with(Json, &text, std::slice::from_ref(&address)).unwrap();
        assert_eq!((schema.name(), schema.to_string()), (Some("User"), text));
        assert_eq!(
            encoded(&schema, r#"{"boss": {"enum": {"city": 1}}}"#).unwrap(),
            br#"{"boss":{"enum":{"city":1}}}"#
        );
        assert_error(encoded(&schema, r#"{"age":-1}"#), "at /age: -1 is less than the minimum");
        assert_error(schema.check(br#"{"boss":{"enum":{}}}"#), "at /boss");
    }
}

#[test]
fn what_stands_beside_a_reference_counts_only_in_newer_drafts() {
    let text = r##""$ref":"#/$defs/n","$defs":{"n":{"type":"number"}},"maximum":1}"##;
    assert_eq!(schema(Json, &format!("{{{text}")).check(b"2"), Ok(()));
    let newer = schema(
        Json,
        &format!(r#"{{"$schema":"https://json-schema.org/draft/2019-09/schema",{text}"#),
    );
    assert_error(newer.check(b"2"), "greater than the maximum");
    assert_error(newer.check(b"null"), r#"is not of type "number""#);
}

#[test]
fn a_reference_reads_no_file_and_no_url() {
    let (file, server) = (
        tempfile::NamedTempFile::new().unwrap(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    std::fs::write(&file, "{}").unwrap();
    server.set_nonblocking(true).unwrap();
    for target in [
        format!("file://{}", file.path().display()),
        format!("http://{}/s.json", server.local_addr().unwrap()),
    ] {
        assert_error(
            Schema::parse(Json, &format!(r#"{{"$ref":"{target}"}}"#)),
            "no file or URL is read",
        );
        schema(Json, &format!(r#"{{"$schema":"{target}"}}"#));
    }
    assert!(server.accept().is_err());
}

#[test]
fn normalizing_sorts_the_keys_and_nonsense_is_refused() {
    assert_eq!(
        schema(Json, r#"{"type": "object", "properties": {"b": {}, "a": true}}"#).normalized(),
        r#"{"properties":{"a":true,"b":{}},"type":"object"}"#
    );
    assert_error(Schema::parse(Json, r#"{"type":"text"}"#), "at /type");
    assert_error(Schema::parse(Json, r#"{"pattern":"("}"#), "regex");
    assert_error(Schema::parse(Json, r##"{"$ref":"#/definitions/gone"}"##), "/definitions/gone");
    assert_error(Schema::parse(Json, "[]"), "is an object");
}
