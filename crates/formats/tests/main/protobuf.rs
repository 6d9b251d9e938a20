use moldau_formats::SchemaType::Protobuf;
use moldau_formats::{Import, Schema, frame};

use crate::{assert_error, encoded, schema, trip};

const SHOP: &str = r#"syntax = "proto3";
package shop;

import "google/protobuf/timestamp.proto";
import "confluent/meta.proto";

option java_package = "com.example\"shop";

message Order {
  reserved 9 to 11;
  reserved "old";

  uint64 big_number = 2 [json_name = "big"];
  optional State state = 1 [
    deprecated = true,
    (confluent.field_meta) = { doc: "d", tags: "a", tags: "b" }
  ];
  map<string, Line> lines = 3;
  google.protobuf.Timestamp at = 4;

  oneof payment {
    string card = 5;
    bool cash = 6;
  }

  message Line {
    repeated sint32 sizes = 1;
  }
}
message Empty {}
enum State {
  NEW = 0;
  PAID = 2;
  LOST = 1;
}

service Desk {
  rpc Place (stream .shop.Order) returns (.shop.Empty);
}
"#;

#[test]
fn the_text_is_canonical_whatever_its_spacing_and_comments() {
    let messy = format!(
        "\u{feff}// {{ Ours.\r\n{}",
        SHOP.replace("\n\n", " /* } */ ").replace('\n', "\r\n\t")
    );
    assert_eq!(schema(Protobuf, &messy).to_string(), SHOP);
    let old = "syntax = \"proto2\";\n\nmessage M {\n  required string s = 1 [default = \"a\\n\"];\n  repeated group G = 2 {\n    optional bytes b = 3 [default = \"\\377\"];\n  }\n\n  extensions 10 to max;\n}\n\nextend .M {\n  optional int32 x = 10;\n}\n";
    assert_eq!(schema(Protobuf, old).to_string(), old);
}

#[test]
fn a_descriptor_and_a_source_are_the_same_once_normalized() {
    let source = schema(Protobuf, SHOP);
    let descriptor = schema(Protobuf, &source.serialized().unwrap());
    assert_eq!(descriptor.normalized(), source.normalized());
    assert_ne!(descriptor.to_string(), source.to_string());
    assert!(source.normalized().contains("  optional .shop.State state = 1 ["));
    assert_eq!(schema(Protobuf, &source.normalized()).normalized(), source.normalized());
}

#[test]
fn a_message_is_a_struct_and_has_a_json_of_its_own() {
    let schema = schema(Protobuf, SHOP);
    let json = r#"{"state":"PAID","big_number":18446744073709551615,"lines":{"a":{"sizes":[-1]}},"at":"1969-12-31T23:59:59.000000001Z","card":null,"cash":false}"#;
    assert_eq!(trip(&schema, json), json);
    assert_eq!(encoded(&schema, r#"{"big":"150"}"#).unwrap(), [0x10, 0x96, 1]);

    let (mut bytes, mut own) = (Vec::new(), Vec::new());
    schema.encode_from_json(br#"{"big_number":1,"card":"c"}"#, &mut bytes).unwrap();
    schema.decode_to_json(&bytes, &mut own).unwrap();
    assert_eq!(String::from_utf8(own).unwrap(), r#"{"big":"1","lines":{},"card":"c"}"#);

    assert_error(encoded(&schema, r#"{"card":"c","cash":true}"#), "at /cash: card is set too");
    assert_error(encoded(&schema, r#"{"state":"GONE"}"#), "at /state: expected a value of State");
    assert_error(schema.check(&[0x40, 1]), "Order has no field number 8");
    assert_error(schema.check(&[0x2a, 5, b'c']), "is this its schema?");
}

#[test]
fn a_frame_names_its_message_by_its_place() {
    let file = schema(Protobuf, SHOP);
    for (name, indexes) in
        [("Order", &[0][..]), ("shop.Empty", &[2, 2]), (".shop.Order.Line", &[4, 0, 0])]
    {
        let mut bytes = Vec::new();
        frame::begin(258, &file.message(name).unwrap(), &mut bytes);
        assert_eq!(frame::split(&bytes), Ok((258, indexes)));
        assert!(name.ends_with(
            frame::open(&file, indexes).unwrap().0.name().unwrap().trim_start_matches("shop.")
        ));
    }
    assert_error(frame::open(&file, &[2, 4]), "no message at the indexes [2]");
    assert_error(frame::split(b"{}"), "does not begin with a zero byte");
    assert_error(file.message("Nothing"), "has no message");
}

#[test]
fn an_import_is_a_reference_or_built_in_and_never_a_file() {
    let importing = |path: &str| format!("syntax = 'proto3'; import '{path}'; message M {{}}");
    let built_in = [
        "calendar_period",
        "color",
        "date",
        "datetime",
        "dayofweek",
        "decimal",
        "expr",
        "fraction",
        "interval",
        "latlng",
        "localized_text",
        "money",
        "month",
        "phone_number",
        "postal_address",
        "quaternion",
        "timeofday",
    ];
    for name in built_in {
        schema(Protobuf, &importing(&format!("google/type/{name}.proto")));
    }
    let file = tempfile::Builder::new().suffix(".proto").tempfile().unwrap();
    let path = file.path().to_str().unwrap();
    assert!(Schema::parse(Protobuf, &importing(path)).is_err());
    assert_error(Schema::parse(Protobuf, &importing("other.proto")), "not found; add a reference");
    Schema::parse_with(Protobuf, &importing("other.proto"), &[Import::new("other.proto", "")])
        .unwrap();
    let circle = [Import::new("other.proto", importing("other.proto"))];
    assert_error(Schema::parse_with(Protobuf, &importing("other.proto"), &circle), "cycle");
    assert_error(
        Schema::parse(Protobuf, "syntax = 'proto3';\nmessage M { Gone g = 1; }"),
        "line 2:13",
    );
}
