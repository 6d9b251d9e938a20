use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::Value;

use super::{in_format, reader, start};
use crate::http::{Api, is_part, spell};

pub(crate) fn cluster(api: &Api) -> Api {
    api.under(&format!(
        "/v3/clusters/{}",
        api.json("GET /v3/clusters")["data"][0]["cluster_id"].as_str().unwrap()
    ))
}

#[test]
fn topics_and_settings_are_created_changed_and_deleted() {
    let (_node, api) = start(&[]);
    api.check("GET /v3/clusters/other/topics => 404");
    let cluster = cluster(&api);
    cluster.check(&format!(
        "POST /topics {{'topic_name':'t','validate_only':true}} => 200
         GET /topics/t => 40403
         POST /topics {{'topic_name':'t','partitions_count':2,'configs':[{{'name':'retention.ms','value':'5'}}]}} => 201
         | {{'kind':'KafkaTopic','metadata':{{'self':'{0}/topics/t'}},'topic_name':'t','partitions_count':2,'replication_factor':1}}
         POST /topics {{'topic_name':'t'}} => 40002
         POST /topics {{'topic_name':'u','replication_factor':3}} => 40002
         POST /topics {{'topic_name':'u','replicas_assignments':[{{'partition_id':0,'broker_ids':[1]}}]}} => 201
         PATCH /topics/t {{'partitions_count':3}} => 200 {{'partitions_count':3}}
         GET /topics => 200 {{'kind':'KafkaTopicList','metadata':{{'self':'{0}/topics','next':null}},'data':[{{'topic_name':'t'}},{{}}]}}
         GET /topics/t/partitions/2/replicas => 200 {{'data':[{{'partition_id':2,'broker_id':1,'is_leader':true}}]}}
         GET /topics/t/partitions/3 => 404
         GET /topics/t/configs/retention.ms => 200 {{'name':'retention.ms','value':'5','is_default':false,'source':'DYNAMIC_TOPIC_CONFIG'}}
         PUT /topics/t/configs/retention.ms {{'value':'soon'}} => 40002
         POST /topics/t/configs:alter {{'data':[{{'name':'retention.ms','operation':'DELETE'}},{{'name':'segment.ms','value':9}}]}} => 204
         GET /topics/t/configs/retention.ms => 200 {{'is_default':true}}
         GET /topics/t/configs/segment.ms => 200 {{'synonyms':[{{'name':'segment.ms','value':'9','source':'DYNAMIC_TOPIC_CONFIG'}}]}}
         PUT /broker-configs/message.max.bytes {{'value':'7000'}} => 204
         GET /broker-configs => 200 {{'data':[{{'kind':'KafkaClusterConfig','value':'7000'}}]}}
         GET /brokers/1/configs/message.max.bytes => 200 {{'broker_id':1,'source':'DYNAMIC_DEFAULT_BROKER_CONFIG'}}
         DELETE /broker-configs/message.max.bytes => 204
         GET /brokers/2 => 404
         DELETE /topics/t => 204
         DELETE /topics/t => 40403",
        cluster.url
    ));
}

#[test]
fn every_link_leads_somewhere() {
    let (_node, api) =
        start(&[("authorizer.class.name", "standard"), ("super.users", "User:ANONYMOUS")]);
    in_format(&api, "json").check(
        "POST /topics/t {'records':[{},{},{}]} => 200
         POST /consumers/a%20g {'name':'a','format':'json','auto.offset.reset':'earliest','auto.commit.enable':false} => 200
         POST /consumers/a%20g/instances/a/subscription {'topics':['t']} => 204
         GET /consumers/a%20g/instances/a/records?timeout=20000 => 200
         POST /consumers/a%20g/instances/a/offsets {'offsets':[{'topic':'t','partition':0,'offset':0}]} => 200",
    );
    cluster(&api).check(
        "GET /consumer-groups => 200 {'data':[{'consumer_group_id':'a g','state':'STABLE','is_simple':false,'partition_assignor':'range'}]}
         GET /consumer-groups/a%20g/lags => 200 {'data':[{'topic_name':'t','current_offset':1,'log_end_offset':3,'lag':2}]}
         GET /consumer-groups/a%20g/lag-summary => 200 {'max_lag':2,'total_lag':2,'max_lag_topic_name':'t'}
         GET /consumer-groups/none => 404",
    );
    let (mut open, mut seen, mut kinds) =
        (vec![api.json("GET /v3/clusters")], BTreeSet::new(), BTreeSet::new());
    while let Some(value) = open.pop() {
        kinds.extend(value["kind"].as_str().filter(|it| !it.ends_with("List")).map(String::from));
        let link = value["related"].as_str().or(value["self"].as_str());
        // A partition has a reassignment only while it moves.
        if let Some(url) = link.filter(|it| {
            !it.ends_with("/0/reassignment") && !it.contains("__") && seen.insert(it.to_string())
        }) {
            open.push(Api::new(url).json("GET"));
        }
        open.extend(
            value
                .as_array()
                .into_iter()
                .flatten()
                .chain(value.as_object().into_iter().flat_map(|it| it.values()))
                .cloned(),
        );
    }
    assert_eq!(kinds.len(), 12, "{kinds:?}");
}

