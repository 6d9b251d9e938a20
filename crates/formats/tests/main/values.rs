use std::collections::BTreeMap;

use moldau_formats::{
    Field, Kind, Schema, SchemaType, Type, Value, delimited, from_value, json, primitive, to_value,
};
use serde::{Deserialize, Serialize};

use crate::{assert_error, value};

fn structure(fields: &[(&str, Type)]) -> Kind {
    Kind::structure(None, fields.iter().map(|(name, ty)| Field::new(*name, ty.clone())).collect())
}

#[test]
fn json_keeps_every_digit_and_the_order_of_keys() {
    let text = r#"{"z":[1,-0.5,123456789012345678901234567890,0.1234567890123456789],"a":"\"é\n","n":null}"#;
    assert_eq!(value(text).to_string(), text);
    assert_eq!(value("\u{feff} 1e3\r\n"), Value::Double(1000.0));
    assert_eq!(value("0.30000000000000004"), Value::Double(0.1 + 0.2));
    assert_error(json::parse(b"{\"a\":1} x"), "at byte 8");
}

#[test]
fn every_kind_survives_every_schema_language() {
    let point = structure(&[("x", Kind::Int16.required())]);
    let ty = structure(&[
        ("flag", Kind::Bool.required()),
        ("tiny", Kind::Int8.required()),
        ("int", Kind::Int32.optional()),
        ("absent", Kind::Int64.optional()),
        ("float", Kind::Float.required()),
        ("double", Kind::Double.required()),
        ("price", Kind::Decimal { precision: 30, scale: 2 }.optional()),
        ("text", Kind::String.required()),
        ("bytes", Kind::Bytes.required()),
        ("day", Kind::Date.optional()),
        ("time", Kind::Time.optional()),
        ("at", Kind::Timestamp.optional()),
        ("path", Kind::array(point.clone().required()).required()),
        ("names", Kind::map(Kind::Int32.required(), Kind::String.required()).required()),
        ("origin", point.optional()),
    ])
    .required();
    let text = r#"{"flag":true,"tiny":-128,"int":7,"absent":null,"float":0.1,"double":-2.5,"price":-1234567890123456789012345.60,"text":"é","bytes":"AP8=","day":"1969-12-31","time":"23:59:59.5","at":"1901-02-03T04:05:06.007Z","path":[{"x":1}],"names":{"3":"c"},"origin":{"x":0}}"#;
    let typed = ty.conform(value(text)).unwrap();
    assert_eq!(typed.to_string(), text);
    for kind in SchemaType::ALL {
        let (schema, mut bytes) = (Schema::from_type(kind, &ty, "shop.All").unwrap(), Vec::new());
        schema.encode(&typed, &mut bytes).unwrap();
        let read = schema.to_type().unwrap().conform(schema.decode(&bytes).unwrap()).unwrap();
        assert_eq!(read.to_string(), text, "{schema}");
        assert_eq!(ty.conform(read).unwrap(), typed, "{schema}");
    }
}

#[test]
fn a_misfit_is_named_by_its_place() {
    let item = structure(&[("n", Kind::Int8.required())]).required();
    let ty = structure(&[("items", Kind::array(item).required())]).required();
    assert_eq!(
        ty.conform(value(r#"{"ITEMS":[{"n":1,"other":2}]}"#)).unwrap().to_string(),
        r#"{"items":[{"n":1}]}"#
    );
    assert_error(
        ty.conform(value(r#"{"items":[{"n":1},{"n":128}]}"#)),
        "at /items/1/n: expected a whole number of 8 bits, found 128",
    );
    assert_error(ty.conform(value("{}")), "at /items: the field is missing");
    assert_error(
        Kind::Decimal { precision: 4, scale: 1 }.required().parse("1.25"),
        "1 after the point",
    );
}

#[test]
fn delimited_text_tells_null_from_empty_and_quotes_what_it_must() {
    let text = Kind::String.optional();
    let Kind::Struct(ty) = structure(&[
        ("a", text.clone()),
        ("b", text.clone()),
        ("c", text),
        ("n", Kind::Double.optional()),
    ]) else {
        unreachable!()
    };
    let line = "\"say \"\"a;b\"\"\";;\"\";1.5";
    let Value::Struct(row) =
        delimited::decode(&ty, ';', format!("\u{feff}{line}\r\n").as_bytes()).unwrap()
    else {
        unreachable!()
    };
    assert_eq!(row.values(), ["say \"a;b\"".into(), Value::Null, "".into(), 1.5.into()]);
    let mut written = Vec::new();
    delimited::encode(row.values(), ';', &mut written);
    assert_eq!(written, line.as_bytes());
    assert_error(delimited::decode(&ty, ',', line.as_bytes()), "text follows a closing quote");
    assert_error(delimited::decode(&ty, ';', b"a;b"), "expected 4 cells");
    assert_error(delimited::decode(&ty, ';', b"a;b;c;x"), "at /n: expected a number");
}

#[test]
fn primitives_are_big_endian() {
    let cases = [
        (Kind::Int32, 258.into(), &[0, 0, 1, 2][..]),
        (Kind::Double, 2.0.into(), &[0x40, 0, 0, 0, 0, 0, 0, 0]),
        (Kind::String, "é".into(), &[0xc3, 0xa9]),
    ];
    for (kind, value, bytes) in cases {
        let mut written = Vec::new();
        primitive::encode(&kind, &value, &mut written).unwrap();
        assert_eq!((&*written, primitive::decode(&kind, bytes).unwrap()), (bytes, value));
    }
    assert_error(primitive::decode(&Kind::Int64, &[0; 4]), "expected 8 bytes, found 4");
}

#[test]
fn serde_types_go_through_values() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Shape {
        Dot,
        Circle(f32),
        Line(u8, u8),
        Box { wide: bool },
    }
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct All(u64, i128, char, Option<String>, Vec<Shape>, BTreeMap<i32, ()>);
    let shapes = vec![Shape::Dot, Shape::Circle(0.5), Shape::Line(1, 2), Shape::Box { wide: true }];
    let all = All(u64::MAX, i128::MIN, 'é', None, shapes, [(1, ())].into());
    let value = to_value(&all).unwrap();
    assert_eq!(value.to_string(), serde_json::to_string(&all).unwrap());
    assert_eq!(from_value::<All>(&value).unwrap(), all);

    let at = Kind::Timestamp.required().parse("1970-01-01T01:00:01+01:00").unwrap();
    assert_eq!(
        (from_value(&at), from_value(&at)),
        (Ok(1000_i64), Ok(String::from("1970-01-01T00:00:01Z")))
    );
    assert_eq!(from_value(&Value::Bytes(vec![1, 255])), Ok(vec![1_u8, 255]));
}
