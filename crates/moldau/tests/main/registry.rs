//! The Schema Registry, over HTTP.

mod cluster;
mod topic;

use moldau_testkit::TestNode;

use crate::http::Api;

pub(crate) const SERVICES: [(&str, &str); 2] =
    [("registry.listeners", "http://127.0.0.1:0"), ("rest.listeners", "http://127.0.0.1:0")];

pub(crate) fn start(settings: &[(&str, &str)]) -> (TestNode, Api) {
    let node = TestNode::start_with(&[&SERVICES, settings].concat());
    let api = Api::new(node.service_url("registry"));
    (node, api)
}

/// The body for a record `R` with fields of type `int`. One that ends in `?` has a default.
pub(crate) fn record(fields: &str) -> String {
    let field = |name: &str| match name.strip_suffix('?') {
        Some(name) => format!("{{'name':'{name}','type':'int','default':0}}"),
        None => format!("{{'name':'{name}','type':'int'}}"),
    };
    let fields = Vec::from_iter(fields.split_whitespace().map(field)).join(",");
    format!("{{'schema':`{{'type':'record','name':'R','fields':[{fields}]}}`}}")
}

#[test]
fn a_schema_has_one_id_and_a_version_in_each_subject() {
    let (node, api) = start(&[]);
    api.check("GET / => 200 {}\n GET /subjects => 200 []\n GET /schemas/ids/1 => 40403\n GET /subjects/a/versions => 40401");
    assert!(!node.data_dir().join("_schemas-0").exists());
    api.check(
        "POST /subjects/a/versions {'schema':`{ 'type' : 'int' }`} => 200 {'id':1,'version':1,'schemaType':'AVRO','schema':`'int'`}
         POST /subjects/a/versions {'schema':`'long'`,'schemaType':'AVRO','references':[]} => 200 {'id':2,'version':2}
         POST /subjects/a/versions {'schema':`'int'`} => 200 {'id':1,'version':1}
         POST /subjects/b%2Fc/versions {'schema':`'long'`} => 200 {'id':2,'version':1}
         GET /subjects/ => 200 ['a','b/c']
         GET /subjects?subjectPrefix=b&deleted=False => 200 ['b/c']
         GET /subjects?offset=1&limit=1 => 200 ['b/c']
         GET /subjects/a/versions => 200 [1,2]
         GET /subjects/a/versions/latest => 200 {'subject':'a','version':2,'id':2,'deleted':false,'references':null}
         GET /subjects/a/versions/-1/schema => 200 'long'
         GET /subjects/a/versions/3 => 40402
         GET /subjects/a/versions/0 => 42202
         POST /subjects/a {'schema':`{'type':'long'}`} => 200 {'version':2,'id':2}
         POST /subjects/a {'schema':`'float'`} => 40403
         POST /subjects/z {'schema':`'long'`} => 40401
         GET /schemas/ids/1?fetchMaxId=true => 200 {'schema':`'int'`,'maxId':2,'id':null}
         GET /schemas/ids/2/schema => 200 'long'
         GET /schemas/ids/2/subjects => 200 ['a','b/c']
         GET /schemas/ids/2/versions => 200 [{'subject':'a','version':2},{'subject':'b/c','version':1}]
         GET /schemas/ids/x => 40403
         GET /schemas?latestOnly=true => 200 [{'subject':'a','version':2},{'subject':'b/c'}]
         GET /schemas/types => 200 ['JSON','PROTOBUF','AVRO']",
    );
    let guid = api.json("GET /schemas/ids/1")["guid"].as_str().unwrap().to_owned();
    api.check(&format!("GET /schemas/guids/{guid} => 200 {{'schema':`'int'`}}"));
}

