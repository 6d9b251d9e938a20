//! The REST Proxy, over HTTP.

mod consumers;
pub(crate) mod v3;

use moldau_testkit::TestNode;

use crate::http::Api;

fn start(settings: &[(&str, &str)]) -> (TestNode, Api) {
    let (node, _) = crate::registry::start(settings);
    let api = Api::new(node.service_url("rest"));
    (node, api)
}

pub(crate) fn in_format(api: &Api, format: &str) -> Api {
    let media_type = format!("application/vnd.kafka.{format}.v2+json");
    api.with("content-type", &media_type).with("accept", media_type)
}

/// A consumer that is assigned the first partition of `topic`, from its start.
pub(crate) fn reader(api: &Api, format: &str, topic: &str) -> Api {
    let body = format!(
        r#"{{"format":"{format}","auto.offset.reset":"earliest","auto.commit.enable":"false"}}"#
    );
    let base = api.json(&format!("POST /consumers/readers {body}"))["base_uri"]
        .as_str()
        .unwrap()
        .replace(&api.url, "");
    let reader = in_format(api, format).under(&base);
    reader.check(&format!(
        "POST /assignments {{'partitions':[{{'topic':'{topic}','partition':0}}]}} => 204"
    ));
    reader
}

#[test]
fn metadata_follows_what_is_produced() {
    let (_node, api) = start(&[("num.partitions", "2")]);
    in_format(&api, "binary").check(
        "GET /brokers => 200 {'brokers':[1]}
         GET /topics/t => 40401
         POST /topics/t {'records':[{'value':'YQ==','partition':1},{'key':'aw==','partition':1}]} => 200
         | {'offsets':[{'partition':1,'offset':0,'error_code':null},{'offset':1}],'value_schema_id':null}
         POST /topics/t/partitions/1 {'records':[{'value':''}]} => 200 {'offsets':[{'partition':1,'offset':2}]}
         POST /topics/t/partitions/2 {'records':[{'value':''}]} => 40402
         GET /topics => 200 ['t']
         GET /topics/t => 200 {'name':'t','configs':{'cleanup.policy':'delete'},'partitions':[{'partition':0},{}]}
         GET /topics/t/partitions/1 => 200 {'partition':1,'leader':1,'replicas':[{'broker':1,'leader':true,'in_sync':true}]}
         GET /topics/t/partitions/2 => 40402
         GET /topics/t/partitions/1/offsets => 200 {'beginning_offset':0,'end_offset':3}",
    );
}

#[test]
fn each_format_reads_back_what_it_has_written() {
    let (_node, api) = start(&[]);
    let avro = "`{'type':'record','name':'R','fields':[{'name':'note','type':['null','string']}]}`";
    let formats = [
        ("binary", "", "'AP8='", "'AAE='"),
        ("json", "", "'k'", "{'a':[1,null]}"),
        (
            "avro",
            &format!("'key_schema':`'int'`,'value_schema':{avro},"),
            "1",
            "{'note':{'string':'é'}}",
        ),
        ("jsonschema", "'value_schema':`{'required':['a']}`,", "null", "{'a':1}"),
        (
            "protobuf",
            "'value_schema':`syntax = 'proto3'; message M { int64 big_one = 1; }`,",
            "null",
            "{'bigOne':'7'}",
        ),
    ];
    for (format, schemas, key, value) in formats {
        in_format(&api, format).check(&format!("POST /topics/{format} {{{schemas}'records':[{{'key':{key},'value':{value}}},{{}}]}} => 200"));
        reader(&api, format, format).check(&format!(
            "GET /records?timeout=20000 => 200 [{{'topic':'{format}','key':{key},'value':{value},'partition':0,'offset':0}},{{'value':null}}]"
        ));
    }
    in_format(&api, "avro").check("POST /topics/avro {'value_schema_id':2,'records':[{'value':{'note':null}}]} => 200 {'value_schema_id':2}");
    reader(&api, "binary", "avro")
        .check("GET /records?timeout=20000 => 200 [{'key':'AAAAAAEC'},{},{'value':'AAAAAAIA'}]");
}

#[test]
fn one_bad_record_refuses_the_request_and_one_refused_by_the_broker_is_reported() {
    let (_node, api) = start(&[("log.cleanup.policy", "compact")]);
    in_format(&api, "avro").check(&format!(
        "POST /topics/t {{'records':[]}} => 422
         POST /topics/t {{'records':[{{'key':1}}]}} => 42201
         POST /topics/t {{'records':[{{'value':1}}]}} => 42202
         POST /topics/t {{'value_schema':'x','records':[{{'value':1}}]}} => 42205
         POST /topics/t {{'value_schema_id':9,'records':[{{'value':1}}]}} => 42205
         POST /topics/t {{'value_schema':`'int'`,'records':[{{'value':1}},{{'value':'x'}}]}} => 400 the value of record 1
         POST /topics/t {{'value_schema_id':1,'records':[{{'value':{}}}]}} => 400 nests deeper
         GET /topics/t => 40401
         POST /topics/t {{'value_schema_id':1,'records':[{{'value':1}}]}} => 200 {{'offsets':[{{'offset':null,'error_code':50002}}]}}",
        "[".repeat(10_000)
    ));
    in_format(&api, "protobuf")
        .check("POST /topics/t {'value_schema_id':1,'records':[{'value':1}]} => 42205 is AVRO");
    in_format(&api, "binary").check("POST /topics/t {'records':[{'value':'%'}]} => 400 not base64");
    api.check("POST /topics/t {'records':[{}]} => 415 Content-Type");
}
