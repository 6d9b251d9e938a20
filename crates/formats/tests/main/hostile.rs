//! Schemas and payloads that would take for ever, or the whole stack.

use moldau_formats::SchemaType::{Avro, Json, Protobuf};
use moldau_formats::{Policy, Schema, SchemaType, json};

use crate::{assert_error, encoded, schema};

fn nested(open: &str, core: &str, close: &str, levels: usize) -> String {
    format!("{}{core}{}", open.repeat(levels), close.repeat(levels))
}

fn joined(count: usize, each: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(each)).join(",")
}

#[test]
fn what_is_too_deep_or_too_large_is_refused() {
    assert_error(
        Schema::parse(Avro, &nested(r#"{"type":"array","items":"#, r#""int""#, "}", 20_000)),
        "nests deeper",
    );
    assert_error(Schema::parse(Json, &nested(r#"{"not":"#, "{}", "}", 20_000)), "nests deeper");
    assert_error(
        Schema::parse(Protobuf, &nested("message M { /* } */ ", "", "}", 20_000)),
        "nests deeper",
    );
    assert_error(
        Schema::parse(Protobuf, &format!("option (a) = {};", nested("{ a ", "{}", "}", 20_000))),
        "nests deeper",
    );
    let dotted = format!("option (a){} = 1;", " . /* = */ m".repeat(5000));
    assert_error(Schema::parse(Protobuf, &dotted), "nests deeper");
    // A descriptor whose file options hold an uninterpreted one.
    assert_error(Schema::parse(Protobuf, "QgO6PgA="), "options are not compiled");
    let symbol = "S".repeat(256);
    assert_error(Schema::parse(Protobuf, &format!("enum E {{ {symbol} = 0; }}")), "over 255 bytes");
    assert_error(Schema::parse(Avro, &" ".repeat(1_000_001)), "more than 1000000 bytes");
    assert_error(json::parse(nested("[", "", "]", 20_000).as_bytes()), "nests deeper");
    assert_error(json::parse(b"1e999999999"), "up to 1000 digits");
}

#[test]
fn the_deepest_that_is_allowed_fits_a_thread() {
    let avro = schema(Avro, &nested(r#"{"type":"array","items":"#, r#""int""#, "}", 100));
    let protobuf = schema(Protobuf, &nested("message M { optional M m = 1; ", "", "}", 31));
    let chain =
        joined(14, |n| format!(r##""d{n}":{{"allOf":[{{"$ref":"#/definitions/d{}"}}]}}"##, n + 1));
    let json = schema(
        Json,
        &format!(
            r##"{{"$ref":"#/definitions/d0","definitions":{{{chain},"d14":{{"items":{{"$ref":"#"}}}}}}}}"##
        ),
    );
    let (arrays, messages) = (nested("[", "1", "]", 100), nested(r#"{"m":"#, "{}", "}", 99));
    for (schema, value) in [(avro, &arrays), (protobuf, &messages), (json, &arrays)] {
        schema.decode(&encoded(&schema, value).unwrap()).unwrap();
        assert_eq!(schema.incompatibilities(&schema, Policy::Strict), []);
        schema.to_type().unwrap();
    }
}

#[test]
fn a_few_bytes_cannot_stand_for_endless_values() {
    let endless = [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
    assert_error(
        schema(Avro, r#"{"type":"array","items":"null"}"#).decode(&endless),
        "values a byte",
    );
    assert_error(schema(Avro, r#""string""#).decode(&endless), "ends within the value");
    let symbols = format!(r#"{{"type":"enum","name":"E","symbols":["{}"]}}"#, "S".repeat(100_000));
    let long_names = schema(Avro, &format!(r#"{{"type":"array","items":{symbols}}}"#));
    assert_error(long_names.decode(&[&[100][..], &[0; 51]].concat()), "values a byte");
    let own = schema(
        Avro,
        r#"{"type":"record","name":"R","fields":[{"name":"r","type":"R","default":{}}]}"#,
    );
    assert_error(own.decode(&[]), "nests deeper");
    assert_error(encoded(&own, "{}"), "nests deeper");
    own.to_type().unwrap();
}

#[test]
fn types_that_double_at_each_level_are_not_unfolded() {
    let level = |n: usize| {
        let field = |name| format!(r#"{{"name":"{name}","type":"R{n}","default":{{}}}}"#);
        format!(
            r#"{{"type":"record","name":"R{}","fields":[{},{}]}}"#,
            n + 1,
            field("a"),
            field("b")
        )
    };
    let all = format!(r#"[{{"type":"record","name":"R0","fields":[]}},{}]"#, joined(60, level));
    let doubling = schema(
        Avro,
        &format!(
            r#"{{"type":"record","name":"Top","fields":[{{"name":"all","type":{all}}},{{"name":"top","type":"R60","default":{{}}}}]}}"#
        ),
    );
    assert_error(doubling.decode(&[0]), "values a byte");
    assert_error(encoded(&doubling, r#"{"all":{}}"#), "expand too far");
    assert_error(doubling.to_type(), "more than 100000 parts");
    assert_eq!(doubling.incompatibilities(&doubling, Policy::Strict), []);
}

#[test]
fn references_can_neither_circle_nor_multiply() {
    assert_error(Schema::parse(Json, r##"{"anyOf":[{"$ref":"#"}]}"##), "form a circle");
    for dialect in ["04", "07"] {
        let twice = r##""anyOf":[{"items":{"$ref":"#"},"minItems":2},{"items":{"$ref":"#"}}],"type":"array""##;
        let schema = schema(
            Json,
            &format!(r#"{{"$schema":"http://json-schema.org/draft-{dialect}/schema#",{twice}}}"#),
        );
        assert!(schema.check(nested("[0,", "1", "]", 90).as_bytes()).is_err());
        assert!(schema.check(nested("[[],", "1", "]", 90).as_bytes()).is_err());
    }
}

#[test]
fn a_long_chain_of_named_types_ends_no_thread() {
    let avro = joined(5000, |n| {
        format!(
            r#"{{"type":"record","name":"R{}","fields":[{{"name":"f","type":"R{n}"}}]}}"#,
            n + 1
        )
    });
    let avro = format!(
        r#"{{"type":"record","name":"T","fields":[{{"name":"all","type":[{{"type":"fixed","name":"R0","size":1}},{avro}]}}]}}"#
    );
    let json = joined(5000, |n| {
        format!(r##""d{n}":{{"properties":{{"f":{{"$ref":"#/definitions/d{}"}}}}}}"##, n + 1)
    });
    let json = format!(r##"{{"$ref":"#/definitions/d0","definitions":{{{json},"d5000":{{}}}}}}"##);
    let protobuf = String::from_iter(
        (0..5000).map(|n| format!("message M{n} {{ optional M{} f = 1; }}", (n + 1) % 5000)),
    );
    for (kind, text) in [(Avro, avro), (Json, json), (Protobuf, protobuf)] {
        let schema = schema(kind, &text);
        assert!(
            schema
                .incompatibilities(&schema, Policy::Strict)
                .iter()
                .all(|it| it.rule == "TOO_COMPLEX")
        );
        _ = (schema.to_type(), schema.check(b"{}"), schema.normalized());
    }
}

#[test]
fn mangled_schemas_and_payloads_never_panic() {
    let seeds = [
        (Avro, r#"{"type":"record","name":"a.R","fields":[{"name":"f","type":["null","R",{"type":"map","values":{"type":"bytes","logicalType":"decimal","precision":9}}],"default":null}]}"#.to_owned()),
        (Json, r##"{"properties":{"f":{"oneOf":[{"$ref":"#"},{"type":["null","string"],"pattern":"a+"}]}},"items":[{"minimum":1}]}"##.to_owned()),
        (Protobuf, "syntax = 'proto3'; import 'google/type/date.proto'; message R { map<int32, R> f = 1; oneof o { google.type.Date d = 2; E e = 3; } enum E { X = 0; } }".to_owned()),
    ];
    let mut random = fastrand::Rng::with_seed(8);
    let descriptor = (SchemaType::Protobuf, schema(Protobuf, &seeds[2].1).serialized().unwrap());
    for (kind, text) in seeds.into_iter().chain([descriptor]) {
        let (sound, mut compiled) = (schema(kind, &text), 0);
        for _ in 0..500 {
            let mut bytes = text.clone().into_bytes();
            bytes[random.usize(..text.len())] = text.as_bytes()[random.usize(..text.len())];
            let payload = Vec::from_iter((0..random.usize(..12)).map(|_| random.u8(..20)));
            _ = (sound.decode(&payload), sound.decode_to_json(&payload, &mut Vec::new()));
            let Ok(mangled) = Schema::parse(kind, &String::from_utf8_lossy(&bytes)) else {
                continue;
            };
            assert_eq!(schema(kind, &mangled.to_string()).to_string(), mangled.to_string());
            _ = (
                mangled.check(&payload),
                mangled.to_type(),
                mangled.incompatibilities(&sound, Policy::Strict),
            );
            compiled += 1;
        }
        assert!(compiled > 20, "only {compiled} of {text}");
    }
}
