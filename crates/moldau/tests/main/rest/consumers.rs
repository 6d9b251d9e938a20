use super::{in_format, reader, start};
use crate::cluster::probe::until_eq;

const PARTITION: &str = "{'partitions':[{'topic':'t','partition':0}]}";

#[test]
fn a_member_goes_on_where_the_last_has_left_off() {
    let (_node, api) = start(&[]);
    let api = in_format(&api, "json");
    let create = "POST /consumers/g {'name':'a b','format':'json','auto.offset.reset':'smallest'}";
    let member = api.under("/consumers/g/instances/a%20b");
    for (value, offset) in [("'one'", 0), ("'two'", 1)] {
        api.check(&format!(
            "POST /topics/t {{'records':[{{'value':{value}}}]}} => 200
             {create} => 200 {{'instance_id':'a b','base_uri':'{}'}}
             {create} => 40902",
            member.url
        ));
        member.check(&format!(
            "GET /records => 40903
             POST /subscription {{'topics':['t']}} => 204
             GET /subscription => 200 {{'topics':['t']}}
             POST /assignments {PARTITION} => 40903
             GET /records?timeout=20000 => 200 [{{'value':{value},'offset':{offset}}}]
             GET /assignments => 200 {PARTITION}
             GET /records?timeout=0 => 200 []
             DELETE / => 204
             GET /records => 40403"
        ));
    }
    api.check("POST /consumers/g {'format':'xml'} => 42204\n POST /consumers/g {'auto.offset.reset':'soon'} => 42204\n POST /consumers/g => 200");
}

#[test]
fn a_consumer_seeks_commits_and_keeps_to_its_size() {
    let (_node, api) = start(&[]);
    in_format(&api, "json")
        .check("POST /topics/t {'records':[{'value':100},{'value':101},{'value':102}]} => 200");
    let reader = reader(&api, "json", "t");
    reader.check(&format!(
        "GET /records?timeout=20000&max_bytes=1 => 200 [{{'offset':0}}]
         POST /offsets => 200 []
         GET /offsets {PARTITION} => 200 {{'offsets':[{{'topic':'t','partition':0,'offset':1,'metadata':''}}]}}
         GET /records?timeout=20000&max_bytes=6 => 200 [{{'offset':1}},{{'offset':2}}]
         POST /offsets {{'offsets':[{{'topic':'t','partition':0,'offset':1,'metadata':'m'}}]}} => 200
         GET /offsets {PARTITION} => 200 {{'offsets':[{{'offset':2,'metadata':'m'}}]}}
         POST /positions {{'offsets':[{{'topic':'t','partition':0,'offset':2}}]}} => 204
         GET /records?timeout=20000 => 200 [{{'value':102}}]
         POST /positions {{'timestamps':[{{'topic':'t','partition':0,'timestamp':'2001-01-01T00:00:00Z'}}]}} => 204
         GET /records?timeout=20000&max_bytes=1 => 200 [{{'offset':0}}]
         POST /positions/end {PARTITION} => 204
         GET /records?timeout=100 => 200 []
         POST /positions/beginning {PARTITION} => 204
         GET /records?timeout=20000 => 200 [{{}},{{}},{{}}]
         POST /positions {{'offsets':[{{'topic':'t','partition':1,'offset':0}}]}} => 40903
         POST /subscription {{'topic_pattern':'t.*'}} => 40903
         DELETE /subscription => 204
         POST /subscription {{'topic_pattern':'t.*'}} => 204
         GET /records?timeout=20000 => 200 [{{'offset':2}}]"
    ));
    let other_format = in_format(&api, "avro").under(&reader.url.replace(&api.url, ""));
    other_format.check("GET /records => 40601");
}

#[test]
fn a_record_that_cannot_be_read_is_not_skipped() {
    let (_node, api) = start(&[]);
    in_format(&api, "binary").check(
        "POST /topics/t {'records':[{'value':'MQ=='},{'value':'ew=='},{'value':'Mw=='}]} => 200",
    );
    reader(&api, "json", "t").check(
        "GET /records?timeout=20000 => 200 [{'value':1}]
         GET /records?timeout=20000 => 50002 t-0@1
         GET /records?timeout=20000 => 50002 t-0@1
         POST /positions {'offsets':[{'topic':'t','partition':0,'offset':2}]} => 204
         GET /records?timeout=20000 => 200 [{'value':3}]",
    );
}

#[test]
fn an_idle_consumer_leaves_its_group_and_frees_its_place() {
    let (_node, api) = start(&[
        ("rest.consumer.instance.timeout.ms", "2000"),
        ("rest.consumer.instances.max", "1"),
    ]);
    in_format(&api, "json").check(
        "POST /topics/t {'records':[{}]} => 200
         POST /consumers/g {'name':'a','format':'json','auto.offset.reset':'earliest'} => 200
         POST /consumers/g => 429
         POST /consumers/g/instances/a/subscription {'topics':['t']} => 204
         GET /consumers/g/instances/a/records?timeout=20000 => 200 [{}]",
    );
    let group = super::v3::cluster(&api).under("/consumer-groups/g");
    until_eq(|| group.json("GET")["state"].clone(), "EMPTY");
    group.check("GET /lag-summary => 200 {'total_lag':0}");
    api.check("GET /consumers/g/instances/a/subscription => 40403\n POST /consumers/g => 200");
}