#[test]
fn deleting_is_soft_first_and_an_id_outlives_that() {
    let (_node, api) = start(&[]);
    api.check(
        "POST /subjects/a/versions {'schema':`'int'`} => 200 {'id':1}
         POST /subjects/a/versions {'schema':`'long'`} => 200 {'id':2}
         PUT /config/a {'compatibility':'NONE'} => 200
         DELETE /subjects/a/versions/2?permanent=true => 40407
         DELETE /subjects/a/versions/latest => 200 2
         DELETE /subjects/a/versions/2 => 40406
         GET /subjects/a/versions/latest => 200 {'version':1}
         GET /subjects/a/versions/2 => 40402
         GET /subjects/a/versions/2?deleted=true => 200 {'deleted':true}
         GET /subjects/a/versions?deletedOnly=true => 200 [2]
         GET /schemas/ids/2 => 200
         GET /schemas/ids/2/subjects => 200 []
         POST /subjects/a {'schema':`'long'`} => 40403
         POST /subjects/a?deleted=true {'schema':`'long'`} => 200 {'version':2}
         POST /subjects/a/versions {'schema':`'long'`} => 200 {'id':2,'version':3}
         GET /subjects/a/versions?deleted=true => 200 [1,3]
         DELETE /subjects/a?permanent=true => 40405
         DELETE /subjects/a => 200 [1,3]
         DELETE /subjects/a => 40404
         GET /subjects => 200 []
         GET /subjects?deleted=true => 200 ['a']
         GET /subjects/a/versions/1 => 40401
         GET /config/a => 200 {'compatibilityLevel':'NONE'}
         DELETE /subjects/a/versions/1?permanent=true => 200 1
         GET /schemas/ids/1 => 40403
         DELETE /subjects/a?permanent=true => 200 [3]
         DELETE /subjects/a => 40401
         GET /config/a => 40408
         POST /subjects/a/versions {'schema':`'int'`} => 200 {'id':3,'version':1}",
    );
}

#[test]
fn each_level_checks_its_directions_and_its_versions() {
    let (_node, api) = start(&[]);
    // Each is a candidate after `first` and then `second`.
    let cases = [
        ("a b", "a b?", "a c", "NONE FORWARD"),
        ("a", "a b?", "a b", "NONE BACKWARD FORWARD FORWARD_TRANSITIVE FULL"),
        ("a b", "a b?", "a", "NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FULL"),
        ("a", "a b?", "b?", "NONE BACKWARD BACKWARD_TRANSITIVE"),
        ("a", "a b?", "a c", "NONE FORWARD FORWARD_TRANSITIVE"),
        (
            "a",
            "a b?",
            "a c?",
            "NONE BACKWARD BACKWARD_TRANSITIVE FORWARD FORWARD_TRANSITIVE FULL FULL_TRANSITIVE",
        ),
    ];
    for (subject, (first, second, next, levels)) in cases.into_iter().enumerate() {
        let [first, second, next] = [first, second, next].map(record);
        api.check(&format!("POST /subjects/{subject}/versions {first} => 200\n POST /subjects/{subject}/versions {second} => 200"));
        for level in cases[5].3.split(' ') {
            let is_compatible = levels.split(' ').any(|it| it == level);
            api.check(&format!(
                "PUT /config/{subject} {{'compatibility':'{level}'}} => 200 {{'compatibility':'{level}'}}
                 POST /compatibility/subjects/{subject}/versions {next} => 200 {{'is_compatible':{is_compatible}}}"
            ));
        }
    }
}

#[test]
fn a_refusal_names_the_field_and_the_rule() {
    let (_node, api) = start(&[]);
    let (old, new) = (record("a"), record("a age"));
    api.check(&format!(
        "POST /compatibility/subjects/s/versions/latest {new} => 200 {{'is_compatible':true,'messages':null}}
         POST /subjects/s/versions {old} => 200
         POST /subjects/s/versions {new} => 409 at /age: the writer lacks this field, and the reader has no default for it
         | (READER_FIELD_MISSING_DEFAULT_VALUE)
         POST /subjects/s/versions {{'schemaType':'JSON','schema':'{{}}'}} => 409 SCHEMA_TYPE_CHANGED
         POST /compatibility/subjects/s/versions/1 {new} => 200 {{'is_compatible':false}}
         POST /compatibility/subjects/s/versions/2 {new} => 40402
         POST /compatibility/subjects/s/versions/1 {{'schema':'x'}} => 42201
         POST /compatibility/subjects/s/versions/1?verbose=true {{'schema':'x'}} => 200 {{'is_compatible':false}}
         DELETE /subjects/s/versions/1 => 200
         POST /subjects/s/versions {new} => 200 {{'version':2}}"
    ));
}

