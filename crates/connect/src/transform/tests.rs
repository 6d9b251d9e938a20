use moldau_formats::{Field, Kind, json};

use super::*;
use crate::{Datum, Roots};

fn sale() -> Datum {
    let buyer = Kind::structure(None, vec![Field::new("name", Kind::String.required())]);
    let fields = [
        ("id", Kind::Int32.required()),
        ("price", Kind::Double.required()),
        ("buyer", buyer.optional()),
    ];
    let ty = Kind::structure(Some("Sale"), fields.map(|(name, ty)| Field::new(name, ty)).into())
        .required();
    Datum::new(
        ty.conform(json::parse(br#"{"id":7,"price":2.9,"buyer":{"name":"Ann"}}"#).unwrap())
            .unwrap(),
        ty,
    )
}

/// `line` is a class and its settings. Returns the topic, the key, the value and the headers.
fn apply(line: &str, value: Datum) -> Result<String> {
    let mut words = line.split(' ');
    let (transform, part) = Transform::named(words.next().unwrap())?;
    let values =
        words.map(|it| it.split_once('=').unwrap()).map(|(key, value)| (key.into(), value.into()));
    let config = Config::new(transform.settings, &values.collect(), "");
    config.problems(&Roots::default()).into_iter().try_for_each(Err)?;
    let mut record = Record::new(&"shop.sales".into(), value);
    (record.timestamp, record.headers) = (Some(86_400_000), vec![("h".into(), Some(b"x".into()))]);
    transform.make(&config, part)?(&mut record, Some((&TopicPartition::new("shop.sales", 0), 41)))?;
    for Datum { value, ty } in [&record.key, &record.value] {
        ty.iter()
            .for_each(|ty| assert_eq!(ty.conform(value.clone()).as_ref(), Ok(value), "{line}"));
    }
    let headers = record
        .headers
        .iter()
        .map(|(name, it)| format!(" {name}={}", it.as_ref().unwrap().escape_ascii()));
    Ok(format!(
        "{} {} {}{}",
        record.topic,
        record.key.value,
        record.value.value,
        String::from_iter(headers)
    )
    .replace('"', ""))
}

#[test]
fn each_does_the_same_with_a_schema_and_without() {
    for (line, expected) in [
        ("Cast$Value spec=id:string,price:int8", "{id:7,price:2,"),
        ("DropHeaders headers=h", "{name:Ann}}$"),
        ("ExtractField$Value field=buyer.name field.syntax.version=V2", "null Ann h=x"),
        ("Flatten$Value delimiter=_", "price:2.9,buyer_name:Ann}"),
        (
            "HeaderFrom$Value fields=id headers=n operation=move",
            " {price:2.9,buyer:{name:Ann}} h=x n=7",
        ),
        ("HoistField$Value field=all", " {all:{id:7,"),
        (
            "InsertField$Value offset.field=at! static.field=id static.value=no",
            "{id:no,price:2.9,buyer:{name:Ann},at:41}",
        ),
        ("InsertHeader header=a value.literal=b", " h=x a=b"),
        ("MaskField$Value fields=id,price replacement=5", "{id:5,price:5.0,"),
        (r"RegexRouter regex=shop\.(.*) replacement=$1_raw", "sales_raw null"),
        ("RegexRouter regex=shop replacement=x", "shop.sales null"),
        ("ReplaceField$Value exclude=buyer renames=id:n", " {n:7,price:2.9} "),
        (
            "TimestampConverter$Value field=id target.type=string unix.precision=seconds format=mm:ss",
            "{id:00:07,",
        ),
        ("TimestampRouter", "shop.sales-19700102 "),
        ("org.apache.kafka.connect.transforms.ValueToKey fields=id", "shop.sales {id:7} {id:7,"),
    ] {
        let plain = Datum::schemaless(json::parse(sale().value.to_string().as_bytes()).unwrap());
        for value in [sale(), plain] {
            let outcome = apply(line, value).unwrap() + "$";
            assert!(outcome.contains(expected), "{line}: {outcome}");
        }
        assert!(
            apply(line, Datum::default()).unwrap().contains(" null null"),
            "{line} and a tombstone"
        );
    }
}

#[test]
fn mistakes_are_named() {
    for (line, expected) in [
        ("Cast spec=string", "write Cast$Key or Cast$Value"),
        ("Cast$Value spec=id:long", "`spec`: \"long\" is none of"),
        ("Cast$Value spec=buyer:int32", "buyer: expected a whole number"),
        ("ExtractField$Value field=colour", "no field \"colour\""),
        ("ReplaceField$Value renames=id:price", "two fields would have the name"),
        ("RegexRouter regex=( replacement=x", "no regular expression"),
        ("Unwrap", "there is no transform"),
    ] {
        let error = apply(line, sale()).unwrap_err().to_string();
        assert!(error.contains(expected), "{line}: {error}");
    }
}