#[test]
fn acls_are_found_and_deleted_by_their_fields() {
    let (_node, api) =
        start(&[("authorizer.class.name", "standard"), ("super.users", "User:ANONYMOUS")]);
    let acl = |name, pattern, operation| {
        format!(
            "{{'resource_type':'TOPIC','resource_name':'{name}','pattern_type':'{pattern}','principal':'User:ann','host':'*','operation':'{operation}','permission':'ALLOW'}}"
        )
    };
    let (prefixed, literal) =
        (acl("shop.", "PREFIXED", "DESCRIBE_CONFIGS"), acl("pay", "LITERAL", "READ"));
    cluster(&api).check(&format!(
        "POST /acls {prefixed} => 201
         POST /acls:batch {{'data':[{literal}]}} => 204
         POST /acls {} => 400 must be one of
         GET /acls?resource_name=shop.orders&pattern_type=MATCH => 200 {{'data':[{prefixed}]}}
         GET /acls?resource_name=shop.orders => 200 {{'data':[]}}
         DELETE /acls?principal=User:ann => 400 `resource_type`
         DELETE /acls?resource_type=ANY&pattern_type=ANY&operation=READ&permission=ANY => 200 {{'data':[{literal}]}}
         DELETE /acls?resource_type=GROUP&pattern_type=ANY&operation=ANY&permission=ANY => 200 {{'data':[]}}
         GET /acls => 200 {{'data':[{prefixed}]}}",
        acl("x", "LITERAL", "FLY"),
    ).replace("`resource_type`", "resource_type"));
}

#[test]
fn each_record_of_a_stream_is_answered_before_the_next_is_sent() {
    let (_node, api) = start(&[]);
    let (host, path) = (api.url.replace("http://", ""), cluster(&api).url.replace(&api.url, ""));
    let mut stream = TcpStream::connect(&host).unwrap();
    write!(stream, "POST {path}/topics/t/records HTTP/1.1\r\nhost: {host}\r\ntransfer-encoding: chunked\r\n\r\n").unwrap();
    let lines = BufReader::new(stream.try_clone().unwrap()).lines();
    let mut replies = lines.map(Result::unwrap).filter(|it| it.starts_with('{'));
    let steps = [
        (
            "{'partition_id':0,'timestamp':'2020-02-03T04:05:06Z','headers':[{'name':'h','value':'AA=='}],'key':{'type':'STRING','data':'}\\''},'value':{'type':'JSON','data':{'a':1}}}",
            "{'error_code':200,'topic_name':'t','offset':0,'timestamp':'2020-02-03T04:05:06Z','key':{'type':'STRING','size':2},'value':{'size':7}}",
        ),
        ("{'value':{'data':1}}", "{'error_code':42205}"),
        (
            "\r\n{'value':{'type':'AVRO','schema':`'int'`,'data':1}}",
            "{'offset':1,'value':{'type':'AVRO','subject':'t-value','schema_id':1,'schema_version':1,'size':6}}",
        ),
        ("{'value':{'data':2}}", "{'offset':2,'value':{'schema_id':1}}"),
        ("{'value':{'schema_version':1,'data':'x'}}", "{'error_code':400}"),
        ("{'value':{'schema_id':1,'subject':'other','data':3}}", "{'error_code':42205}"),
        (
            "{'value':{'type':'PROTOBUF','schema':'message M {}','subject_name_strategy':'TOPIC_RECORD_NAME','data':{}}}",
            "{'value':{'subject':'t-M'}}",
        ),
        ("[", "{'error_code':400}"),
    ];
    for (record, expected) in steps {
        for piece in spell(record).as_bytes().chunks(7) {
            stream
                .write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat())
                .unwrap();
        }
        let reply: Value = serde_json::from_str(&replies.next().unwrap()).unwrap();
        assert!(
            is_part(&serde_json::from_str(&spell(expected)).unwrap(), &reply),
            "{record}: {reply}"
        );
    }
    reader(&api, "binary", "t")
        .check("GET /records?timeout=20000 => 200 [{'key':'fSI='},{'value':'AAAAAAEC'},{},{}]");
}

#[test]
fn a_stream_may_be_larger_than_any_body_and_a_batch_sorts_its_outcomes() {
    let (_node, api) = start(&[]);
    let (cluster, record) = (
        cluster(&api),
        format!(r#"{{"value":{{"type":"STRING","data":"{}"}}}}"#, "x".repeat(500_000)),
    );
    let (status, lines) = cluster.text(&format!("POST /topics/t/records {}", record.repeat(40)));
    assert_eq!((status, lines.matches(r#""error_code":200"#).count()), (200, 40));
    cluster.check(
        "POST /topics/t/records:batch {'entries':[{'id':'a'},{'id':'b','value':{'type':'BINARY','data':'%'}}]} => 207
         | {'successes':[{'id':'a','offset':40}],'failures':[{'id':'b','error_code':400}]}
         POST /topics/t/records:batch {'entries':[{'id':'a'},{'id':'a'}]} => 42208",
    );
}
