//! `_schemas`, which another registry may have written or may read.

use moldau_client::admin::{Admin, NewTopic};
use moldau_client::consumer::{Consumer, ConsumerConfig, Position};
use moldau_client::producer::{Producer, Record};
use moldau_client::{Client, TopicPartition};
use moldau_testkit::TestNode;

use super::start;
use crate::cluster::probe::until_eq;
use crate::http::{block_on, spell};

fn client(node: &TestNode) -> Client {
    block_on(Client::connect(node.bootstrap_servers())).unwrap()
}

/// Each line is a key, and after a space its value if it has one.
fn write(node: &TestNode, lines: &str) {
    let client = client(node);
    block_on(async {
        Admin::new(&client)
            .create_topic(NewTopic::new("_schemas").config("cleanup.policy", "compact"))
            .await
            .unwrap();
        let producer = Producer::new(&client, Default::default()).unwrap();
        for line in spell(lines).lines().map(str::trim) {
            let record = Record::to("_schemas").key(line);
            let record = line
                .split_once(' ')
                .map_or(record.clone(), |(key, value)| record.key(key).value(value));
            producer.send(record).await.unwrap();
        }
        producer.close().await.unwrap();
    });
}

fn read(node: &TestNode) -> Vec<String> {
    let (client, mut lines) = (client(node), Vec::new());
    block_on(async {
        let mut consumer = Consumer::new(&client, ConsumerConfig::default()).unwrap();
        consumer.assign([(TopicPartition::new("_schemas", 0), Position::Earliest)]).unwrap();
        while !consumer.is_at_end() {
            for record in consumer.poll(100).await.unwrap().iter() {
                let halves = Vec::from_iter([record.key(), record.value()].into_iter().flatten());
                lines.push(String::from_utf8(halves.join(&b' ')).unwrap());
            }
        }
    });
    lines
}

#[test]
fn another_registrys_topic_is_taken_over() {
    let (node, api) = start(&[]);
    write(
        &node,
        "{'keytype':'NOOP','magic':0}
         {'keytype':'CONTEXT','tenant':'default','context':'.x','magic':0} {'context':'.x'}
         not-json at all
         {'keytype':'CONFIG','subject':null,'magic':0} {'compatibilityLevel':'NONE'}
         {'keytype':'SCHEMA','subject':'a','version':1,'magic':1} {'subject':'a','version':1,'id':7,'schema':`{'type': 'int'}`,'deleted':false,'new':1}
         {'keytype':'SCHEMA','subject':'b','version':1,'magic':1} {'subject':'b','version':1,'id':8,'schemaType':'JSON','schema':'{}','guid':'00000000-0000-0000-0000-00000000002a'}
         {'keytype':'DELETE_SUBJECT','subject':'b','magic':0} {'subject':'b','version':1}
         {'keytype':'SCHEMA','subject':'c','version':1,'magic':1} {'subject':'c','version':1,'id':9,'schema':`'long'`,'deleted':true}
         {'keytype':'CLEAR_SUBJECT','subject':'c','magic':0} {'subject':'c'}
         {'keytype':'SCHEMA','subject':'d','version':1,'magic':1} {'subject':'d','version':1,'id':40,'schemaType':'THRIFT','schema':''}
         {'keytype':'MODE','subject':'e','magic':0} {'mode':'READONLY'}",
    );
    api.check(
        "GET /subjects?deleted=true => 200 ['a','b']
         GET /subjects => 200 ['a']
         GET /config => 200 {'compatibilityLevel':'NONE'}
         GET /mode/e => 200 {'mode':'READONLY'}
         GET /schemas/guids/00000000-0000-0000-0000-00000000002a => 200 {'schemaType':'JSON'}
         GET /schemas/ids/7 => 200 {'schema':`{'type': 'int'}`}
         POST /subjects/a/versions {'schema':`'int'`} => 200 {'id':7,'version':1}
         POST /subjects/a/versions {'schema':`'string'`} => 200 {'id':41,'version':2}",
    );
}

#[test]
fn records_have_confluents_form_and_no_id_returns_after_compaction() {
    let (node, api) = start(&[]);
    api.check(
        "POST /subjects/s/versions {'schema':`'int'`} => 200 {'id':1}
         PUT /config {'compatibility':'FULL'} => 200
         PUT /mode/t {'mode':'IMPORT'} => 200
         DELETE /subjects/s => 200
         DELETE /subjects/s?permanent=true => 200",
    );
    let expected = [
        "{'keytype':'SCHEMA','subject':'s','version':1,'magic':1} {'subject':'s','version':1,'id':1,'schemaType':'AVRO','schema':`'int'`,'deleted':false}",
        "{'keytype':'CONFIG','subject':null,'magic':0} {'compatibilityLevel':'FULL'}",
        "{'keytype':'MODE','subject':'t','magic':0} {'mode':'IMPORT'}",
        "{'keytype':'DELETE_SUBJECT','subject':'s','magic':0} {'subject':'s','version':1}",
        "{'keytype':'NOOP','subject':'__moldau_highest_id','magic':0} {'id':1}",
        "{'keytype':'SCHEMA','subject':'s','version':1,'magic':1}",
    ];
    assert_eq!(read(&node), expected.map(spell));

    let (compacted, api) = start(&[]);
    write(&compacted, &expected[1..5].join("\n"));
    api.check("POST /subjects/s/versions {'schema':`'string'`} => 200 {'id':2,'version':1}");
}

#[test]
fn it_survives_a_restart_and_starts_over_if_its_topic_is_deleted() {
    let (mut node, api) = start(&[]);
    api.check("POST /subjects/s/versions {'schema':`'int'`} => 200");
    node.restart();
    api.check("GET /schemas/ids/1/schema => 200 'int'\n POST /subjects/t/versions {'schema':`'long'`} => 200 {'id':2}");
    block_on(Admin::new(&client(&node)).delete_topic("_schemas")).unwrap();
    until_eq(|| api.json("GET /subjects").to_string(), "[]");
    api.check("POST /subjects/u/versions {'schema':`'float'`} => 200\n GET /subjects => 200 ['u']");
}

#[test]
fn nothing_is_written_to_a_topic_that_would_forget_it() {
    let (node, api) = start(&[]);
    block_on(Admin::new(&client(&node)).create_topic(NewTopic::new("_schemas"))).unwrap();
    api.check(
        "POST /subjects/s/versions {'schema':`'int'`} => 50001 set its cleanup.policy to compact",
    );
}