#[test]
fn settings_hold_from_the_nearest_place() {
    let (_node, api) = start(&[("registry.compatibility.level", "full")]);
    api.check(
        "GET /config => 200 {'compatibilityLevel':'FULL'}
         PUT /config {'compatibility':'forward','normalize':true} => 200 {'compatibility':'FORWARD','normalize':true}
         PUT /config {'compatibility':'SIDEWAYS'} => 42203
         PUT /config {'validateFields':true} => 422 not supported
         GET /config/j => 40408
         DELETE /config/j => 40401
         GET /config/j?defaultToGlobal=true => 200 {'compatibilityLevel':'FORWARD'}
         PUT /config/j {'compatibility':'BACKWARD'} => 200
         POST /subjects/j/versions {'schemaType':'JSON','schema':`{'type':'object','title':'t'}`} => 200 {'schema':`{'title':'t','type':'object'}`}
         POST /subjects/j/versions {'schemaType':'JSON','schema':`{'properties':{'a':{'const':1}}}`} => 409 LENIENT
         PUT /config/j {'compatibilityPolicy':'LENIENT'} => 200
         POST /subjects/j/versions {'schemaType':'JSON','schema':`{'properties':{'a':{'const':1}}}`} => 200
         PUT /config/other {'alias':'j'} => 200
         GET /subjects/other/versions => 200 [1,2]
         DELETE /config/j => 200 {'compatibilityLevel':'BACKWARD'}
         DELETE /config => 200 {'compatibilityLevel':'FORWARD'}
         GET /config => 200 {'compatibilityLevel':'FULL'}",
    );
}

#[test]
fn metadata_is_inherited_and_can_part_a_subject_into_groups() {
    let (_node, api) = start(&[]);
    api.check(
        "PUT /config/s {'compatibilityGroup':'major','defaultMetadata':{'properties':{'owner':'shop'}}} => 200
         POST /subjects/s/versions {'schema':`'int'`,'metadata':{'properties':{'major':'1'}}} => 200
         | {'id':1,'metadata':{'properties':{'owner':'shop','major':'1'}}}
         POST /subjects/s/versions {'schema':`'int'`} => 200 {'id':1}
         POST /subjects/s/versions {'schema':`'string'`} => 409
         POST /subjects/s/versions {'schema':`'string'`,'metadata':{'properties':{'major':'2'}}} => 200 {'id':2}
         GET /subjects/s/metadata?key=major&value=1 => 200 {'version':1}
         GET /subjects/s/metadata?key=major&value=3 => 40403",
    );
}

#[test]
fn import_mode_takes_ids_and_read_only_takes_nothing() {
    let (_node, api) = start(&[]);
    api.check(
        "GET /mode => 200 {'mode':'READWRITE'}
         GET /mode/s => 40409
         PUT /mode {'mode':'sometimes'} => 42204
         POST /subjects/s/versions {'schema':`'int'`,'id':50} => 42205
         POST /subjects/s/versions {'schema':`'int'`,'version':2} => 42201
         PUT /mode/s {'mode':'IMPORT'} => 200 {'mode':'IMPORT'}
         POST /subjects/s/versions {'schema':`'int'`} => 42205
         POST /subjects/s/versions {'schema':`'int'`,'id':50,'version':7} => 200 {'id':50,'version':7}
         POST /subjects/s/versions {'schema':`'string'`,'id':50} => 42205 belongs to another schema
         POST /subjects/s/versions {'schema':`'string'`,'id':9,'version':7} => 42205 is another schema
         POST /subjects/s/versions {'schema':`'string'`,'id':9} => 200 {'version':8}
         POST /subjects/t/versions {'schema':`'long'`} => 200 {'id':51}
         PUT /mode {'mode':'IMPORT'} => 42205
         PUT /mode?force=true {'mode':'IMPORT'} => 200
         PUT /mode {'mode':'READONLY'} => 200
         POST /subjects/t/versions {'schema':`'long'`} => 200 {'id':51}
         POST /subjects/t/versions {'schema':`'double'`} => 42205
         DELETE /subjects/t => 42205
         PUT /config/t {'compatibility':'NONE'} => 42205
         DELETE /mode/s => 200 {'mode':'IMPORT'}
         GET /mode/s?defaultToGlobal=true => 200 {'mode':'READONLY'}",
    );
}

