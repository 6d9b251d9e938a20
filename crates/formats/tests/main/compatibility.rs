//! Each case is what was written, what reads it, and the first objection or nothing.

use moldau_formats::{Policy, SchemaType};

use crate::schema;

#[track_caller]
fn check(
    kind: SchemaType,
    policy: Policy,
    whole: impl Fn(&str) -> String,
    cases: &[(&str, &str, &str)],
) {
    for (written, read, expected) in cases {
        let found =
            schema(kind, &whole(read)).incompatibilities(&schema(kind, &whole(written)), policy);
        let first = found.first().map_or(String::new(), |it| format!("{} {}", it.path, it.rule));
        assert_eq!(first, *expected, "{written} read by {read}");
    }
}

#[test]
fn avro() {
    let whole = |field: &str| {
        format!(
            r#"{{"type":"record","name":"R","fields":[{{"name":{}}}]}}"#,
            field.replace('\'', "\"")
        )
    };
    let cases = [
        ("'a','type':'int'", "'a','type':['null','double']", ""),
        ("'a','type':'long'", "'a','type':'int'", "/a TYPE_MISMATCH"),
        ("'a','type':['null','int']", "'a','type':'int'", "/a TYPE_MISMATCH"),
        ("'a','type':'string'", "'a','type':['null','int']", "/a MISSING_UNION_BRANCH"),
        ("'a','type':'int'", "'b','type':'int'", "/b READER_FIELD_MISSING_DEFAULT_VALUE"),
        ("'a','type':'int'", "'b','type':'int','default':0", ""),
        ("'a','type':'int'", "'b','type':'long','aliases':['a']", ""),
        (
            "'a','type':{'type':'map','values':'float'}",
            "'a','type':['null',{'type':'map','values':'long'}]",
            "/a/* TYPE_MISMATCH",
        ),
        (
            "'a','type':{'type':'fixed','name':'F','size':1}",
            "'a','type':{'type':'fixed','name':'F','size':2}",
            "/a FIXED_SIZE_MISMATCH",
        ),
        (
            "'a','type':{'type':'enum','name':'E','symbols':['x','y']}",
            "'a','type':{'type':'enum','name':'E','symbols':['x']}",
            "/a MISSING_ENUM_SYMBOLS",
        ),
        (
            "'a','type':{'type':'enum','name':'E','symbols':['y']}",
            "'a','type':{'type':'enum','name':'D','aliases':['E'],'symbols':['x'],'default':'x'}",
            "",
        ),
        (
            "'a','type':{'type':'enum','name':'E','symbols':[]}",
            "'a','type':{'type':'enum','name':'D','symbols':[]}",
            "/a NAME_MISMATCH",
        ),
        ("'a','type':['null','R']", "'a','type':['R','int','null']", ""),
    ];
    check(SchemaType::Avro, Policy::Strict, whole, &cases);
}

#[test]
fn protobuf() {
    let whole = |body: &str| {
        format!(
            "syntax = 'proto2'; message M {{ {body} }} message A {{}} message B {{}} enum E {{ X = 0; }}"
        )
    };
    let cases = [
        ("optional int32 a = 1;", "optional E b = 1; optional string c = 2;", ""),
        ("optional sint32 a = 1;", "optional int32 a = 1;", "/M/a FIELD_SCALAR_KIND_CHANGED"),
        ("optional A a = 1;", "optional B a = 1;", "/M/a FIELD_NAMED_TYPE_CHANGED"),
        ("optional A a = 1;", "optional bytes a = 1;", "/M/a FIELD_KIND_CHANGED"),
        ("repeated A a = 1;", "map<string, A> a = 1;", "/M/a FIELD_KIND_CHANGED"),
        (
            "map<string, float> a = 1;",
            "map<string, double> b = 1;",
            "/M/a/value FIELD_SCALAR_KIND_CHANGED",
        ),
        ("optional string a = 1;", "repeated bytes a = 1;", ""),
        ("optional bool a = 1;", "repeated bool a = 1;", "/M/a FIELD_NUMERIC_LABEL_CHANGED"),
        ("required bool a = 1;", "", "/M/a REQUIRED_FIELD_REMOVED"),
        ("", "required bool a = 1;", "/M/a REQUIRED_FIELD_ADDED"),
        ("message N {}", "", "/M.N MESSAGE_REMOVED"),
        ("optional bool a = 1;", "oneof o { bool a = 1; bool b = 2; }", ""),
        (
            "optional bool a = 1; optional bool b = 2;",
            "oneof o { bool a = 1; bool b = 2; }",
            "/M/o MULTIPLE_FIELDS_MOVED_TO_ONEOF",
        ),
        (
            "oneof o { bool a = 1; bool b = 2; }",
            "oneof o { bool a = 1; }",
            "/M/b ONEOF_FIELD_REMOVED",
        ),
        ("oneof o { bool a = 1; bool b = 2; }", "", ""),
    ];
    check(SchemaType::Protobuf, Policy::Strict, whole, &cases);
}

#[test]
fn json_schema() {
    let whole = |keywords: &str| format!("{{{}}}", keywords.replace('\'', "\""));
    let (open, one) = ("'type':'object'", "'properties':{'a':{'type':'string'}}");
    let (closed, closed_one) =
        ("'additionalProperties':false", &format!("{one},'additionalProperties':false"));
    let cases = [
        (open, one, "/a PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL"),
        (closed, closed_one, ""),
        (closed_one, closed, "/a PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL"),
        (open, closed, "/* ADDITIONAL_PROPERTIES_NARROWED"),
        ("'patternProperties':{'^a':{'type':'null'}}", one, "/a TYPE_CHANGED"),
        (one, &format!("{one},'required':['a']"), "/a REQUIRED_ATTRIBUTE_ADDED"),
        (closed, "'properties':{'a':{'default':1}},'required':['a']", ""),
        (
            "'type':'integer','maximum':5,'multipleOf':0.3",
            "'type':'number','maximum':6,'multipleOf':0.1",
            "",
        ),
        ("'exclusiveMinimum':1", "'exclusiveMinimum':2", "/ BOUND_TIGHTENED"),
        ("'type':'string'", "'type':'string','maxLength':9", "/ BOUND_ADDED"),
        (
            "'type':'string','enum':['a','b']",
            "'type':'string','enum':['a']",
            "/ ENUM_ARRAY_NARROWED",
        ),
        (
            "'type':'string','enum':['a']",
            "'oneOf':[{'type':'null'},{'type':'string','enum':['b','a']}]",
            "",
        ),
        ("'type':['null','string']", "'type':['null','string','boolean']", ""),
        ("'type':['null','string']", "'type':['null','boolean']", "/ SUM_TYPE_NARROWED"),
        // The first branch would take the only partner of the second.
        (
            "'anyOf':[{'type':'integer'},{'type':'number'}]",
            "'anyOf':[{'type':'number'},{'type':'integer'}]",
            "",
        ),
        ("'items':[{'type':'null'}],'additionalItems':false", "'items':{'type':'null'}", ""),
        (
            "'properties':{'a':{'$ref':'#'},'b':{'minimum':1}}",
            "'properties':{'a':{'$ref':'#'},'b':{'minimum':2}}",
            "/b BOUND_TIGHTENED",
        ),
        ("'not':{'const':1}", "'not':{'enum':[1,2]}", "/ NOT_TYPE_EXTENDED"),
    ];
    check(SchemaType::Json, Policy::Strict, whole, &cases);
    check(SchemaType::Json, Policy::Lenient, whole, &[(open, one, ""), (closed_one, closed, "")]);
}
