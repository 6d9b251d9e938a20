//! The Rust client's serializers, and topics whose schemas the broker enforces.

use moldau_client::admin::{Admin, NewTopic};
use moldau_client::format::{Deserializer, Serializer};
use moldau_client::producer::{Producer, ProducerConfig, Record};
use moldau_client::{Client, ErrorCode};
use moldau_formats::SchemaType::{Avro, Json, Protobuf};
use moldau_formats::registry::{Definition, Reference, Registry};
use moldau_formats::serializers::{Decoder, Encoder, Part, Prost, Serde, SubjectStrategy};
use moldau_testkit::TestNode;

use crate::http::block_on;
use crate::node::assert_contains;
use crate::registry::start;

#[derive(Clone, PartialEq, prost::Message, serde::Serialize, serde::Deserialize)]
struct Tip {
    #[prost(int32, tag = "1")]
    cents: i32,
    #[prost(string, optional, tag = "2")]
    note: Option<String>,
}

const TIP: Tip = Tip { cents: 50, note: None };
const IN_AVRO: &str = r#"{"type":"record","name":"Tip","fields":[{"name":"cents","type":"int"},{"name":"note","type":["null","string"]}]}"#;
const IN_PROTOBUF: &str = "syntax = 'proto3'; message Other {} message Tip { int32 cents = 1; optional string note = 2; }";

#[tokio::test]
async fn serde_and_prost_types_are_written_and_read_within_a_runtime() {
    let (_node, api) = start(&[]);
    let registry = Registry::new(&format!("http://127.0.0.1:1,{}/", api.url)).unwrap();
    let decoder = Decoder::new(&Registry::new(&api.url).unwrap());
    registry.register("cents", &Definition::new(Json, r#"{"minimum":1}"#), false).await.unwrap();
    let in_json = Definition::new(Json, r#"{"properties":{"cents":{"$ref":"cents.json"}}}"#)
        .referring_to(Reference::new("cents.json", "cents", 1));
    let protobuf = Encoder::new(&registry, Definition::new(Protobuf, IN_PROTOBUF)).message("Tip");
    let encoders = [
        ("a", Encoder::new(&registry, Definition::new(Avro, IN_AVRO))),
        ("j", Encoder::new(&registry, in_json)),
        ("p", protobuf.clone()),
    ];
    for (topic, encoder) in encoders {
        let bytes = Serde(encoder).to_bytes(topic, &TIP).unwrap();
        assert_eq!(Serde(decoder.clone()).deserialize(topic, &bytes), Ok(TIP));
    }
    let bytes = Prost(protobuf).to_bytes("p", &TIP).unwrap();
    assert_eq!(bytes, [0, 0, 0, 0, 4, 2, 2, 8, 50]);
    assert_eq!(Prost(decoder).deserialize("p", &bytes), Ok(TIP));

    let refusal = Serde(Encoder::latest(&registry)).to_bytes("j", &Tip::default()).unwrap_err();
    assert_contains(&refusal.to_string(), "at /cents");
    let by_name = Encoder::new(&registry, Definition::new(Avro, IN_AVRO))
        .strategy(SubjectStrategy::TopicRecord);
    assert_contains(
        &by_name.clone().auto_register(false).prepare("a").await.unwrap_err().to_string(),
        r#""a-Tip" not found"#,
    );
    by_name.prepare("a").await.unwrap();
    assert_eq!(
        registry.subjects(false).await.unwrap(),
        ["a-Tip", "a-value", "cents", "j-value", "p-value"]
    );
}

/// Returns what the broker says to a record with a key and a value.
fn topic_with(
    node: &TestNode,
    configs: &[(&str, &str)],
    codec: &str,
) -> impl Fn(Option<&[u8]>, Option<&[u8]>) -> String + use<> {
    let producer = block_on(async {
        let client = Client::connect(node.bootstrap_servers()).await.unwrap();
        let topic = configs
            .iter()
            .fold(NewTopic::new("t"), |topic, (key, value)| topic.config(*key, *value));
        Admin::new(&client).create_topic(topic).await.unwrap();
        let mut config = ProducerConfig::default();
        config
            .set("compression.type", codec)
            .and(config.set("delivery.timeout.ms", "3000"))
            .unwrap();
        Producer::new(&client, config).unwrap()
    });
    move |key, value| {
        let mut record = Record::to("t");
        (record.key, record.value) = (key.map(Into::into), value.map(Into::into));
        match block_on(async { producer.send(record).await?.await }) {
            Ok(_) => "stored".into(),
            Err(error) if error.code() == Some(ErrorCode::INVALID_RECORD) => error.to_string(),
            Err(error) => format!("retriable: {}", error.is_retriable()),
        }
    }
}

#[test]
fn a_value_must_name_a_schema_of_its_topics_subject() {
    let (node, api) = start(&[]);
    let send = topic_with(&node, &[("confluent.value.schema.validation", "true")], "none");
    let with_id = |id| send(Some(b"any key"), Some(&[0, 0, 0, 0, id, 0xff]));
    assert_contains(&send(None, Some(b"{}")), "does not begin with a zero byte");
    assert_contains(&with_id(1), "schema 1, which is not registered");
    api.check("POST /subjects/other-value/versions {'schema':`'int'`} => 200 {'id':1}");
    assert_contains(&with_id(1), r#"not registered under "t-value""#);
    api.check("POST /subjects/t-value/versions {'schema':`'int'`} => 200 {'id':1}");
    assert_eq!([with_id(1), send(None, None)], ["stored"; 2]);
}

#[test]
fn the_stricter_setting_holds_keys_and_compressed_payloads_against_their_schemas() {
    let (node, api) = start(&[]);
    let configs = [
        ("confluent.key.schema.validation", "true"),
        (
            "confluent.key.subject.name.strategy",
            "io.confluent.kafka.serializers.subject.RecordNameStrategy",
        ),
        ("schema.validation.depth", "payload"),
    ];
    let (send, registry) = (topic_with(&node, &configs, "zstd"), Registry::new(&api.url).unwrap());
    let encoder = Encoder::new(&registry, Definition::new(Avro, IN_AVRO)).part(Part::Key);
    let key = Serde(encoder.clone()).to_bytes("t", &TIP).unwrap();
    assert_contains(&send(Some(&key), None), r#"not registered under "Tip""#);
    block_on(encoder.strategy(SubjectStrategy::Record).prepare("t")).unwrap();
    assert_eq!(send(Some(&key), Some(b"any value")), "stored");
    assert_contains(&send(Some(&key[..6]), None), "the key does not fit schema 1: at /note");
}

#[test]
fn without_a_registry_a_record_is_refused_and_while_it_is_down_retried() {
    let validated = [("confluent.value.schema.validation", "true")];
    let node = TestNode::start();
    assert_contains(
        &topic_with(&node, &validated, "none")(None, Some(&[0; 5])),
        "set `schema.registry.url`",
    );

    let (mut other, api) = start(&[]);
    api.check("POST /subjects/t-value/versions {'schema':`'int'`} => 200");
    other.stop();
    let node = TestNode::start_with(&[("confluent.schema.registry.url", &api.url)]);
    let send = topic_with(&node, &validated, "none");
    assert_eq!(send(None, Some(&[0, 0, 0, 0, 1])), "retriable: true");
    other.restart();
    assert_eq!(send(None, Some(&[0, 0, 0, 0, 1])), "stored");
}
