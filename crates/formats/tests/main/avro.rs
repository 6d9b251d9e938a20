use moldau_formats::SchemaType::Avro;
use moldau_formats::{Import, Kind, Schema};

use crate::{assert_error, encoded, schema, trip};

fn record(fields: &str) -> Schema {
    schema(Avro, &format!(r#"{{"type":"record","name":"R","namespace":"n","fields":[{fields}]}}"#))
}

#[test]
fn values_have_the_bytes_that_the_specification_gives() {
    let cases: [(_, _, &[u8]); 8] = [
        (r#""long""#, "-64", &[0x7f]),
        (r#""long""#, "64", &[0x80, 1]),
        (r#""string""#, r#""foo""#, b"\x06foo"),
        (r#"{"type":"array","items":"long"}"#, "[3,27]", &[4, 6, 0x36, 0]),
        (r#"["null","string"]"#, r#""a""#, b"\x02\x02a"),
        (r#"{"type":"map","values":"boolean"}"#, r#"{"k":true}"#, b"\x02\x02k\x01\x00"),
        (
            r#"{"type":"fixed","name":"F","size":3,"logicalType":"decimal","precision":5,"scale":2}"#,
            "-0.01",
            &[0xff; 3],
        ),
        (r#""bytes""#, r#""AP8=""#, &[0, 0xff]),
    ];
    for (text, json, bytes) in cases {
        let schema = schema(Avro, text);
        assert_eq!(
            (&*encoded(&schema, json).unwrap(), &*trip(&schema, json)),
            (bytes, json),
            "{text}"
        );
    }
    let blocks_with_sizes = [3, 4, 2, 4, 2, 6, 0];
    assert_eq!(
        schema(Avro, r#"{"type":"array","items":"int"}"#)
            .decode(&blocks_with_sizes)
            .unwrap()
            .to_string(),
        "[1,2,3]"
    );
}

#[test]
fn a_union_takes_a_value_bare_or_wrapped_and_gives_it_either_way() {
    let schema = record(
        r#"{"name":"u","type":["null","double","long","string",{"type":"map","values":"int"},
            {"type":"record","name":"A","fields":[{"name":"a","type":"bytes"}]}]}"#,
    );
    let cases = [
        ("null", "null"),
        ("1", r#"{"long":1}"#),
        ("1.5", r#"{"double":1.5}"#),
        (r#"{"double":1}"#, r#"{"double":1.0}"#),
        (r#"{"b":1}"#, r#"{"map":{"b":1}}"#),
        (r#"{"a":"ÿ"}"#, r#"{"n.A":{"a":"ÿ"}}"#),
        (r#"{"A":{"a":""}}"#, r#"{"n.A":{"a":""}}"#),
    ];
    for (given, expected) in cases {
        let (mut bytes, mut json) = (Vec::new(), Vec::new());
        schema.encode_from_json(format!(r#"{{"u":{given}}}"#).as_bytes(), &mut bytes).unwrap();
        schema.decode_to_json(&bytes, &mut json).unwrap();
        assert_eq!(String::from_utf8(json).unwrap(), format!(r#"{{"u":{expected}}}"#));
    }
    assert_eq!(trip(&schema, r#"{"u":{"string":"s"}}"#), r#"{"u":"s"}"#);
    assert_error(encoded(&schema, r#"{"u":true}"#), "at /u: expected null or double or long");
}

#[test]
fn a_missing_field_gets_its_default_and_an_unknown_one_is_refused() {
    let schema = record(
        r#"{"name":"id","type":"int"},{"name":"note","type":["null","string"]},
           {"name":"at","type":{"type":"long","logicalType":"timestamp-micros"},"default":1500000}"#,
    );
    assert_eq!(
        trip(&schema, r#"{"id":1}"#),
        r#"{"id":1,"note":null,"at":"1970-01-01T00:00:01.5Z"}"#
    );
    assert_error(encoded(&schema, "{}"), "at /id: the field is missing");
    assert_error(
        encoded(&schema, r#"{"id":1,"nite":""}"#),
        "at /nite: the schema has no such field",
    );
    assert_error(encoded(&schema, r#"{"id":"1"}"#), "at /id: expected a whole number of 32 bits");
    assert_error(schema.decode(&[2, 0]), "at /at: a number is cut short");
    assert_error(schema.check(&[2, 0, 0, 0]), "1 bytes follow");
}

#[test]
fn a_record_may_hold_itself() {
    let schema = record(r#"{"name":"next","type":["null","R"]}"#);
    assert_eq!(trip(&schema, r#"{"next":{"next":null}}"#), r#"{"next":{"next":null}}"#);
    let Kind::Struct(ty) = schema.to_type().unwrap().kind else { panic!("a record is a struct") };
    assert_eq!(ty.fields()[0].ty, Kind::Any.optional());
}

#[test]
fn the_text_is_canonical_and_leaves_imports_out() {
    let money = Import::new("pay.Money", r#"{"type":"fixed","name":"pay.Money","size":8}"#);
    let text = "\u{feff}/* Ours. */ {\"z\": 1, \"fields\": [ // One.\r\n {\"type\": {\"type\": \"int\"}, \"order\": \"ascending\", \"name\": \"n\", \"doc\": \"http://x\"},
        {\"name\": \"m\", \"type\": \"pay.Money\"}], \"a\": 2, \"name\": \"shop.Order\", \"type\": \"record\"}";
    let schema = Schema::parse_with(Avro, text, &[money]).unwrap();
    let fields =
        r#""fields":[{"name":"n","type":"int","doc":"http://x"},{"name":"m","type":"pay.Money"}]"#;
    assert_eq!(
        schema.to_string(),
        format!(r#"{{"type":"record","name":"Order","namespace":"shop",{fields},"z":1,"a":2}}"#)
    );
    assert_eq!(
        schema.normalized(),
        format!(r#"{{"name":"shop.Order","type":"record",{fields},"a":2,"z":1}}"#)
    );
    assert_eq!(schema.name(), Some("shop.Order"));
    assert_error(Schema::parse(Avro, text), r#"at /m: "pay.Money" is no type"#);
}

#[test]
fn an_invalid_schema_is_told_why() {
    let cases = [
        ("{", "it is not JSON"),
        (r#"{"type":"record","name":"R"}"#, "`fields` is missing"),
        (r#"{"type":"enum","name":"1E","symbols":[]}"#, "is no name"),
        (r#"{"type":"enum","name":"E","symbols":["a","a"]}"#, r#"has "a" twice"#),
        (r#"{"type":"enum","name":"E","symbols":["a"],"default":"b"}"#, "none of its symbols"),
        (r#"{"type":"fixed","name":"F","size":-1}"#, "no number of bytes"),
        (r#"["int",["long"]]"#, "a union holds a union"),
        (r#"["int","int"]"#, r#"has "int" twice"#),
        (
            r#"{"type":"record","name":"R","fields":[{"name":"f","type":{"type":"fixed","name":"R","size":1}}]}"#,
            "defined already",
        ),
    ];
    for (text, cause) in cases {
        assert_error(Schema::parse(Avro, text), cause);
    }
}