#[test]
fn a_version_stays_while_another_refers_to_it() {
    let (_node, api) = start(&[]);
    let order =
        "{'schemaType':'PROTOBUF','schema':`import 'm.proto'; message O { optional M m = 1; }`";
    api.check(&format!(
        "POST /subjects/o/versions {order}}} => 42201 add a reference
         POST /subjects/o/versions {order},'references':[{{'name':'m.proto','subject':'m','version':1}}]}} => 42201 register that first
         POST /subjects/m/versions {{'schemaType':'PROTOBUF','schema':'message M {{}}'}} => 200 {{'id':1}}
         POST /subjects/o/versions {order},'references':[{{'name':'m.proto','subject':'m','version':-1}}]}} => 200
         | {{'id':2,'references':[{{'name':'m.proto','subject':'m','version':1}}]}}
         GET /subjects/m/versions/1/referencedby => 200 [2]
         DELETE /subjects/m => 42206
         DELETE /subjects/o => 200
         DELETE /subjects/m/versions/1 => 200
         POST /subjects/p/versions {order},'references':[{{'name':'m.proto','subject':'m','version':1}}]}} => 42201
         GET /schemas/ids/2?format=serialized => 200
         DELETE /subjects/m?permanent=true => 42206
         DELETE /subjects/o?permanent=true => 200
         DELETE /subjects/m?permanent=true => 200"
    ));
}

#[test]
fn a_context_counts_its_ids_apart() {
    let (_node, api) = start(&[]);
    api.check(
        "POST /subjects/s/versions {'schema':`'int'`} => 200 {'id':1}
         POST /subjects/:.test:s/versions {'schema':`'string'`} => 200 {'id':1}
         GET /contexts => 200 ['.','.test']
         GET /subjects => 200 [':.test:s','s']
         GET /subjects?subjectPrefix= => 200 ['s']
         GET /contexts/.test/subjects => 200 [':.test:s']
         GET /schemas/ids/1/schema?subject=:.test: => 200 'string'
         GET /contexts/.test/schemas/ids/1/schema => 200 'string'
         PUT /contexts/.test/config {'compatibility':'NONE'} => 200
         POST /contexts/.test/subjects/s/versions {'schema':`'int'`} => 200 {'id':2}
         POST /subjects/:.:s/versions {'schema':`'string'`} => 409",
    );
}

#[test]
fn bad_input_gets_its_code_and_the_largest_schema_is_stored() {
    let (_node, api) = start(&[]);
    let with_doc = |bytes: usize| {
        format!("{{'schema':`{{'type':'int','doc':'{}'}}`}}", "\\\\".repeat(bytes / 2))
    };
    api.check(&format!(
        "POST /subjects/s/versions => 400
         POST /subjects/s/versions {{}} => 42201 missing
         POST /subjects/s/versions {{'schema':{{'type':'int'}}}} => 42201 must be a string
         POST /subjects/s/versions {{'schema':'x','schemaType':'XML'}} => 42201 use AVRO, JSON or PROTOBUF
         POST /subjects/s/versions {{'schema':'{}'}} => 42201 nests deeper
         POST /subjects/s/versions {{'schemaType':'JSON','schema':`{{'$ref':'#'}}`}} => 42201 circle
         POST /subjects/s/versions {} => 42209
         POST /subjects/s/versions {} => 200
         POST /subjects/a%00b/versions {{'schema':`'int'`}} => 42208
         GET /subjects?deleted=perhaps => 400
         GET /nothing => 404",
        "[".repeat(100_000),
        with_doc(1_000_000),
        with_doc(999_000),
    ));
    assert!(
        api.json("GET /openapi.json")["paths"]["/config/{subject}"]["put"]["parameters"][0]["name"]
            == "subject"
    );
}

#[test]
fn nothing_is_stored_that_would_be_read_back_as_something_else() {
    let (_node, api) = start(&[]);
    let (space, uses) =
        ("n".repeat(900), (0..1200).map(|it| format!("{{'name':'f{it}','type':'R'}}")));
    let fields = Vec::from_iter(uses).join(",");
    api.check(&format!(
        "POST /subjects/a/versions {{'schema':`'int'`}} => 200 {{'id':1}}
         POST /subjects/:.::.:a/versions {{'schema':`'string'`}} => 42208 only one context
         PUT /config/:.::.:a {{'compatibility':'NONE'}} => 42208
         POST /contexts/.:b/subjects/a/versions {{'schema':`'string'`}} => 404
         GET /subjects/a/versions/1 => 200 {{'id':1}}
         POST /subjects/b/versions?normalize=true
         | {{'schema':`{{'type':'record','name':'{space}.R','fields':[{fields}]}}`}} => 42201 would be stored"
    ));
}
