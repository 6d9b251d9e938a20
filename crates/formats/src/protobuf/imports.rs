//! Where a compilation finds its files: among the references and those built in, and nowhere else.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use prost_reflect::prost::encoding;
use prost_reflect::{DynamicMessage, ReflectMessage};
use protox::Error;
use protox::file::{File, FileResolver, GoogleFileResolver};

use crate::Import;

pub(super) const OWN_NAME: &str = "default";
/// The compiler recurses without a limit of its own.
const MAX_NESTING: usize = 32;

/// The file, its package, and its declarations.
const BUILT_IN: &[(&str, &str, &str)] = &[
    (
        "confluent/meta.proto",
        "confluent",
        "import 'google/protobuf/descriptor.proto';
         message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
         extend google.protobuf.FileOptions { Meta file_meta = 1088; }
         extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
         extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
         extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
         extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }",
    ),
    ("confluent/type/decimal.proto", "confluent.type", DECIMAL),
    // As the Python client's copy is called.
    ("confluent/types/decimal.proto", "confluent.type", DECIMAL),
    (
        "google/type/calendar_period.proto",
        GOOGLE,
        "enum CalendarPeriod { CALENDAR_PERIOD_UNSPECIFIED = 0; DAY = 1; WEEK = 2; FORTNIGHT = 3;
         MONTH = 4; QUARTER = 5; HALF = 6; YEAR = 7; }",
    ),
    (
        "google/type/color.proto",
        GOOGLE,
        "import 'google/protobuf/wrappers.proto';
         message Color { float red = 1; float green = 2; float blue = 3;
         google.protobuf.FloatValue alpha = 4; }",
    ),
    ("google/type/date.proto", GOOGLE, "message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "google/type/datetime.proto",
        GOOGLE,
        "import 'google/protobuf/duration.proto';
         message DateTime { int32 year = 1; int32 month = 2; int32 day = 3; int32 hours = 4;
         int32 minutes = 5; int32 seconds = 6; int32 nanos = 7;
         oneof time_offset { google.protobuf.Duration utc_offset = 8; TimeZone time_zone = 9; } }
         message TimeZone { string id = 1; string version = 2; }",
    ),
    (
        "google/type/dayofweek.proto",
        GOOGLE,
        "enum DayOfWeek { DAY_OF_WEEK_UNSPECIFIED = 0; MONDAY = 1; TUESDAY = 2; WEDNESDAY = 3;
         THURSDAY = 4; FRIDAY = 5; SATURDAY = 6; SUNDAY = 7; }",
    ),
    ("google/type/decimal.proto", GOOGLE, "message Decimal { string value = 1; }"),
    (
        "google/type/expr.proto",
        GOOGLE,
        "message Expr { string expression = 1; string title = 2; string description = 3;
         string location = 4; }",
    ),
    (
        "google/type/fraction.proto",
        GOOGLE,
        "message Fraction { int64 numerator = 1; int64 denominator = 2; }",
    ),
    (
        "google/type/interval.proto",
        GOOGLE,
        "import 'google/protobuf/timestamp.proto';
         message Interval { google.protobuf.Timestamp start_time = 1;
         google.protobuf.Timestamp end_time = 2; }",
    ),
    ("google/type/latlng.proto", GOOGLE, "message LatLng { double latitude = 1; double longitude = 2; }"),
    (
        "google/type/localized_text.proto",
        GOOGLE,
        "message LocalizedText { string text = 1; string language_code = 2; }",
    ),
    (
        "google/type/money.proto",
        GOOGLE,
        "message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    (
        "google/type/month.proto",
        GOOGLE,
        "enum Month { MONTH_UNSPECIFIED = 0; JANUARY = 1; FEBRUARY = 2; MARCH = 3; APRIL = 4; MAY = 5;
         JUNE = 6; JULY = 7; AUGUST = 8; SEPTEMBER = 9; OCTOBER = 10; NOVEMBER = 11; DECEMBER = 12; }",
    ),
    (
        "google/type/phone_number.proto",
        GOOGLE,
        "message PhoneNumber { message ShortCode { string region_code = 1; string number = 2; }
         oneof kind { string e164_number = 1; ShortCode short_code = 2; } string extension = 3; }",
    ),
    (
        "google/type/postal_address.proto",
        GOOGLE,
        "message PostalAddress { int32 revision = 1; string region_code = 2; string language_code = 3;
         string postal_code = 4; string sorting_code = 5; string administrative_area = 6;
         string locality = 7; string sublocality = 8; repeated string address_lines = 9;
         repeated string recipients = 10; string organization = 11; }",
    ),
    (
        "google/type/quaternion.proto",
        GOOGLE,
        "message Quaternion { double x = 1; double y = 2; double z = 3; double w = 4; }",
    ),
    (
        "google/type/timeofday.proto",
        GOOGLE,
        "message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
];
const GOOGLE: &str = "google.type";
const DECIMAL: &str = "message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }";

