//! A schema in any language, and after a zero byte a payload for it.

#![no_main]

use base64::prelude::{BASE64_STANDARD, Engine};
use moldau_formats::{Policy, Schema, SchemaType};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut halves = data.splitn(2, |&byte| byte == 0);
    let text = String::from_utf8_lossy(halves.next().unwrap_or_default());
    let payload = halves.next().unwrap_or_default();
    let as_descriptor = Schema::parse(SchemaType::Protobuf, &BASE64_STANDARD.encode(data));
    let parsed = SchemaType::ALL.map(|kind| Schema::parse(kind, &text));
    for schema in parsed.into_iter().chain([as_descriptor]).flatten() {
        let printed = Schema::parse(schema.kind(), &schema.to_string()).unwrap();
        _ = (printed.incompatibilities(&schema, Policy::Strict), schema.normalized());
        _ = (schema.to_type(), schema.encode_from_json(payload, &mut Vec::new()));
        _ = schema.decode_to_json(payload, &mut Vec::new());
        if let Ok(value) = schema.decode(payload) {
            _ = schema.encode(&value, &mut Vec::new());
        }
    }
});