pub(super) struct Sources {
    own: File,
    imports: HashMap<String, String>,
}

impl Sources {
    pub(super) fn new(own: File, imports: &[Import]) -> Self {
        Self { own, imports: imports.iter().map(|it| (it.name.clone(), it.text.clone())).collect() }
    }
}

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, Error> {
        if name == OWN_NAME {
            return Ok(self.own.clone());
        }
        GoogleFileResolver::new().open_file(name).or_else(|missing| {
            match (self.imports.get(name), BUILT_IN.iter().find(|it| it.0 == name)) {
                (Some(text), _) => open(name, text),
                (_, Some((_, package, rest))) => File::from_source(
                    name,
                    &format!("syntax = 'proto3'; package {package}; {rest}"),
                ),
                _ => Err(missing),
            }
        })
    }
}

/// Source text has at least a space, a brace or a semicolon.
pub(super) fn is_serialized(text: &str) -> bool {
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
    !text.trim().is_empty() && text.trim().bytes().all(is_base64)
}

pub(super) fn open(name: &str, text: &str) -> Result<File, Error> {
    if !is_serialized(text) {
        if nesting(text) > MAX_NESTING {
            return Err(Error::new(Refusal("it nests deeper than 32 levels; flatten it")));
        }
        if text.lines().any(|it| it.trim_start().starts_with("edition =")) {
            return Err(Error::new(Refusal("editions are not supported; use proto2 or proto3")));
        }
        return File::from_source(name, text);
    }
    let neither =
        || Error::new(Refusal("it is neither Protobuf source nor a descriptor in base64"));
    let mut bytes = BASE64_STANDARD.decode(text.trim()).map_err(|_| neither())?;
    // Of two names the last counts.
    encoding::string::encode(1, &name.to_owned(), &mut bytes);
    let file = File::decode_file_descriptor_proto(&*bytes).map_err(|_| neither())?;
    let is_raw_option = |it: &DynamicMessage| it.descriptor().name() == "UninterpretedOption";
    let refuse =
        &mut |it: &_| if is_raw_option(it) { Err(crate::Error::schema("")) } else { Ok(()) };
    if super::read::walk(&file.file_descriptor_proto().transcode_to_dynamic(), refuse).is_err() {
        return Err(Error::new(Refusal("its options are not compiled; send the source instead")));
    }
    // prost-reflect panics while it reports any other.
    match file.file_descriptor_proto().syntax.as_deref() {
        None | Some("proto2" | "proto3") => Ok(file),
        Some(_) => Err(Error::new(Refusal("its syntax must be proto2 or proto3"))),
    }
}

/// Of the brackets outside strings and comments, and of the dots in a name, since an option's name
/// leads into nested messages too.
fn nesting(text: &str) -> usize {
    let (mut open, mut dots, mut deepest, mut rest) = (0_usize, 0, 0, text.as_bytes());
    loop {
        rest = match rest {
            [] => return deepest,
            [b'/', b'*', after @ ..] => past(after, b"*/"),
            [b'/', b'/', after @ ..] | [b'#', after @ ..] => past(after, b"\n"),
            [quote @ (b'"' | b'\''), after @ ..] => past_string(after, *quote),
            [byte, after @ ..] => {
                open += usize::from(b"{[<".contains(byte));
                open = open.saturating_sub(b"}]>".contains(byte).into());
                dots = if b"=;,:{}".contains(byte) { 0 } else { dots + usize::from(*byte == b'.') };
                deepest = deepest.max(open + dots);
                after
            }
        };
    }
}

fn past<'a>(text: &'a [u8], end: &[u8]) -> &'a [u8] {
    text.windows(end.len()).position(|it| it == end).map_or(&[], |at| &text[at + end.len()..])
}

fn past_string(mut text: &[u8], quote: u8) -> &[u8] {
    loop {
        text = match text {
            [b'\\', escaped, after @ ..] if *escaped != b'\n' => after,
            [byte, after @ ..] if *byte == quote || *byte == b'\n' => return after,
            [_, after @ ..] => after,
            [] => return text,
        };
    }
}

/// protox shows the `Debug` of an error.
struct Refusal(&'static str);

impl std::fmt::Debug for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

impl std::error::Error for Refusal {}
